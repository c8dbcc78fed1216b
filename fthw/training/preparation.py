"""From a user's data to the scaled arrays that training sees, and the schema that records it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Reals
from ..core.dataset import Dataset, Task
from ..core.errors import InputError
from ..core.schema import Scaling, Schema
from ..core.seen import SeenRows

_LARGEST = 1e100  # a variance needs room for the squares


def as_dataset(data: Any) -> Dataset:
    """A `Dataset` or an `(x, y)` pair, checked for training."""
    if isinstance(data, tuple | list) and len(data) == 2:
        data = Dataset(*data)
    if not isinstance(data, Dataset):
        raise InputError(f"data must be a Dataset or a pair (x, y), not {type(data).__name__}")
    if data.y is None:
        raise InputError("the data has no targets to learn")
    if len(data) < 2:
        raise InputError("training needs at least 2 samples, not 1")
    for name, values in (("x", data.x), ("y", data.y)):
        if values.dtype.kind == "f" and max(values.max(), -values.min()) > _LARGEST:
            raise InputError(f"{name} has values beyond ±{_LARGEST:g}, too large to be scaled")
    return data


def describe(data: Dataset) -> Schema:
    """The classes and scalings of a network that is to learn `data`."""
    y, classes = np.asarray(data.y).reshape(len(data), -1), ()
    if data.task is Task.CLASSIFICATION:
        classes = _classes(y)
        outputs = Scaling.identity(len(classes))
    elif data.task is Task.MULTI_LABEL:
        classes, outputs = data.targets or (), Scaling.identity(y.shape[1])
    else:
        outputs = Scaling(y.mean(axis=0), np.where(np.ptp(y, axis=0) > 0, y.std(axis=0), 1))
    inputs = _input_scaling(data.x)
    seen = SeenRows.starting(data.x, data.origin).trained_on(data.x)
    return Schema(Task(data.task), inputs, outputs, classes, split=seen, **data.columns)


def scaled(schema: Schema, data: Dataset) -> tuple[Reals, NDArray[Any]]:
    """Inputs in the network's units, with class numbers or targets in those units."""
    truth = schema.truth(data.y, len(data))
    x = schema.inputs.apply(schema.rows(data.x))
    return x, truth if schema.classifies else schema.outputs.apply(truth)


def _classes(y: NDArray[Any]) -> tuple[Any, ...]:
    classes = tuple(np.unique(y).tolist())
    if len(classes) < 2:
        raise InputError(f"every training sample has the label {min(classes)!r}: nothing to learn")
    if len(classes) > max(len(y) // 2, 100):
        raise InputError(
            f"{len(y)} samples have {len(classes)} different labels; "
            "if they are quantities, set the task to regression"
        )
    return classes


def _input_scaling(x: Reals) -> Scaling:
    """Pixels go to [0, 1) together; other features are centred one by one and lie within ±4."""
    low, high = x.min(axis=0), x.max(axis=0)
    span = high - low
    if _is_image(x, low, high):
        # A pixel that is nearly always dark shows too little of its range to be scaled alone.
        # The factor puts full brightness on the top 8-bit code.
        return Scaling(low, np.full(len(low), span.max() * 256 / 255))
    scale = np.maximum(x.std(axis=0), span / 4)
    # A constant feature may vary later; the widest scale keeps that from swamping the others.
    return Scaling(x.mean(axis=0), np.where(span > 0, scale, max(scale.max(), 1)))


def _is_image(x: Reals, low: Reals, high: Reals) -> bool:
    """Whether all columns share a floor, and many share a ceiling with shades in between."""
    full = np.flatnonzero(high == high.max())
    if np.ptp(low) or len(full) < max(len(high) / 3, 8):
        return False
    sample = x[:1000, full]
    return bool(((sample > low[0]) & (sample < high.max())).any(axis=0).mean() > 0.5)
