"""Activations in integers: saturating shifts, and tables."""

import numpy as np

from ..core.arrays import Codes
from ..core.formats import Rounding, Word, step
from ..core.network import Dense, Layer
from ..core.quantized import Requantizer
from .calibration import bounds
from .scales import finest

_MOST_INDEX_BITS = 14


def is_tabled(layer: Layer) -> bool:
    return not isinstance(layer, Dense) or layer.activation.curve is not None


def is_limited(layer: Layer) -> bool:
    """Whether the float layer saturates too, at one level for all its neurons."""
    return isinstance(layer, Dense) and bool(layer.activation.limit or layer.output_format)


def rectifier(
    layer: Dense, word: Word, shift: Codes, frac: int, rounding: Rounding, slope_bits: int
) -> Requantizer:
    """A linear layer or any ReLU. `frac` is that of the outputs, if the layer is limited."""
    slope = layer.activation.slope
    slope_frac = min(int(finest((1 << slope_bits - 1) - 0.5, slope)), 20)
    ratio = (round(slope * 2**slope_frac) / 2**slope_frac).as_integer_ratio()
    low, high = word.quantize(bounds(layer), frac).tolist()
    if not ratio[0]:
        low = max(low, 0) if layer.activation.rectifies else low  # too slight to leak
        return Requantizer(word, shift, low, high, rounding)
    return Requantizer(word, shift, low, high, rounding, None, ratio[0], ratio[1].bit_length() - 1)


def table(layer: Layer, word: Word, acc_frac: Codes, frac: int, rounding: Rounding) -> Requantizer:
    """The finest table that reaches the codes at which the function ends."""
    dense = isinstance(layer, Dense)
    index = Word(dense, min(max(word.bits + 2, 6), _MOST_INDEX_BITS))
    ends = np.array([index.min, index.max], np.float64)
    scale = 1.0 if dense else layer.width
    limits = word.quantize(layer.activate(ends * scale * 8), frac)
    level_frac = min(int(finest(index.max, scale / 256)), int(acc_frac.max()))
    while (word.quantize(layer.activate(ends * step(level_frac)), frac) != limits).any():
        level_frac -= 1
    shift = acc_frac - level_frac
    # A floored level stands for the accumulators above it, so its entry is that of their middle.
    middle = (1 - step(max(shift.min(), 0))) / 2 * (rounding is Rounding.FLOOR)
    levels = (np.arange(index.min, index.max + 1) + middle) * step(level_frac)
    entries = word.quantize(layer.activate(levels), frac, rounding)
    return Requantizer(word, shift, index.min, index.max, rounding, entries)
