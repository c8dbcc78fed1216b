"""Gates, flip-flops and memories: what they cost, and which faults on them are the same."""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Nets = NDArray[np.int32]

ZERO, ONE = -1, -2  # constants stand where a net's number would
FLIP_FLOP_AREA = 4  # a gate and a stored bit count 1 each


class Driver(IntEnum):
    """What drives a net. Gates have Yosys's names and the pins A, B and S."""

    INPUT = 0
    MEMORY = 1
    FLIP_FLOP = 2
    WIRE = 3  # a place for a fault, such as one pin of a cell; it costs nothing until it has one
    NOT = 4
    AND = 5
    NAND = 6
    OR = 7
    XOR = 8
    XNOR = 9
    ANDNOT = 10
    ORNOT = 11
    MUX = 12


# (gate, pin, value on that pin): the output's value, whatever the other pin has.
_FORCED = {
    (Driver.NOT, 0, 0): 1,
    (Driver.NOT, 0, 1): 0,
    **{(Driver.AND, pin, 0): 0 for pin in (0, 1)},
    **{(Driver.NAND, pin, 0): 1 for pin in (0, 1)},
    **{(Driver.OR, pin, 1): 1 for pin in (0, 1)},
    **{(Driver.ANDNOT, pin, pin): 0 for pin in (0, 1)},
    **{(Driver.ORNOT, pin, 1 - pin): 1 for pin in (0, 1)},
}


class MemoryPort(NamedTuple):
    """A memory's port, lowest bits first. Reads are combinational and have no `enable`."""

    address: Nets
    data: Nets
    enable: Nets  # per bit of `data`


class Memory(NamedTuple):
    name: str
    block: str
    contents: NDArray[np.bool_]  # at power-up, as [rows, bits]
    reads: tuple[MemoryPort, ...]
    writes: tuple[MemoryPort, ...]


class Size(NamedTuple):
    gates: int
    flip_flops: int
    stored_bits: int

    @property
    def area(self) -> int:
        return self.gates + FLIP_FLOP_AREA * self.flip_flops + self.stored_bits


def block_of(scope: str) -> str:
    """The block that an instance path belongs to. The copies of a block are one block."""
    instance = scope.partition(".")[0]
    if "voter" in scope:
        return "voter"
    if scope.endswith("table"):
        return "table"
    return re.sub(r"(?<=\D)(\d+)$", r" \1", re.sub(r"_copy\d+$", "", instance)) or "top"


@dataclass(frozen=True, eq=False, repr=False)
class Netlist:
    """A net is one driver's output and all that it feeds. Arrays have an entry per net."""

    names: tuple[str, ...]
    scopes: tuple[str, ...]  # the instance path of the driver
    drivers: NDArray[np.int8]
    pins: Nets  # as [nets, 3]: what the gate or flip-flop reads, padded with ZERO
    initial: NDArray[np.bool_]  # a flip-flop's value at power-up
    memories: tuple[Memory, ...]
    inputs: dict[str, Nets]
    outputs: dict[str, Nets]
    # A netlist that is idle most of the time gives each net a cell, which runs only when it must.
    cells: NDArray[np.intp] | None = None

    def __len__(self) -> int:
        return len(self.names)

    @property
    def clock(self) -> int:
        return int(self.inputs.get("clk", [ZERO])[0])

    @property
    def flip_flops(self) -> Nets:
        return np.flatnonzero(self.drivers == Driver.FLIP_FLOP).astype(np.int32)

    @cached_property
    def blocks(self) -> NDArray[np.str_]:
        """Per net, the block of its driver, such as "control", "lane 2" or "table"."""
        known = {scope: block_of(scope) for scope in set(self.scopes)}
        blocks = np.array([known[scope] for scope in self.scopes], object)
        for name, nets in self.inputs.items():
            blocks[nets] = {"clk": "clock", "rst": "reset"}.get(name, "port")
        return blocks.astype(str)

    @cached_property
    def groups(self) -> NDArray[np.intp]:
        """Per net, a number that it shares with the nets that are simulated with it."""
        if self.cells is not None:
            return self.cells
        return np.unique([scope.partition(".")[0] for scope in self.scopes], return_inverse=True)[1]

    @cached_property
    def watched(self) -> Nets:
        """The nets that something other than a gate or a flip-flop reads."""
        ports = [port for memory in self.memories for port in memory.reads + memory.writes]
        return np.concatenate([*self.outputs.values(), *(nets for port in ports for nets in port)])

    @cached_property
    def live(self) -> NDArray[np.bool_]:
        """Per net, whether it can reach an output or a memory."""
        return self.feeding(self.watched, np.zeros(len(self), np.bool_))

    def feeding(self, nets: NDArray[np.integer], known: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """`known`, with these nets and all that they depend on."""
        found = np.append(known, [True, True])  # the constants
        while len(nets := np.unique(nets[~found[nets]])):
            found[nets] = True
            nets = self.pins[nets].ravel()
        return found[:-2]

    @cached_property
    def block_sizes(self) -> dict[str, Size]:
        blocks = {*self.blocks[self.drivers != Driver.INPUT].tolist()}
        blocks |= {memory.block for memory in self.memories}
        return {
            block: Size(
                int((self.drivers[self.blocks == block] >= Driver.NOT).sum()),
                int((self.blocks[self.flip_flops] == block).sum()),
                sum(memory.contents.size for memory in self.memories if memory.block == block),
            )
            for block in sorted(blocks)
        }

    @property
    def size(self) -> Size:
        return Size(*map(sum, zip(*self.block_sizes.values(), strict=True)))

    @cached_property
    def equivalents(self) -> Nets:
        """As [nets, 2]: for a net stuck at 0 or 1, `2 * net + value` of a fault that acts the same.

        A net with one reader hands its fault on where the stuck value decides that reader's output.
        """
        read = np.concatenate([self.pins.ravel(), self.watched])
        lone = np.append(np.bincount(read[read >= 0], minlength=len(self)) == 1, [False, False])

        same = np.arange(2 * len(self), dtype=np.int32)
        for (gate, pin, value), output in _FORCED.items():
            nets = np.flatnonzero((self.drivers == gate) & lone[self.pins[:, pin]])
            same[2 * self.pins[nets, pin] + value] = 2 * nets + output
        while ((further := same[same]) != same).any():
            same = further
        return same.reshape(-1, 2)

    def __repr__(self) -> str:
        return "<Netlist of {:,} gates, {:,} flip-flops and {:,} stored bits>".format(*self.size)
