"""The activation functions. Training, quantizing, importing and exporting all read them here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .arrays import Reals
from .errors import InputError, require_choice


@dataclass(frozen=True)
class Curve:
    """A smooth activation, which the hardware holds as a table."""

    name: str  # also that of its function in torch
    onnx: str
    values: Callable[[Reals], Reals]
    slope: Callable[[Any], Any]  # where it gives these values, as arrays or tensors
    low: float
    high: float
    reach: float  # it is flat beyond ±reach, even at 16 bits


SIGMOID = Curve(
    "sigmoid", "Sigmoid", lambda x: 0.5 + 0.5 * np.tanh(x / 2), lambda y: y - y * y, 0, 1, 12
)
TANH = Curve("tanh", "Tanh", np.tanh, lambda y: 1 - y * y, -1, 1, 6)
CURVES = {curve.name: curve for curve in (SIGMOID, TANH)}
ACTIVATIONS = ("linear", "relu", *CURVES)


@dataclass(frozen=True)
class Activation:
    """A curve, or else straight lines: linear, or a ReLU.

    A ReLU is leaky if it has a `slope` below zero, and clipped if it has a `limit` above.
    """

    name: str = "linear"
    slope: float = 0.0
    limit: float | None = None

    def __post_init__(self) -> None:
        require_choice("activation", self.name, ACTIVATIONS)
        if not self.rectifies and (self.slope or self.limit is not None):
            raise InputError(f"only relu takes a slope or a limit, not {self.name}")
        if not 0 <= self.slope <= 1:
            raise InputError(f"a leaky ReLU's slope must be from 0 to 1, not {self.slope}")
        if self.limit is not None and not 0 < self.limit < np.inf:
            raise InputError(f"a clipped ReLU's limit must be above 0, not {self.limit}")

    @property
    def rectifies(self) -> bool:
        return self.name == "relu"

    @property
    def curve(self) -> Curve | None:
        return None if self.name in ("linear", "relu") else CURVES[self.name]

    @property
    def flat_beyond(self) -> tuple[float, float]:
        """The sums outside which it no longer changes."""
        if self.curve:
            return -self.curve.reach, self.curve.reach
        return 0 if self.rectifies and not self.slope else -np.inf, self.limit or np.inf

    def __str__(self) -> str:
        return "leaky " * bool(self.slope) + "clipped " * bool(self.limit) + self.name

    def __call__(self, sums: Reals) -> Reals:
        if self.rectifies:
            return np.clip(sums, self.slope * sums if self.slope else 0.0, self.limit)
        return self.curve.values(sums) if self.curve else sums

    def derivative(self, values: Any) -> Any:
        """The slope where it gives these values, as arrays or tensors."""
        if self.rectifies:
            return ((values > 0) * (1 - self.slope) + self.slope) * (
                values < (self.limit or np.inf)
            )
        return self.curve.slope(values) if self.curve else values * 0 + 1
