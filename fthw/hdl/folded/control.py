"""All the folded datapath's counters and flags."""

from typing import Any

from amaranth import Cat, Module, Mux, ResetSignal, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...design.image import GO, STOP
from ...design.schedule import ActivationStages, Schedule
from ..logic import counter, delays, named, pick, register, reloaded
from .checker import Scanner
from .sequencer import Sequencer
from .steering import Steering, steering_signature


class Control(wiring.Component):
    """Steers the other blocks. No data reaches it, only the streams' handshakes and tlast.

    A buffer is full from its last write until its reader has finished. Every register has a reset,
    so that copies agree after one cycle of it.
    """

    inputs: Any  # streams whose payload is tlast
    outputs: Any
    steering: Steering
    commanded: Signal  # these three are for a loadable design
    command: Signal
    unload: Signal

    def __init__(self, schedule: Schedule) -> None:
        self._schedule, self._layers = schedule, schedule.network.layers
        handshake, steering = stream.Signature(1), Out(steering_signature(schedule))
        members = {"inputs": In(handshake), "outputs": Out(handshake), "steering": steering}
        loading = {"commanded": In(1), "command": In(4), "unload": In(1)}
        super().__init__(members | (loading if schedule.loadable else {}))

    def elaborate(self, platform: object) -> Module:
        m, steering = Module(), self.steering
        m.submodules.sequencer = steps = Sequencer(self._schedule)
        full = [Signal(name=f"full{number}") for number in range(len(self._layers) + 1)]
        m.d.comb += [steering.index.eq(steps.index), steering.row.eq(steps.row)]
        for stages, first in (
            (steering.layer, steps.layer),
            (steering.turn, steps.turn),
            (steering.adding, ~steps.load),
        ):
            m.d.comb += stages[0].eq(first)
            m.d.sync += [stages[cycle].eq(stages[cycle - 1]) for cycle in range(1, len(stages))]
        for number, flag in enumerate(full[:-1]):
            with m.If(steps.ends_layer & steps.layer[number]):
                m.d.sync += flag.eq(0)

        room = self._send(m, steps, full[-1])
        ready: list[Value] = [*full[:-2], full[-2] & room]
        if self._schedule.loadable:
            ready[0] &= self._live(m, steps)
        m.d.comb += steps.ready.eq(Cat(ready))
        m.d.comb += self.inputs.ready.eq(~full[0] & ~ResetSignal())
        self._fill(m, 0, full[0], self.inputs.valid & ~full[0], restart=self.inputs.payload)
        for at, arrives in enumerate(self._drain(m, steps)):
            layer, stages = self._layers[at], ActivationStages.of(self._layers[at].finish)
            if stages.by_neuron:
                _count(m, f"neuron{at}", steering.neuron[at], layer.neurons, arrives)
            done = delays(m, arrives, stages.cycles, f"valid{at}", reset=True)[-1]
            self._fill(m, at + 1, full[at + 1], done)
        return m

    def _live(self, m: Module, steps: Sequencer) -> Value:
        """It outlasts a reset, as the weights do, so a load that is cut short leaves it stopped."""
        live = Signal(name="live", init=1, reset_less=True, attrs={"lasting": 1})
        with m.If(self.unload | self.commanded & (self.command == STOP)):
            m.d.sync += live.eq(0)
        with m.Elif(self.commanded & (self.command == GO)):
            m.d.sync += live.eq(1)
        m.d.comb += self.steering.live.eq(live)
        m.d.sync += self.steering.open.eq(~live & ~steps.running & steps.layer[0])
        return live

    def _fill(
        self, m: Module, buffer: int, full: Signal, write: Value, restart: Value | None = None
    ) -> None:
        steering, size = self.steering, self._schedule.network.sizes[buffer]
        m.d.comb += steering.write[buffer].eq(write)
        write, index = steering.write[buffer], steering.write_index[buffer]
        with m.If(write & _count(m, f"write_index{buffer}", index, size, write, restart)):
            m.d.sync += full.eq(1)

    def _drain(self, m: Module, steps: Sequencer) -> list[Value]:
        """Per layer, whether one of its sums reaches the activation. They come one a cycle."""
        schedule, steering, layer = self._schedule, self.steering, self.steering.layer[-1]
        ends_turn = delays(m, steps.ends_turn, schedule.summed, "ends_turn", reset=True)
        ends_layer = delays(m, steps.ends_layer, schedule.summed, "ends_layer", reset=True)
        some = pick(layer, [(1 << schedule.last_turn_lanes(each)) - 1 for each in self._layers])
        m.d.comb += [
            steering.capture.eq(ends_turn[-1]),
            steering.working.eq(Mux(ends_layer[-1], some, (1 << schedule.lanes) - 1)),
            steering.last_turn.eq(ends_layer[-1] & layer[-1]),
        ]
        if schedule.checks:
            return self._scan(m, ends_turn[-2], ends_layer[-2])
        valid = register(m, steering.capture & steering.working[-1], "sum_valid", reset=True)
        for lane in reversed(range(schedule.lanes - 1)):
            valid = Mux(steering.capture, steering.working[lane], valid)
            valid = register(m, valid, f"sum_valid{lane}", reset=True)
        with m.If(steering.capture):
            owner = register(m, layer, "sum_layer", reset=True)
        reloaded(owner)
        *hidden, last = (valid & owner[at] for at in range(len(self._layers)))
        if schedule.voted:
            third = _count(m, "repeats", None, 3, last)
            m.d.comb += [steering.repeat.eq(last), steering.third.eq(last & third)]
            last = register(m, steering.third, "voted", reset=True)
        return [*hidden, last]

    def _scan(self, m: Module, ends_turn: Value, ends_layer: Value) -> list[Value]:
        """The same with check lanes, from a cycle before the sums are ready."""
        schedule, steering, layer = self._schedule, self.steering, self.steering.layer[-2]
        m.submodules.scanner = scanner = Scanner(schedule)
        lasts = [schedule.last_turn_lanes(each) + schedule.checks - 1 for each in self._layers]
        m.d.comb += [
            scanner.start.eq(ends_turn),
            scanner.last.eq(
                Mux(ends_layer, pick(layer, lasts), schedule.lanes + schedule.checks - 1)
            ),
            steering.place.eq(scanner.place),
            steering.summing.eq(scanner.summing),
            steering.locating.eq(scanner.locating),
        ]
        with m.If(ends_turn):
            owner = register(m, layer, "sum_layer", reset=True)
        reloaded(owner)
        arrives = delays(m, Mux(scanner.leaving, owner, 0), 3, "sum_valid", reset=True)[-1]
        return [arrives[at] for at in range(len(self._layers))]

    def _send(self, m: Module, steps: Sequencer, full: Signal) -> Value:
        """Stream out the last buffer. Returns whether the last layer may start to fill it."""
        steering, outputs, advance = self.steering, self.outputs, self.steering.advance
        fetched, fetched_last = Signal(name="fetched"), Signal(name="fetched_last")
        offered, offered_last = Signal(name="m_axis_tvalid"), Signal(name="m_axis_tlast")
        claimed = Signal(name="claimed")
        m.d.comb += [
            outputs.valid.eq(offered & ~ResetSignal()),
            outputs.payload.eq(offered_last),
            advance.eq(~offered | outputs.ready),
            steering.present.eq(advance & fetched),
        ]
        last = _count(
            m, "send_index", steering.send_index, self._layers[-1].neurons, advance & full
        )
        with m.If(advance):
            m.d.sync += [fetched.eq(full), fetched_last.eq(last)]
            m.d.sync += [offered.eq(fetched), offered_last.eq(fetched_last)]
        with m.If(steps.ends_turn & steps.layer[-1]):
            m.d.sync += claimed.eq(1)
        with m.If(advance & full & last):
            m.d.sync += [full.eq(0), claimed.eq(0)]
        return ~claimed


def _count(
    m: Module,
    name: str,
    output: Signal | None,
    size: int,
    step: Value,
    restart: Value | None = None,
) -> Value:
    """Adds a counter that wraps at `size`. Returns whether it is at its last value."""
    index = counter(size, name)
    last = named(m, index == size - 1, f"{name}_last")
    if output is not None:
        m.d.comb += output.eq(index)
    with m.If(step):
        m.d.sync += index.eq(Mux(last if restart is None else last | restart, 0, index + 1))
    return last
