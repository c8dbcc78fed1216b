"""An RBF network in the MLP's loop, for an objective that has no closed form."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..core.arrays import Reals
from ..core.network import Dense, Layer, Radial, squared_distances
from .devices import working_on
from .loop import Descent, descend
from .mlp import MlpProblem
from .objective import Objective
from .perceptron import Perceptron
from .recipe import Recipe


def descend_from(
    start: Sequence[Any],
    x: Reals,
    truth: NDArray[Any],
    objectives: Sequence[Objective],
    recipe: Recipe,
) -> tuple[list[Layer], Descent]:
    """Move the centres, their width and the output weights together."""
    radial, last = start
    nodes = Dense(radial.weights, np.full(len(radial.weights), np.log(radial.width)))
    with working_on(recipe.device, radial.weights.size * (recipe.batch or len(x))) as device:
        problem = _RadialProblem(_Gaussians([nodes, last], device), x, truth, objectives, recipe)
        descent = descend(problem, recipe)
        first, last = problem.network.layers()
    width = float(np.exp(np.mean(np.asarray(first.bias))))
    constant = last.bias if recipe.constant else None
    return [Radial(first.weights, width), Dense(last.weights, constant)], descent


class _Gaussians(Perceptron):
    """The first layer's weights are the centres, and its mean bias is the width's logarithm."""

    def bounds(self, layer: int) -> tuple[float, float]:
        return 0, 1

    def sums(self, layer: int, x: Tensor, weights: Tensor) -> Tensor:
        if layer:
            return super().sums(layer, x, weights)
        return squared_distances(x, weights) / -self.biases[0].mean().exp()

    def activate(self, layer: int, sums: Tensor) -> Tensor:
        return sums if layer else torch.exp(sums)


class _RadialProblem(MlpProblem):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        low, high = self.x.aminmax(dim=0)
        self.box = low.lerp(high, -0.25), low.lerp(high, 1.25)

    def constrain(self) -> None:
        """A centre far outside the data would widen the input format that it shares."""
        self.network.weights[0].clamp_(*self.box)
        if not self.recipe.constant:
            self.network.biases[1].zero_()
