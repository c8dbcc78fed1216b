"""Choosing fraction bits. Ranges are kept tight, since a stuck top bit adds half the range."""

from typing import Any

import numpy as np

from ..core.arrays import Codes, Reals
from ..core.formats import Word, step
from .calibration import Extent
from .weights import Grid

FINEST = 400  # stands in for the fraction bits of a word that has only held zero
_ROWS = 512  # enough, with the extremes, to weigh rounding against saturation


def finest(top: Any, peak: Any) -> Codes:
    """The most fraction bits with which the magnitude `peak` stays within the code `top`."""
    return np.floor(np.log2(top / np.maximum(peak, top * 2.0**-FINEST))).astype(np.int64)


def _least_error(
    values: Reals, importance: Any, grid: Grid, start: Codes, shared: bool, saturation: float = 1
) -> Codes:
    """Per column, or for all at once: `start`, or more if saturating a few values is worth it."""
    if shared:
        start = np.full_like(start, start.min())
    errors = []
    for more in range(2 if grid.word.bits > 6 else 4):
        scaled = values * step(-start - more)
        excess = scaled - scaled.clip(grid.word.min - 0.5, grid.word.max + 0.5)
        squares = (grid.round(scaled) - scaled) ** 2 + (saturation - 1) * excess**2
        error = (importance * squares).sum(axis=0) / 4**more
        errors.append(error.sum() if shared else error)
    return start + np.argmin(errors, axis=0)


def value_fracs(word: Word, values: Reals, extent: Extent, *, shared: bool) -> Codes:
    """Fraction bits for each column of inputs or activations."""
    start = finest(word.max, extent.peak)
    return _least_error(np.vstack([values[:_ROWS], *extent]), 1, Grid(word), start, shared)


def balanced(frac: Codes, word: Word, peak: Reals, gain: Reals, weight_bits: int) -> Codes:
    """Fewer fraction bits for values that affect the next layer far less than others do.

    `gain` is the largest weight on each value. A row of weights has one scale, so a value with
    large codes and little effect would be left with weight codes of 1 or 2. Sharing the loss of
    precision between the two also leaves room for neurons that rarely fire.
    """
    effect = gain * peak
    lag = effect.max() / np.where(effect > 0, effect, np.inf)
    room = np.minimum(np.sqrt(lag * 2.0 ** (word.bits - weight_bits) / 4), np.minimum(lag, 8))
    return np.where(room > 1, np.minimum(frac, finest(word.max * 1.4, peak * room)), frac)


def acc_fracs(
    grid: Grid,
    weights: Reals,
    bias: Reals,
    inputs: Reals,
    input_word: Word,
    output_bits: int | None,
    *,
    shared: bool,
    compensate: bool,
) -> Codes:
    """Fraction bits for each neuron's sum: the best for its weights, unless its bias grows huge.

    With no `output_bits` the accumulator is the output, and shows every bit of its weights.
    """
    power = np.einsum("ij,ij->j", inputs, inputs) / len(inputs)
    peak = np.abs(weights).max(axis=1)
    # A large weight on an input that was always zero may cost the other weights one bit at most.
    used = np.abs(weights * (power > 0)).max(axis=1)
    peak = np.where(used > 0, np.minimum(peak, 2 * used), peak)
    start = finest(grid.round(np.array(np.inf)), peak)
    importance = (power + power.mean() / 100 + 1)[:, None]
    # On a fine grid, other weights make up for most of the rounding, but not for saturation.
    saturation = np.clip(2.0 ** (grid.word.bits - 3), 1, 8) if compensate else 1
    frac = _least_error(weights.T, importance, grid, start, shared, saturation)
    limit = (grid.word.max + 1) * max(2 * np.sqrt(power.sum()), input_word.max)
    slack = max(output_bits - grid.word.bits, 0) + 2 if output_bits else 10
    frac = np.minimum(frac, finest(limit, np.abs(bias)) + slack * (frac < FINEST))
    if shared:
        frac = np.full_like(frac, frac.min())
    return frac if output_bits else filled(frac)


def filled(frac: Codes) -> Codes:
    """With ordinary fraction bits for the words that only ever held zero."""
    return np.where(frac < FINEST, frac, frac.min() if frac.min() < FINEST else 0)


def typical(values: Codes, effect: Reals) -> int:
    """The median over neurons, each counted by its effect; 0 if none has any."""
    if not effect.any():
        return 0
    return int(np.quantile(values, 0.5, weights=effect, method="inverted_cdf"))


def gather_shifts(acc_frac: Codes, out_frac: Codes, effect: Reals) -> tuple[Codes, Codes]:
    """Give up fraction bits until a layer's shifts take at most four values, none to the left.

    The shifter's area grows with the spread of its shifts. Little is lost: after a long shift the
    weights were finer than the output can show, and after a short one the output was too fine.
    """
    live = (out_frac < FINEST) & (acc_frac < FINEST)
    least = max(typical(acc_frac - out_frac, effect * live) - 1, 0)
    out_frac = np.minimum(out_frac, acc_frac - least)
    out_frac = np.where(acc_frac < FINEST, out_frac, out_frac[live].max() if live.any() else 0)
    return np.minimum(acc_frac, out_frac + least + 3), out_frac
