"""Memory ports for machines that need not agree on the address.

An address is a number with one slot per bit. Machines that share one are served together, and
most faults leave addresses alone, so there is seldom more than one round.
"""

from typing import Any

from .program import Access, Program, Slots
from .wide import Values, Wide, compiled, first, load, put, some, spread, store, unless


@compiled
def bit(values: Values, slot: int, machine: int) -> bool:
    return values[slot, machine >> 6] >> (machine & 63) & 1 != 0


@compiled
def number(values: Values, slots: Slots, machine: int) -> int:
    total = 0
    for place in range(len(slots)):
        total |= bit(values, slots[place], machine) << place
    return total


@compiled
def alike(values: Values, slots: Slots, machines: Wide) -> tuple[int, Wide]:
    """The number that the first of these machines has, and which of them share it."""
    value = number(values, slots, first(machines))
    for place in range(len(slots)):
        machines = unless(machines, load(values, slots[place]) ^ spread(value >> place & 1 != 0))
    return value, machines


@compiled
def increment(values: Values, slots: Slots, machines: Wide) -> None:
    for slot in slots:
        old = load(values, slot)
        store(values, slot, old ^ machines)
        machines &= old


@compiled
def read(values: Values, cells: Slots, address: Slots, data: Slots, machines: Wide) -> None:
    while some(machines):
        row, group = alike(values, address, machines)
        for place in range(len(data)):
            put(values, data[place], load(values, cells[row * len(data) + place]), group)
        machines ^= group


@compiled
def write(
    values: Values, cells: Slots, address: Slots, data: Slots, enable: Slots, machines: Wide
) -> None:
    writing = spread(False)
    for slot in enable:
        writing |= load(values, slot) & machines
    while some(writing):
        row, group = alike(values, address, writing)
        for place in range(len(data)):
            enabled = group & load(values, enable[place])
            put(values, cells[row * len(data) + place], load(values, data[place]), enabled)
        writing ^= group


@compiled
def access(values: Values, program: Program, segment: Any, machines: Wide) -> None:
    wires, cells = program.wires, program.cells[segment.cells :]
    address, data = wires[segment.address : segment.data], wires[segment.data : segment.enable]
    if segment.access == Access.READ:
        read(values, cells, address, data, machines)
    else:
        write(values, cells, address, data, wires[segment.enable : segment.end_wires], machines)
