"""Samples with their targets."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .arrays import Codes, Reals, as_reals, column_names, listing
from .balance import row_classes
from .errors import InputError, require_integer
from .results import Cells, Result
from .seen import SeenRows
from .splitting import first_copies, hold_out, is_truth_table
from .targets import Task, as_targets


@dataclass(frozen=True, eq=False)
class Dataset(Result):
    """`x` is [samples, features]. `y` holds labels, or values with a column per target."""

    x: Reals
    y: NDArray[Any] | None = None
    task: Task | None = None
    features: tuple[str, ...] | None = None
    targets: tuple[str, ...] | None = None
    origin: SeenRows | None = None  # in the training part of a split: the rows that were held out
    lags: int | None = None  # the samples are windows of this length on a time series, in order
    layout: str | None = None  # per column of the table: x a feature, y a target, - left out
    times: NDArray[Any] | None = None  # for dated samples: numbers that rise with the date
    usual_scale: float | None = None  # what models of such data mostly divide it by

    def __post_init__(self) -> None:
        x = as_reals(self.x, "x")
        object.__setattr__(self, "features", self.features or column_names(self.x))
        if x.ndim == 0 or x.size == 0:
            raise InputError("the data has no samples")
        object.__setattr__(self, "x", x.reshape(len(x), -1))
        if self.y is None:
            return
        y, task = as_targets(self.y, None if self.task is None else Task(self.task))
        if len(y) != len(x):
            raise InputError(f"x has {len(x)} samples, but y has {len(y)}")
        object.__setattr__(self, "task", task)
        object.__setattr__(self, "y", y)

    def __len__(self) -> int:
        return len(self.x)

    def headline(self) -> str:
        """How the data was taken, for the user to check."""
        samples, features = self.x.shape
        dated = "" if self.times is None else " dated"
        size = f"{samples:,}{dated} samples of {features:,} feature{'s' * (features > 1)}"
        if self.y is None:
            return f"{size}, with no target"
        named = f" of {listing(self.targets)}" if self.targets else ""
        return f"{size}, taken as {self.task}{named}"

    def cells(self) -> Cells:
        figures = self.x.min(axis=0), self.x.mean(axis=0), self.x.max(axis=0)
        names = self.features or range(self.x.shape[1])
        return ["feature", "least", "mean", "greatest"], [*zip(names, *figures, strict=True)]

    @property
    def columns(self) -> dict[str, Any]:
        """What a model's `Schema` keeps, so as to read the next file the same way."""
        return {name: getattr(self, name) for name in ("features", "targets", "lags", "layout")}

    def take(self, rows: Codes | slice) -> Self:
        y, times = (None if each is None else each[rows] for each in (self.y, self.times))
        return replace(self, x=self.x[rows], y=y, times=times)

    def split(self, test: float = 0.3, seed: int = 0) -> tuple[Self, Self]:
        """The (train, test) parts. A model trained on the first remembers both.

        Rows are drawn at random, but a time series or dated rows hold out their end, since
        neighbours in time are alike. Equal rows stay together, and every class is in training.
        """
        if not 0 < test < 1:
            raise InputError(f"test must be a share between 0 and 1, not {test}")
        count, rows = math.ceil(round(test * len(self), 9)), np.arange(len(self))
        if count >= len(self):
            raise InputError(f"holding out {count} of {len(self)} samples leaves none to train on")
        by_age = rows if self.times is None else np.argsort(self.times, kind="stable")
        copies = first_copies(self.x, by_age)
        truth_table = is_truth_table(copies)
        labels = None if self.y is None or self.task is Task.REGRESSION else row_classes(self.y)
        rules = count, rows if truth_table else copies, labels
        if self.lags or self.times is not None:
            held = hold_out(by_age[::-1], *rules)[::-1].copy()
        else:
            random = np.random.default_rng(require_integer("seed", seed, 0))
            held = hold_out(random.permutation(len(self)), *rules)
        origin = SeenRows.starting(self.x, self.origin).holding_out(self.x, held)
        origin = replace(origin, truth_table_rows=len(self) if truth_table else None)
        train = replace(self.take(np.setdiff1d(rows, held)), origin=origin)
        return train, replace(self.take(held), origin=None)
