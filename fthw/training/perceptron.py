"""An MLP's parameters on the training device, and one pass of some rows through them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..core.activations import SIGMOID
from ..core.network import Dense

_FEW_NEURONS, _MANY_ROWS = 16, 512


class Perceptron:
    """`weights` and `biases` are views of `flat`, so an update is a few operations at any depth."""

    def __init__(self, layers: Sequence[Dense], device: torch.device) -> None:
        parts = [layer.weights for layer in layers]
        parts += [np.zeros(len(x.weights)) if x.bias is None else x.bias for x in layers]
        joined = np.concatenate([part.ravel() for part in parts])
        self.flat = torch.tensor(joined, dtype=torch.float32, device=device)
        pieces = zip(self.flat.split([part.size for part in parts]), parts, strict=True)
        views = [piece.view(part.shape).detach().requires_grad_() for piece, part in pieces]
        self.weights, self.biases = views[: len(layers)], views[len(layers) :]
        self.activations = [layer.activation for layer in layers]

    def layers(self) -> list[Dense]:
        return list(map(Dense, self.weights, self.biases, self.activations))  # pyright: ignore

    def bounds(self, layer: int) -> tuple[float, float]:
        """The least and greatest output of the layer's neurons."""
        return self.activations[layer].bounds

    def sums(self, layer: int, x: Tensor, weights: Tensor) -> Tensor:
        bias = self.biases[layer]
        if len(weights) < _FEW_NEURONS and len(x) > _MANY_ROWS and x.ndim == 2:
            return torch.addmm(bias[:, None], weights, x.T).T  # quicker with the rows innermost
        return torch.nn.functional.linear(x, weights, bias)

    def activate(self, layer: int, sums: Tensor) -> Tensor:
        """The layer's outputs, perhaps in place of its `sums`, which have the neurons last."""
        activation, functional = self.activations[layer], torch.nn.functional
        if curve := activation.curve:
            if curve.torch:
                return curve.torch(functional, sums)
            function = getattr(torch, f"{curve.name}_", None) or getattr(functional, curve.name)
            return function(sums, activation.alpha) if activation.alpha else function(sums)
        if activation.slope:
            sums = sums.where(sums > 0, sums * sums.new_tensor(activation.slope))
        elif activation.rectifies:
            sums = sums.relu_()
        return sums if activation.limit is None else sums.clamp_max(activation.limit)


@dataclass
class Session:
    """What the batches of one training run share."""

    network: Perceptron
    random: torch.Generator
    spread: float  # the root mean variance of the inputs
    warmth: float = 1.0  # rises from 0 to 1 during the warm-up


class Batch:
    """Some rows on their way through the network, disturbed as the objectives ask.

    `values` holds the inputs, then each layer's outputs, and `weights` what each layer used.
    `truth` holds class numbers, or as [samples, outputs] multi-label flags or scaled targets.
    """

    def __init__(
        self, session: Session, x: Tensor, truth: Tensor, objectives: Sequence[Any] = ()
    ) -> None:
        self.session, self.network, self.truth = session, session.network, truth
        self.classifies = not truth.is_floating_point()
        self.multi_label = self.classifies and truth.ndim == 2
        self.weights: list[Tensor] = []
        for objective in objectives:
            x = objective.inputs(x, self)
        self.values = [x]
        for layer, weights in enumerate(self.network.weights):
            for objective in objectives:
                weights = objective.weights(weights, layer, self)
            self.weights.append(weights)
            x = self._forward(layer, x)
            if layer < len(self.network.weights) - 1:
                for objective in objectives:
                    x = objective.hidden(x, layer, self)
            self.values.append(x)
        self.outputs = x

    def normal(self, like: Tensor, deviation: float) -> Tensor:
        """Seeded Gaussian noise."""
        return torch.empty_like(like).normal_(0, deviation, generator=self.session.random)

    def uniform(self, like: Tensor) -> Tensor:
        """Seeded noise from 0 to 1."""
        return torch.empty_like(like).uniform_(generator=self.session.random)

    @cached_property
    def signs(self) -> Tensor:
        """1 at each sample's class or labels, and -1 at the others."""
        if self.multi_label:
            return (2 * self.truth - 1).to(self.outputs.dtype)
        return torch.full_like(self.outputs, -1).scatter_(1, self.truth[:, None], 1)

    def errors(self, outputs: Tensor) -> Tensor:
        """Cross-entropy or mean squared error: [samples, outputs, ...] to [samples, ...]."""
        truth = self.truth.view(*self.truth.shape, *[1] * (outputs.ndim - 2))
        if not self.classifies:
            return (outputs - truth).square().mean(1)
        if self.multi_label:
            return torch.nn.functional.softplus(outputs * (1 - 2 * truth)).sum(1)
        truth = truth.expand(-1, *outputs.shape[2:])
        if outputs.shape[1] == 1:  # a lone output is the second class's lead over the first
            return torch.nn.functional.softplus(outputs[:, 0] * (1 - 2 * truth))
        return torch.nn.functional.cross_entropy(outputs, truth, reduction="none")

    def errors_without_each_node(self) -> Tensor:
        """Errors as [samples, 1 + hidden nodes]: with no fault, then with each node stuck at 0."""
        cases = [self.outputs[..., None]]
        for layer in range(1, len(self.weights)):
            given, weights = self.values[layer], self.weights[layer]
            sums = torch.addmm(self.network.biases[layer], given, weights.T)
            without = sums[..., None] - given[:, None] * weights
            values = self.network.activate(layer, without.mT).mT
            for later in range(layer + 1, len(self.weights)):
                values = self._forward(later, values.mT).mT
            cases.append(values)
        return self.errors(torch.cat(cases, 2))

    def derivative(self, layer: int) -> Tensor:
        """The slope of the layer's activation on these rows."""
        sums, tracked = self.sums(layer, self.values[layer]), torch.is_grad_enabled()
        with torch.enable_grad():
            sums = sums if sums.requires_grad else sums.requires_grad_()
            values = self.network.activate(layer, sums.clone())
            return torch.autograd.grad(values.sum(), sums, create_graph=tracked)[0]

    def backward(self, slope: Tensor) -> Tensor:
        """The gradient by `flat`, from that by the last layer's sums, for undisturbed rows."""
        by_weights, by_biases = [], []
        for layer in reversed(range(len(self.weights))):
            by_weights.insert(0, (slope.T @ self.values[layer]).ravel())
            by_biases.insert(0, slope.sum(0))
            if layer:
                slope, values = slope @ self.weights[layer], self.values[layer]
                if self.network.activations[layer - 1].curve is SIGMOID:
                    # In place: fresh memory for the derivative would double the time of a step.
                    slope.mul_(values).addcmul_(slope, values, value=-1)
                else:
                    slope *= self.derivative(layer - 1)
        return torch.cat(by_weights + by_biases)

    def _forward(self, layer: int, x: Tensor) -> Tensor:
        return self.network.activate(layer, self.sums(layer, x))

    def sums(self, layer: int, x: Tensor) -> Tensor:
        return self.network.sums(layer, x, self.weights[layer])
