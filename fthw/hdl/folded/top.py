"""Joins the folded datapath's blocks, each in one copy, two or three."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from amaranth import Cat, Module, Value
from amaranth.lib import wiring

from ...design.design import Design
from ...design.image import AddressMap
from ...design.lanes import Lanes
from ...design.memories import memories_of
from ...design.protection import Block
from ...design.streams import Status
from ..modules import members_of
from ..ports import Datapath, has_core
from ..redundancy import Alarm, Redundancy
from .buffers import Buffers, operand_cycle
from .checker import Checker
from .control import Control
from .drain import Drain
from .fault_wiring import connect_faults
from .lane import Lane
from .memories import Parameters
from .monitor import Monitor
from .output_voter import OutputVoter
from .steering import Steering
from .weight_port import WeightPort

AnyBlock = TypeVar("AnyBlock", bound=wiring.Component)


class Folded(Datapath):
    def elaborate(self, platform: object) -> Module:
        if not has_core(self.design):
            return _Wiring(self).m
        m = Module()
        m.submodules.core = core = Core(self.design)
        voters = Redundancy(m)
        for name, port in self.design.ports.items():
            sink, source = (core, self) if port.is_input else (self, core)
            voters.connect(sink.copies(name), source.copies(name), f"port_{name}", None)
        return m


class Core(Datapath):
    """The datapath before its last voters. An interface in three copies can use this module
    instead, so that no single net carries a stream.
    """

    def __init__(self, design: Design) -> None:
        super().__init__(design, streams=3)

    def elaborate(self, platform: object) -> Module:
        return _Wiring(self).m


class _Wiring:
    """Each attribute for a block lists its copies."""

    def __init__(self, top: Datapath) -> None:
        self.top, self.design, self.m = top, top.design, Module()
        design, copies = self.design, top.design.protection.copies
        slots, self.blocks = top.add_fault_slots(self.m), Redundancy(self.m)
        self.summed = design.schedule.summed

        self.control = self.blocks.add(
            "control", copies(Block.CONTROL), lambda: Control(design.schedule)
        )
        self.blocks.keep_in_step(self.control, self.summed)
        self.buffers = self.add("activation", copies(Block.ACTIVATION), lambda: Buffers(design))
        self.memories: dict[str, list[Parameters]] = {}
        lanes = [self.add_lanes(group) for group in design.lane_groups]
        self.add_drain(*lanes)
        self.connect_streams()
        if design.loadable:
            self.add_weight_port()
        if slots:
            connect_faults(self.m, design, slots, self.control[0].steering, self.buffers, lanes)
        if design.protection:
            self.add_monitor()

    def add(
        self,
        name: str,
        count: int,
        make: Callable[[], AnyBlock],
        *,
        keep: bool = False,
        check: bool = False,
    ) -> list[AnyBlock]:
        """The copies of a block, with the steering that it reads."""
        copies: list[Any] = self.blocks.add(name, count, make, keep=keep)
        paths = self.blocks.inputs_of(copies[0], copies[0].steering)
        ends = [[members_of(each.steering) for each in side] for side in (copies, self.control)]
        sinks, sources = ({path: [each[path] for each in side] for path in paths} for side in ends)
        if self.stands_apart(count, len(self.control)):
            for copy in range(count):
                own = [each[copy][: paths[path]] for path, each in sinks.items()]
                label = f"{name}_copy{copy}" if copy else name
                self.blocks.connect_apart(
                    own, [*sources.values()], label, self.summed, second=self.second(check)
                )
        else:
            for path in paths:
                label = f"control_{''.join(map(str, path))}"
                self.blocks.connect(sinks[path], sources[path], label, self.summed)
        return copies

    def stands_apart(self, readers: int, sources: int) -> bool:
        """Check lanes cannot see a fault in what all lanes share, so those share no voter."""
        return bool(self.design.protection.checks) and readers != sources > 1

    def second(self, check: bool) -> bool:
        """A lone check lane follows the second of two copies, so it does not err with the first."""
        return check and not self.design.protection.checksum

    def steered(self, name: str, select: Callable[[Steering], Value]) -> Value:
        """One of the control's signals, for a reader that has no copies."""
        copies = [select(each.steering) for each in self.control]
        return self.blocks.single(copies, f"control_{name}", self.summed)

    def captured(self, lane: int) -> Value:
        working = self.steered("working", lambda steering: steering.working)
        return self.steered("capture", lambda steering: steering.capture) & working[lane]

    def operand_used(self) -> Value:
        cycle = operand_cycle(self.design)
        return self.steered(f"adding{cycle}", lambda steering: steering.adding[cycle])

    def add_lanes(self, group: Lanes) -> list[list[Lane]]:
        design, protection, check = self.design, self.design.protection, group.check
        memories = {
            stored: self.add(
                stored.name,
                protection.copies(Block.MEMORIES),
                partial(Parameters, stored),
                # If synthesis sees that the check bits are always right, it deletes the decoder.
                keep=any(design.parameters(key)[1].protected for key in stored.keys),
                check=check,
            )
            for stored in memories_of(design, check)
        }
        self.memories |= {stored.name: copies for stored, copies in memories.items()}
        lanes = []
        for number in range(group.count):
            name, count = f"{'check_' * check}lane{number}", protection.copies(Block.LANES, number)
            make = partial(Lane, design, group, number)
            lanes.append(copies := self.add(name, count, make, check=check))
            ends = [each.x for each in copies], [each.x for each in self.buffers]
            if self.stands_apart(count, len(self.buffers)):
                self.blocks.connect_apart(
                    ends[0],
                    ends[1:],
                    f"{name}_x",
                    operand_cycle(design),
                    self.operand_used,
                    second=self.second(check),
                )
            else:
                self.blocks.connect(*ends, "activation_x", operand_cycle(design), self.operand_used)
            for copy, lane in enumerate(copies):
                for stored, memory in memories.items():
                    ports = lane.weights if stored.of_weights else lane.biases
                    word = memory[copy % len(memory)].word(number)
                    self.m.d.comb += ports[0 if design.loadable else stored.keys[0].layer or 0].eq(
                        word
                    )
                self.blocks.alarms += lane.alarms()
        return lanes

    def add_drain(self, lanes: list[list[Lane]], checks: Sequence[list[Lane]] = ()) -> None:
        """A lone check lane covers the drain too, which then needs no second copy."""
        design, protection, connect = self.design, self.design.protection, self.blocks.connect
        count = 1 if protection.checks == 1 and len(self.buffers) == 2 else len(self.buffers)
        drain: list[Any] = self.add("drain", count, partial(Checker if checks else Drain, design))
        for at, lane in enumerate(lanes):
            ends = [each.sums[at] for each in drain], [each.sum for each in lane]
            connect(*ends, f"lane{at}_acc", self.summed, partial(self.captured, at))
        for at, [lane] in enumerate(checks):
            self.m.d.comb += [each.checks[at].eq(lane.sum) for each in drain]
        heads = [each.head for each in drain]
        connect([each.sum for each in self.buffers], heads, "head", None)
        if protection.outputs:
            drain = self.add("vote", count, lambda: OutputVoter(design))
            self.m.d.comb += [each.sum.eq(head) for each, head in zip(drain, heads, strict=True)]
            connect(
                [each.last_sum for each in self.buffers], [each.voted for each in drain], "", None
            )

        cycle = self.summed + design.schedule.draining(design.network.layers[-1])
        for status in Status if checks or protection.outputs else ():
            name = str(status.name).lower()
            verdict = self.blocks.single([getattr(each, name) for each in drain], name, cycle)
            self.blocks.alarms.append(Alarm(verdict, status, cycle))

    def add_weight_port(self) -> None:
        """It stands once. The control lets it write only while no result can come of it."""
        m, top, addresses = self.m, self.top, AddressMap(self.design)
        [port] = self.add("weight_port", 1, lambda: WeightPort(addresses))
        for name in (*port.pins, "unload"):
            sink, source = (port, top) if self.design.ports[name].is_input else (top, port)
            m.d.comb += getattr(sink, name).eq(getattr(source, name))
        for each in self.control:
            m.d.comb += [each.commanded.eq(port.writes[0]), each.command.eq(port.data)]
            m.d.comb += each.unload.eq(top.unload)
        for at, (stored, copy, low) in enumerate(addresses.columns):
            memory = self.memories[stored.name][copy]
            m.d.comb += port.columns[at].eq(memory.words[low:][:32])
            if not low:
                m.d.comb += [memory.port_row.eq(port.row), memory.port_data.eq(port.data)]
                m.d.comb += memory.port_writes.eq(port.writes[1 + at :])

    def connect_streams(self) -> None:
        port, control, blocks = self.top.copies, self.control, self.blocks
        for name, inputs in {
            "s_axis_tdata": [each.received for each in self.buffers],
            "s_axis_tvalid": [each.inputs.valid for each in control],
            "s_axis_tlast": [each.inputs.payload for each in control],
            "m_axis_tready": [each.outputs.ready for each in control],
        }.items():
            blocks.connect(inputs, port(name), name, None)
        self.outputs = {
            "s_axis_tready": [each.inputs.ready for each in control],
            "m_axis_tvalid": [each.outputs.valid for each in control],
            "m_axis_tlast": [each.outputs.payload for each in control],
            "m_axis_tdata": [each.result for each in self.buffers],
        }
        for name, outputs in self.outputs.items():
            data = name == "m_axis_tdata"
            cycle = self.summed if len(control) == 3 and not data else None
            blocks.watch(outputs, cycle, partial(self.output, "m_axis_tvalid") if data else None)
            blocks.connect(port(name), outputs, name, cycle)

    def output(self, name: str) -> Value:
        return self.blocks.single(self.outputs[name], name, None)

    def add_monitor(self) -> None:
        top, m = self.top, self.m
        # Reading these may add alarms, which the monitor must have too.
        last_turn = self.steered("last_turn", lambda steering: steering.last_turn)
        advance = self.steered("advance", lambda steering: steering.advance)
        ready = self.blocks.single(top.copies("m_axis_tready"), "m_axis_tready", self.summed)
        taken = self.output("m_axis_tvalid") & ready & self.output("m_axis_tlast")
        m.submodules.alarm = monitor = Monitor(self.design.schedule, self.blocks.alarms)
        m.d.comb += [
            monitor.last_turn.eq(last_turn),
            monitor.advance.eq(advance),
            monitor.alarms.eq(Cat(alarm.raised for alarm in self.blocks.alarms)),
            monitor.last_taken.eq(taken),
            top.m_axis_tuser.eq(monitor.status),
            top.error.eq(monitor.error),
        ]
