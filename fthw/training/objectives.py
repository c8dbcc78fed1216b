"""The objectives that Sum derives for RBF networks and surveys for MLPs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from ..core.errors import InputError
from ..core.schema import Schema
from .objective import Moments, Objective, by_task

if TYPE_CHECKING:
    from torch import Tensor

    from .perceptron import Batch, Perceptron
    from .recipe import Recipe

BOTH_KINDS = ("mlp", "rbf")
_SHARPEST = 16  # the order of the norm that stands for a maximum over samples


@dataclass(frozen=True)
class Plain(Objective):
    """Cross-entropy or squared error, and nothing else."""

    name = "plain"
    kinds = BOTH_KINDS


@dataclass(frozen=True)
class WeightDecay(Objective):
    """Adds `strength` times the sum of the squared weights."""

    name = "weight-decay"
    kinds = BOTH_KINDS
    strength: float = by_task(3e-4, 3e-5)

    def __post_init__(self) -> None:
        self._require_number("strength")

    def moments(self, nodes: int) -> Moments:
        return Moments(ridge=self.strength)

    def penalty(self, batch: Batch) -> Tensor | float:
        return self.strength * sum(weights.square().sum() for weights in batch.network.weights)


@dataclass(frozen=True)
class WeightNoise(Objective):
    """Gaussian noise of this `variance` (S_β) on the weights, `multiplicative` or `additive`.

    For an RBF network the default is the variance that gives the least error once quantized.
    """

    name = "weight-noise"
    kinds = BOTH_KINDS
    variance: float = by_task(0.04, 0.002)
    mode: str = "multiplicative"

    def __post_init__(self) -> None:
        self._require_number("variance")
        self._require_choice("mode", "multiplicative", "additive")

    def settle(self, schema: Schema, recipe: Recipe) -> Self:
        if recipe.kind == "mlp":
            return super().settle(schema, recipe)
        if self.mode == "additive":
            raise InputError("additive weight noise leaves an RBF's best weights as plain has them")
        return self

    def moments(self, nodes: int) -> Moments:
        return Moments(square=1 + self.variance)

    def weights(self, weights: Tensor, layer: int, batch: Batch) -> Tensor:
        noise = batch.normal(weights, self.variance**0.5)
        return weights + noise if self.mode == "additive" else weights * noise.add_(1)


@dataclass(frozen=True)
class Likelihood(Objective):
    """The data's likelihood under weight noise (S_β) and `output_noise` (S_e, in target units²).

    By default `variance` is found as for `weight-noise`, and `output_noise` is that fit's residual.
    """

    name = "likelihood"
    kinds = ("rbf",)
    variance: float = None  # pyright: ignore[reportAssignmentType]
    output_noise: float | None = None

    def __post_init__(self) -> None:
        self._require_number("variance")
        self._require_number("output_noise", "(0, inf)")

    def moments(self, nodes: int) -> Moments:
        return Moments(square=1 + self.variance)  # chooses the basis, and where the search starts


@dataclass(frozen=True)
class InputNoise(Objective):
    """Gaussian noise on the inputs, whose `deviation` is a share of the inputs' own."""

    name = "input-noise"
    deviation: float = by_task(0.5, 0.05)

    def __post_init__(self) -> None:
        self._require_number("deviation")

    def inputs(self, x: Tensor, batch: Batch) -> Tensor:
        return batch.normal(x, self.deviation * batch.session.spread).add_(x)


@dataclass(frozen=True)
class Sensitivity(Objective):
    """Adds the first-order variance of the outputs under multiplicative weight noise."""

    name = "sensitivity"
    variance: float = by_task(0.02, 0.002)

    def __post_init__(self) -> None:
        self._require_number("variance")

    def penalty(self, batch: Batch) -> Tensor:
        # Weight [j, i] adds (w · input i · ∂output/∂sum j)², so the inputs can be summed first.
        pairs = zip(batch.values, batch.weights, strict=False)
        power = [values.square() @ weights.square().T for values, weights in pairs]
        total, gain = power[-1].mean(), None  # gain is ∂outputs/∂sums as [samples, outputs, sums]
        for layer in reversed(range(len(power) - 1)):
            onward = batch.weights[layer + 1]
            derivative = batch.derivative(layer)
            gain = (onward if gain is None else gain @ onward) * derivative[:, None]
            total = total + (gain.square().mean(1) * power[layer]).sum(1).mean()
        return self.variance * total


