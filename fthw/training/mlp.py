"""Fitting an MLP to a combination of objectives."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..core.activations import Activation
from ..core.arrays import Reals
from ..core.balance import in_proportion, is_uneven, repeated_evenly, row_classes
from ..core.network import Dense
from . import graphs
from .catalogue import OBJECTIVES
from .devices import working_on
from .loop import Descent, descend, diverged
from .objective import Objective
from .perceptron import Batch, Perceptron, Session
from .recipe import Recipe

_WATCHED_ROWS = 512  # enough to see a trend, and a sixth of the rows that a round trains on
_REVIEWED_ROWS = 2048  # unless the review alone decides when to stop, and so must see them all
_FEWEST_HELD = 20  # fewer validation rows than this say nothing
_DISTURBANCES = ("inputs", "weights", "hidden", "penalty")


def initial_layers(sizes: Sequence[int], recipe: Recipe) -> list[Dense]:
    """Small random weights, the same on every device."""
    random, layers = np.random.default_rng(recipe.seed), []
    for inputs, neurons in pairwise(sizes):
        values = random.uniform(-1, 1, (neurons, inputs + 1)) / math.sqrt(inputs)
        layers.append(Dense(values[:, 1:], values[:, 0], Activation(recipe.activation)))
    return [*layers[:-1], replace(layers[-1], activation=Activation())]


def fit_mlp(
    start: Sequence[Dense],
    x: Reals,
    truth: NDArray[Any],
    objectives: Sequence[Objective],
    recipe: Recipe,
) -> tuple[list[Dense], Descent]:
    """Train from the layers `start`, on inputs and targets as `preparation.scaled` gives them."""
    weights = sum(layer.weights.size for layer in start)
    with working_on(recipe.device, weights * (recipe.batch or len(x))) as device:
        kind = _CentredProblem if recipe.activation == "relu" else MlpProblem
        problem = kind(Perceptron(start, device), x, truth, objectives, recipe)
        before = problem.plain_error()
        descent = descend(problem, recipe)
        if not (after := problem.plain_error()) < 10 * max(before, 1):
            raise diverged(f"its error rose from {before:.3g} to {after:.3g}")
        return problem.network.layers(), descent


class MlpProblem:
    """The loop's view of a network, its data and its objectives."""

    def __init__(
        self,
        network: Perceptron,
        x: Reals,
        truth: NDArray[Any],
        objectives: Sequence[Objective],
        recipe: Recipe,
    ) -> None:
        self.network, self.flat, self.objectives = network, network.flat, objectives
        self.device, self.recipe = network.flat.device, recipe
        order = np.random.default_rng(recipe.seed).permutation(len(x))
        classes = np.zeros(len(x), np.int64) if truth.dtype.kind == "f" else row_classes(truth)
        uneven = is_uneven(classes)
        if uneven:  # the rows held for validation then have their share of each class
            order = order[in_proportion(classes[order])]
        self.balanced = uneven and recipe.balanced
        kind = torch.float32 if truth.dtype.kind == "f" else torch.int64
        self.x = torch.as_tensor(x.astype(np.float32)[order], device=self.device)
        self.truth = torch.as_tensor(truth[order], dtype=kind, device=self.device)
        self.classes = torch.as_tensor(classes[order], device=self.device)
        spread = float(self.x[:4096].var(0).mean().sqrt())
        self.session = Session(network, self._generator(), spread, float(not recipe.warm_up))
        held = min(int(recipe.validation * len(x)), _WATCHED_ROWS)
        held = held if held >= _FEWEST_HELD and recipe.anneal else 0
        watched = np.arange(min(held or _WATCHED_ROWS, len(x)))
        if self.balanced:
            watched = repeated_evenly(classes[order][: held or None], len(watched))
        self.watched = self.x[watched], self.truth[watched]
        self.batches = self._batches(slice(held, None))
        self.main = max(objectives, key=lambda objective: objective.overrides("error"))
        self.by_hand = self.main.overrides("slope") and not self._any(*_DISTURBANCES)
        # A user's hooks may keep state in Python, which a graph would not see change.
        ours = all(type(objective) in OBJECTIVES.values() for objective in objectives)
        captures = ours and graphs.can_capture(self.device)
        self.replayed = graphs.Replayed(self._gradient, self.session.random) if captures else None

    def gradient(self, warmth: float) -> Tensor:
        self.session.warmth = warmth
        # A graph would keep the warmth that it was captured with.
        step = self.replayed if self.replayed and warmth == 1 else self._gradient
        return step(*next(self.batches))

    def _gradient(self, x: Tensor, truth: Tensor) -> Tensor:
        if self.by_hand:
            batch = Batch(self.session, x, truth)
            return batch.backward(self.main.slope(batch))
        with torch.enable_grad():
            loss = self._loss(self.session, x, truth)
        parameters = self.network.weights + self.network.biases
        gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
        return torch.cat([gradient.ravel() for gradient in gradients])

    def constrain(self) -> None:
        for objective in self.objectives:
            objective.constrain(self.network)

    def review(self) -> bool:
        if not self._any("review", "focus"):
            return False
        seen = slice(_REVIEWED_ROWS if self.recipe.anneal and self.recipe.batch else None)
        batch = Batch(self.session, self.x[seen], self.truth[seen])
        if any([objective.review(batch) for objective in self.objectives]):
            return True
        # Rows that are settled when undisturbed may not be under another objective's noise.
        may_focus = self.by_hand and self.recipe.batch is None
        if may_focus and (rows := self.main.focus(batch)) is not None:
            self.batches = self._batches(rows)
        return False

    def watched_loss(self) -> float:
        # The same noise each time, or luck would decide which round was best.
        session, (x, truth) = replace(self.session, random=self._generator()), self.watched
        parts = math.ceil(len(x) / (self.recipe.batch or len(x)))
        pairs = zip(x.tensor_split(parts), truth.tensor_split(parts), strict=True)
        return float(sum(self._loss(session, *pair) for pair in pairs)) / parts

    def use_all_rows(self) -> None:
        self.batches = self._batches(slice(None))

    @torch.no_grad()
    def plain_error(self) -> float:
        batch = Batch(self.session, self.x[:_WATCHED_ROWS], self.truth[:_WATCHED_ROWS])
        return float(batch.errors(batch.outputs).mean())

    def _loss(self, session: Session, x: Tensor, truth: Tensor) -> Tensor:
        batch = Batch(session, x, truth, self.objectives)
        loss = self.main.error(batch)
        for objective in self.objectives:
            if objective.overrides("penalty"):
                loss = loss + objective.penalty(batch)
        return loss

    def _batches(self, rows: slice | Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Batches of these rows without end, shuffled for each pass."""
        x, truth, size = self.x[rows], self.truth[rows], self.recipe.batch
        classes = self.classes[rows]
        chances = 1 / classes.bincount()[classes] if self.balanced else None

        def generate() -> Iterator[tuple[Tensor, Tensor]]:
            while size is None or (size >= len(x) and chances is None):
                yield x, truth
            while True:
                random = self.session.random
                if chances is None:
                    order = torch.randperm(len(x), generator=random, device=self.device)
                else:
                    order = chances.multinomial(len(x), replacement=True, generator=random)
                for chosen in order.tensor_split(max(round(len(x) / size), 1)):
                    yield x.index_select(0, chosen), truth.index_select(0, chosen)

        return generate()

    def _generator(self) -> torch.Generator:
        return torch.Generator(self.device).manual_seed(int(self.recipe.seed))

    def _any(self, *hooks: str) -> bool:
        return any(objective.overrides(hook) for objective in self.objectives for hook in hooks)


class _CentredProblem(MlpProblem):
    """Takes the first layer's steps as if its inputs had a mean of 0.

    On inputs of one sign, such as pixels, Adam moves all a neuron's weights the same way at once,
    which silences a third of the ReLUs for good. Centring the inputs themselves would cost the
    hardware its unsigned inputs, and change what noise on a weight does.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.mean = self.x.mean(0)
        self.weights, self.bias = self.network.weights[0].detach(), self.network.biases[0].detach()
        self.offset = self.weights @ self.mean
        self.bias -= self.offset

    def gradient(self, warmth: float) -> Tensor:
        gradient, first_bias = super().gradient(warmth), self.bias.storage_offset()
        by_weight = gradient[: self.weights.numel()].view_as(self.weights)
        by_weight.addr_(gradient[first_bias : first_bias + len(self.bias)], self.mean, alpha=-1)
        self.offset = self.weights @ self.mean
        return gradient

    def constrain(self) -> None:
        self.bias.addmv_(self.weights, self.mean, alpha=-1).add_(self.offset)
        super().constrain()
