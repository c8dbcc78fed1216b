"""All the folded datapath's counters and flags. No data reaches them, only the handshakes."""

from amaranth import Cat, Module, Mux, ResetSignal, Signal, Value

from ...design.schedule import ActivationStages
from ..logic import counter, delays, named, pick
from ..ports import Datapath
from .sequencer import Sequencer


class Control:
    """Builds the control in `m`. `outputs` has the signals that steer the other blocks.

    Buffer 0 holds the inputs and buffer l + 1 the outputs of layer l. Each is full from its last
    write until its reader has finished.
    """

    def __init__(self, m: Module, top: Datapath) -> None:
        self.m, self.top, self.schedule = m, top, top.design.schedule
        self.layers = top.design.network.layers
        m.submodules.sequencer = self.sequencer = sequencer = Sequencer(self.schedule)
        self.full = [Signal(name=f"full{number}") for number in range(len(self.layers) + 1)]
        self.outputs: dict[str, Value] = {"index": sequencer.index, "row": sequencer.row}

        summed = self.schedule.summed
        for name, cycles in (("layer", summed), ("load", summed - 1), ("turn", summed - 3)):
            stages = delays(m, getattr(sequencer, name), cycles, name)
            self.outputs |= {f"{name}{cycle}": value for cycle, value in enumerate(stages)}
        for number, full in enumerate(self.full[:-1]):
            with m.If(sequencer.ends_layer & sequencer.layer[number]):
                m.d.sync += full.eq(0)

        room = self.send()
        m.d.comb += sequencer.ready.eq(Cat(*self.full[:-2], self.full[-2] & room))
        self.output("s_axis_tready", ~self.full[0] & ~ResetSignal())
        self.fill(0, top.s_axis_tvalid & ~self.full[0], restart=top.s_axis_tlast)
        self.drain()

    def output(self, name: str, value: Value) -> Value:
        self.outputs[name] = value if isinstance(value, Signal) else named(self.m, value, name)
        return self.outputs[name]

    def count(self, name: str, size: int, step: Value, restart: Value | int = 0) -> Value:
        """Adds a counter that wraps at `size`. Returns whether it is at its last value."""
        index = self.output(name, counter(size, name))
        last = named(self.m, index == size - 1, f"{name}_last")
        with self.m.If(step):
            self.m.d.sync += index.eq(Mux(last | restart, 0, index + 1))
        return last

    def fill(self, buffer: int, write: Value, restart: Value | int = 0) -> None:
        write, size = self.output(f"write{buffer}", write), self.top.design.network.sizes[buffer]
        last = self.count(f"write_index{buffer}", size, write, restart)
        with self.m.If(write & last):
            self.m.d.sync += self.full[buffer].eq(1)

    def drain(self) -> None:
        """At the end of a turn the lanes' sums are captured, and pass on one a cycle."""
        m, sequencer, schedule = self.m, self.sequencer, self.schedule
        ends_turn = delays(m, sequencer.ends_turn, schedule.summed, "ends_turn", reset=True)[-1]
        ends_layer = delays(m, sequencer.ends_layer, schedule.summed, "ends_layer")[-1]
        layer = self.outputs[f"layer{schedule.summed}"]
        last_turn = pick(layer, [(1 << schedule.last_turn_lanes(each)) - 1 for each in self.layers])
        working = self.output("working", Mux(ends_layer, last_turn, (1 << schedule.lanes) - 1))

        valid = Signal(schedule.lanes, name="sum_valid")
        owner = Signal(len(self.layers), name="sum_layer", reset_less=True)
        m.d.sync += valid.eq(valid >> 1)
        with m.If(self.output("capture", ends_turn)):
            m.d.sync += [valid.eq(working), owner.eq(layer)]

        for at, each in enumerate(self.layers):
            stages, arrives = ActivationStages.of(each.finish), valid[0] & owner[at]
            if stages.shift:
                self.count(f"neuron{at}", each.neurons, arrives)
            self.fill(at + 1, delays(m, arrives, stages.cycles, f"valid{at}", reset=True)[-1])

    def send(self) -> Value:
        """Stream out the last buffer. Returns whether the last layer may start to fill it."""
        m, full, sequencer = self.m, self.full[-1], self.sequencer
        valid, last = (
            self.output(name, Signal(name=name)) for name in ("m_axis_tvalid", "m_axis_tlast")
        )
        fetched, fetched_last, claimed = (
            Signal(name=n) for n in ("fetched", "fetched_last", "claimed")
        )
        advance = self.output("advance", ~valid | self.top.m_axis_tready)
        self.output("present", advance & fetched)
        fetches_last = self.count("send_index", self.layers[-1].neurons, advance & full)

        with m.If(advance):
            m.d.sync += [fetched.eq(full), fetched_last.eq(fetches_last)]
            m.d.sync += [valid.eq(fetched), last.eq(fetched_last)]
        with m.If(sequencer.ends_turn & sequencer.layer[-1]):
            m.d.sync += claimed.eq(1)
        with m.If(advance & full & fetches_last):
            m.d.sync += [full.eq(0), claimed.eq(0)]
        return ~claimed
