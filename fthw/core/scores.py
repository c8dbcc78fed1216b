"""How well a model does on labelled rows, told so that a rare class cannot hide."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .arrays import Codes, Reals
from .balance import is_uneven
from .schema import Label, Schema

NO_BETTER_THAN_CONSTANT = "On these rows the model does no better than a constant."
_STANDARD_ERRORS = 2  # by which a classifier must beat chance


@dataclass(frozen=True)
class Scores:
    """`value` is the accuracy or mean squared error that `metric` names."""

    metric: str
    value: float
    recall: dict[Label, float]  # by class, where classes are uneven or multi-label
    constant: bool  # one answer for every row would do as well

    @classmethod
    def of(cls, schema: Schema, outputs: Reals, truth: NDArray[Any]) -> Self:
        """`truth` is as `Schema.truth` gives it."""
        each = schema.sample_scores(outputs, truth)
        value = float(each.mean())
        if not schema.classifies:
            spread = float(truth.var(axis=0).mean())
            return cls(schema.metric, value, {}, 0 < spread <= value)
        if schema.multi_label:
            right = schema.decide(outputs) == truth
            columns = [*zip(right.T, truth.T, strict=True)]
            varied = [_is_chance(*column) for column in columns if np.ptp(column[1])]
            recall = means_by_class(schema, right, truth)
            return cls(schema.metric, value, recall, bool(varied) and all(varied))
        recall = means_by_class(schema, each, truth) if is_uneven(truth) else {}
        return cls(schema.metric, value, recall, _is_chance(each, truth))

    def facts(self, prefix: str = "") -> dict[str, Any]:
        facts = {self.metric: self.value, "constant": self.constant}
        facts |= {"recall": self.recall} if self.recall else {}
        return {prefix + name: value for name, value in facts.items()}

    def __str__(self) -> str:
        if self.metric != "accuracy":
            return f"mean squared error {self.value:.4g} (root {math.sqrt(self.value):.4g})"
        recall = f" (recall: {listed_shares(self.recall)})" if self.recall else ""
        return f"accuracy {self.value:.2%}{recall}"


def _is_chance(right: NDArray[Any], classes: Codes) -> bool:
    present, sizes = np.unique(classes, return_counts=True)
    shares = np.array([right[classes == each].mean() for each in present])
    # Whatever one answer is given, the recalls add up to 1 at most.
    doubt = _STANDARD_ERRORS * math.sqrt((shares * (1 - shares) / sizes).sum())
    return len(sizes) > 1 and bool(shares.sum() <= 1 + doubt)


def means_by_class(schema: Schema, values: NDArray[Any], answers: Codes) -> dict[Label, float]:
    """Over the samples of each class or label that has any. `values` may have a column for each."""
    if not schema.classifies:
        return {}
    members = schema.members(answers)
    columns = np.broadcast_to(values.reshape(len(values), -1), members.shape)
    cases = zip(schema.classes, columns.T, members.T, strict=True)
    return {label: float(column[mine].mean()) for label, column, mine in cases if mine.any()}


def listed_shares(shares: dict[Label, float], most: int = 12) -> str:
    """The lowest first, since those matter."""
    ranked = sorted(shares.items(), key=lambda item: item[1])
    text = ", ".join(f"{share:.1%} of {label!r}" for label, share in ranked[:most])
    return text + (", ..." if len(ranked) > most else "")


def scores_of(model: Any, x: Any, y: Any) -> Scores:
    model = model.for_targets(y)
    outputs = model.forward(x)
    return Scores.of(model.schema, outputs, model.schema.truth(y, len(outputs)))
