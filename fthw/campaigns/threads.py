"""Threads for work that spends its time outside the interpreter."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from threadpoolctl import threadpool_limits


def usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


@contextmanager
def thread_pool(workers: int) -> Iterator[ThreadPoolExecutor]:
    """Work that has not begun is dropped on leaving, so that Ctrl-C is prompt."""
    executor = ThreadPoolExecutor(workers)
    with threadpool_limits(1):  # each worker has a core, so BLAS needs no more
        try:
            yield executor
        finally:
            executor.shutdown(cancel_futures=True)
