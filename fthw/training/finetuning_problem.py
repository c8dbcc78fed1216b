"""Training through the integer network: exact integers forward, float gradients backward."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..core.arrays import Codes
from ..core.formats import Word, step
from ..core.quantized import QuantizedNetwork
from ..quantization.inputs import aligned_source
from ..quantization.weights import Grid
from .devices import working_on
from .loop import descend
from .mlp import MlpProblem
from .objective import Objective
from .perceptron import Batch, Perceptron
from .recipe import Recipe

# Each step pulls a code this far towards its rounded value. Without that, codes gather at rounding
# boundaries and flip back and forth; with it, only those with a steady gradient cross.
_PULL = 0.02


def fit_codes(
    network: QuantizedNetwork,
    codes: Codes,
    truth: NDArray[Any],
    objectives: Sequence[Objective],
    recipe: Recipe,
    digits: int,
) -> QuantizedNetwork:
    weights = sum(layer.weights.size for layer in network.layers)
    with working_on(recipe.device, weights * (recipe.batch or len(codes))) as device:
        perceptron = IntegerPerceptron(network, device)
        if truth.dtype.kind != "f" and not any(each.overrides("error") for each in objectives):
            objectives = [*objectives, _Anchor(Perceptron(perceptron.sources, device))]
        problem = _CodeProblem(perceptron, codes, truth, objectives, recipe, digits)
        descend(problem, recipe)
        return problem.best_network()


@dataclass(frozen=True)
class _Anchor(Objective):
    """Holds the outputs near the float model's: cross-entropy alone would inflate them."""

    source: Perceptron

    def penalty(self, batch: Batch) -> Tensor:
        with torch.no_grad():
            session = replace(batch.session, network=self.source)
            wanted = Batch(session, batch.values[0].float(), batch.truth).outputs
        return (batch.outputs - wanted).square().mean() / wanted.square().mean().clamp_min(1e-30)


class IntegerPerceptron(Perceptron):
    """The dense layers of a quantized network, computing with the values that its codes stand for.

    Scales are powers of two and accumulators have at most 52 bits, so float64 is exact.
    """

    def __init__(self, network: QuantizedNetwork, device: torch.device) -> None:
        self.integers, self.first = network, int(network.layers[0].radial)
        self.dense = network.layers[self.first :]
        self.sources: Sequence[Any] = aligned_source(network).layers[self.first :]
        self.device = device
        units = [step(network.weight_frac(self.first + at)) for at in range(len(self.dense))]
        units += [step(layer.acc_frac) for layer in self.dense]
        codes = [layer.weights for layer in self.dense]
        codes += [np.zeros(x.neurons) if x.bias is None else x.bias for x in self.dense]
        self.shapes = [part.shape for part in codes]
        self.unit = self.join(units)
        self.flat = self.join(codes) * self.unit
        views = [view.detach().requires_grad_() for view in self.split(self.flat)]
        self.weights, self.biases = views[: len(self.dense)], views[len(self.dense) :]
        self.activations = [source.activation for source in self.sources]

    def _tensor(self, values: Any) -> Tensor:
        return torch.tensor(values, dtype=torch.float64, device=self.device)

    def join(self, parts: Sequence[Any]) -> Tensor:
        """A value for each layer's weights, then for each one's biases, laid out like `flat`."""
        spread = map(np.broadcast_to, parts, self.shapes)
        return self._tensor(np.concatenate([part.ravel() for part in spread]))

    def split(self, flat: Tensor) -> list[Tensor]:
        pieces = flat.split([math.prod(shape) for shape in self.shapes])
        return [piece.view(shape) for piece, shape in zip(pieces, self.shapes, strict=True)]

    def entering(self, codes: Codes) -> NDArray[np.float64]:
        """What the first dense layer reads, for these input codes."""
        if not self.first:
            return codes * step(self.integers.input_frac)
        radial = self.integers.layers[0]
        return radial.finish(radial.accumulate(codes)) * step(radial.output_frac)

    def activate(self, layer: int, sums: Tensor) -> Tensor:
        finish = self.dense[layer].activation
        if finish is None or sums.ndim != 2:  # an objective's what-if cases stay in floats
            return super().activate(layer, sums)
        integers = self.dense[layer]
        accumulators = np.rint(sums.detach().cpu().numpy() / step(integers.acc_frac))
        codes = finish(accumulators.astype(np.int64))
        exact = self._tensor(codes * step(integers.output_frac))
        smooth = super().activate(layer, sums)
        if not smooth.requires_grad:
            return exact
        if finish.table is None:  # a saturated value passes no gradient
            smooth = smooth * self._tensor(codes < finish.high)
        return exact + (smooth - smooth.detach())


