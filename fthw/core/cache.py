"""The user's cache of compiled things. It saves time, and can never change a result.

An entry is named by a hash of all that it was made from, and starts with a hash of its content. So
a stale or damaged entry is simply absent, and so is one that could not be written.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import platformdirs

from .files import write_files

_KEPT_ENTRIES = 200  # of each kind; those used longest ago are dropped
_HASH_BYTES = hashlib.sha256().digest_size


def cache_folder(kind: str) -> Path:
    return platformdirs.user_cache_path("fthw") / kind


@cache
def sources_hash(folder: Path) -> str:
    """Changes with any Python file in or below a folder."""
    files = sorted(folder.rglob("*.py"))
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in files)).hexdigest()


@dataclass(frozen=True)
class CacheEntry:
    path: Path

    @classmethod
    def of(cls, kind: str, *made_from: str) -> "CacheEntry":
        return cls(cache_folder(kind) / hashlib.sha256("\0".join(made_from).encode()).hexdigest())

    def read(self) -> bytes | None:
        try:
            stored = self.path.read_bytes()
        except OSError:
            return None
        with suppress(OSError):
            self.path.touch()
        content = stored[_HASH_BYTES:]
        return content if stored[:_HASH_BYTES] == self._hash(content) else None

    def write(self, content: bytes) -> None:
        with suppress(OSError):
            write_files({self.path: self._hash(content) + content})
            entries = self.path.parent.glob("[0-9a-f]*")
            for old in sorted(entries, key=lambda path: path.stat().st_mtime)[:-_KEPT_ENTRIES]:
                old.unlink()

    def read_or_make(self, make: Callable[[], bytes]) -> bytes:
        if (content := self.read()) is None:
            self.write(content := make())
        return content

    def _hash(self, content: bytes) -> bytes:
        return hashlib.sha256(self.path.name.encode() + content).digest()
