"""Quantization nodes in an imported graph, as formats on the network's layers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.activations import Activation
from ..core.arrays import Reals
from ..core.errors import InputError, require_choice
from ..core.formats import Format, Rounding, Word, step
from .stem import Sums, WeightSteps
from .tracing import Values, is_whole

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
        steps = np.broadcast_to(np.asarray(self.step, np.float64), shape)
        return WeightSteps(Word(True, 2) if self.bipolar else self.word, steps)

    def follow(self, values: Values) -> Values:
        """Formats have powers of two for steps, so the rest of a step moves into the weights."""
        if self.bipolar:
            above = stepped(values.affine(1 / self.step, self.zero))
            return above.affine(2 * self.step, -(1 + self.zero) * self.step)
        word, size = self.word, np.asarray(self.step, np.float64)
        if not _gives_whole_numbers(values.affine(1 / size, self.zero)):
            frac = 1 - int(np.frexp(np.abs(size).max())[1])
            format, unit = Format(word.signed, word.bits, frac, self._rounding()), 2.0**-frac
            rounded = _round(values.affine(unit / size, self.zero * unit), format)
            values = rounded.affine(size / unit, -self.zero * size)
        return values.clip(*np.sort([(end - self.zero) * size for end in self.ends], axis=0))

    def _rounding(self) -> Rounding:
        if self.mode == "HALF_UP" and not self.word.signed:
            return Rounding.HALF_UP
        if self.mode not in ("ROUND", "HALF_EVEN", "FLOOR"):
            raise InputError(f"activations cannot be rounded {self.mode}")
        return Rounding.FLOOR if self.mode == "FLOOR" else Rounding.HALF_EVEN


def linear_quant(word: Word, size: float, zero: int) -> Quant:
    """ONNX's `QuantizeLinear`, which adds its zero point after rounding, not before."""
    # Only the codes' distances from the zero point matter. A ReLU's are held unsigned.
    same = Word(zero != word.min, word.bits)
    word, zero = same, zero - word.min + same.min
    if zero % 2 and np.frexp(size)[0] == 0.5:
        # With such a step ties are common, and an odd zero point would send them the other way.
        # Counted from the word's other end, the zero point is even.
        return Quant(word, -size, word.min + word.max - zero)
    return Quant(word, size, zero)


def stepped(values: Values) -> Values:
    """1 where the values are 0 or more, and else 0: a word of one bit, which floors them plus 1."""
    if values.sums:
        sums, format = values.summed(), values.stem.format
        # Only the sign counts, so each neuron can drop its scale, and a batch norm's with it.
        if sums.grid and sums.grid.step.all():
            size, unit = np.abs(sums.grid.step), step(format.frac if format else 0)
            codes, bias = np.rint(sums.weights / size[:, None]), sums.bias / size / unit
            word = Word.holding(codes.min(), codes.max(), signed=True)
            grid = WeightSteps(Word(True, max(word.bits, 2)), np.full(len(size), 1 / unit))
            # Where the sums are whole numbers, so can their threshold be.
            sums = Sums(codes / unit, np.floor(bias + 1e-9) if format else bias, grid)
        else:
            size = np.abs(sums.weights).max(axis=1)
            size = np.where(size > 0, size, 1)
            sums = Sums(sums.weights / size[:, None], sums.bias / size)
        values = Values.of(values.stem, sums, values.shape)
    return _round(values.affine(shift=1.0), Format(False, 1, 0, Rounding.FLOOR))


def _gives_whole_numbers(values: Values) -> bool:
    """Whether the values are rounded already, to a step that makes whole numbers of them."""
    format = values.stem.format
    if values.sums or not format:
        return False
    per_code = values.scale * step(format.frac)
    return is_whole(per_code) and bool(np.rint(per_code).all()) and is_whole(values.shift)


def _absorb(values: Values) -> Values:
    """Move a positive scale from after a ReLU to before it."""
    stem, scale = values.stem, values.scale.ravel()
    if not ((last := stem.last) and values.direct) or values.shift.any() or (scale == 1).all():
        return values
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
    plain = not values.sums and (values.scale == 1).all() and not values.shift.any()
    if values.stem.format or values.stem.is_radial or not plain:
        values = values.activate(Activation("linear" if format.signed else "relu"))
    return replace(values, stem=values.stem.rounded(format))
