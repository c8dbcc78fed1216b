"""Giving a rare class its due. `classes` holds each sample's class, as a number or a label."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Codes, Reals

UNEVEN_RATIO = 2  # the commonest class has more than this many times the samples of the rarest


def row_classes(answers: NDArray[Any], counts: Codes | None = None) -> NDArray[Any]:
    """Classes as they are. A row of multi-label flags has the class of its rarest label.

    Rows with no label are one more class. `counts` says how rare labels are, if these rows do not.
    """
    if answers.ndim == 1:
        return answers
    order = np.argsort(answers.sum(axis=0) if counts is None else counts, kind="stable")
    return np.where(answers.any(axis=1), order[answers[:, order].argmax(axis=1)], len(order))


def balanced_weights(classes: NDArray[Any]) -> Reals:
    """Per sample, a weight that makes every class present count the same. Their mean is 1."""
    _, number, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    return (len(classes) / (len(sizes) * sizes))[number]


def balanced_mean(values: NDArray[Any], classes: NDArray[Any]) -> Any:
    """The mean of the classes' own means, over the last axis."""
    return np.mean([values[..., classes == each].mean(-1) for each in np.unique(classes)], axis=0)


def is_uneven(classes: NDArray[Any]) -> bool:
    sizes = np.unique(classes, return_counts=True)[1]
    return bool(sizes.max() > UNEVEN_RATIO * sizes.min())


def first_covering(classes: NDArray[Any], count: int) -> Codes:
    """The first `count` rows, with the last ones giving way to classes that they would miss."""
    return np.sort(covering_order(classes)[:count])


def covering_order(classes: NDArray[Any]) -> Codes:
    """The first row of each class, then the other rows."""
    return np.argsort(_rank_in_class(classes) > 0, kind="stable")


def in_turns(classes: NDArray[Any]) -> Codes:
    """The rows with the classes taking turns, so that any first few are as even as can be."""
    return np.argsort(_rank_in_class(classes), kind="stable")


def in_proportion(classes: NDArray[Any]) -> Codes:
    """The rows in an order in which any first few have their share of each class."""
    return np.argsort((_rank_in_class(classes) + 0.5) * balanced_weights(classes), kind="stable")


def repeated_evenly(classes: NDArray[Any], count: int) -> Codes:
    """About `count` rows, as many of each class. Those of a rare class come several times."""
    members = [np.flatnonzero(classes == each) for each in np.unique(classes)]
    return np.column_stack([np.resize(rows, -(-count // len(members))) for rows in members]).ravel()


def _rank_in_class(classes: NDArray[Any]) -> Codes:
    _, number, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    rank = np.empty(len(classes), np.int64)
    starts = np.repeat(sizes.cumsum() - sizes, sizes)
    rank[np.argsort(number, kind="stable")] = np.arange(len(classes)) - starts
    return rank
