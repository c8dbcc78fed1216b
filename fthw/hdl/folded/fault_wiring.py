"""Tells each block when a fault slot addresses its word. Faults never reach the control."""

from collections.abc import Sequence

from amaranth import Module, Value

from ...design.design import Design
from ...design.protection import Block
from ...design.sites import BankKey, Role
from ..injection import Slot, hits
from ..logic import any_of, named, pick, register
from .buffers import Buffers
from .lane import Lane
from .steering import Steering


def connect_faults(
    m: Module,
    design: Design,
    slots: Sequence[Slot],
    steering: Steering,
    buffers: Sequence[Buffers],
    groups: Sequence[Sequence[Sequence[Lane]]],
) -> None:
    """`groups` has each copy of each lane of each group of lanes."""
    layers, bias_cycle = range(len(design.network.layers)), design.schedule.summed - 3
    index = register(m, hits(design, slots, index=steering.index), "index_hit")
    weight_row = register(m, hits(design, slots, turn=steering.turn[0]), "turn_hit") & index
    bias_row = register(m, hits(design, slots, turn=steering.turn[bias_cycle - 1]), "bias_hit")
    for copy, block in enumerate(buffers):
        banks = [hits(design, slots, BankKey.values(at, copy)) for at in layers]
        last = BankKey.values(len(layers), copy)
        m.d.comb += [
            block.x_hit.eq(index & pick(steering.layer[1], banks)),
            block.result_hit.eq(hits(design, slots, last, index=steering.send_index)),
        ]

    def in_bank(key: BankKey) -> Value:
        copies = range(key.copy, key.copy + design.repeats(key))
        return any_of([hits(design, slots, key._replace(copy=copy)) for copy in copies])

    def in_memory(role: Role, copy: int, check: bool, row: Value, cycle: int) -> Value:
        banks = [in_bank(BankKey(role, at, copy, check)) for at in layers]
        return named(m, row & pick(steering.layer[cycle], banks), f"{role.kind}_hit")

    memories = range(design.protection.copies(Block.MEMORIES))
    for check, lanes in zip((False, True), groups, strict=False):
        weight = [in_memory(Role.WEIGHT, copy, check, weight_row, 1) for copy in memories]
        bias = [in_memory(Role.BIAS, copy, check, bias_row, bias_cycle) for copy in memories]
        for number, copies in enumerate(lanes):
            here = named(m, hits(design, slots, lane=number), f"lane{number}_hit")
            for copy, lane in enumerate(copies):
                product, acc = (
                    BankKey(x, None, copy, check) for x in (Role.PRODUCT, Role.ACCUMULATOR)
                )
                m.d.comb += [
                    lane.weight_hit.eq(here & weight[copy % len(weight)]),
                    lane.bias_hit.eq(here & bias[copy % len(bias)]),
                    lane.product_hit.eq(here & hits(design, slots, product)),
                    lane.acc_hit.eq(here & hits(design, slots, acc)),
                ]
    for block in (*buffers, *(lane for lanes in groups for copies in lanes for lane in copies)):
        for sink, source in zip(block.slots, slots, strict=True):
            m.d.comb += [sink.keep.eq(source.keep), sink.toggle.eq(source.toggle)]
