"""Choosing the rows to hold out of training."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Codes, Reals

_TRUTH_TABLE_REPEATS = 10  # with this many rows per distinct one, new data would repeat them too


def first_copies(x: Reals, order: Codes) -> Codes:
    """For each row, the number of the first row in `order` that equals it."""
    first: dict[int, int] = {}
    copies = np.empty(len(x), np.int64)
    for at in order.tolist():
        copies[at] = first.setdefault(hash((x[at] + 0.0).tobytes()), at)  # -0.0 + 0.0 is 0.0
    return copies


def is_truth_table(copies: Codes) -> bool:
    """Whether nearly all rows repeat. `copies` comes from `first_copies`."""
    return len(np.unique(copies)) * _TRUTH_TABLE_REPEATS <= len(copies)


def hold_out(order: Codes, count: int, copies: Codes, labels: NDArray[Any] | None) -> Codes:
    """About the first `count` rows of `order`, with equal rows together and every class trained.

    Equal rows all go where the row that `copies` names for them goes. A rule that would leave
    either side empty is not applied.
    """
    held = np.zeros(len(order), bool)
    held[order[:count]] = True
    if (held != held[copies]).any():
        # A row that makes up much of the data would crowd out the other held-out rows.
        together = held[copies] & (np.bincount(copies)[copies] <= max(count // 2, 2))
        held = together if 0 < together.sum() < len(held) else held
    if labels is not None:
        classes, last = np.unique(labels[order[::-1]], return_index=True)
        untrained = order[::-1][last[~np.isin(classes, labels[~held])]]
        spared = held & ~np.isin(copies, copies[untrained])
        held = spared if spared.any() else held
    return order[held[order]]
