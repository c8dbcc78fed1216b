"""A netlist as a program for the simulator.

Values live in numbered slots: the two constants, one per net, then spare ones. There is one
instruction, `out = ((a ^ b) & c) ^ d`, which can be any of the gates, a flip-flop or a fault, so
the inner loop has no branch. It cannot be a NOR, which is why the netlist has none.

The instructions are divided into segments, each within one instance or cell, so that `differences`
and `activity` can skip those that need not run.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import IntEnum
from graphlib import CycleError, TopologicalSorter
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


class Stage(IntEnum):
    """The parts of a cycle, in a netlist of cells."""

    EDGE = 0
    LOGIC = 1
    WRITES = 2


# A memory's port has its address, data and enable side by side in `wires`.
_FIELDS = "start end always stage access address data enable end_wires cells"
SEGMENT = np.dtype([(field, np.int32) for field in _FIELDS.split()])


class Program(NamedTuple):
    instructions: NDArray[np.uint32]  # rows of (out, a, b, c, d)
    segments: Any  # an array of SEGMENT, in the order in which they run
    wires: Slots
    cells: Slots  # per stored bit: its slot, which in a ROM is LOW or HIGH
    started: int  # a slot that is low before the first clock edge

    def crossings(self) -> NDArray[np.int64]:
        """Rows of (slot, source, sink): a segment reads what another wrote, or itself earlier."""
        code, segments = self.instructions.astype(np.int64), self.segments
        lines = np.arange(len(code))
        owner = np.repeat(np.arange(len(segments)), segments["end"] - segments["start"])
        writer, line = np.full((2, max(code.max(), self.wires.max()) + 1), -1)
        writer[code[:, 0]], line[code[:, 0]] = owner, lines
        read = []
        for number in np.flatnonzero(segments["end_wires"]):
            port = segments[number]
            reads = port["access"] == Access.READ
            if reads:
                writer[self.wires[port["data"] : port["enable"]]] = number
            given = self.wires[port["address"] : port["data" if reads else "end_wires"]]
            read.append(given.astype(np.int64) << 32 | number)
        operands = code[:, 1:]
        crosses = (writer[operands] != owner[:, None]) | (line[operands] > lines[:, None])
        read.append((operands << 32 | owner[:, None])[crosses & (operands != code[:, :1])])
        slot, sink = np.divmod(np.unique(np.concatenate(read)), 1 << 32)
        return np.stack([slot, writer[slot], sink], axis=1)[writer[slot] >= 0]


class Key(NamedTuple):
    """A segment. `phase` counts the segments on the longest path to it within a cycle."""

    phase: int
    group: int


def instruction(gate: int, a: int, b: int, s: int) -> tuple[int, int, int, int]:
    match gate:
        case Driver.WIRE:
            return a, LOW, HIGH, LOW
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
        self._cell_phases: dict[int, int] = {}

        with waiting("Ordering the gates"):
            self._add_inputs()
            self.first_cells = [self._add_cells(memory) for memory in netlist.memories]
            self._add_logic()
            self._add_ends()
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
        if self._cell_phases:
            return self._cell_phases[group]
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

    def _add_logic(self) -> None:
        netlist, depths = self.netlist, defaultdict(int)
        pins = dict(enumerate((netlist.pins + FIRST_NET).tolist(), FIRST_NET))
        groups = dict(enumerate(netlist.groups.tolist(), FIRST_NET))
        drivers = enumerate(netlist.drivers.tolist(), FIRST_NET)
        gates = {slot: driver for slot, driver in drivers if driver >= Driver.WIRE}
        needs, reads = {slot: pins[slot] for slot in gates}, {}
        for memory, start in zip(netlist.memories, self.first_cells, strict=True):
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
        if netlist.cells is not None:
            self._cell_phases = _cell_phases(needs, groups)
        for slot in order:
            if slot in gates:
                key = Key(self._phase(groups[slot], pins[slot]), groups[slot])
                depths[slot] = 1 + max(depths[pin] for pin in pins[slot])
                self._emit(key, depths[slot], slot, *instruction(gates[slot], *pins[slot]))
            elif slot in reads and slot not in self._writer:
                memory, port, start = reads[slot]
                phase = self._phase(groups[slot] if self._cell_phases else -1, needs[slot])
                key = self._own_segment(phase, always=bool(memory.writes))
                self._ports[key] = Access.READ, port, start
                self._writer |= dict.fromkeys((port.data + FIRST_NET).tolist(), key)

        # A flip-flop runs first in its group, and takes what its input had in the cycle before.
        # Only a gate of that group is sure to hold that still; any other input needs a copy.
        for slot in flip_flops:
            source, group = pins[slot][0], groups[slot]
            if gates.get(source, Driver.WIRE) == Driver.WIRE or groups[source] != group:
                key, copy = Key(self._phase(group, [source]), group), int(self._spare(1)[0])
                self._emit(key, depths[source] + 1, copy, source, LOW, HIGH, LOW)
                source = copy
            self._emit(Key(0, group), 0, slot, source, slot, self.started, slot)

    def _add_ends(self) -> None:
        """Memories are written after every read, and last of all the bench sees the outputs."""
        phase = max(key.phase for key in self._code) + 1
        for memory, start in zip(self.netlist.memories, self.first_cells, strict=True):
            for port in memory.writes:
                self._ports[self._own_segment(phase, always=True)] = Access.WRITE, port, start
        none, outputs = np.zeros(0, np.int32), np.concatenate([*self.netlist.outputs.values()])
        bench = self._own_segment(phase, always=True)
        self._ports[bench] = Access.NONE, MemoryPort(none, outputs, none), 0

    def _assemble(self) -> Program:
        keys = sorted(self._code)
        numbers = {key: number for number, key in enumerate(keys)}
        segments = np.zeros(len(keys), SEGMENT)
        # By depth, neighbouring instructions seldom wait for each other.
        code = np.array([line[1:] for key in keys for line in sorted(self._code[key])], np.uint32)
        segments["end"] = np.cumsum([len(self._code[key]) for key in keys])
        segments["start"][1:] = segments["end"][:-1]
        segments["always"] = [key in self._always for key in keys]
        segments["stage"] = np.digitize([key.phase for key in keys], [1, keys[-1].phase])
        wires = []
        for key, (access, port, cells) in self._ports.items():
            segment = segments[numbers[key]]
            segment["access"], segment["cells"] = access, cells
            for field, nets in zip(MemoryPort._fields, port, strict=True):
                segment[field] = len(wires)
                wires += (nets + FIRST_NET).tolist()
            segment["end_wires"] = len(wires)

        # A fault goes right after its net's instruction, or first in the segment of a read.
        nets = range(FIRST_NET, FIRST_NET + len(self.netlist))
        self.segment_of: Nets = np.array([numbers[self._writer[slot]] for slot in nets], np.int32)
        self.rank = self.netlist.groups * len(keys) + self.segment_of  # near nets rank alike
        after = np.zeros(self.slots, np.int32)
        after[code[:, 0]] = np.arange(len(code)) + 1
        self.after: Nets = np.maximum(after[nets], segments["start"][self.segment_of])
        cells = np.concatenate(self._cells).astype(np.int32)
        return Program(code, segments, np.array(wires, np.int32), cells, int(self.started))


def _cell_phases(needs: Mapping[int, list[int]], cells: Mapping[int, int]) -> dict[int, int]:
    """A cell runs as a whole, after the cells that it reads. The flip-flops have phase 0."""
    sources: dict[int, set[int]] = {cell: set() for cell in cells.values()}
    for slot, pins in needs.items():
        sources[cells[slot]] |= {cells[pin] for pin in pins if pin in needs} - {cells[slot]}
    phases = {}
    for cell in TopologicalSorter(sources).static_order():
        phases[cell] = 1 + max((phases[source] for source in sources[cell]), default=0)
    return phases
