"""A Hamming code on a stored word, or on its top bits only. It corrects any one faulty bit."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np

from ..core.arrays import Codes
from ..core.formats import Word


@dataclass(frozen=True)
class StoredWord:
    """`data` in the low bits, and above it the check bits for its `protected` top bits."""

    data: Word
    protected: int = 0

    @cached_property
    def check_bits(self) -> int:
        return next(bits for bits in count() if (1 << bits) - bits - 1 >= self.protected)

    @cached_property
    def syndromes(self) -> dict[int, int]:
        """For each protected bit, the check bits that cover it: at least two, and few."""
        patterns = sorted(range(1 << self.check_bits), key=int.bit_count)[self.check_bits + 1 :]
        bits = range(self.data.bits - self.protected, self.data.bits)
        return dict(zip(bits, patterns, strict=False))

    @property
    def word(self) -> Word:
        """The word as memory holds it and faults see it: with check bits, a plain pattern."""
        return Word(False, self.data.bits + self.check_bits) if self.protected else self.data

    def encode(self, codes: Codes) -> Codes:
        if not self.protected:
            return codes
        return codes & self.data.mask | self._checks(codes) << self.data.bits

    def syndrome(self, stored: Codes) -> Codes:
        """Zero where the check bits agree with the data."""
        return self._checks(stored) ^ (stored >> self.data.bits) & ((1 << self.check_bits) - 1)

    def decode(self, stored: Codes) -> Codes:
        if not self.protected:
            return stored
        corrections = np.zeros(1 << self.check_bits, np.int64)
        corrections[list(self.syndromes.values())] = [1 << bit for bit in self.syndromes]
        return self.data.wrap(stored ^ corrections[self.syndrome(stored)])

    def _checks(self, codes: Codes) -> Codes:
        checks = np.zeros_like(codes)
        for bit, syndrome in self.syndromes.items():
            checks ^= (codes >> bit & 1) * syndrome
        return checks
