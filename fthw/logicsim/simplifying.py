"""Leaves out of a patched program what is constant, a mere copy, or read by nothing."""

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Codes
from .program import FIRST_NET, HIGH, LOW, Compiled, Program

Slots = NDArray[np.uint32]


def simplified(compiled: Compiled, program: Program, changed: Codes) -> tuple[Program, Codes]:
    """Also each segment's new number, since those with nothing to do are gone.

    `changed` has the nets that patches act on, then those that they read.
    """
    netlist, code, segments = compiled.netlist, program.instructions, program.segments
    size = max(int(code.max()) + 1, compiled.slots)
    wanted, fixed = np.ones(size, np.bool_), np.zeros(size, np.bool_)
    wanted[FIRST_NET:][: len(netlist)] = netlist.feeding(changed.ravel(), netlist.live)
    ports = netlist.inputs | netlist.outputs
    fixed[np.concatenate([changed[0], *ports.values()]) + FIRST_NET] = True
    fixed[compiled.high] = fixed[compiled.slots :] = True
    lines = np.flatnonzero(wanted[code[:, 0]])
    alias = _aliases(code[lines], program.started, fixed)
    lines = lines[alias[code[lines, 0]] == code[lines, 0]]
    code, wires = alias[code[lines]], alias[program.wires]

    read = np.zeros(size, np.bool_)
    fresh = np.r_[wires, changed[0] + FIRST_NET]
    while len(fresh := fresh[~read[fresh]]):
        read[fresh] = True
        fresh = code[read[code[:, 0]], 1:].ravel()
    code, lines = code[read[code[:, 0]]], lines[read[code[:, 0]]]

    for end in ("start", "end"):
        segments[end] = np.searchsorted(lines, segments[end])
    used = (segments["end"] > segments["start"]) | (segments["access"] + segments["always"] > 0)
    smaller = Program(code, segments[used], wires.view(np.int32), *program[3:])
    return smaller, used.cumsum() - 1


def _aliases(code: Slots, started: int, fixed: NDArray[np.bool_]) -> Slots:
    """Per slot, itself or one that always has the same value."""
    alias, flip_flops = np.arange(len(fixed), dtype=np.uint32), code[:, 3] == started
    # A flip-flop cannot read another directly, which may already have its next value.
    only_low = np.isin(code[:, 0], code[flip_flops, 1]) | flip_flops
    code, only_low = code[~fixed[code[:, 0]]], only_low[~fixed[code[:, 0]]]
    while True:
        out, (a, b, c, d) = code[:, 0], alias[code[:, 1:]].T.astype(np.int64)
        differ = np.select([a == b, b == LOW, a == LOW], [LOW, a, b], -1)
        masked = np.select(
            [(c == LOW) | (differ == LOW), c == HIGH, differ == HIGH], [LOW, differ, c], -1
        )
        same = np.select(
            [masked == LOW, (c == HIGH) & (a == d), d == LOW, (c == started) & (a == LOW)],
            [d, b, masked, LOW],
            -1,
        )
        found = (same >= 0) & (same != out) & (~only_low | (same == LOW))
        if not found.any():
            return alias
        alias[out[found]], code, only_low = same[found], code[~found], only_low[~found]
        while ((further := alias[alias]) != alias).any():
            alias = further
