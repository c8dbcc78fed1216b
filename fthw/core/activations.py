"""The activation functions. Training, quantizing, importing and exporting all read them here."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf, pi, sqrt
from typing import Any

import numpy as np

from .arrays import Reals, as_reals
from .errors import InputError, require_choice, require_number


@dataclass(frozen=True)
class Curve:
    """A smooth activation, which the hardware holds as a table. Imports know it by its values."""

    name: str
    values: Callable[[Reals], Reals]
    bounds: tuple[float, float]  # of its values
    flat_beyond: tuple[float, float]  # the sums outside which it is flat, even at 16 bits
    onnx: str | Callable[[Any, str], str]  # an operator of opset 17, or how to add several
    torch: Callable[[Any, Any], Any] | None = None  # if torch.nn.functional lacks its name

    @property
    def bounded(self) -> bool:
        return bool(np.isfinite(self.bounds).all())


def _sigmoid(x: Reals) -> Reals:
    return 0.5 + 0.5 * np.tanh(x / 2)


def _elu(x: Reals, alpha: float = 1.0) -> Reals:
    return np.maximum(x, 0) + alpha * np.expm1(np.minimum(x, 0))


def _softplus(x: Reals) -> Reals:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def _gelu(x: Reals) -> Reals:
    from scipy.special import ndtr

    return x * ndtr(x)


def _gelu_in_onnx(add: Any, x: str) -> str:
    # ONNX Runtime has Erf for float32 only, which is what a float network is written in.
    return add("Mul", x, add("Add", add("Mul", add("Erf", add("Mul", x, sqrt(0.5))), 0.5), 0.5))


def _gelu_tanh_in_onnx(add: Any, x: str) -> str:
    inner = add("Mul", x, add("Add", add("Mul", add("Mul", x, x), _CUBIC), 1))
    return add("Mul", x, add("Sigmoid", add("Mul", inner, sqrt(8 / pi))))


_CUBIC = 0.044715
_SELU_ALPHA, _SELU_GAIN = 1.6732632423543772, 1.0507009873554805

SIGMOID = Curve("sigmoid", _sigmoid, (0, 1), (-12, 12), "Sigmoid")
TANH = Curve("tanh", np.tanh, (-1, 1), (-6, 6), "Tanh")
ELU = Curve("elu", _elu, (-1, inf), (-14, inf), "Elu")
CURVES = {
    curve.name: curve
    for curve in (
        SIGMOID,
        TANH,
        Curve(
            "selu", lambda x: _SELU_GAIN * _elu(x, _SELU_ALPHA), (-1.76, inf), (-14, inf), "Selu"
        ),
        ELU,
        Curve("softplus", _softplus, (0, inf), (-14, inf), "Softplus"),
        Curve("softsign", lambda x: x / (1 + np.abs(x)), (-1, 1), (-inf, inf), "Softsign"),
        Curve("gelu", _gelu, (-0.17, inf), (-6, inf), _gelu_in_onnx),
        Curve(
            "gelu-tanh",
            lambda x: x * _sigmoid(sqrt(8 / pi) * x * (1 + _CUBIC * np.minimum(x * x, 1e6))),
            (-0.171, inf),
            (-6, inf),
            _gelu_tanh_in_onnx,
            lambda functional, x: functional.gelu(x, approximate="tanh"),
        ),
        Curve(
            "silu",
            lambda x: x * _sigmoid(x),
            (-0.279, inf),
            (-17, inf),
            lambda add, x: add("Mul", x, add("Sigmoid", x)),
        ),
        Curve(
            "mish",
            lambda x: x * np.tanh(_softplus(x)),
            (-0.309, inf),
            (-17, inf),
            lambda add, x: add("Mul", x, add("Tanh", add("Softplus", x))),
        ),
        Curve(
            "hardswish",
            lambda x: x * (x / 6 + 0.5).clip(0, 1),
            (-0.375, inf),
            (-3, inf),
            "HardSwish",
        ),
    )
}
ACTIVATIONS = ("linear", "relu", *CURVES)


@dataclass(frozen=True)
class Activation:
    """A curve, or else straight lines: linear, or a ReLU.

    A ReLU is leaky if it has a `slope` below zero, for the layer or for each neuron, and clipped if
    it has a `limit` above. An ELU's `alpha` multiplies its negative values.
    """

    name: str = "linear"
    slope: float | tuple[float, ...] = 0.0
    limit: float | None = None
    alpha: float | None = field(default=None, metadata={"saved_if_set": True})

    def __post_init__(self) -> None:
        require_choice("activation", self.name, ACTIVATIONS)
        slopes = as_reals(self.slope, "a leaky ReLU's slope")
        if slopes.ndim:
            each = tuple(slopes.ravel().tolist())
            object.__setattr__(self, "slope", each if np.ptp(slopes) > 1e-12 else each[0])
        if not self.rectifies and (self.slope or self.limit is not None):
            raise InputError(f"only relu takes a slope or a limit, not {self.name}")
        if self.limit is not None and not 0 < self.limit < inf:
            raise InputError(f"a clipped ReLU's limit must be above 0, not {self.limit}")
        if self.alpha is not None:
            require_choice("an activation with an alpha", self.name, [ELU.name])
            require_number("alpha", self.alpha, "(0, inf)")

    @property
    def rectifies(self) -> bool:
        return self.name == "relu"

    @property
    def has_one_gentle_slope(self) -> bool:
        """Whether it is at most the usual leaky ReLU, with one slope from 0 to 1."""
        return not isinstance(self.slope, tuple) and 0 <= self.slope <= 1

    @property
    def curve(self) -> Curve | None:
        return None if self.name in ("linear", "relu") else CURVES[self.name]

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and greatest value that it can give."""
        if self.curve:
            return self.curve.bounds[0] * (self.alpha or 1), self.curve.bounds[1]
        return 0 if self.rectifies and np.max(self.slope) <= 0 else -inf, self.limit or inf

    @property
    def flat_beyond(self) -> tuple[float, float]:
        """The sums outside which it no longer changes."""
        if self.curve:
            return self.curve.flat_beyond
        return 0 if self.rectifies and not self.slope else -inf, self.limit or inf

    def __str__(self) -> str:
        return "leaky " * bool(self.slope) + "clipped " * bool(self.limit) + self.name

    def __call__(self, sums: Reals) -> Reals:
        """`sums` has the neurons on its last axis."""
        if self.slope:
            return np.minimum(np.where(sums < 0, sums * self.slope, sums), self.limit or inf)
        if self.rectifies:
            return np.clip(sums, 0.0, self.limit)
        if self.alpha:
            return _elu(sums, self.alpha)
        return self.curve.values(sums) if self.curve else sums
