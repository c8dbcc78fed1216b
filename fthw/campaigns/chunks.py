"""Runs a campaign in chunks: a piece of the fault list on a block of samples.

The chunks do not depend on who runs them, and they are summed in order. So threads, a cluster and
a resumed run all give the same bits, and a checkpoint is just the totals and a count of chunks.
"""

import itertools
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, wait
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ..core.arrays import Codes
from ..core.files import PathLike
from ..core.progress import log, progress
from ..core.threads import thread_pool, usable_cores
from .checkpoints import Checkpoint
from .injector import Counters, Counts, Injector, Pending
from .results import Places

_BAR = "{desc}: {percentage:3.0f}%|{bar}| {elapsed} so far, {remaining} left"


class Pool(Protocol):
    @property
    def workers(self) -> int: ...

    def submit(self, first_sample: int, places: Places) -> Pending: ...


class _Threads:
    def __init__(self, injector: Injector, workers: int, executor: Executor) -> None:
        self.workers, self._counters, self._executor = workers, Counters(injector), executor

    def submit(self, first_sample: int, places: Places) -> Pending:
        future = self._executor.submit(self._counters.count, first_sample, places)
        return lambda seconds: future.result() if wait([future], seconds).done else None


class Runner(ExitStack):
    """Counts faults on every sample. Checkpoints go only when its `with` block ends well."""

    def __init__(
        self,
        injector: Injector,
        *,
        workers: int | None = None,
        scheduler: str | None = None,
        checkpoints: PathLike | None = None,
    ) -> None:
        super().__init__()
        self._injector, self._scheduler = injector, scheduler
        self._workers = (workers or usable_cores()) if injector.parallel else 1
        self._folder = None if checkpoints is None else Path(checkpoints)
        self._checkpoints: list[Checkpoint] = []
        self.push(self._discard)

    def count(self, chosen: Codes | None = None) -> Counts:
        """The counts of the faults at the rising places `chosen`, or of them all."""
        injector = self._injector
        size = len(injector.faults if chosen is None else chosen)
        cuts = list(injector.cuts(slice(None) if chosen is None else chosen, size))
        firsts = range(0, len(injector.judge), injector.block_samples)
        totals = Counts.empty(
            size, injector.judge.class_count, len(injector.mishaps + injector.signals)
        )
        chunks = len(firsts) * len(cuts)

        def job() -> bytes:
            plan = np.array([injector.block_samples, len(cuts), *(cut.stop for cut in cuts)])
            return injector.pack() + plan.tobytes() + (b"" if chosen is None else chosen.tobytes())

        checkpoint = None if self._folder is None else Checkpoint(self._folder, job)
        done = checkpoint.load(totals) if checkpoint else 0
        self._checkpoints += [checkpoint] if checkpoint else []
        if done:
            log.info("Resuming from a checkpoint at %d%%.", 100 * done // chunks)
        remaining = itertools.islice(itertools.product(firsts, cuts), done, None)
        options: dict[str, Any] = {"total": chunks, "initial": done, "miniters": 0, "smoothing": 0}
        started, summing = _submitted(self._pool, remaining, chosen), False
        try:
            with progress("Injecting faults", bar_format=_BAR, **options) as bar:
                for first, cut, pending in started:
                    while (part := pending(0.5)) is None:
                        bar.update(0)
                    summing = True
                    totals.add(cut, part, first)
                    done, summing = done + 1, False
                    bar.update()
                    if checkpoint and checkpoint.due:
                        checkpoint.save(totals, done)
        finally:
            # A run that ends before its first save is cheaper to repeat than to write down.
            worth_saving = checkpoint and (checkpoint.saved or done < chunks)
            if checkpoint and worth_saving and done > checkpoint.saved and not summing:
                checkpoint.save(totals, done)
            if checkpoint and 0 < checkpoint.saved < chunks:
                log.info("Progress is saved; run the same campaign again to resume.")
        return totals

    @cached_property
    def _pool(self) -> Pool:
        if self._scheduler is None:
            executor = self.enter_context(thread_pool(self._workers))
            return _Threads(self._injector, self._workers, executor)
        from .cluster import Cluster

        return self.enter_context(closing(Cluster(self._injector, self._scheduler)))

    def _discard(self, error: type[BaseException] | None, *_: object) -> None:
        for checkpoint in self._checkpoints if error is None else ():
            checkpoint.discard()


def _submitted(
    pool: Pool, chunks: Iterator[tuple[int, slice]], chosen: Codes | None
) -> Iterator[tuple[int, slice, Pending]]:
    """The chunks in order, with enough started ahead to keep every worker busy."""
    started: deque[tuple[int, slice, Pending]] = deque()
    for first, cut in chunks:
        places = cut if chosen is None else chosen[cut]
        started.append((first, cut, pool.submit(first, places)))
        if len(started) > 16 * pool.workers:
            yield started.popleft()
    while started:
        yield started.popleft()
