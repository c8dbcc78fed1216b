"""What a model's inputs and outputs mean: the part of the work that stays on the host."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Codes, Reals, as_reals, as_rows, by_name, listing
from .errors import InputError
from .seen import SeenRows, Split
from .targets import Task, as_targets, is_one_hot

Label = int | float | str


@dataclass(frozen=True, eq=False)
class Scaling:
    """Maps users' units to the network's: `(value - offset) / scale`, per column."""

    offset: Reals
    scale: Reals

    def __post_init__(self) -> None:
        object.__setattr__(self, "offset", as_reals(self.offset, "offset"))
        object.__setattr__(self, "scale", as_reals(self.scale, "scale"))
        if self.offset.shape != self.scale.shape or not self.scale.all():
            raise InputError("a scaling needs one offset and one non-zero scale per column")

    @classmethod
    def identity(cls, columns: int) -> "Scaling":
        return cls(np.zeros(columns), np.ones(columns))

    def __len__(self) -> int:
        return len(self.offset)

    def same_as(self, other: "Scaling") -> bool:
        return np.array_equal([self.offset, self.scale], [other.offset, other.scale])

    @property
    def is_identity(self) -> bool:
        return self.same_as(Scaling.identity(len(self)))

    def then(self, inner: "Scaling") -> "Scaling":
        return Scaling(self.undo(inner.offset), self.scale * inner.scale)

    def apply(self, values: Reals) -> Reals:
        return (values - self.offset) / self.scale

    def undo(self, values: Reals) -> Reals:
        return values * self.scale + self.offset


@dataclass(frozen=True, eq=False)
class Schema:
    """A classifier has one output per class, or a single output for two classes.

    A multi-label one has an output for each of its `classes`, which applies if that is above 0.
    """

    task: Task
    inputs: Scaling
    outputs: Scaling
    classes: tuple[Label, ...] = ()
    features: tuple[str, ...] | None = None
    targets: tuple[str, ...] | None = None
    split: SeenRows | Split | None = None  # a `Split` alone comes from a file of format 1
    training: dict[str, Any] = field(default_factory=dict)  # how the model was made, as JSON
    lags: int | None = None  # the features are this many past values of a time series
    layout: str | None = None  # as `Dataset.layout`, to read a file that has no header
    task_guessed: bool = False  # an imported model did not say; targets settle it
    host_sigmoid: bool = False  # an imported classifier ended in a sigmoid, which was cut off
    user_scaling: Scaling | None = None  # the part of `inputs` given by the user after an import
    user_output_scaling: Scaling | None = field(default=None, metadata={"saved_if_set": True})
    # A detector's, which is in its last bias. If it was a regression, its targets are quantities.
    threshold: float | None = field(default=None, metadata={"saved_if_set": True})
    thresholds_targets: bool = field(default=False, metadata={"saved_if_set": True})

    def __post_init__(self) -> None:
        object.__setattr__(self, "task", Task(self.task))
        if not self.classifies:
            return
        if self.multi_label and len(self.outputs) < 2:
            raise InputError("a model with one output is a classification, not multi-label")
        count = max(len(self.outputs), 2)
        classes = tuple(np.asarray(self.classes).tolist()) or tuple(range(count))
        if len(set(classes)) != count or len(classes) != count:
            raise InputError(f"the model tells {count} classes apart, not {len(set(classes))}")
        if not self.outputs.is_identity:
            raise InputError("a classifier's outputs cannot be scaled")
        object.__setattr__(self, "classes", classes)

    @property
    def classifies(self) -> bool:
        """Whether it makes decisions, of one class or of several labels."""
        return self.task is not Task.REGRESSION

    @property
    def multi_label(self) -> bool:
        return self.task is Task.MULTI_LABEL

    @property
    def has_ftl_proof(self) -> bool:
        """Whether it was trained with FTL-algo, whose proof assumes certain formats."""
        return "n_tm" in self.training

    @property
    def metric(self) -> str:
        """The name of what `score` measures."""
        return "accuracy" if self.classifies else "mse"

    def feature_name(self, at: int) -> str:
        return self.features[at] if self.features else f"feature {at}"

    def rows(self, x: Any) -> Reals:
        """Users' samples, checked, as [samples, features] in their own units."""
        return as_rows(by_name(x, self.features), len(self.inputs))

    def task_of(self, y: Any) -> Task | None:
        """The task for which `y` could be this model's targets. If both could, `y` decides."""
        given, outputs = np.atleast_1d(y), len(self.outputs)
        columns = given[0].size if given.size else 0
        can_classify = self.outputs.is_identity
        if columns != outputs:
            return Task.CLASSIFICATION if columns == 1 and can_classify else None
        targets, task = as_targets(given)
        if task is Task.CLASSIFICATION and outputs == 1 and targets.dtype.kind == "i":
            # One output tells two classes apart. A sample or two of a quantity are not classes.
            values = set(targets.tolist())
            can_classify &= values <= {0, 1} or len(values) == 2 < len(targets) / 2
        return task if can_classify else Task.REGRESSION

    def with_task(self, task: Task | str) -> "Schema":
        task = Task(task)
        if task is not self.task and not self.task_guessed:
            raise InputError(f"this is a {self.task} model; it cannot be used for {task}")
        classes = self.classes if task is self.task else ()
        return replace(self, task=task, classes=classes, task_guessed=False)

    def with_user_scaling(self, first: Scaling) -> "Schema":
        """Scale users' values by `first` before all else. Asking again does not scale twice."""
        if (known := self.user_scaling) is not None:
            if known.same_as(first):
                return self
            raise InputError("the model already has another input scale or offset")
        return replace(self, inputs=first.then(self.inputs), user_scaling=first)

    def with_user_output_scaling(self, last: Scaling) -> "Schema":
        """The same for a regression's outputs, after all else."""
        if self.classifies:
            raise InputError("a classifier's outputs cannot be scaled")
        if (known := self.user_output_scaling) is not None:
            if known.same_as(last):
                return self
            raise InputError("the model already has another output scale or offset")
        return replace(self, outputs=last.then(self.outputs), user_output_scaling=last)

    def decide(self, outputs: NDArray[Any]) -> Codes:
        """Class numbers from real outputs or codes: the first largest, or a lone one above 0.

        A multi-label decision is a row of 0 and 1.
        """
        if self.multi_label:
            return (outputs > 0).astype(np.int64)
        if outputs.shape[-1] == 1:
            return (outputs[..., 0] > 0).astype(np.int64)
        return outputs.argmax(axis=-1)

    def differ(self, decisions: Codes, others: Codes) -> NDArray[np.bool_]:
        """Per sample. Multi-label decisions differ if any label does."""
        return (decisions != others).any(axis=-1) if self.multi_label else decisions != others

    def members(self, decisions: Codes) -> NDArray[np.bool_]:
        """As [samples, classes], which classes or labels each sample has."""
        classes = np.arange(len(self.classes))
        return decisions > 0 if self.multi_label else decisions[..., None] == classes

    def predict(self, outputs: Reals) -> NDArray[Any]:
        """Labels, rows of 0 and 1 if multi-label, or values ([samples] if there is one target)."""
        if self.multi_label:
            return self.decide(outputs)
        if self.classifies:
            return np.asarray(self.classes)[self.decide(outputs)]
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def truth(self, y: Any, samples: int) -> NDArray[Any]:
        """`y`, checked: class numbers as [samples], or flags or values as [samples, outputs]."""
        given = np.atleast_1d(y if self.classifies else as_reals(y, "y"))
        if len(given) != samples:
            raise InputError(f"x has {samples} samples, but y has {len(given)}")
        if self.thresholds_targets and self.threshold is not None:
            given = 1 * (as_reals(given, "y") > self.threshold)
        one_class = self.task is Task.CLASSIFICATION
        if one_class and is_one_hot(given):
            given = given.argmax(axis=1)
        given = given.reshape(samples, -1)
        columns = 1 if one_class else len(self.outputs)
        if given.shape[1] != columns:
            raise InputError(f"the model needs {columns} target columns, not {given.shape[1]}")
        if not one_class:
            return as_targets(given, self.task)[0] if self.multi_label else given
        labels, position = np.unique(given[:, 0], return_inverse=True)
        numbers = {label: number for number, label in enumerate(self.classes)}
        for label in labels.tolist():
            if label not in numbers:
                known = listing(self.classes)
                hint = "" if self.training else "; --classes names those of an imported model"
                raise InputError(
                    f"the label {label!r} is not among the model's classes ({known}){hint}"
                )
        return np.array([numbers[label] for label in labels.tolist()])[position]

    def sample_scores(self, outputs: Reals, truth: NDArray[Any]) -> Reals:
        """Per sample: 1 if it is classed right and 0 if not, or its mean squared error."""
        if self.classifies:
            return (~self.differ(self.decide(outputs), truth)).astype(np.float64)
        return ((outputs - truth) ** 2).mean(axis=-1)

    def score(self, outputs: Reals, y: Any) -> float:
        """Accuracy, or mean squared error in target units."""
        return float(self.sample_scores(outputs, self.truth(y, len(outputs))).mean())
