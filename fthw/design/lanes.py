"""A group of like lanes: those that work out the neurons, or those that check them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ..core.formats import Word
from ..core.quantized import QuantizedLayer
from .checksums import CheckLayer

Layer = QuantizedLayer | CheckLayer


@dataclass(frozen=True, eq=False)
class Lanes:
    check: bool
    count: int
    layers: Sequence[Layer]

    @cached_property
    def product_word(self) -> Word:
        """A lane's product register."""
        lows, highs = zip(*(layer.product_range for layer in self.layers), strict=True)
        return Word.holding(min(lows), max(highs), signed=True)

    @cached_property
    def acc_word(self) -> Word:
        """A lane's accumulator."""
        return Word(True, max(layer.acc_word.bits for layer in self.layers))
