"""Quantization nodes in an imported graph, as formats on the network's layers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.arrays import Reals
from ..core.errors import InputError, require_choice
from ..core.formats import Format, Rounding, Word
from ..core.network import Activation
from .tracing import Values, WeightSteps

_MODES = {
    "ROUND": np.rint,
    "HALF_EVEN": np.rint,
    "FLOOR": np.floor,
    "CEIL": np.ceil,
    "DOWN": np.trunc,
    "UP": lambda v: np.sign(v) * np.ceil(np.abs(v)),
    "HALF_UP": lambda v: np.sign(v) * np.floor(np.abs(v) + 0.5),
    "HALF_DOWN": lambda v: np.sign(v) * np.ceil(np.abs(v) - 0.5),
}


@dataclass(frozen=True, eq=False)
class Quant:
    """QONNX's `(clip(round(x / step + zero)) - zero) * step`. A narrow word has one code less."""

    word: Word
    step: Any
    zero: Any = 0
    narrow: bool = False
    mode: str = "ROUND"

    def __post_init__(self) -> None:
        require_choice("its rounding mode", self.mode, _MODES)

    @property
    def bipolar(self) -> bool:
        return self.word == Word(True, 1)

    @property
    def ends(self) -> tuple[int, int]:
        signed = self.word.signed
        return self.word.min + (self.narrow and signed), self.word.max - (
            self.narrow and not signed
        )

    def __call__(self, x: Reals) -> Reals:
        scaled = x / self.step + self.zero
        codes = np.where(scaled >= 0, 1, -1) if self.bipolar else _MODES[self.mode](scaled)
        codes = codes if self.bipolar else np.clip(codes, *self.ends)
        return ((codes - self.zero) * self.step).astype(x.dtype)

    def grid(self, shape: tuple[int, ...]) -> WeightSteps | None:
        if np.any(self.zero):
            return None
        step = np.broadcast_to(np.asarray(self.step, np.float64), shape)
        return WeightSteps(Word(True, 2) if self.bipolar else self.word, step)

    def follow(self, values: Values) -> Values:
        """Formats have powers of two for steps, so the rest of a step moves into the weights."""
        if self.bipolar:
            raise InputError("a sign activation is not supported")
        word, (low, high), step = self.word, self.ends, np.asarray(self.step, np.float64)
        frac = 1 - int(np.frexp(step.max())[1])
        unit = 2.0**-frac
        scaled = values.affine(unit / step, self.zero * unit)
        format = Format(word.signed, word.bits, frac, self._rounding())
        if self.narrow and word.signed:  # these codes are an unsigned word's, shifted
            grid = scaled.summed().layer(Activation()).weight_formats
            if grid and format.rounding is Rounding.HALF_EVEN:
                raise InputError("ties cannot be rounded to even in a narrow signed range")
            shifted = scaled.affine(shift=-low * unit).clip(0, (high - low) * unit)
            rounded = _round(shifted, replace(format, signed=False)).affine(shift=low * unit)
        else:
            rounded = _round(
                _absorb(scaled).clip(0, high * unit) if self.narrow else scaled, format
            )
        return rounded.affine(step / unit, -self.zero * step)

    def _rounding(self) -> Rounding:
        if self.mode == "HALF_UP" and not self.word.signed:
            return Rounding.HALF_UP
        if self.mode not in ("ROUND", "HALF_EVEN", "FLOOR"):
            raise InputError(f"activations cannot be rounded {self.mode}")
        return Rounding.FLOOR if self.mode == "FLOOR" else Rounding.HALF_EVEN


def _absorb(values: Values) -> Values:
    """Move a positive scale from after a ReLU to before it."""
    stem, scale = values.stem, values.scale.ravel()
    if not (stem.layers and values.direct) or values.shift.any() or (scale == 1).all():
        return values
    last = stem.layers[-1]
    relu = last.activation
    if (
        relu.name != "relu"
        or last.output_format
        or scale.min() <= 0
        or (relu.limit and np.ptp(scale))
    ):
        return values
    stem = stem.ending_in(
        weights=last.weights * scale[:, None],
        bias=None if last.bias is None else last.bias * scale,
        activation=replace(relu, limit=relu.limit and relu.limit * float(scale[0])),
        weight_formats=None,
    )
    return Values.of(stem, None, values.shape)


def _round(values: Values, format: Format) -> Values:
    values = _absorb(values.with_input_scaling())
    stem = values.stem
    plain = not values.sums and (values.scale == 1).all() and not values.shift.any()
    current = stem.layers[-1].output_format if stem.layers else stem.input_format
    if plain and current == format:
        return values
    if plain and not current and not stem.layers:
        return replace(values, stem=replace(stem, input_format=format))
    if current or not plain:
        values = values.activate(Activation())
    return replace(values, stem=values.stem.ending_in(output_format=format))
