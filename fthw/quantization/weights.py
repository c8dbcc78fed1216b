"""Turning real weights into codes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.arrays import Reals
from ..core.formats import Rounding, Word
from ..design.unrolling import signed_digits

_GROUP = 1024  # inputs rounded together; the work grows with the cube of this
_DAMPING = 0.01  # holds the weights near the trained ones, which may have been made fault-tolerant


@dataclass(frozen=True)
class Grid:
    """The codes of a word that have at most `digits` non-zero signed digits."""

    word: Word
    digits: int | None = None
    rounding: Rounding = Rounding.HALF_UP

    @cached_property
    def table(self) -> Reals:
        """The nearest code to each half step from `word.min`: no boundary lies within one."""
        codes = np.arange(self.word.min, self.word.max + 1)
        codes = codes[signed_digits(codes) <= (self.digits or self.word.bits)]
        halves = np.arange(2 * self.word.min, 2 * self.word.max + 1)
        return codes[np.searchsorted(codes[:-1] + codes[1:], halves, "right")].astype(np.float64)

    @property
    def gap(self) -> float:
        """The mean distance between neighbouring codes."""
        return self.word.mask / (len(np.unique(self.table)) - 1)

    def round(self, values: Reals) -> Reals:
        inside = np.minimum(np.maximum(values, self.word.min), self.word.max)
        if self.digits is None:
            return self.rounding.round(inside)
        return self.table[(2 * (inside - self.word.min)).astype(np.intp)]


def compensated(ideal: Reals, grid: Grid, inputs: Reals, sums: Reals) -> Reals:
    """Codes near `ideal` for which `inputs @ codes.T` is near `sums`.

    Least squares first takes back what earlier layers got wrong. The inputs are then rounded one at
    a time, and those still to come make up for each error (Babai's nearest plane, as in GPTQ).
    """
    rows, count = inputs.shape
    power = np.einsum("ij,ij->j", inputs, inputs)
    # Few rows say little about how inputs move together, so then plain rounding is trusted more.
    damping = power.mean() * max(_DAMPING, 0.05 * min(count, _GROUP) / rows) + rows / 12
    codes, missing = np.empty_like(ideal.T), (sums - inputs @ ideal.T).astype(np.float32)
    columns = inputs.T.astype(np.float32, order="C")  # float32 is enough for small residuals
    for group in np.array_split(np.argsort(-power, kind="stable"), -(-count // _GROUP)):
        group = group[::-1]
        part, start = columns[group], ideal.T[group]
        moments = part @ part.T + damping * np.eye(len(group))
        wanted = start + np.linalg.solve(moments, part @ missing)
        codes[group] = _nearest_plane(wanted, moments, grid, start != 0)
        if count > _GROUP:
            missing -= part.T @ (codes[group] - start).astype(np.float32)
    return np.ascontiguousarray(codes.T)


def compensated_with_bias(
    ideal: Reals, grid: Grid, inputs: Reals, sums: Reals
) -> tuple[Reals, Reals]:
    """The same, and the biases that take up the mean error."""
    mean, mean_sum = inputs.mean(axis=0), sums.mean(axis=0)
    codes = compensated(ideal, grid, inputs - mean, sums - mean_sum)
    return codes, mean_sum - codes @ mean


def _nearest_plane(wanted: Reals, moments: Reals, grid: Grid, present: Reals) -> Reals:
    """Round `wanted` [inputs, neurons] from its last input to its first. Pruned weights stay 0."""
    factor = np.linalg.cholesky(moments)
    feedback = np.ascontiguousarray((factor / np.diag(factor)).T)
    codes, errors = np.empty_like(wanted), np.empty_like(wanted)
    for end in range(len(wanted), 0, -32):  # in blocks, so that most work is in matrix products
        start = max(end - 32, 0)
        aims = wanted[start:end] + feedback[start:end, end:] @ errors[end:]
        for at in range(end - 1, start - 1, -1):
            aim = aims[at - start] + feedback[at, at + 1 : end] @ errors[at + 1 : end]
            codes[at] = grid.round(aim) * present[at]
            errors[at] = wanted[at] - codes[at]
    return codes
