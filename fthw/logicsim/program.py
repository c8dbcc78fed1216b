"""A netlist as a program for the simulator.

Values live in numbered slots: the two constants, one per net, then spare ones. There is one
instruction, `out = ((a ^ b) & c) ^ d`, which can be any of the gates, a flip-flop or a fault, so
the inner loop has no branch. It cannot be a NOR, which is why the netlist has none.

The instructions are divided into segments that stay within an instance. A link carries values from
one segment to another. While its links carry the fault-free values, a segment need not run.
"""

from collections import defaultdict
from collections.abc import Iterable
from enum import IntEnum
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.errors import ToolError
from ..core.progress import waiting
from .netlist import Driver, Memory, MemoryPort, Netlist, Nets

Slots = NDArray[np.int32]

# A net's slot is its number plus FIRST_NET, which also turns ONE and ZERO into HIGH and LOW.
HIGH, LOW, FIRST_NET = 0, 1, 2


class Access(IntEnum):
    NONE = 0
    READ = 1
    WRITE = 2


def _record(*fields: str) -> np.dtype[Any]:
    return np.dtype([(field, np.int32) for field in fields])


# A memory's port has its address, data and enable side by side in `wires`.
SEGMENT = _record(
    *("start", "end", "always", "first_in", "end_in", "first_out", "end_out"),
    *("access", "address", "data", "enable", "end_wires", "cells"),
)
LINK = _record("source", "sink", "start", "end")


class Program(NamedTuple):
    instructions: NDArray[np.uint32]  # rows of (out, a, b, c, d)
    segments: Any  # an array of SEGMENT, in the order in which they run
    links: Any  # an array of LINK, by sink
    outgoing: Slots  # the links' places, by source
    carried: Slots  # per value on a link: its slot and its place in `traced`
    traced: Slots  # the slots whose fault-free values are recorded in every cycle
    wires: Slots
    cells: Slots  # per stored bit: its slot, which in a ROM is LOW or HIGH
    started: int  # a slot that is low before the first clock edge


class Key(NamedTuple):
    """A segment. `phase` counts the segments on the longest path to it within a cycle."""

    phase: int
    group: int


def instruction(gate: int, a: int, b: int, s: int) -> tuple[int, int, int, int]:
    match gate:
        case Driver.NOT:
            return a, HIGH, HIGH, LOW
        case Driver.AND | Driver.NAND:
            return a, LOW, b, LOW if gate == Driver.AND else HIGH
        case Driver.XOR | Driver.XNOR:
            return a, b, HIGH, LOW if gate == Driver.XOR else HIGH
        case Driver.OR:
            return a, HIGH, b, a
        case Driver.ANDNOT:
            return b, HIGH, a, LOW
        case Driver.ORNOT:
            return a, HIGH, b, HIGH
        case _:
            return a, b, s, a


