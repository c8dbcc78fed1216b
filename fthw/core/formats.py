"""Integer words, fixed-point formats and rounding."""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .arrays import Codes, Reals
from .errors import InputError, require_integer

# Up to here float64 holds every code exactly, so matrix products can go through BLAS.
MAX_BITS = 52


class Rounding(StrEnum):
    """A rounding mode, spelled as fxpmath spells it."""

    HALF_UP = "nearest_posinf"
    HALF_EVEN = "around"
    FLOOR = "floor"

    @classmethod
    def _missing_(cls, value: object) -> None:
        raise InputError(f"rounding must be one of {', '.join(cls)}, not {value!r}")

    def round(self, values: Reals, out: Any = None) -> Reals:
        """Reals to whole numbers. `out` may be `values`."""
        if self is Rounding.HALF_EVEN:
            return np.rint(values, out)
        if self is Rounding.FLOOR:
            return np.floor(values, out)
        # Adding 0.5 first would itself round, and take the float just below 0.5 up to 1.
        halves = np.floor(np.multiply(values, 2, out), out)
        return np.ceil(np.multiply(halves, 0.5, out), out)

    def shift(self, codes: Codes, places: Codes) -> Codes:
        """`codes / 2**places`, rounded. Negative places shift left."""
        right = np.maximum(places, 0)
        if (places < 0).any():
            codes = codes << (right - places)
        half = (1 << right) >> 1
        if self is Rounding.HALF_UP:
            codes = codes + half
        elif self is Rounding.HALF_EVEN:
            codes = codes + np.maximum(half - 1 + ((codes >> right) & 1), 0) * (right > 0)
        return codes >> right


@dataclass(frozen=True)
class Word:
    """The shape of an integer in hardware: unsigned or two's complement."""

    signed: bool
    bits: int

    def __post_init__(self) -> None:
        require_integer("a word's bits", self.bits, 1, MAX_BITS)

    @classmethod
    def holding(cls, low: int, high: int, *, signed: bool = False) -> "Word":
        """The narrowest word for `low` to `high`: signed if it must be, or if asked."""
        low, high = int(low), int(high)
        if low >= 0 and not signed:
            return Word(False, max(high.bit_length(), 1))
        return Word(True, max(-low - 1, high, 0).bit_length() + 1)

    @property
    def min(self) -> int:
        return -(1 << (self.bits - 1)) if self.signed else 0

    @property
    def max(self) -> int:
        return (1 << (self.bits - self.signed)) - 1

    @property
    def mask(self) -> int:
        """All the word's bits set."""
        return (1 << self.bits) - 1

    def wrap(self, codes: Any) -> Any:
        """The value of the low `bits` bits of an int or of each code in an array."""
        return ((codes - self.min) & self.mask) + self.min

    def holds(self, codes: ArrayLike) -> bool:
        return bool(self.min <= np.min(codes) and np.max(codes) <= self.max)

    def saturates(self, values: Reals, frac: ArrayLike) -> NDArray[np.bool]:
        """Which values are more than a step beyond the word: 1.0 in `fxp-u8/8` is only rounded."""
        steps = values * step(np.negative(frac))
        return (steps > self.max + 1) | (steps < self.min - 1)

    def quantize(
        self, values: Reals, frac: ArrayLike, rounding: Rounding = Rounding.HALF_UP
    ) -> Codes:
        """Finite reals to codes with `frac` fraction bits: round, then saturate."""
        return self.quantize_in_place(np.asarray(values * step(np.negative(frac))), rounding)

    def quantize_in_place(self, steps: Reals, rounding: Rounding) -> Codes:
        """The same for values counted in steps, which it overwrites to save allocating arrays."""
        return rounding.round(steps.clip(self.min, self.max, steps), steps).astype(np.int64)

    def __str__(self) -> str:
        return f"{'s' if self.signed else 'u'}{self.bits}"


def step(frac: ArrayLike) -> Reals:
    """The value of code 1 with `frac` fraction bits."""
    return np.ldexp(1.0, -np.asarray(frac))


@dataclass(frozen=True)
class Format:
    """A word with a binary point and a rounding mode. `frac` may be negative or exceed `bits`."""

    signed: bool
    bits: int
    frac: int
    rounding: Rounding = Rounding.HALF_UP

    def __post_init__(self) -> None:
        require_integer("a format's bits", self.bits, 1, MAX_BITS)
        require_integer("a format's fraction bits", self.frac, -500, 500)
        object.__setattr__(self, "rounding", Rounding(self.rounding))

    @classmethod
    def parse(cls, text: str, rounding: str = Rounding.HALF_UP) -> Self:
        """Read `fxp-s8/5`, `fxp-u8/8`, `Q3.5` (the sign is one of the 3) or `UQ0.8`."""
        if match := re.fullmatch(r"fxp-([su])(\d{1,3})/(-?\d{1,3})", text):
            return cls(match[1] == "s", int(match[2]), int(match[3]), Rounding(rounding))
        if match := re.fullmatch(r"(U?)Q(-?\d{1,3})\.(-?\d{1,3})", text):
            whole, frac = int(match[2]), int(match[3])
            return cls(not match[1], whole + frac, frac, Rounding(rounding))
        raise InputError(f"{text!r} is not a format; write it like fxp-s8/5 or Q3.5")

    @property
    def word(self) -> Word:
        return Word(self.signed, self.bits)

    def encode(self, values: Reals) -> Codes:
        return self.word.quantize(values, self.frac, self.rounding)

    def decode(self, codes: Codes) -> Reals:
        return codes * step(self.frac)

    def __str__(self) -> str:
        return f"fxp-{self.word}/{self.frac}"
