"""Activations in integers: saturating shifts, and tables."""

from dataclasses import replace

import numpy as np

from ..core.arrays import Codes, Reals
from ..core.formats import Rounding, Word, step
from ..core.network import Dense, Layer, Radial
from ..core.quantized import Requantizer
from .scales import finest

_MOST_INDEX_BITS = 14
_ROWS, _ROOM = 64, 2


def is_tabled(layer: Layer) -> bool:
    return not isinstance(layer, Dense) or layer.activation.curve is not None


def is_limited(layer: Layer) -> bool:
    """Whether the float layer saturates too, at one level for all its neurons."""
    return isinstance(layer, Dense) and bool(layer.activation.limit or layer.output_format)


def rectifier(
    layer: Dense, word: Word, shift: Codes, frac: int, rounding: Rounding, gain_bits: int
) -> Requantizer:
    """A linear layer or any ReLU. `frac` is that of the outputs, if the layer is limited."""
    activation = layer.activation
    slopes = np.broadcast_to(activation.slope, shift.shape)
    slope_frac = int(finest((1 << gain_bits - 1) - 0.5, np.abs(slopes).max()).clip(0, 20))
    below = np.rint(slopes * 2.0**slope_frac).astype(np.int64)
    low, high = word.quantize(layer.bounds, frac).tolist()
    if not below.any():
        low = max(low, 0) if activation.rectifies else low  # too slight to leak
        return Requantizer(word, shift, low, high, rounding)
    if activation.has_one_gentle_slope:
        slope, whole = (int(below[0]) / 2**slope_frac).as_integer_ratio()
        return Requantizer(word, shift, low, high, rounding, None, slope, whole.bit_length() - 1)
    gain = np.array([below, np.full_like(below, 1 << slope_frac)])
    return Requantizer(word, shift + slope_frac, low, high, rounding, gain=gain)


def gaussians(
    layer: Radial, word: Word, acc_frac: Codes, frac: int, rounding: Rounding, gain_bits: int
) -> Requantizer:
    """One table, for the widest node. A narrower node's distances get a gain."""
    widest = float(np.max(layer.width))
    finish = table(replace(layer, width=widest), word, acc_frac, frac, rounding)
    if not np.ndim(layer.width):
        return finish
    mantissa, exponent = np.frexp(widest / layer.width)
    gain = np.rint(mantissa * 2**gain_bits).astype(np.int64).clip(max=(1 << gain_bits) - 1)
    return replace(finish, shift=finish.shift + gain_bits - exponent, gain=np.array([gain, gain]))


def table(
    layer: Layer,
    word: Word,
    acc_frac: Codes,
    frac: int,
    rounding: Rounding,
    sums: Reals | None = None,
) -> Requantizer:
    """The finest table that reaches the codes at which the function ends.

    Unless it soon flattens at both ends, that may spend most entries where no `sums` are.
    """
    dense = isinstance(layer, Dense)
    index = Word(dense, min(max(word.bits + 2, 6), _MOST_INDEX_BITS))
    ends = np.array([index.min, index.max], np.float64)
    scale = 1.0 if dense else layer.width
    limits = word.quantize(layer.activate(ends * scale * 8), frac)
    level_frac = min(int(finest(index.max, scale / 256)), int(acc_frac.max()))
    while (word.quantize(layer.activate(ends * step(level_frac)), frac) != limits).any():
        level_frac -= 1
    if dense and sums is not None and np.isinf(layer.activation.flat_beyond).any():
        level_frac = _closest_level_frac(layer, index, level_frac, word, frac, sums)
    shift = acc_frac - level_frac
    # A floored level stands for the accumulators above it, so its entry is that of their middle.
    middle = (1 - step(max(shift.min(), 0))) / 2 * (rounding is Rounding.FLOOR)
    levels = (np.arange(index.min, index.max + 1) + middle) * step(level_frac)
    entries = word.quantize(layer.activate(levels), frac, rounding)
    return Requantizer(word, shift, index.min, index.max, rounding, entries)


def _closest_level_frac(
    layer: Dense, index: Word, coarsest: int, word: Word, frac: int, sums: Reals
) -> int:
    """That with the least error on some of `sums`, and on their extremes with room to spare."""
    extremes = _ROOM * np.array([sums.min(axis=0), sums.max(axis=0)])
    tried = np.vstack([sums[:_ROWS], extremes])
    wanted = word.quantize(layer.activate(tried), frac)

    def error(level_frac: int) -> float:
        levels = index.quantize(tried, level_frac) * step(level_frac)
        return float(np.sum((word.quantize(layer.activate(levels), frac) - wanted) ** 2))

    return min(range(coarsest, coarsest + index.bits), key=error)
