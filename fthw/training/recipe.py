"""The shape of the network to train, and how to go about it."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ..core.activations import ACTIVATIONS
from ..core.errors import InputError, require_choice, require_integer, require_number

KINDS = ("mlp", "rbf")
DEVICES = ("auto", "cpu", "cuda")
MOST_WEIGHTS = 20_000_000  # far past any FPGA's memory
MOST_NODES = 4096  # of an RBF network, whose closed forms take time cubic in them


@dataclass(frozen=True, eq=False, kw_only=True)
class Recipe:
    """See `train` for the fields that users set."""

    kind: str = "mlp"
    hidden: tuple[int, ...] = (32,)
    seed: int = 0
    device: str = "auto"
    activation: str = "relu"
    steps: int = 3000
    batch: int | None = 128  # None takes every row in each step
    learning_rate: float = 0.01
    validation: float = 0.15
    warm_up: float = 0.0  # the share of the steps in which objectives come to full strength
    anneal: bool = True  # whether to stop early and end on a falling rate, or leave it to `review`
    balanced: bool = False  # whether uneven classes weigh equally
    centres: Any = "kmeans"
    width: float | None = None
    learn: bool = False
    constant: bool = True
    bits: int = 8

    def __post_init__(self) -> None:
        require_choice("kind", self.kind, KINDS)
        require_choice("device", self.device, DEVICES)
        require_choice("activation", self.activation, ACTIVATIONS)
        require_integer("seed", self.seed, 0, 2**63 - 1)
        require_integer("steps", self.steps, 1)
        require_integer("bits", self.bits, 2, 16)
        require_number("the learning rate", self.learning_rate, "(0, 1e30]")
        require_number("validation", self.validation, "[0, 0.5]")
        if self.batch is not None:
            require_integer("batch", self.batch, 1)
        if self.width is not None:
            require_number("width", self.width, "(0, inf)")
        if isinstance(self.centres, str):
            require_choice("centres", self.centres, ("kmeans", "grid"))
        most = MOST_NODES if self.kind == "rbf" else None
        sizes = np.atleast_1d(np.asarray(self.hidden, dtype=object))
        hidden = tuple(require_integer("a hidden layer's size", size, 1, most) for size in sizes)
        if not hidden or (self.kind == "rbf" and len(hidden) > 1):
            wanted = "one hidden layer" if self.kind == "rbf" else "at least one hidden layer"
            raise InputError(f"an {self.kind} network has {wanted}, not {len(hidden)}")
        object.__setattr__(self, "hidden", hidden)

    def sizes(self, inputs: int, outputs: int) -> tuple[int, ...]:
        """The number of inputs, then of neurons in each layer."""
        sizes = (inputs, *self.hidden, outputs)
        if (weights := sum(a * b for a, b in pairwise(sizes))) > MOST_WEIGHTS:
            raise InputError(f"this network has {weights:,} weights; the limit is {MOST_WEIGHTS:,}")
        return sizes