class Compiled:
    """The program, with the slots that a bench drives and the place for each net's fault."""

    def __init__(self, netlist: Netlist) -> None:
        self.netlist, self.slots = netlist, FIRST_NET + len(netlist)
        self.high = [HIGH, *(np.flatnonzero(netlist.initial) + FIRST_NET).tolist()]
        self.started = self._spare(1)[0]
        self.pins = {name: self._spare(len(nets)) for name, nets in netlist.inputs.items()}

        self._code: dict[Key, list[tuple[int, ...]]] = defaultdict(list)  # (depth, *instruction)
        self._writer: dict[int, Key] = {}
        self._ports: dict[Key, tuple[Access, MemoryPort, int]] = {}
        self._always: set[Key] = set()
        self._cells: list[Slots] = [np.zeros(0, np.int32)]
        self._groups = int(netlist.groups.max()) + 1

        with waiting("Ordering the gates"):
            self._add_inputs()
            cells = [self._add_cells(memory) for memory in netlist.memories]
            self._add_logic(cells)
            self._add_ends(cells)
            self.program = self._assemble()

    def _spare(self, count: int) -> Slots:
        self.slots += count
        return np.arange(self.slots - count, self.slots, dtype=np.int32)

    def _own_segment(self, phase: int, *, always: bool) -> Key:
        key, self._groups = Key(phase, self._groups), self._groups + 1
        self._code[key] = []
        self._always |= {key} if always else set()
        return key

    def _emit(self, key: Key, depth: int, out: int, *operands: int) -> None:
        self._code[key].append((depth, out, *operands))
        self._writer[out] = key

    def _phase(self, group: int, slots: Iterable[int]) -> int:
        keys = [self._writer[slot] for slot in slots if slot >= FIRST_NET]
        return max((key.phase + (key.group != group) for key in keys), default=0)

    def _add_inputs(self) -> None:
        key = self._own_segment(0, always=True)
        for name, nets in self.netlist.inputs.items():
            for slot, pin in zip((nets + FIRST_NET).tolist(), self.pins[name], strict=True):
                self._emit(key, 0, slot, pin, LOW, HIGH, LOW)

    def _add_cells(self, memory: Memory) -> int:
        """Where the memory starts in `cells`. It has a row for every address."""
        rows = 1 << max(len(port.address) for port in memory.reads + memory.writes)
        if rows > 256 * len(memory.contents):
            raise ToolError(f"the address of {memory.name} is far wider than that memory needs")
        ones = np.pad(memory.contents, ((0, max(rows - len(memory.contents), 0)), (0, 0))).ravel()
        cells = self._spare(len(ones)) if memory.writes else np.where(ones, HIGH, LOW)
        self.high += cells[ones].tolist() if memory.writes else []
        self._cells.append(cells)
        return sum(map(len, self._cells[:-1]))

    def _add_logic(self, cells: list[int]) -> None:
        netlist, depths = self.netlist, defaultdict(int)
        pins = dict(enumerate((netlist.pins + FIRST_NET).tolist(), FIRST_NET))
        groups = dict(enumerate(netlist.groups.tolist(), FIRST_NET))
        drivers = enumerate(netlist.drivers.tolist(), FIRST_NET)
        gates = {slot: driver for slot, driver in drivers if driver >= Driver.NOT}
        needs, reads = {slot: pins[slot] for slot in gates}, {}
        for memory, start in zip(netlist.memories, cells, strict=True):
            for port in memory.reads:
                for slot in (port.data + FIRST_NET).tolist():
                    needs[slot] = (port.address + FIRST_NET).tolist()
                    reads[slot] = memory, port, start
        flip_flops = (netlist.flip_flops + FIRST_NET).tolist()
        self._writer |= {slot: Key(0, groups[slot]) for slot in flip_flops}

        try:
            order = list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            name = netlist.names[error.args[1][0] - FIRST_NET]
            raise ToolError(f"the Verilog has a combinational loop through {name}") from None
        for slot in order:
            if slot in gates:
                key = Key(self._phase(groups[slot], pins[slot]), groups[slot])
                depths[slot] = 1 + max(depths[pin] for pin in pins[slot])
                self._emit(key, depths[slot], slot, *instruction(gates[slot], *pins[slot]))
            elif slot in reads and slot not in self._writer:
                memory, port, start = reads[slot]
                key = self._own_segment(self._phase(-1, needs[slot]), always=bool(memory.writes))
                self._ports[key] = Access.READ, port, start
                self._writer |= dict.fromkeys((port.data + FIRST_NET).tolist(), key)

        # A flip-flop runs first in its group, and takes what its input had in the cycle before.
        # Only a gate of that group is sure to hold that still; any other input needs a copy.
        for slot in flip_flops:
            source, group = pins[slot][0], groups[slot]
            if source not in gates or groups[source] != group:
                key, copy = Key(self._phase(group, [source]), group), int(self._spare(1)[0])
                self._emit(key, depths[source] + 1, copy, source, LOW, HIGH, LOW)
                source = copy
            self._emit(Key(0, group), 0, slot, source, slot, self.started, slot)

    def _add_ends(self, cells: list[int]) -> None:
        """Memories are written after every read, and last of all the bench sees the outputs."""
        phase = max(key.phase for key in self._code) + 1
        for memory, start in zip(self.netlist.memories, cells, strict=True):
            for port in memory.writes:
                self._ports[self._own_segment(phase, always=True)] = Access.WRITE, port, start
        none, outputs = np.zeros(0, np.int32), np.concatenate([*self.netlist.outputs.values()])
        bench = self._own_segment(phase, always=True)
        self._ports[bench] = Access.NONE, MemoryPort(none, outputs, none), 0

    def _assemble(self) -> Program:
        keys = sorted(self._code)
        numbers = {key: number for number, key in enumerate(keys)}
        segments = np.zeros(len(keys), SEGMENT)
        code, wires, carried = [], [], defaultdict(list)
        for number, (key, segment) in enumerate(zip(keys, segments, strict=True)):
            # By depth, neighbouring instructions seldom wait for each other.
            own = [line[1:] for line in sorted(self._code[key])]
            segment["start"], segment["end"] = len(code), len(code) + len(own)
            segment["always"] = key in self._always
            code += own
            read = {slot for line in own for slot in line[1:] if self._writer.get(slot) != key}
            read |= {line[1] for line in own if line[3] == self.started}
            if key in self._ports:
                segment["access"], port, segment["cells"] = self._ports[key]
                for field, nets in zip(MemoryPort._fields, port, strict=True):
                    segment[field] = len(wires)
                    wires += (nets + FIRST_NET).tolist()
                segment["end_wires"] = len(wires)
                given = port.address if segment["access"] == Access.READ else np.concatenate(port)
                read |= {*(given + FIRST_NET).tolist()}
            for slot in sorted(read & self._writer.keys()):
                carried[number, numbers[self._writer[slot]]].append(slot)

        pairs = sorted(carried)
        spans = pairwise(np.cumsum([0, *(len(carried[pair]) for pair in pairs)]).tolist())
        links = np.array(
            [(*pair[::-1], *span) for pair, span in zip(pairs, spans, strict=True)], LINK
        )
        outgoing = np.argsort(links["source"], kind="stable").astype(np.int32)
        for side, ends in (("in", links["sink"]), ("out", links["source"][outgoing])):
            bounds = np.searchsorted(ends, np.arange(len(keys) + 1))
            segments[f"first_{side}"], segments[f"end_{side}"] = bounds[:-1], bounds[1:]
        slots = np.array([slot for pair in pairs for slot in carried[pair]], np.int32)
        traced, places = np.unique(slots, return_inverse=True)

        # A fault goes right after its net's instruction, or first in the segment of a read.
        nets = range(FIRST_NET, FIRST_NET + len(self.netlist))
        self.segment_of: Nets = np.array([numbers[self._writer[slot]] for slot in nets], np.int32)
        self.rank = self.netlist.groups * len(keys) + self.segment_of  # near nets rank alike
        instructions = np.array(code, np.uint32)
        after = np.zeros(self.slots, np.int32)
        after[instructions[:, 0]] = np.arange(len(code)) + 1
        self.after: Nets = np.maximum(after[nets], segments["start"][self.segment_of])
        return Program(
            instructions,
            segments,
            links,
            outgoing,
            np.stack([slots, places], axis=1).astype(np.int32),
            traced,
            np.array(wires, np.int32),
            np.concatenate(self._cells).astype(np.int32),
            int(self.started),
        )
