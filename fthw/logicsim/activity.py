"""Skips the segments whose inputs have not changed. This suits a netlist that is mostly idle.

A patch may make a segment read a later one, so the logic is swept until it settles.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .program import LOW, Access, Program, Slots, Stage
from .segments import execute
from .wide import Values, Wide, compiled, inlined, load, lowest, some, store

_SWEEPS = 32  # a loop that has not settled by then goes on in the next cycle
_ONE, _SHIFT, _LOW_BITS = np.uint64(1), np.uint64(6), np.uint64(63)


class Readers(NamedTuple):
    """A set of segments is a bit for each, in words of 64."""

    handed: NDArray[np.uint32]  # rows of (slot, first, end) in `sinks`: what segments hand on
    first_handed: NDArray[np.uint32]  # per segment
    sinks: NDArray[np.uint64]  # rows of (word, bits): the segments that read a slot
    seen: int  # from this slot on: the values that their readers last saw
    stages: Slots  # the first segment of each stage, and their number
    awake: NDArray[np.uint64]  # the segments that must run, and one past the last


def readers_of(program: Program, seen: int) -> Readers:
    """A memory's writer wakes its reader, as if it handed on a value that always changes."""
    segments = program.segments
    reads, writes = (np.flatnonzero(segments["access"] == a) for a in (Access.READ, Access.WRITE))
    write, read = np.nonzero(segments["cells"][writes, None] == segments["cells"][reads])
    stores = np.stack([np.full_like(read, LOW), writes[write], reads[read]], axis=1)
    slots, sources, sinks = np.concatenate([program.crossings(), stores]).T
    keys, row = np.unique(sources << 44 | slots << 20 | sinks >> 6, return_inverse=True)
    words = np.stack([keys & (1 << 20) - 1, 0 * keys], axis=1).astype(np.uint64)
    np.bitwise_or.at(words[:, 1], row, _ONE << (sinks & 63).astype(np.uint64))
    keys, firsts = np.unique(keys >> 20, return_index=True)
    slots, ends = keys & (1 << 24) - 1, np.append(firsts[1:], len(words))
    handed = np.stack([slots, firsts, ends], axis=1).astype(np.uint32)
    first_handed = np.searchsorted(keys >> 24, np.arange(len(segments) + 1))
    stages = np.searchsorted(segments["stage"], np.arange(len(Stage) + 1)).astype(np.int32)
    awake = np.zeros(len(segments) // 64 + 1, np.uint64)
    return Readers(handed, first_handed.astype(np.uint32), words, seen, stages, awake)


NO_READERS = Readers(
    np.zeros((0, 3), np.uint32),
    np.zeros(0, np.uint32),
    np.zeros((0, 2), np.uint64),
    0,
    np.zeros(0, np.int32),
    np.zeros(0, np.uint64),
)


@inlined
def wake(readers: Readers, segment: int) -> None:
    readers.awake[np.uint64(segment) >> _SHIFT] |= _ONE << (np.uint64(segment) & _LOW_BITS)


@compiled
def _next_awake(awake: NDArray[np.uint64], start: int) -> int:
    at = np.uint64(start) >> _SHIFT
    word = awake[at] & ~np.uint64(0) << (np.uint64(start) & _LOW_BITS)
    while not word:
        at += _ONE
        word = awake[at]
    return np.int64(at << _SHIFT) + lowest(word)  # pyright: ignore[reportReturnType]


@compiled
def settle_activity(
    values: Values, program: Program, readers: Readers, cycle: int, alive: Wide
) -> None:
    awake, handed, sinks = readers.awake, readers.handed, readers.sinks
    logic, writes, end = readers.stages[1], readers.stages[2], readers.stages[3]
    if cycle < 2:  # the flip-flops first follow their inputs in the second cycle
        for number in range(end + 1):
            wake(readers, number)
    wake(readers, logic - 1)  # the segment that reads the bench's pins

    number, sweeps = 0, _SWEEPS
    while True:
        number = _next_awake(awake, number)
        if number >= writes:
            again = _next_awake(awake, logic) if sweeps else writes
            if again < writes:
                number, sweeps = again, sweeps - 1
            elif number == end:
                return
            else:
                sweeps = 0

        here = np.uint64(number)
        awake[here >> _SHIFT] ^= _ONE << (here & _LOW_BITS)
        segment = program.segments[here]
        execute(values, program, segment, alive)
        for at in range(readers.first_handed[here], readers.first_handed[here + _ONE]):
            value, seen = load(values, handed[at, 0]), readers.seen + at
            if some((value ^ load(values, seen)) & alive) or number >= writes:
                store(values, seen, value)
                for row in range(handed[at, 1], handed[at, 2]):
                    awake[sinks[row, 0]] |= sinks[row, 1]
        number += 1
