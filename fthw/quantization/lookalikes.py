"""Rows like the given ones, in any number. The float model needs no labels to be tested on them."""

import numpy as np

from ..core.arrays import Reals
from ..core.network import Network

_LONGEST_MOVE = 0.6  # as a share of the difference between two rows
_GENERATIONS = 3
_STRETCH = 1.6  # an exponential tail reaches this much further in 50 times 1,000 rows
_BLOCK_ROWS = 4096
_REPEATS = 8  # a feature whose values recur this often, on average, can take no others


class Lookalikes:
    """Moves a row by part of the difference between two others, within `low` to `high`.

    Such a move keeps any linear relation between features, as between two sensors that agree.
    """

    def __init__(self, rows: Reals, low: Reals, high: Reals, *, whole: bool = False) -> None:
        self.rows, self.low, self.high, self.whole = rows, low, high, whole
        self._random = np.random.default_rng(0)
        levels = enumerate(map(np.unique, rows.T))
        self._levels = {at: values for at, values in levels if len(values) * _REPEATS <= len(rows)}

    def draw(self, count: int) -> Reals:
        return self._near(self.rows, count, _LONGEST_MOVE)

    def extreme(self, network: Network, drawn: Reals, far: Reals) -> Reals:
        """The rows that take each neuron furthest, found by searching near the furthest so far.

        A deep network's largest values can lie in a corner too small for any sample to find.
        Others come from the inputs' own tails, so rows are also stretched, up to the limits `far`.
        """
        outermost = _record_holders(network, self.rows)
        best = _record_holders(network, outermost, drawn)
        for _ in range(_GENERATIONS):
            nearby = self._near(best, len(drawn) // 4, _LONGEST_MOVE / 2)
            best = _record_holders(network, best, nearby)
        middle = np.median(self.rows, axis=0)
        return _record_holders(network, best, (middle + _STRETCH * (outermost - middle)).clip(*far))

    def _near(self, starts: Reals, count: int, longest: float) -> Reals:
        random = self._random
        plus, minus = self.rows[random.integers(len(self.rows), size=(2, count))]
        moved = random.choice(starts, count) + random.uniform(0, longest, (count, 1)) * (
            plus - minus
        )
        # Mirror at the limits: clipping alone would pile rows up there.
        moved = (2 * moved.clip(self.low, self.high) - moved).clip(self.low, self.high)
        for at, levels in self._levels.items():
            moved[:, at] = levels[np.searchsorted((levels[:-1] + levels[1:]) / 2, moved[:, at])]
        return np.rint(moved) if self.whole else moved


def _record_holders(network: Network, *parts: Reals) -> Reals:
    """The rows on which some neuron has its least or greatest value."""
    best = parts[0][:0]
    for rows in parts:
        for start in range(0, len(rows), _BLOCK_ROWS):
            pool = np.vstack([best, rows[start : start + _BLOCK_ROWS]])
            neurons = np.hstack(network.trace(pool)[1:])
            best = pool[np.union1d(neurons.argmin(axis=0), neurons.argmax(axis=0))]
    return best
