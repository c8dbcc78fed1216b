"""The simulator's loop over cycles and segments."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .bench import Bench, Log, drive, expire, observe
from .memories import read, write
from .program import Access, Program
from .wide import Values, Wide, compiled, kernel, load, only, some, spread, store

Trace = NDArray[np.uint8]  # per cycle, the fault-free bits of `Program.traced`


class Run(NamedTuple):
    """What changes from run to run, besides the values and the log."""

    machines: int  # a slot: which machines take part
    upsets: NDArray[np.int64]  # rows of (cycle, slot, machine), by cycle
    awake: NDArray[np.bool_]  # per segment: a link into it differs from the fault-free run
    ran: NDArray[np.bool_]  # per segment: it ran at its last turn, so its slots are up to date


@kernel
def simulate(
    values: Values, program: Program, bench: Bench, log: Log, run: Run, trace: Trace, record: bool
) -> int:
    """Run until every machine has ended, and return the cycles taken.

    With `record` the trace is written, and otherwise it is used for as long as it lasts.
    """
    alive = free = load(values, run.machines)
    cycle, watch, upset = 0, 0, 0
    while some(alive):
        drive(values, bench, cycle, free)
        pulsed = upset
        while upset < len(run.upsets) and run.upsets[upset, 0] == cycle:
            upset += 1
        _toggle(values, run.upsets[pulsed:upset])
        _settle(values, program, run, trace, cycle, alive, record or not 0 < cycle < len(trace))
        _toggle(values, run.upsets[pulsed:upset])
        if record and cycle < len(trace):
            for place in range(len(program.traced)):
                trace[cycle, place >> 3] |= (values[program.traced[place], 0] & 1) << (place & 7)

        if cycle >= len(bench.setup) - 1:
            alive, free = observe(values, bench, log, cycle, alive)
        if cycle >= watch:
            alive, watch = expire(values, bench, log, cycle, alive)
        store(values, program.started, spread(True))
        cycle += 1
    return cycle


@compiled
def _toggle(values: Values, upsets: NDArray[np.int64]) -> None:
    for at in range(len(upsets)):
        store(values, upsets[at, 1], load(values, upsets[at, 1]) ^ only(upsets[at, 2]))


@compiled
def _settle(
    values: Values, program: Program, run: Run, trace: Trace, cycle: int, alive: Wide, all_run: bool
) -> None:
    segments, links = program.segments, program.links
    carried, code = program.carried, program.instructions
    for number in range(len(segments)):
        segment = segments[number]
        if not (all_run or segment.always or run.awake[number]):
            run.ran[number] = False
            continue

        for at in range(segment.first_in, segment.end_in):
            link = links[at]
            if cycle and not run.ran[link.source]:
                # A source that comes later in the order feeds a flip-flop, from the cycle before.
                row = trace[cycle - (link.source >= number)]
                for place in range(np.uint32(link.start), np.uint32(link.end)):
                    store(values, carried[place, 0], _traced(row, carried[place, 1]))
        run.ran[number], run.awake[number] = True, False

        if segment.access:
            _access(values, program, segment, alive)
        for at in range(np.uint32(segment.start), np.uint32(segment.end)):
            a, b = load(values, code[at, 1]), load(values, code[at, 2])
            c, d = load(values, code[at, 3]), load(values, code[at, 4])
            store(values, code[at, 0], (a ^ b) & c ^ d)

        for at in range(segment.first_out, segment.end_out):
            link = links[program.outgoing[at]]
            if segments[link.sink].always or run.awake[link.sink]:
                continue
            differs = spread(all_run)
            if not all_run:
                for place in range(np.uint32(link.start), np.uint32(link.end)):
                    good = _traced(trace[cycle], carried[place, 1])
                    differs |= load(values, carried[place, 0]) ^ good
            run.awake[link.sink] = some(differs & alive)


@compiled
def _traced(row: Trace, place: int) -> Wide:
    return spread(row[np.uint32(place) >> 3] >> (place & 7) & 1 != 0)


@compiled
def _access(values: Values, program: Program, segment: Any, alive: Wide) -> None:
    wires, cells = program.wires, program.cells[segment.cells :]
    address, data = wires[segment.address : segment.data], wires[segment.data : segment.enable]
    if segment.access == Access.READ:
        read(values, cells, address, data, alive)
    else:
        write(values, cells, address, data, wires[segment.enable : segment.end_wires], alive)