@dataclass(frozen=True)
class NodeFaults(Objective):
    """Each hidden node is stuck at 0 with probability `rate`. The others are not scaled up."""

    name = "node-faults"
    kinds = BOTH_KINDS
    rate: float = by_task(0.2, 0.05)

    def __post_init__(self) -> None:
        self._require_number("rate", "[0, 1)")

    def moments(self, nodes: int) -> Moments:
        alive = 1 - self.rate
        return Moments(alive, alive, alive**2)

    def hidden(self, values: Tensor, layer: int, batch: Batch) -> Tensor:
        return values * batch.uniform(values).ge_(self.rate)


@dataclass(frozen=True)
class MultiNode(NodeFaults):
    """The same fault model, under the name that its closed form has."""

    name = "multi-node"


@dataclass(frozen=True)
class SingleNode(Objective):
    """The expected error when, with this `probability`, exactly one hidden node is stuck at 0."""

    name = "single-node"
    kinds = BOTH_KINDS
    probability: float = 0.9

    def __post_init__(self) -> None:
        self._require_number("probability", "[0, 1]")

    def moments(self, nodes: int) -> Moments:
        each = self.probability / nodes
        return Moments(1 - each, 1 - each, 1 - 2 * each)

    def error(self, batch: Batch) -> Tensor:
        errors = batch.errors_without_each_node()
        return errors[:, 0].mean().lerp(errors[:, 1:].mean(), self.probability)


@dataclass(frozen=True)
class Minimax(Objective):
    """The worst single node fault, by its `mean` error or by its worst `sample`."""

    name = "minimax"
    recipe: ClassVar[dict[str, Any]] = {"warm_up": 0.3}
    over: str = "mean"

    def __post_init__(self) -> None:
        self._require_choice("over", "mean", "sample")

    def error(self, batch: Batch) -> Tensor:
        errors = batch.errors_without_each_node()
        if self.over == "mean":
            return errors.mean(0).amax()
        # A bare maximum is least for a network that ignores its inputs, and descent gets stuck
        # there. A p-norm closes in on the maximum from the mean.
        order = 1 + (_SHARPEST - 1) * batch.session.warmth
        worst = errors.amax(1)
        top = worst.detach().amax().clamp_min(1e-30)
        return top * (worst / top).pow(order).mean().clamp_min(1e-30).pow(1 / order)


@dataclass(frozen=True)
class Bounded(Objective):
    """Clamps the weights to ±`limit` after each update."""

    name = "bounded"
    limit: float = by_task(0.5, 1.5)

    def __post_init__(self) -> None:
        self._require_number("limit", "(0, inf)")

    def constrain(self, network: Perceptron) -> None:
        for weights in network.weights:
            weights.clamp_(-self.limit, self.limit)


@dataclass(frozen=True)
class EqualWeights(Objective):
    """Adds `strength` times each layer's variance of weight magnitudes, relative to its power."""

    name = "equal-weights"
    # Weights cannot change sign once their magnitudes are pinned, so the penalty comes in slowly.
    recipe: ClassVar[dict[str, Any]] = {"warm_up": 0.3}
    strength: float = by_task(0.3, 0.01)

    def __post_init__(self) -> None:
        self._require_number("strength")

    def penalty(self, batch: Batch) -> Tensor | float:
        layers = batch.network.weights
        spread = sum(1 - w.abs().mean().square() / w.square().mean() for w in layers)
        return self.strength * batch.session.warmth * spread
