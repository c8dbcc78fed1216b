"""Threads for work that spends its time outside the interpreter."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

from .arrays import reuse_freed_memory

_libraries = cache(ThreadpoolController)  # finding them takes longer than a small campaign


def usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def one_blas_thread() -> AbstractContextManager:
    """For NumPy's matrix products, which must be loaded by now."""
    return _libraries().limit(limits=1, user_api="blas")


@contextmanager
def thread_pool(workers: int) -> Iterator[ThreadPoolExecutor]:
    """Work that has not begun is dropped on leaving, so that Ctrl-C is prompt."""
    reuse_freed_memory()
    executor = ThreadPoolExecutor(workers)
    with one_blas_thread():  # each worker has a core, so BLAS needs no more
        try:
            yield executor
        finally:
            executor.shutdown(cancel_futures=True)
