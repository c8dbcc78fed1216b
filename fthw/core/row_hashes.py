"""Hashes by which a row is found again after it was saved with fewer digits.

A row's hash names the grid cell that a few random sums of its values fall in. Rounding the values
moves the sums by less than a known amount, so the row is in that cell or a known neighbour. Hashing
the rounded values would not do: among hundreds, one nearly always lies between two roundings.

Saved models hold these hashes, so any change here needs a new version of the model file.
"""

import hashlib
import itertools

import numpy as np
from numpy.typing import NDArray

from .arrays import Codes, Reals

_SUMS = 4
_ROUNDING = 5.2e-6  # the relative error of 6 significant digits, and of float32 on top of that
_CELL = 4  # a cell's width, in units of the most that rounding can move a sum

Hashes = NDArray[np.uint64]


def typical_sizes(x: Reals) -> Reals:
    """Per feature, the `scale` for the functions below: smaller values may be rounded coarsely."""
    sizes = np.abs(x[:: len(x) // 1000 + 1]).T
    return np.array([np.median(size[size > 0]) if size.any() else 1 for size in sizes], float)


def hash_rows(x: Reals, scale: Reals) -> Hashes:
    return _hash(np.floor(_positions(x, scale)))


def find_rows(x: Reals, scale: Reals, known: Hashes) -> Codes:
    """Each row's place among the sorted hashes `known`, or -1."""
    positions, found = _positions(x, scale), np.full(len(x), -1)
    cells = np.floor(positions)
    # Along each axis, the way to the neighbour that rounding could have moved the row from, or 0.
    step = np.floor(positions + 1 / _CELL) + np.floor(positions - 1 / _CELL) - 2 * cells
    # A row's own cell comes first, so that an unchanged row is not taken for a close one.
    for axes in sorted(itertools.product((0, 1), repeat=_SUMS), key=sum):
        rows = np.flatnonzero(step[:, np.flatnonzero(axes)].all(axis=1) & (found < 0))
        hashes = _hash(cells[rows] + step[rows] * axes)
        at = np.searchsorted(known, hashes).clip(max=len(known) - 1)
        found[rows] = np.where(known[at] == hashes, at, -1)
    return found


def _positions(x: Reals, scale: Reals) -> Reals:
    """Each row's sums, in cells. The arcsinh turns a relative error into an absolute one."""
    noise = hashlib.shake_128(b"fthw").digest(4 * len(scale) * _SUMS)  # NumPy's streams may change
    weights = np.frombuffer(noise, "<i4").reshape(-1, _SUMS).astype(np.float64)
    weights /= np.abs(weights).sum(axis=0) * _ROUNDING * _CELL
    blocks = np.array_split(x, x.size // 100_000 + 1)  # each fits in the processor's cache
    sums = np.vstack([np.arcsinh(block / scale) @ weights for block in blocks])
    return sums + (np.arange(_SUMS) + 0.5) / _SUMS  # a row of zeros is kept off the cells' edges


def _hash(cells: Reals) -> Hashes:
    hashes = np.zeros(len(cells), np.uint64)
    for axis in cells.astype(np.int64).view(np.uint64).T:
        hashes = (hashes ^ axis) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(32)
    return hashes
