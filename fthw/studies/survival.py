"""How long a part lasts when upsets come at random and a scrub undoes them all."""

import math
from typing import NamedTuple

import numpy as np

from ..core.arrays import Reals


class Hazard(NamedTuple):
    """Rates are per hour, and times in hours.

    Upsets that are harmless alone pile up, and any two of them fail together with the chance
    `pair`. So n of them are survived with the chance (1 - pair) ** (n (n - 1) / 2).
    """

    fatal: float
    harmless: float = 0
    pair: float = 0

    def failed_by(self, time: float) -> float:
        """The chance of a failure within this time of a scrub."""
        from scipy.special import gammainc, gammaln, xlogy  # slow to load

        if math.isinf(time):
            return float(self.fatal > 0 or self._piles_up)
        survived, mean = self._survivals(), self.harmless * time * self._piles_up
        counts = np.arange(len(survived))
        chances = np.exp(xlogy(counts, mean) - mean - gammaln(counts + 1))
        piled = chances @ (1 - survived) + gammainc(len(counts), mean)
        return -math.expm1(-self.fatal * time) + math.exp(-self.fatal * time) * float(piled)

    def lasts(self, time: float) -> float:
        """The mean time that it works, out of this much after a scrub."""
        from scipy.special import gammainc

        harmless = self.harmless * self._piles_up
        if not (rate := self.fatal + harmless):
            return time
        survived = self._survivals()
        counts = np.arange(len(survived))
        visits = (harmless / rate) ** counts * gammainc(counts + 1, rate * time)
        return float(survived @ visits) / rate

    def mean_life(self, scrub: float) -> float:
        """The mean time to failure. `scrub` is the time between scrubs, which may be infinite."""
        chance = self.failed_by(scrub)
        return self.lasts(scrub) / chance if chance else math.inf

    def share_failed(self, scrub: float) -> float:
        """The share of all time that lies between a failure and the next scrub."""
        chance = self.failed_by(scrub)
        if math.isinf(scrub):
            return chance
        if chance < 1e-3:  # Simpson's rule, since the other way would lose every digit
            return (4 * self.failed_by(scrub / 2) + chance) / 6
        return 1 - self.lasts(scrub) / scrub

    @property
    def _piles_up(self) -> bool:
        return self.harmless > 0 and self.pair > 0

    def _survivals(self) -> Reals:
        """For 0 harmless upsets, 1, and so on until there is no chance worth counting."""
        counts = np.arange(3 + int(math.sqrt(100 / self.pair)) if self._piles_up else 1)
        return (1 - self.pair) ** (counts * (counts - 1) / 2)
