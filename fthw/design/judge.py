"""What counts as changed and as failed, and the running totals of a campaign."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Codes, Reals, as_reals
from ..core.balance import first_covering, in_turns, row_classes
from ..core.dataset import Task
from ..core.errors import InputError
from ..core.formats import step
from ..core.quantized import QuantizedNetwork
from ..core.schema import Label
from ..core.scores import Scores
from ..core.threads import one_blas_thread

DEFAULT_TOLERANCE = 0.05  # of each output's calibration range


class Tally(NamedTuple):
    """Per fault, over some samples. The witness is the first to fail, or else to change, or -1."""

    changed: NDArray[np.int32]
    failed: NDArray[np.int32]
    gain: Reals  # the summed change in the samples' scores
    witness: NDArray[np.int32]
    failed_by_class: NDArray[np.int32]  # as [faults, classes]; see `Judge.classes`

    @classmethod
    def empty(cls, faults: int, classes: int) -> Self:
        changed, failed = np.zeros((2, faults), np.int32)
        witness, by_class = np.full(faults, -1, np.int32), np.zeros((faults, classes), np.int32)
        return cls(changed, failed, np.zeros(faults), witness, by_class)

    def add(self, places: slice | Codes, part: "Tally", first_sample: int = 0) -> None:
        """Count in `part`: the faults at `places`, on samples later than any counted so far."""
        shows_more = np.where(part.failed > 0, self.failed[places] == 0, self.changed[places] == 0)
        witnessed = shows_more & (part.witness >= 0)
        self.witness[places] = np.where(
            witnessed, part.witness + first_sample, self.witness[places]
        )
        self.changed[places] += part.changed
        self.failed[places] += part.failed
        self.gain[places] += part.gain
        self.add_by_class(places, part)

    def add_by_class(self, places: slice | Codes, part: "Tally") -> None:
        """Most faults fail nothing, and their rows are never touched."""
        failing = np.flatnonzero(part.failed)
        rows = failing + (places.start or 0) if isinstance(places, slice) else places[failing]
        self.failed_by_class[rows] += part.failed_by_class[failing]


def settle_task(
    network: QuantizedNetwork, y: Any = None, tolerance: Any = None, task: str | None = None
) -> QuantizedNetwork:
    """An imported network with its task, if `task`, the targets or a tolerance tells it."""
    if task is None:
        network = network.for_targets(y)
        schema = network.schema
        if schema.task_guessed and (tolerance is not None or not schema.outputs.is_identity):
            task = Task.REGRESSION
    return network if task is None else network.with_schema(network.schema.with_task(task))


@dataclass(frozen=True, eq=False)
class Judge:
    """Compares outputs under faults with the fault-free ones, on fixed samples."""

    network: QuantizedNetwork
    codes: Codes  # the samples' input codes
    clean: Codes  # their fault-free output codes
    truth: NDArray[Any] | None
    tolerance: Reals  # per output, in target units; a classifier has no use for it
    label_counts: Codes | None = None  # if multi-label; a part keeps those of the whole

    def __post_init__(self) -> None:
        if self.network.schema.multi_label and self.label_counts is None:
            object.__setattr__(self, "label_counts", (self.clean > 0).sum(axis=0))

    @classmethod
    def of(
        cls,
        network: QuantizedNetwork,
        x: Any,
        y: Any = None,
        tolerance: Any = None,
        task: str | None = None,
    ) -> Self:
        network = settle_task(network, y, tolerance, task)
        if network.schema.task_guessed:
            raise InputError(
                "the model does not say whether it classifies, and what counts as a failure "
                "depends on that; give --task classification or --task regression, or targets"
            )
        codes, outputs = network.encode(x), network.sizes[-1]
        truth = None if y is None else network.schema.truth(y, len(codes))
        if tolerance is None:
            tolerance = DEFAULT_TOLERANCE * network.output_range
        elif network.schema.classifies:
            raise InputError("a tolerance is for regression; a classifier fails by changing class")
        tolerance = as_reals(tolerance, "tolerance").ravel()
        if len(tolerance) not in (1, outputs) or tolerance.min() < 0:
            raise InputError(
                f"tolerance must be 0 or more: one value, or {outputs}, one per output"
            )
        # Once woken, BLAS's threads spin for a tenth of a second, on cores that the workers need.
        with one_blas_thread():
            clean = network.infer(codes)
        return cls(network, codes, clean, truth, np.resize(tolerance, outputs))

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, samples: slice | Codes) -> Self:
        truth = None if self.truth is None else self.truth[samples]
        return replace(self, codes=self.codes[samples], clean=self.clean[samples], truth=truth)

    @property
    def class_names(self) -> tuple[Label, ...]:
        """What each number in `classes` stands for. A regression has none."""
        schema = self.network.schema
        return (*schema.classes, "no label") if schema.multi_label else schema.classes

    @property
    def class_count(self) -> int:
        return max(len(self.class_names), 1)

    @cached_property
    def classes(self) -> Codes:
        """Per sample, the class that it gets with no fault, as `row_classes` gives it.

        A regression has the one class 0.
        """
        if not self.network.schema.classifies:
            return np.zeros(len(self), np.int64)
        return row_classes(self.network.schema.decide(self.clean), self.label_counts)

    @property
    def answers(self) -> Codes:
        """A classifier's right decisions: the labels, or else those that it makes with no fault."""
        return self.network.schema.decide(self.clean) if self.truth is None else self.truth

    @property
    def true_classes(self) -> Codes:
        """`classes` by the labels, where there are any."""
        return row_classes(self.answers) if self.network.schema.classifies else self.classes

    def first(self, count: int) -> Codes:
        """The first `count` samples, changed as little as it takes to have every class."""
        return first_covering(self.true_classes, count)

    def evenly(self, count: int) -> Codes:
        """`count` samples, with as many of each class as can be."""
        return np.sort(in_turns(self.classes)[:count])

    def count_by_class(self, flags: NDArray[np.bool_]) -> NDArray[np.int32]:
        """Flags as [faults, samples], counted as [faults, classes]."""
        members = self.classes[:, None] == np.arange(self.class_count)
        return (flags.astype(np.float32) @ members.astype(np.float32)).astype(np.int32)

    @property
    def units(self) -> Reals:
        """Per output, what one code is worth in target units."""
        return step(self.network.layers[-1].output_frac) * self.network.schema.outputs.scale

    @property
    def slack(self) -> Reals:
        """Per output, by how many codes a regression may move and not fail."""
        return np.floor(self.tolerance / np.abs(self.units))

    def failures(self, outputs: Codes) -> NDArray[np.bool_]:
        """Per sample, whether the decision differs. `outputs` may have leading axes."""
        schema = self.network.schema
        if schema.classifies:
            return schema.differ(schema.decide(outputs), schema.decide(self.clean))
        return np.any(np.abs(outputs - self.clean) > self.slack, axis=-1)

    def scores(self, outputs: Codes) -> Reals:
        """Per sample, its part of the accuracy or mean squared error; 0 with no labels."""
        if self.truth is None:
            return np.zeros(outputs.shape[:-1])
        return self.network.schema.sample_scores(self.network.decode(outputs), self.truth)

    @property
    def clean_score(self) -> float:
        """The fault-free accuracy or mean squared error; NaN with no labels."""
        return np.nan if self.truth is None else float(self.scores(self.clean).mean())

    @cached_property
    def scores_without_faults(self) -> Scores | None:
        network, truth = self.network, self.truth
        return (
            None if truth is None else Scores.of(network.schema, network.decode(self.clean), truth)
        )

    def tally(self, outputs: Codes) -> Tally:
        """The totals for output codes given as [faults, samples, outputs]."""
        changed, failed = (outputs != self.clean).any(axis=-1), self.failures(outputs)
        severity = changed.astype(np.int8) + failed
        witness = np.where(changed.any(axis=1), severity.argmax(axis=1), -1).astype(np.int32)
        gain = (self.scores(outputs) - self.scores(self.clean)).sum(axis=1)
        by_class = self.count_by_class(failed)
        return Tally(changed.sum(1, np.int32), failed.sum(1, np.int32), gain, witness, by_class)
