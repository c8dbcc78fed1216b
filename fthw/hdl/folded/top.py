"""Joins the folded datapath's blocks, each in one copy or three."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from amaranth import Cat, Module, Value
from amaranth.lib import wiring

from ...design.protection import Block
from ...design.sites import BankKey, Role
from ...design.streams import Status
from ..injection import hits
from ..logic import named, pick, register
from ..ports import Datapath
from ..redundancy import Alarm, Redundancy
from .buffers import Buffers
from .control import Control
from .drain import Drain
from .lane import Lane
from .memories import Parameters
from .monitor import Monitor
from .steering import Steering

AnyBlock = TypeVar("AnyBlock", bound=wiring.Component)


class Folded(Datapath):
    def elaborate(self, platform: object) -> Module:
        return _Wiring(self).m


class _Wiring:
    """Each attribute for a block lists its copies."""

    def __init__(self, top: Datapath) -> None:
        self.top, self.design, self.m = top, top.design, Module()
        design, m, copies = self.design, self.m, top.design.protection.copies
        self.slots, self.blocks = top.add_fault_slots(m), Redundancy(m)
        self.summed, count = design.schedule.summed, copies(Block.ACTIVATION)

        self.control = self.blocks.add(
            "control", copies(Block.CONTROL), lambda: Control(design.schedule)
        )
        self.buffers = self.add("activation", count, lambda: Buffers(design))
        self.lanes = self.add_lanes()
        drain = self.add("drain", count, lambda: Drain(design))
        for at, lane in enumerate(self.lanes):
            ends = [each.sums[at] for each in drain], [each.sum for each in lane]
            self.blocks.connect(*ends, f"lane{at}_acc", self.summed, partial(self.captured, at))
        m.d.comb += [
            sink.sum.eq(source.head) for sink, source in zip(self.buffers, drain, strict=True)
        ]
        self.connect_streams()
        if self.slots:
            self.connect_faults()
        if design.protection:
            self.add_monitor()

    def add(
        self, name: str, count: int, make: Callable[[], AnyBlock], *, keep: bool = False
    ) -> list[AnyBlock]:
        """The copies of a block, with the steering that it reads."""
        copies: list[Any] = self.blocks.add(name, count, make, keep=keep)
        sources = [each.steering for each in self.control]
        self.blocks.connect_read(
            [each.steering for each in copies], sources, "control", self.summed
        )
        return copies

    def steered(self, name: str, select: Callable[[Steering], Value]) -> Value:
        """One of the control's signals, for a reader that has no copies."""
        copies = [select(each.steering) for each in self.control]
        return self.blocks.single(copies, f"control_{name}", self.summed)

    def captured(self, lane: int) -> Value:
        working = self.steered("working", lambda steering: steering.working)
        return self.steered("capture", lambda steering: steering.capture) & working[lane]

    def operand_used(self) -> Value:
        return self.steered("adding3", lambda steering: steering.adding[3])

    def add_lanes(self) -> list[list[Lane]]:
        design, m, protection = self.design, self.m, self.design.protection
        memories = {
            key: self.add(
                Parameters.name_of(key),
                protection.copies(Block.MEMORIES),
                lambda key=key: Parameters(design, key),
                # If synthesis sees that the check bits are always right, it deletes the decoder.
                keep=bool(design.parameters(key)[1].protected),
            )
            for key in design.sites.by_key
            if key.role.block is Block.MEMORIES and not key.copy
        }
        lanes = []
        for number in range(design.schedule.lanes):
            copies = self.add(
                f"lane{number}", protection.copies(Block.LANES, number), lambda: Lane(design)
            )
            sources = [each.x for each in self.buffers]
            self.blocks.connect(
                [each.x for each in copies], sources, "activation_x", 3, self.operand_used
            )
            for copy, lane in enumerate(copies):
                for key, memory in memories.items():
                    words, bits = (
                        memory[copy % len(memory)].words,
                        design.parameters(key)[1].word.bits,
                    )
                    port = (lane.weights if key.role is Role.WEIGHT else lane.biases)[
                        key.layer or 0
                    ]
                    m.d.comb += port.eq(words.word_select(number, bits))
                if any(protection.weights):  # pyright: ignore[reportArgumentType]
                    self.blocks.alarms.append(Alarm(lane.weight_corrected, Status.CORRECTED, 2))
                if any(protection.biases):  # pyright: ignore[reportArgumentType]
                    self.blocks.alarms.append(
                        Alarm(lane.bias_corrected, Status.CORRECTED, self.summed - 2)
                    )
            lanes.append(copies)
        return lanes

    def connect_streams(self) -> None:
        top, m, control, connect = self.top, self.m, self.control, self.blocks.connect
        for each in control:
            m.d.comb += [
                each.inputs.valid.eq(top.s_axis_tvalid),
                each.inputs.payload.eq(top.s_axis_tlast),
                each.outputs.ready.eq(top.m_axis_tready),
            ]
        m.d.comb += [each.received.eq(top.s_axis_tdata) for each in self.buffers]
        for port, copies in (
            (top.s_axis_tready, [each.inputs.ready for each in control]),
            (top.m_axis_tvalid, [each.outputs.valid for each in control]),
            (top.m_axis_tlast, [each.outputs.payload for each in control]),
        ):
            connect([port], copies, f"control_{port.name}", self.summed)
        results = [each.result for each in self.buffers]
        connect(
            [top.m_axis_tdata], results, "activation_m_axis_tdata", None, lambda: top.m_axis_tvalid
        )

    def connect_faults(self) -> None:
        """Tell each block when a slot addresses its word. Faults never reach the control."""
        design, m, slots, steering = self.design, self.m, self.slots, self.control[0].steering
        layers, bias_cycle = range(len(design.network.layers)), self.summed - 3

        def in_memory(role: Role, copy: int, row: Value, cycle: int) -> Value:
            banks = [hits(design, slots, BankKey(role, at, copy)) for at in layers]
            return row & pick(steering.layer[cycle], banks)

        index = register(m, hits(design, slots, index=steering.index), "index_hit")
        weight_row = register(m, hits(design, slots, turn=steering.turn[0]), "turn_hit") & index
        bias_row = register(m, hits(design, slots, turn=steering.turn[bias_cycle - 1]), "bias_hit")
        for copy, buffers in enumerate(self.buffers):
            banks = [hits(design, slots, BankKey.values(at, copy)) for at in layers]
            last = BankKey.values(len(layers), copy)
            m.d.comb += [
                buffers.x_hit.eq(index & pick(steering.layer[1], banks)),
                buffers.result_hit.eq(hits(design, slots, last, index=steering.send_index)),
            ]
        memories = range(design.protection.copies(Block.MEMORIES))
        weight = [
            named(m, in_memory(Role.WEIGHT, c, weight_row, 1), "weight_hit") for c in memories
        ]
        bias = [
            named(m, in_memory(Role.BIAS, c, bias_row, bias_cycle), "bias_hit") for c in memories
        ]
        for number, copies in enumerate(self.lanes):
            here = named(m, hits(design, slots, lane=number), f"lane{number}_hit")
            for copy, lane in enumerate(copies):
                m.d.comb += [
                    lane.weight_hit.eq(here & weight[copy % len(weight)]),
                    lane.bias_hit.eq(here & bias[copy % len(bias)]),
                    lane.product_hit.eq(
                        here & hits(design, slots, BankKey(Role.PRODUCT, None, copy))
                    ),
                    lane.acc_hit.eq(
                        here & hits(design, slots, BankKey(Role.ACCUMULATOR, None, copy))
                    ),
                ]
        for block in (*self.buffers, *(lane for copies in self.lanes for lane in copies)):
            for sink, source in zip(block.slots, slots, strict=True):
                m.d.comb += [sink.keep.eq(source.keep), sink.toggle.eq(source.toggle)]

    def add_monitor(self) -> None:
        top, m = self.top, self.m
        # Reading these may add voters, whose alarms the monitor must have too.
        last_turn = self.steered("last_turn", lambda steering: steering.last_turn)
        advance = self.steered("advance", lambda steering: steering.advance)
        m.submodules.alarm = monitor = Monitor(self.design.schedule, self.blocks.alarms)
        m.d.comb += [
            monitor.last_turn.eq(last_turn),
            monitor.advance.eq(advance),
            monitor.alarms.eq(Cat(alarm.raised for alarm in self.blocks.alarms)),
            monitor.last_taken.eq(top.m_axis_tvalid & top.m_axis_tready & top.m_axis_tlast),
            top.m_axis_tuser.eq(monitor.status),
            top.error.eq(monitor.error),
        ]
