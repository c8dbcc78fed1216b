"""Tolerance from the network's shape: copies of nodes, and trading useless ones for such copies."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ..core.dataset import Dataset
from ..core.errors import InputError, require_integer
from ..core.network import Dense, Network
from .objective import Objective

if TYPE_CHECKING:
    from .perceptron import Batch

MOST_COPIES = 64


def replicate(network: Network, copies: int) -> Network:
    """The same function with `copies` of every hidden neuron, each carrying an equal share."""
    require_integer("copies", copies, 1, MOST_COPIES)
    if not isinstance(network, Network) or len(network.layers) < 2:
        raise InputError("only a float network with a hidden layer can be replicated")
    layers = []
    for at, layer in enumerate(network.layers):
        rows, columns = 1 if layer is network.layers[-1] else copies, copies if at else 1
        changes: dict[str, Any] = {"weights": np.tile(layer.weights / columns, (rows, columns))}
        for name in "bias", "width":
            if np.ndim(values := getattr(layer, name, 0)):
                changes[name] = np.tile(values, rows)
        if isinstance(layer, Dense):
            changes["weight_formats"] = None  # a share of a weight is not on its grid
            if isinstance(slopes := layer.activation.slope, tuple):
                changes["activation"] = replace(layer.activation, slope=slopes * rows)
        layers.append(replace(layer, **changes))
    return replace(network, layers=layers)


@dataclass(frozen=True)
class Replication(Objective):
    """Replicates the hidden layers after training."""

    name = "replication"
    kinds = ("mlp", "rbf")
    copies: int = 3

    def __post_init__(self) -> None:
        self._require_integer("copies", 1, MOST_COPIES)

    def finish(self, network: Network, data: Dataset) -> Network:
        return replicate(network, self.copies)


@dataclass(frozen=True)
class DeleteSplit(Objective):
    """Chiu's step: deletes a layer's least useful node, and splits its most critical into the gap.

    A node's worth is the mean square of what it adds to the next layer. The swap is made in each
    round of the warm-up in which the greatest worth is over `ratio` times the least.
    """

    name = "delete-split"
    recipe: ClassVar[dict[str, Any]] = {"warm_up": 0.3}
    ratio: float = 8.0

    def __post_init__(self) -> None:
        self._require_number("ratio", "[1, inf)")

    def review(self, batch: Batch) -> bool:
        if not 0 < batch.session.warmth < 1:
            return False
        weights, biases = batch.network.weights, batch.network.biases
        for layer, values in enumerate(batch.values[1:-1]):
            onward = weights[layer + 1]
            worth = values.square().mean(0) * onward.square().sum(0)
            least, most = int(worth.argmin()), int(worth.argmax())
            if worth[most] > self.ratio * worth[least]:
                biases[layer + 1] += onward[:, least] * values[:, least].mean()
                biases[layer][least] = biases[layer][most]
                weights[layer][least] = weights[layer][most]
                # Unequal shares, so that the twins get different gradients and can part.
                share = 0.4 + 0.2 * batch.uniform(onward[:, most])
                onward[:, least] = onward[:, most] * share
                onward[:, most] *= 1 - share
        return False
