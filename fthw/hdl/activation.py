"""A `Requantizer` in hardware. The functions are its steps; `Activator` pipelines them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from amaranth import Const, Module, Mux, Shape, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..core.arrays import Codes
from ..core.formats import Rounding, Word
from ..core.quantized import Requantizer
from ..design.schedule import ActivationStages
from .logic import as_code, named, register, rom, shape_of


def scale(acc: Value, gains: Sequence[Any]) -> Value:
    """A signed accumulator times its gain. Of two, the first is for below zero."""
    *below, above = gains
    if isinstance(above, int) and above.bit_count() == 1:
        scaled = acc.shift_left(above.bit_length() - 1)
    else:
        scaled = acc * above
    return Mux(acc[-1], acc * below[0], scaled) if below else scaled


def distinct_gains(finish: Requantizer) -> Codes:
    """The rows of `finish.gains` that `scale` needs: none, one or both."""
    if finish.gains is None:
        return np.zeros((0, len(finish.shift)), np.int64)
    return finish.gains[:1] if np.array_equal(*finish.gains) else finish.gains


def shift(
    value: Value, places: int, extra: Value | None, rounding: Rounding
) -> tuple[Value, Value]:
    """The floor of the signed `value / 2**(places + extra)`, and the bit that rounding adds."""
    # One bit is kept below the point, so at least one must be there to begin with.
    wide, below = value.shift_left(max(1 - places, 0)), max(places - 1, 0)
    doubled = wide.shift_right(below) if extra is None else wide.shift_right(below) >> extra
    floor, half = doubled.shift_right(1), doubled[0]
    if rounding is Rounding.HALF_EVEN:
        kept = (
            Const(-1).shift_left(below) if extra is None else Const(-1).shift_left(below) << extra
        )
        return floor, half & (floor[0] | (wide & ~kept).any())
    return floor, half if rounding is Rounding.HALF_UP else Const(0)


def saturate(value: Value, low: int, high: int) -> Value:
    """A signed value, held between two bounds. The usual bounds need no comparator."""
    negative = value[-1]
    above, below = value > high, value < low
    if high >= 0 and (high + 1).bit_count() == 1:
        above = ~negative & _upper(value, high.bit_length()).any()
    if low == 0:
        below = negative
    elif low < 0 and low.bit_count() == 1:
        below = negative & ~_upper(value, low.bit_length() - 1).all()
    return Mux(above, high, Mux(below, low, value))


def _upper(value: Value, start: int) -> Value:
    return value[min(start, len(value) - 1) :]


def level_shape(finish: Requantizer) -> Shape:
    return shape_of(Word.holding(finish.low, finish.high))


def look_up(m: Module, name: str, level: Value, finish: Requantizer, domain: str) -> Value:
    """The table's bits for a level. Rows are in two's complement order, which saves an adder."""
    assert finish.table is not None
    rows = np.zeros(1 << len(level), np.int64)
    rows[np.arange(finish.low, finish.high + 1)] = finish.table & finish.word.mask
    return rom(m, name, rows.tolist(), finish.word.bits, level, domain)


class Activator(wiring.Component):
    """Turns one layer's sums into its output codes, one a cycle: scale, round, saturate, look up.

    That takes `ActivationStages.cycles`.
    """

    sum: Signal
    neuron: Signal  # read only where the neurons' gains or shifts differ
    code: Signal

    def __init__(self, acc: Word, finish: Requantizer, name: str = "activator") -> None:
        self._finish, self.module_name = finish, name
        neuron = In(range(max(len(finish.shift), 2)))
        super().__init__(
            {"sum": In(shape_of(acc)), "neuron": neuron, "code": Out(finish.word.bits)}
        )

    def elaborate(self, platform: object) -> Module:
        m, finish = Module(), self._finish
        stages, least = ActivationStages.of(finish), int(finish.places.min())
        value, neuron = self.sum, self.neuron
        gains = [self._gain(m, at, row) for at, row in enumerate(distinct_gains(finish))]
        if stages.gain:
            value = register(m, value, "held")
            neuron = register(m, neuron, "held_neuron") if stages.shift else neuron
        if stages.scale:
            value = register(m, scale(value, gains) if gains else value, "scaled")
        extra = None
        if stages.shift:
            extras = (finish.places - least).tolist()
            extra = rom(m, "shifts", extras, max(extras).bit_length(), neuron, "sync")
        floor, carry = shift(value, least, extra, finish.rounding)
        value = (register if stages.shift else named)(m, floor, "floor")
        if stages.round:
            carry = register(m, carry, "carry") if stages.shift else carry
            value = register(m, value + carry, "rounded")
        level = register(m, saturate(value, finish.low, finish.high), "level", level_shape(finish))
        code = look_up(m, "codes", level, finish, "sync") if stages.table else level
        m.d.comb += self.code.eq(code)
        return m

    def _gain(self, m: Module, number: int, row: Codes) -> Value | int:
        """A constant if the neurons agree, or else this neuron's, a cycle later."""
        if not np.ptp(row):
            return int(row[0])
        word = Word.holding(row.min(), row.max())
        rows = (row & word.mask).tolist()
        return as_code(rom(m, f"gains{number}", rows, word.bits, self.neuron, "sync"), word)
