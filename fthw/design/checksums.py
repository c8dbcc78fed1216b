"""Check lanes: a turn's sums are linear in the weights, so weighted totals of them are too.

The check lanes take the first places in a turn, and the lanes follow. With no fault, the sums add
up to 0; with two check lanes, so do the sums times their places. A lane at place p that is off by e
makes those totals e and p·e, which finds it and gives its right sum.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Codes
from ..core.errors import InputError
from ..core.formats import MAX_BITS, Word
from ..core.quantized import QuantizedLayer


def total_word(acc: Word, lanes: int) -> Word:
    """The check lanes and the totals wrap around in this. No two places can be mistaken in it."""
    bits = acc.bits + (lanes + 1).bit_length()
    if bits > MAX_BITS:
        raise InputError(f"check lanes would need {bits} bits, and the most is {MAX_BITS}")
    return Word(True, bits)


@dataclass(frozen=True, eq=False)
class CheckLayer:
    """What the check lanes work out in one layer. It has a row for each in each turn.

    A step adds x·(squares·x + weight), where only a radial layer has squares.
    """

    weights: Codes
    bias: Codes
    squares: Codes
    input_word: Word
    weight_word: Word
    bias_word: Word
    acc_word: Word

    @classmethod
    def of(
        cls, layer: QuantizedLayer, lanes: int, checks: int, acc_word: Word, *, roomy: bool = False
    ) -> Self:
        """If `roomy`, its words hold what any weights and biases would need."""
        places = np.arange(lanes)
        factors = np.array([places + 1, -places - 2] if checks == 2 else [-np.ones_like(places)])

        def combined(values: Codes) -> Codes:
            rows = np.pad(values.reshape(layer.neurons, -1), ((0, -layer.neurons % lanes), (0, 0)))
            return (factors @ rows.reshape(-1, lanes, rows.shape[1])).reshape(-1, rows.shape[1])

        weights, ones = layer.weights, np.ones(layer.neurons, np.int64)
        bias = 0 * ones if layer.bias is None else layer.bias
        if layer.radial:  # (x - c)² = x·(x - 2c) + c²
            weights, bias = -2 * weights, (weights**2).sum(axis=1)
        bias, squares = acc_word.wrap(combined(bias)[:, 0]), combined(ones * layer.radial)[:, 0]
        weights = combined(weights)
        words = [Word.holding(x.min(), x.max(), signed=True) for x in (weights, bias)]
        if roomy:
            total, stored = int(np.abs(factors).sum(axis=1).max()), layer.weight_word
            weight = max(-stored.min, stored.max)
            constant = -layer.bias_word.min if layer.bias_word else 0
            most = (2 * weight, layer.inputs * weight**2) if layer.radial else (weight, constant)
            bits = ((total * each).bit_length() + 1 for each in most)
            words = [Word(True, min(max(each, 2), acc_word.bits)) for each in bits]
        return cls(weights, bias, squares, layer.input_word, words[0], words[1], acc_word)

    @property
    def neurons(self) -> int:
        return len(self.weights)

    @property
    def radial(self) -> bool:
        return bool(self.squares.any())

    @cached_property
    def product_range(self) -> tuple[int, int]:
        """Wide enough for any stored bits, or else as wide as the accumulator."""
        x = max(-self.input_word.min, self.input_word.max)
        most = x * (x * int(np.abs(self.squares).max()) - self.weight_word.min)
        return max(-most, self.acc_word.min), min(most, self.acc_word.max)

    def rows(self, chosen: Codes) -> Self:
        arrays = {name: getattr(self, name)[chosen] for name in ("weights", "bias", "squares")}
        return replace(self, **arrays)

    def product(self, x: Any, weight: Any) -> Any:
        return self.acc_word.wrap(x * (self.squares * x + weight))

    def accumulate(self, x: Codes, weights: Codes, bias: Codes) -> Codes:
        x = x.astype(np.int64)
        squares = (x * x).sum(axis=-1, keepdims=True) * self.squares
        return self.acc_word.wrap(x @ weights.mT + squares + bias)


def checked(
    sums: Codes, checks: Codes, lanes: int, acc: Word
) -> tuple[Codes, NDArray[np.bool_], NDArray[np.bool_]]:
    """A layer's sums put right, and per sample whether a turn was, and whether one could not be."""
    neurons, word = sums.shape[-1], total_word(acc, lanes)
    turns, leading = -(-neurons // lanes), np.broadcast_shapes(sums.shape[:-1], checks.shape[:-1])
    count = checks.shape[-1] // turns
    padded = np.zeros((*leading, turns * lanes), np.int64)
    padded[..., :neurons] = sums
    parts = np.broadcast_to(checks, (*leading, turns * count)), padded
    values = np.concatenate([part.reshape(*leading, turns, -1) for part in parts], axis=-1)
    error = word.wrap(values.sum(axis=-1, keepdims=True))
    if count == 1:
        return sums, np.zeros(leading, np.bool_), error.any(axis=(-2, -1))

    places = np.arange(count + lanes)
    working = places < count + neurons - lanes * np.arange(turns)[:, None]
    found = (word.wrap((values @ places)[..., None] - places * error) == 0) & working
    right = acc.wrap(values - error * found)[..., count:].reshape(*leading, -1)[..., :neurons]
    return right, (found & (error != 0)).any(axis=(-2, -1)), ~found.any(axis=-1).all(axis=-1)
