"""The simulator's loop over cycles."""

from .activity import Readers, settle_activity, wake
from .bench import Bench, Log, drive, expire, observe
from .differences import Links, settle_differences
from .program import Program
from .segments import Run
from .wide import Values, kernel, load, only, some, spread, store


@kernel
def simulate(
    values: Values,
    program: Program,
    links: Links,
    readers: Readers,
    bench: Bench,
    log: Log,
    run: Run,
    record: bool,
) -> int:
    """Run until every machine has ended, and return the cycles taken.

    Segments are chosen by their `readers` if there are any, and otherwise by their `links`.
    """
    alive = free = load(values, run.machines)
    cycle, watch, toggle, by_activity = 0, 0, 0, len(readers.awake) > 0
    while some(alive):
        drive(values, bench, cycle, free)
        while toggle < len(run.toggles) and run.toggles[toggle, 0] == cycle:
            slot, machine = run.toggles[toggle, 1], run.toggles[toggle, 2]
            store(values, slot, load(values, slot) ^ only(machine))
            if by_activity:
                wake(readers, run.toggles[toggle, 3])
            toggle += 1
        if by_activity:
            settle_activity(values, program, readers, cycle, alive)
        else:
            settle_differences(values, program, links, run, cycle, alive, record)

        if cycle >= len(bench.setup) - 1:
            alive, free = observe(values, bench, log, cycle, alive)
        if cycle >= watch:
            alive, watch = expire(values, bench, log, cycle, alive)
        store(values, program.started, spread(True))
        cycle += 1
    return cycle
