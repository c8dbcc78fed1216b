"""Skips the segments whose inputs are as in the fault-free run. This suits a busy netlist.

A link carries values from one segment to another, and the trace has their fault-free bits.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .program import Program, Slots
from .segments import Run, execute
from .wide import Values, Wide, compiled, load, some, spread, store


class Links(NamedTuple):
    ends: Slots  # rows of (source, sink), by sink
    spans: Slots  # where each link's values start in `carried`
    incoming: Slots  # where each sink's links start
    by_source: Slots  # the links' places
    outgoing: Slots  # where each source's links start in that
    carried: Slots  # per value on a link: its slot and its place in `traced`
    traced: Slots  # the slots whose fault-free values are recorded in every cycle


_NONE, _NO_ROWS = np.zeros(0, np.int32), np.zeros((0, 2), np.int32)
NO_LINKS = Links(_NO_ROWS, _NONE, _NONE, _NONE, _NONE, _NO_ROWS, _NONE)


def links_of(program: Program) -> Links:
    crossings = program.crossings()
    slots, sources, sinks = crossings[np.lexsort(crossings.T)].T
    starts = np.unique(sinks << 32 | sources, return_index=True)[1]
    sources, sinks, segments = sources[starts], sinks[starts], np.arange(len(program.segments) + 1)
    by_source = np.argsort(sources, kind="stable")
    traced, places = np.unique(slots, return_inverse=True)
    parts = (
        np.stack([sources, sinks], axis=1),
        np.append(starts, len(slots)),
        np.searchsorted(sinks, segments),
        by_source,
        np.searchsorted(sources[by_source], segments),
        np.stack([slots, places], axis=1),
        traced,
    )
    return Links(*(part.astype(np.int32) for part in parts))


@compiled
def settle_differences(
    values: Values, program: Program, links: Links, run: Run, cycle: int, alive: Wide, record: bool
) -> None:
    """With `record` the trace is written, and otherwise it is used for as long as it lasts."""
    segments, carried, spans, trace = program.segments, links.carried, links.spans, run.trace
    all_run = record or not 0 < cycle < len(trace)
    for number in range(len(segments)):
        if not (all_run or segments[number].always or run.awake[number]):
            run.ran[number] = False
            continue

        for link in range(links.incoming[number], links.incoming[number + 1]):
            source = links.ends[link, 0]
            if cycle and not run.ran[source]:
                # A source that comes later in the order feeds a flip-flop, from the cycle before.
                row = trace[cycle - (source >= number)]
                for place in range(np.uint32(spans[link]), np.uint32(spans[link + 1])):
                    store(values, carried[place, 0], _traced(row, carried[place, 1]))
        run.ran[number], run.awake[number] = True, False
        execute(values, program, segments[number], alive)

        for at in range(links.outgoing[number], links.outgoing[number + 1]):
            link = links.by_source[at]
            sink = links.ends[link, 1]
            if segments[sink].always or run.awake[sink]:
                continue
            differs = spread(all_run)
            if not all_run:
                for place in range(np.uint32(spans[link]), np.uint32(spans[link + 1])):
                    good = _traced(trace[cycle], carried[place, 1])
                    differs |= load(values, carried[place, 0]) ^ good
            run.awake[sink] = some(differs & alive)

    if record and cycle < len(trace):
        for place in range(len(links.traced)):
            trace[cycle, place >> 3] |= (values[links.traced[place], 0] & 1) << (place & 7)


@compiled
def _traced(row: NDArray[np.uint8], place: int) -> Wide:
    return spread(row[np.uint32(place) >> 3] >> (place & 7) & 1 != 0)
