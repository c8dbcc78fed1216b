"""Running one segment, and what a run keeps from cycle to cycle."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .memories import access
from .program import Program
from .wide import Values, Wide, inlined, load, store


class Run(NamedTuple):
    """What changes from run to run, besides the values and the log."""

    machines: int  # a slot: which machines take part
    toggles: NDArray[np.int64]  # see `Patched`
    awake: NDArray[np.bool_]  # per segment: a link into it differs from the fault-free run
    ran: NDArray[np.bool_]  # per segment: it ran at its last turn, so its slots are up to date
    trace: NDArray[np.uint8]  # per cycle, the fault-free bits of `Links.traced`


@inlined
def execute(values: Values, program: Program, segment: Any, alive: Wide) -> None:
    if segment.access:
        access(values, program, segment, alive)
    code = program.instructions
    for at in range(np.uint32(segment.start), np.uint32(segment.end)):
        a, b = load(values, code[at, 1]), load(values, code[at, 2])
        c, d = load(values, code[at, 3]), load(values, code[at, 4])
        store(values, code[at, 0], (a ^ b) & c ^ d)
