"""What quantizing cost, and which words are to blame."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..core.arrays import Reals
from ..core.balance import balanced_mean, row_classes
from ..core.formats import step
from ..core.quantized import QuantizedNetwork
from ..core.schema import Schema
from .inputs import aligned_source

# The loss allowed by default, in percent: of a class's samples, and of an output's deviation.
ACCURACY_BOUND, ERROR_BOUND = 0.5, 2.0


def may_regress(schema: Schema) -> bool:
    """Whether the outputs' values matter, or may turn out to, and not just which is largest."""
    return not schema.classifies or schema.task_guessed


def output_spread(schema: Schema, outputs: Reals) -> Reals:
    """What each output's error is measured against: its standard deviation, or else its size.

    A classifier's outputs are compared with each other, so they have one measure.
    """
    spread, size = outputs.std(axis=0), np.abs(outputs).max(axis=0)
    spread = np.where(spread > size * 1e-9, spread, np.where(size > 0, size, size.max() or 1))
    if not may_regress(schema):
        return np.full_like(spread, np.sqrt(np.mean(spread**2)))
    return spread


@dataclass(frozen=True)
class Loss:
    """The integer network against the float one. All are shares, not percentages."""

    error: float  # RMS, over the standard deviation, of the worst output
    changed: float | None  # of a classifier's decisions
    accuracy_drop: float | None  # of a classifier, given labels
    balanced: float | None  # `accuracy_drop`, or else `changed`, with classes weighed equally

    @classmethod
    def between(cls, schema: Schema, exact: Reals, rounded: Reals, truth: Any = None) -> Self:
        error = np.sqrt(np.mean((rounded - exact) ** 2, axis=0)) / output_spread(schema, exact)
        if not schema.classifies:
            return cls(float(error.max()), None, None, None)
        before, after = schema.decide(exact), schema.decide(rounded)
        changed, right = schema.differ(before, after), before if truth is None else truth
        lost = 1.0 * schema.differ(after, right) - schema.differ(before, right)
        balanced = float(balanced_mean(lost, row_classes(right)))
        drop = None if truth is None else float(lost.mean())
        return cls(float(error.max()), float(changed.mean()), drop, balanced)

    @property
    def percent(self) -> float:
        """The figure that a bound applies to."""
        return 100 * (self.error if self.balanced is None else self.balanced)

    @property
    def summary(self) -> str:
        error = f"output error {self.error:.2%} of a standard deviation"
        return (
            error if self.changed is None else f"{self.changed:.2%} of decisions changed, {error}"
        )

    def __str__(self) -> str:
        if self.accuracy_drop is not None:
            return f"{self.percent:.2f} points of balanced accuracy"
        if self.changed is not None:
            return f"{self.percent:.2f}% of the average class's decisions"
        return f"{self.percent:.2f}% of the output's standard deviation"


def measure_loss(network: QuantizedNetwork, x: Any, y: Any = None) -> Loss:
    exact, schema = network.source.forward(x), network.schema
    truth = None if y is None else schema.truth(y, len(exact))
    return Loss.between(schema, exact, network.forward(x), truth)


def staged_outputs(network: QuantizedNetwork, rows: Reals) -> dict[str, Reals]:
    """By label, the outputs if all is in integers up to those words, and in floats after them."""
    layers = aligned_source(network).layers

    def onward(values: Reals, start: int) -> Reals:
        for layer in layers[start:]:
            values = layer.activate(layer.accumulate(values))
        return network.schema.outputs.undo(values)

    codes = network.encode(rows)
    outputs = {"input": onward(codes * step(network.input_frac), 0)}
    for at, layer in enumerate(network.layers):
        sums = layer.accumulate(codes)
        codes = layer.finish(sums)
        outputs[f"L{at}.weight"] = onward(layers[at].activate(sums * step(layer.acc_frac)), at + 1)
        outputs[f"L{at}.neuron"] = onward(codes * step(layer.output_frac), at + 1)
    return outputs


def blame(network: QuantizedNetwork, rows: Reals) -> dict[str, float]:
    """By label, how much rounding those words adds to the outputs' mean squared error."""
    exact = network.source.forward(rows)
    spread, shares, before = output_spread(network.schema, exact), {}, 0.0
    for label, outputs in staged_outputs(network, rows).items():
        after = float(np.mean(((outputs - exact) / spread) ** 2))
        shares[label], before = max(after - before, 0), after
    if network.layers[0].radial:  # centres have the inputs' format
        shares["input"] += shares.pop("L0.weight")
    return shares


@dataclass(frozen=True)
class Margin:
    """FTL-algo's condition: every output's potential is over `n_tm` from 0, on the right side."""

    n_tm: float
    least: float  # over all samples and outputs; negative on the wrong side
    share: float  # of the samples that meet the condition
    float_least: float
    float_share: float

    @property
    def holds(self) -> bool:
        return self.share == 1

    def __str__(self) -> str:
        return (
            f"the margin of {self.n_tm:g} holds for {self.share:.2%} of the samples in integers "
            f"(least {self.least:.3f}) and {self.float_share:.2%} in floats "
            f"(least {self.float_least:.3f})"
        )


def ftl_margin(network: QuantizedNetwork, x: Any, y: Any = None) -> Margin | None:
    """The margin of a network trained with `ftl`. Without labels, its own decisions stand in."""
    schema = network.schema
    if not schema.has_ftl_proof:
        return None
    exact, n_tm = network.source.forward(x), float(schema.training["n_tm"])
    truth = schema.decide(exact) if y is None else schema.truth(y, len(exact))
    sides = 2 * schema.members(truth)[:, -exact.shape[1] :] - 1
    after, before = ((outputs * sides).min(axis=1) for outputs in (network.forward(x), exact))
    figures = (after.min(), np.mean(after > n_tm), before.min(), np.mean(before > n_tm))
    return Margin(n_tm, *map(float, figures))
