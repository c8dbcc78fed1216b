"""A long campaign's totals so far, on disk, so that running it again goes on from there."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from ..core.cache import sources_hash
from ..core.files import write_files
from ..core.progress import log
from .injector import Counts

SAVE_SECONDS = 2.0
_SUFFIX = ".checkpoint"


class Checkpoint:
    """Its file is named by a hash of the job and of fthw's source, so no other job picks it up."""

    def __init__(self, folder: Path, job: Callable[[], bytes]) -> None:
        self._folder, self._job = folder, job
        self._due = time.monotonic() + SAVE_SECONDS
        self.saved = 0  # how many chunks the file holds

    @cached_property
    def path(self) -> Path:
        code = sources_hash(Path(__file__).parents[1]).encode()
        return self._folder / f"{hashlib.sha256(code + self._job()).hexdigest()}{_SUFFIX}"

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._due

    def load(self, totals: Counts) -> int:
        """Fill in `totals`, and give the number of chunks in them; 0 with no sound file."""
        if not any(self._folder.glob(f"*{_SUFFIX}")) or not self.path.is_file():
            return 0
        try:
            tensors = safetensors.numpy.load(self.path.read_bytes())
            *arrays, done = [tensors[str(at)] for at in range(len(totals.arrays) + 1)]
            sound = np.array_equal(tensors["checksum"], self._checksum([*arrays, done]))
        except (safetensors.SafetensorError, KeyError, OSError):
            sound, arrays, done = False, [], [0]
        if not sound:
            log.warning("%s is damaged; starting again", self.path)
            return 0
        for total, saved in zip(totals.arrays, arrays, strict=True):
            total[:] = saved
        self.saved = int(done[0])
        return self.saved

    def save(self, totals: Counts, done: int) -> None:
        started, arrays = time.monotonic(), [*totals.arrays, np.array([done])]
        tensors = {str(at): array for at, array in enumerate(arrays)}
        try:
            content = safetensors.numpy.save(tensors | {"checksum": self._checksum(arrays)})
            write_files({self.path: content})
        except OSError as error:  # no reason to lose the work in hand
            log.warning("Cannot save progress in %s: %s", self._folder, error.strerror)
            self._due = float("inf")
            return
        self.saved, now = done, time.monotonic()
        self._due = now + max(SAVE_SECONDS, 50 * (now - started))

    def discard(self) -> None:
        """Remove the file, with any scratch copy that a kill left."""
        with suppress(OSError):
            if any(self._folder.glob(f"*{_SUFFIX}")):
                for path in self._folder.glob(f"*{self.path.name}"):
                    path.unlink(missing_ok=True)

    def _checksum(self, arrays: list[np.ndarray]) -> np.ndarray:
        digest = hashlib.sha256(self.path.name.encode())
        for array in arrays:
            digest.update(array.data)
        return np.frombuffer(digest.digest(), np.uint8)
