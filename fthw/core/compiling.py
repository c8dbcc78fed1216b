"""Compiling inner loops with numba, and keeping the machine code in the cache.

numba's own cache watches only the file that a function is in, so it misses a change to a function
that this one calls. Here the key is every source file in the function's folder. Compiled code must
therefore use only functions and constants from its own folder, which a test checks.
"""

import pickle
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from .cache import CacheEntry, sources_hash
from .progress import log

_njit = partial(cast(Any, numba.njit), no_cfunc_wrapper=True)


def cached(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` for a function that Python calls."""

    def decorate(function: Callable[..., Any]) -> Any:
        dispatcher: Any = _njit(nogil=True, **options)(function)
        dispatcher._cache = _Cache(function)
        return dispatcher

    return decorate


def inner(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` for a function that only compiled code calls, and so needs no slow wrapper."""
    return _njit(no_cpython_wrapper=True, **options)


class _Cache(NullCache):
    announced = False

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name, self._file = function.__qualname__, Path(function.__code__.co_filename)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if content := self._entry(sig, target_context.codegen()).read():
            return CompileResult._rebuild(target_context, *pickle.loads(content))
        if not _Cache.announced:
            _Cache.announced = True
            log.info("Compiling the inner loops; this happens once.")
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        self._entry(sig, cres.codegen).write(serialize.dumps(cres._reduce()))

    def _entry(self, signature: Any, codegen: Any) -> CacheEntry:
        machine = [numba.__version__, sys.version, str(codegen.magic_tuple())]
        source = [sources_hash(self._file.parent), self._file.name, self._name]
        return CacheEntry.of("kernels", *machine, *source, str(signature))