class _CodeProblem(MlpProblem):
    """The loop moves real-valued codes, and the network sees them rounded."""

    def __init__(
        self,
        network: IntegerPerceptron,
        codes: Codes,
        truth: NDArray[Any],
        objectives: Sequence[Objective],
        recipe: Recipe,
        digits: int,
    ) -> None:
        super().__init__(network, network.entering(codes), truth, objectives, recipe)
        self.integer, self.by_hand = network, False
        self.replayed = None  # each step goes through NumPy
        self.x, self.watched = self.x.double(), (self.watched[0].double(), self.watched[1])
        self.use_all_rows()

        layers = network.dense
        words = [layer.weight_word for layer in layers]
        words += [layer.bias_word or Word(True, 1) for layer in layers]
        present = [source.weights != 0 for source in network.sources]  # pruned weights stay 0
        present += [layer.bias is not None for layer in layers]
        self.low = network.join([word.min for word in words]) * network.join(present)
        self.high = network.join([word.max for word in words]) * network.join(present)

        grids = [Grid(layer.weight_word, digits) for layer in network.dense]
        self.tables = [torch.tensor(grid.table, device=self.device) for grid in grids]
        # The learning rate is a share of a stride: some steps of the grid, up to the whole word.
        strides = [min(16 * grid.gap, grid.word.max + 1) for grid in grids]
        strides += [s * x.input_word.max / 4 for s, x in zip(strides, network.dense, strict=True)]
        self.stride = network.join(strides)
        self.flat = network.flat / network.unit / self.stride
        self.best = math.inf, self.flat
        self._show(self.flat)

    def _codes(self, flat: Tensor) -> list[Tensor]:
        parts, layers = self.integer.split(flat * self.stride), self.integer.dense
        weights = [
            table[(2 * (part - layer.weight_word.min)).long()]
            for table, part, layer in zip(self.tables, parts, layers, strict=False)
        ]
        return weights + [part.round() for part in parts[len(layers) :]]

    def _show(self, flat: Tensor) -> None:
        codes = torch.cat([part.ravel() for part in self._codes(flat)])
        torch.mul(codes, self.integer.unit, out=self.network.flat)

    def constrain(self) -> None:
        values, scale = self.network.flat, self.stride * self.integer.unit
        torch.mul(self.flat, scale, out=values)
        super().constrain()
        self.flat.copy_((values / self.integer.unit).clamp_(self.low, self.high) / self.stride)
        self._show(self.flat)
        self.flat.lerp_(values / scale, _PULL)

    def review(self) -> bool:
        """Keeps the best codes so far, which may be those that it started from."""
        self._show(self.flat)
        reached, loss = super().review(), self.watched_loss()
        if reached or loss < self.best[0]:
            self.best = loss, self.flat.clone()
        return reached

    @torch.no_grad()
    def best_network(self) -> QuantizedNetwork:
        self.review()
        network, count = self.integer.integers, len(self.integer.dense)
        codes = [part.long().cpu().numpy() for part in self._codes(self.best[1])]
        layers = [
            replace(layer, weights=weights, bias=None if layer.bias is None else bias)
            for layer, weights, bias in zip(self.integer.dense, codes, codes[count:], strict=False)
        ]
        return replace(network, layers=[*network.layers[: self.integer.first], *layers])
