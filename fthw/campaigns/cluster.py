"""A campaign's chunks on a Dask cluster. The job travels as bytes: no disk is shared."""

import functools
import itertools
import math
import threading
import time
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..core.errors import FthwError, ToolError
from ..core.progress import log, waiting
from .injector import Counters, Counts, Injector, Pending
from .levels import unpack
from .results import Places

CONNECT_SECONDS = 10

_unpacking = threading.Lock()


class Cluster:
    def __init__(self, injector: Injector, address: str) -> None:
        if not injector.parallel:
            raise ToolError(f"a campaign on {injector.target} cannot run on a cluster")
        try:
            from distributed import Client
            from distributed.comm.addressing import resolve_address
        except ImportError:
            raise ToolError('a scheduler needs Dask: pip install ".[dask]" in a clone') from None
        try:
            with waiting(f"Connecting to {address}"):
                resolve_address(address)  # a client that fails on this takes 20 s to close
                self._client: Any = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ToolError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        self._address, self._workers, self._counted = address, 0, -math.inf
        self._priorities = itertools.count(0, -1)  # in order, so a worker needs few blocks at once
        # As a task's argument the job stays with the scheduler. Scattered, it could be lost.
        with self._in_one_line(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            self._job = self._client.submit(bytes, zlib.compress(injector.pack(), 1))
            if not self._client.nthreads():
                log.warning("The scheduler at %s has no workers yet; waiting for one.", address)

    @property
    def workers(self) -> int:
        """How many threads the cluster has. It is asked now and then, since workers come and go."""
        if time.monotonic() > self._counted + 5:
            with self._in_one_line():
                self._workers = sum(self._client.nthreads().values())
            self._counted = time.monotonic()
        return max(self._workers, 1)

    def submit(self, first_sample: int, places: Places) -> Pending:
        options = {"pure": False, "priority": next(self._priorities)}
        with self._in_one_line():
            task = self._client.submit(_count, self._job, first_sample, places, **options)

        def pending(seconds: float) -> Counts | None:
            with self._in_one_line():
                try:
                    return task.result(seconds)
                except TimeoutError:
                    if task.status == "error":
                        raise
                    return None

        return pending

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def _in_one_line(self) -> Iterator[None]:
        try:
            yield
        except FthwError:
            raise
        except Exception as error:  # a worker or a lost scheduler can raise anything
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            raise ToolError(f"the cluster at {self._address} failed: {cause}") from error


def _count(job: bytes, first_sample: int, places: Places) -> Counts:
    with _unpacking:
        counters = _counters(job)
    return counters.count(first_sample, places)


@functools.lru_cache(maxsize=2)
def _counters(job: bytes) -> Counters:
    return Counters(unpack(zlib.decompress(job)))
