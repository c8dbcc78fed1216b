"""The one rule that reads a task from targets, however they come in."""

from enum import StrEnum
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Reals, as_reals, listing
from .errors import InputError

_MOST_GUESSED_CLASSES = 100


class Task(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"
    MULTI_LABEL = "multi-label"  # any of the labels may apply, each by itself

    @classmethod
    def _missing_(cls, value: object) -> None:
        raise InputError(f"task must be classification, regression or multi-label, not {value!r}")


def as_targets(given: Any, task: Task | None = None) -> tuple[NDArray[Any], Task]:
    """The targets in the form that their task needs, and that task, read from them if it is None.

    Classes and a single target come as [samples]; labels and several targets have a column each.
    """
    y = np.atleast_1d(given.detach().cpu() if hasattr(given, "detach") else given)
    y = y.reshape(len(y), -1) if y.size else y.reshape(0, 1)
    if y.dtype == object and all(isinstance(value, Real) for value in y.flat):
        y = y.astype(np.float64)
    is_text = y.dtype.kind in "OUS"
    y = y if is_text else as_reals(y, "y")
    if task is Task.MULTI_LABEL and not _are_flags(y):
        raise InputError("multi-label targets are two or more columns of 0 and 1")
    if y.shape[1] > 1:
        if is_one_hot(y) and task in (None, Task.CLASSIFICATION):
            return y.argmax(axis=1), Task.CLASSIFICATION
        if _are_flags(y) and task in (None, Task.MULTI_LABEL):
            return y.astype(np.int64), Task.MULTI_LABEL
        if is_text or task is Task.CLASSIFICATION:
            raise InputError(f"classes take one column, or one-hot ones, not these {y.shape[1]}")
        return y, Task.REGRESSION
    y = y[:, 0]
    if is_text:
        if task is Task.REGRESSION:
            raise InputError(f"a regression needs numbers, not {listing(y[:3].tolist())}")
        for at, label in enumerate(y if y.dtype == object else ()):
            if not isinstance(label, str | Real) or label != label:
                raise InputError(f"y[{at}] is missing; every sample needs a label")
        return y.astype(str), Task.CLASSIFICATION
    whole = bool((y == np.floor(y)).all() and (np.abs(y) < 2**53).all())
    task = task or (Task.CLASSIFICATION if whole and _are_class_numbers(y) else Task.REGRESSION)
    return y.astype(np.int64) if whole and task is Task.CLASSIFICATION else y, task


def is_one_hot(y: NDArray[Any]) -> bool:
    return _are_flags(y) and bool((y.sum(axis=1) == 1).all())


def _are_flags(y: NDArray[Any]) -> bool:
    columns = y.ndim == 2 and y.shape[1] > 1 and y.dtype.kind in "biuf"
    return columns and bool(np.isin(y, (0, 1)).all())


def _are_class_numbers(y: Reals) -> bool:
    """Whether whole numbers repeat, and are either very few or numbered from 0 or 1."""
    values = np.unique(y)
    if len(values) > max(min(len(y) / 2, _MOST_GUESSED_CLASSES), 2):
        return False
    return len(values) <= 4 or (values[0] in (0, 1) and values[-1] < 1.5 * len(values))
