"""Faults as changes to a program: after a net's driver, some machines mix another net into it."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Codes
from .program import FIRST_NET, HIGH, LOW, Access, Compiled, Program
from .simplifying import simplified
from .wide import MACHINES, WORDS, Values

LASTING = -1


class Mix(IntEnum):
    COPY = 0
    XOR = 1
    AND = 2
    OR = 3


class Patches(NamedTuple):
    """A machine may have any number. `other` must be constant unless the netlist has cells.

    The stored bits are numbered on from the nets, and a patch on one just inverts it.
    """

    machine: Codes
    net: Codes
    mix: Codes
    other: Codes
    cycle: Codes  # the one cycle in which it acts, counted from power-up, or LASTING


NO_PATCHES = Patches(*np.zeros((5, 0), np.int64))


class Patched(NamedTuple):
    program: Program
    masks: Values  # what the new slots start with
    toggles: NDArray[
        Any
    ]  # rows of (cycle, slot, machine, the segment that reads the slot), by cycle


def patched(compiled: Compiled, patches: Patches, first_slot: int) -> Patched:
    """The program with its patches, which take the slots from `first_slot` on."""
    stored = patches.net >= len(compiled.netlist)
    on_nets, on_cells = (Patches(*np.array(patches)[:, some]) for some in (~stored, stored))
    program, masks, toggles = _patch_nets(compiled, on_nets, first_slot)
    program, cells, flips = _patch_cells(compiled, program, on_cells, first_slot + len(masks))
    masks, toggles = np.concatenate([masks, cells]), np.concatenate([toggles, flips])
    if compiled.netlist.cells is not None:
        program, numbers = simplified(compiled, program, np.stack([on_nets.net, on_nets.other]))
        toggles[:, 3] = numbers[toggles[:, 3]]
    return Patched(program, masks, toggles[toggles[:, 0].argsort()])


def _patch_nets(compiled: Compiled, patches: Patches, first_slot: int) -> Patched:
    """Machines with like patches share instructions, and a mask says which machines they are."""
    program, timed = compiled.program, patches.cycle != LASTING
    kinds, which = np.unique(np.stack(patches[1:4], axis=1), axis=0, return_inverse=True)
    nets, mix, others = kinds.T
    bits = np.zeros((len(nets), 2, MACHINES), np.bool_)
    bits[which[~timed], 0, patches.machine[~timed]] = True
    masks = np.packbits(bits.reshape(-1, MACHINES), axis=1, bitorder="little").view(np.uint64)

    net, other, mask = nets + FIRST_NET, others + FIRST_NET, first_slot + 2 * np.arange(len(nets))
    spare, high, low = mask + 1, np.full_like(net, HIGH), np.full_like(net, LOW)
    forms = {
        Mix.COPY: [(net, net, other, mask, net)],
        Mix.XOR: [(net, other, low, mask, net)],
        Mix.AND: [(spare, other, high, mask, high), (net, net, low, spare, low)],
        Mix.OR: [(spare, other, low, mask, low), (net, net, high, spare, net)],
    }
    lines = [(np.stack(line, 1), mix == each) for each, form in forms.items() for line in form]
    added = np.concatenate([line[some] for line, some in lines])
    owners = np.concatenate([nets[some] for _, some in lines])

    # Where one segment ends and the next starts, the earlier one's patches must come first.
    order = np.argsort(compiled.segment_of[owners], kind="stable")
    code = np.insert(program.instructions, compiled.after[owners[order]], added[order], axis=0)
    segments = program.segments.copy()
    counts = np.bincount(compiled.segment_of[owners], minlength=len(segments))
    segments["start"] += counts.cumsum() - counts
    segments["end"] += counts.cumsum()
    segments["always"] |= counts > 0

    segment = compiled.segment_of[patches.net]
    starts = np.stack([patches.cycle, mask[which], patches.machine, segment], axis=1)[timed]
    toggles = np.concatenate([starts, starts + np.array([1, 0, 0, 0])])
    return Patched(program._replace(instructions=code, segments=segments), masks, toggles)


def _patch_cells(compiled: Compiled, program: Program, patches: Patches, first: int) -> Patched:
    """A ROM's bit has no slot of its own until a machine inverts it."""
    places, cells = patches.net - len(compiled.netlist), program.cells
    fixed = np.unique(places[cells[places] < FIRST_NET])
    masks = np.zeros((len(fixed), WORDS), np.uint64)
    masks[cells[fixed] == HIGH] = ~np.uint64(0)
    cells = cells.copy()
    cells[fixed] = first + np.arange(len(fixed))
    reads = np.flatnonzero(program.segments["access"] == Access.READ)
    reads = reads[program.segments["cells"][reads].argsort()]
    segment = reads[np.searchsorted(program.segments["cells"][reads], places, "right") - 1]
    program.segments["always"][segment] = True
    toggles = np.stack([patches.cycle.clip(0), cells[places], patches.machine, segment], axis=1)
    return Patched(program._replace(cells=cells), masks, toggles)
