"""The bench around each machine: it sends the samples, takes the results and watches the rules."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .memories import alike, bit, increment, number, read
from .program import Slots
from .wide import (
    MACHINES,
    Values,
    Wide,
    compiled,
    first,
    kernel,
    load,
    only,
    put,
    some,
    spread,
    store,
    unless,
)


class Ending(IntEnum):
    DONE = 0
    HANG = 1
    BROKEN = 2


class Bench(NamedTuple):
    """Ports and counters are slots. Each machine has its own place in the streams."""

    setup_pins: Slots  # reset and the fault port
    setup: NDArray[np.bool_]  # their values in the first cycles; the streams start in the last
    pauses: NDArray[np.bool_]  # per cycle, over and over: whether source and sink pause
    source: Slots  # tdata, tlast and tvalid
    beats: Slots  # LOW or HIGH for each of those in each beat, then a row of LOW
    source_ready: int
    sent: Slots
    sink: Slots  # tdata
    sink_valid: int
    sink_last: int  # or -1, if nothing marks the end of a result
    sink_ready: int
    received: Slots
    results: int  # the first slot of the beats received
    untrusted: int  # which `error` follows, too late for a run that ends at once
    error: int
    alarm: int  # `error` has been high since the last result
    samples: int
    source_beats: int  # per sample, like the next
    sink_beats: int
    timeout: int


class Log(NamedTuple):
    """Per machine."""

    delivered: NDArray[np.int32]
    ending: NDArray[np.int8]
    flagged: NDArray[np.bool_]  # per sample
    due: NDArray[np.int64]  # the last cycle for its next result


@compiled
def drive(values: Values, bench: Bench, cycle: int, free: Wide) -> None:
    """Set the pins. Only the `free` machines may be offered something new."""
    start = len(bench.setup) - 1
    if cycle <= start:
        for place in range(len(bench.setup_pins)):
            store(values, bench.setup_pins[place], spread(bench.setup[cycle, place]))
    if cycle >= start:
        phase = (cycle - start) % len(bench.pauses)
        store(values, bench.sink_ready, spread(not bench.pauses[phase, 1]))
        if not bench.pauses[phase, 0]:
            read(values, bench.beats, bench.sent, bench.source, free)
        elif some(free):
            for slot in bench.source:
                put(values, slot, spread(False), free)


@compiled
def observe(values: Values, bench: Bench, log: Log, cycle: int, alive: Wide) -> tuple[Wide, Wide]:
    """What happens at the clock's edge. Returns the machines still alive, and the free ones."""
    store(values, bench.alarm, load(values, bench.alarm) | load(values, bench.error))
    valid = load(values, bench.source[-1])
    taken = valid & load(values, bench.source_ready) & alive
    if some(taken):
        increment(values, bench.sent, taken)

    moved = load(values, bench.sink_valid) & load(values, bench.sink_ready) & alive
    waiting = moved
    while some(waiting):
        beat, group = alike(values, bench.received, waiting)
        waiting ^= group
        for place in range(len(bench.sink)):
            slot = bench.results + beat * len(bench.sink) + place
            put(values, slot, load(values, bench.sink[place]), group)
        last = (beat + 1) % bench.sink_beats == 0
        broken = spread(False)
        if bench.sink_last >= 0:
            broken = group & (load(values, bench.sink_last) ^ spread(last))
        if last:
            broken |= _deliver(values, bench, log, cycle, group ^ broken)
        put(values, bench.alarm, spread(True), broken & load(values, bench.untrusted))
        alive ^= _end(values, bench, log, broken, Ending.BROKEN)
        if beat + 1 == bench.samples * bench.sink_beats:
            alive = unless(alive, group)
    if some(moved):
        increment(values, bench.received, moved)
    return alive, taken | unless(alive, valid)


@compiled
def expire(values: Values, bench: Bench, log: Log, cycle: int, alive: Wide) -> tuple[Wide, int]:
    """End the machines that have hung. Returns the others, and when to look again."""
    soonest = cycle + bench.timeout
    for machine in range(MACHINES):
        if log.due[machine] > cycle:
            soonest = min(soonest, log.due[machine])
        else:
            alive ^= _end(values, bench, log, only(machine) & alive, Ending.HANG)
    return alive, soonest


@compiled
def _deliver(values: Values, bench: Bench, log: Log, cycle: int, machines: Wide) -> Wide:
    """Count a result. Returns the machines that gave one before they had all of its inputs."""
    early, waiting = spread(False), machines
    while some(waiting):
        machine = first(waiting)
        waiting ^= only(machine)
        sample = log.delivered[machine]
        if number(values, bench.sent, machine) < (sample + 1) * bench.source_beats:
            early |= only(machine)
            continue
        log.flagged[machine, sample] = bit(values, bench.alarm, machine)
        log.delivered[machine], log.due[machine] = sample + 1, cycle + bench.timeout
    put(values, bench.alarm, spread(False), machines ^ early)
    return early


@compiled
def _end(values: Values, bench: Bench, log: Log, machines: Wide, ending: Ending) -> Wide:
    waiting = machines
    while some(waiting):
        machine = first(waiting)
        waiting ^= only(machine)
        log.ending[machine] = ending.value
        for sample in range(log.delivered[machine], bench.samples):
            log.flagged[machine, sample] = bit(values, bench.alarm, machine)
    return machines


@kernel
def gather(values: Values, start: int, octets: NDArray[np.uint8]) -> None:
    """Turn the slots from `start` on into bytes, as [bytes, machines]."""
    for row in range(len(octets)):
        for place in range(8):
            for word in range(values.shape[1]):
                held = np.int64(values[start + 8 * row + place, word])
                for at in range(64):
                    octets[row, word * 64 + at] |= (held >> at & 1) << place
