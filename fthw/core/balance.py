"""Giving a rare class its due. `classes` holds each sample's class, as a number or a label."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Codes, Reals

UNEVEN_RATIO = 2  # the commonest class has more than this many times the samples of the rarest


def balanced_weights(classes: NDArray[Any]) -> Reals:
    """Per sample, a weight that makes every class present count the same. Their mean is 1."""
    _, number, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    return (len(classes) / (len(sizes) * sizes))[number]


def balanced_mean(values: NDArray[Any], classes: NDArray[Any]) -> Any:
    """The mean of the classes' own means, over the last axis."""
    return values @ balanced_weights(classes) / len(classes)


def is_uneven(classes: NDArray[Any]) -> bool:
    sizes = np.unique(classes, return_counts=True)[1]
    return bool(sizes.max() > UNEVEN_RATIO * sizes.min())


def first_covering(classes: NDArray[Any], count: int) -> Codes:
    """The first `count` rows, with the last ones giving way to classes that they would miss."""
    later = _rank_in_class(classes) > 0
    return np.sort(np.argsort(later, kind="stable")[:count])


def in_turns(classes: NDArray[Any]) -> Codes:
    """The rows with the classes taking turns, so that any first few are as even as can be."""
    return np.argsort(_rank_in_class(classes), kind="stable")


def _rank_in_class(classes: NDArray[Any]) -> Codes:
    _, number, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    rank = np.empty(len(classes), np.int64)
    starts = np.repeat(sizes.cumsum() - sizes, sizes)
    rank[np.argsort(number, kind="stable")] = np.arange(len(classes)) - starts
    return rank
