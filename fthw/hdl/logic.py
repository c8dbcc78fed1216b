"""Small pieces of logic that every block uses."""

import operator
from collections.abc import Sequence
from typing import Any

from amaranth import Const, Module, Mux, Shape, Signal, Value
from amaranth.lib.memory import Memory

from ..core.formats import Word


def shape_of(word: Word) -> Shape:
    return Shape(word.bits, word.signed)


def counter(count: int, name: str) -> Signal:
    """A register for 0 to `count - 1`, which has a bit even if `count` is 1."""
    return Signal(range(max(count, 2)), name=name)


def as_code(bits: Value, word: Word) -> Value:
    """The code in the low bits of `bits`."""
    return bits[: word.bits].as_signed() if word.signed else bits[: word.bits]


def named(m: Module, value: Any, name: str, shape: Shape | None = None) -> Signal:
    """A wire. An expression used twice is built twice unless it passes through one."""
    wire = Signal(shape or Value.cast(value).shape(), name=name)
    m.d.comb += wire.eq(value)
    return wire


def register(
    m: Module, value: Any, name: str, shape: Shape | None = None, *, reset: bool = False
) -> Signal:
    """`value`, a cycle later. Data needs no reset; what says that data is valid does."""
    held = Signal(shape or Value.cast(value).shape(), name=name, reset_less=not reset)
    m.d.sync += held.eq(value)
    return held


def without_reset(*ports: Any) -> None:
    """For outputs that are data registers: a signature has no way to say that they need none."""
    for port in ports:
        Value.cast(port)._reset_less = True  # pyright: ignore[reportAttributeAccessIssue]


def reloaded(*registers: Signal) -> None:
    """Says that the rest of the state sets these afresh for each turn or layer."""
    for each in registers:
        each.attrs["reloaded"] = 1


def delays(m: Module, value: Value, cycles: int, name: str, *, reset: bool = False) -> list[Value]:
    """`value` after 0, 1, ... `cycles` cycles."""
    stages = [value]
    for cycle in range(1, cycles + 1):
        stages.append(register(m, stages[-1], f"{name}_{cycle}", reset=reset))
    return stages


def any_of(values: Sequence[Any]) -> Value:
    """The bitwise OR, as a tree: a long chain would pass Python's recursion limit."""
    if len(values) < 2:
        return Value.cast(values[0] if values else Const(0))
    return operator.or_(any_of(values[: len(values) // 2]), any_of(values[len(values) // 2 :]))


def pick(one_hot: Value, values: Sequence[Any]) -> Value:
    """The value whose bit of `one_hot` is set."""
    if all(isinstance(value, int) for value in values) and len(set(values)) == 1:
        return Const(values[0])
    *others, chosen = values
    for bit, value in enumerate(others):
        chosen = Mux(one_hot[bit], value, chosen)
    return Value.cast(chosen)


def select(number: Value, values: Sequence[Value]) -> Value:
    """The value at this place, by a tree of multiplexers."""
    if len(values) == 1:
        return values[0]
    bit = (len(values) - 1).bit_length() - 1
    return Mux(number[bit], select(number, values[1 << bit :]), select(number, values[: 1 << bit]))


def majority(a: Value, b: Value, c: Value) -> Value:
    return a & b | a & c | b & c


def times(value: Value, factor: int) -> Value:
    """A multiple by shifts and adds, which takes no DSP."""
    terms = [
        value.shift_left(bit) for bit in range(abs(factor).bit_length()) if abs(factor) >> bit & 1
    ]
    total = sum(terms[1:], terms[0]) if terms else Const(0)
    return -total if factor < 0 else total


def code_of_layer(bits: Value, layer: Value, words: Sequence[Word]) -> Value:
    """The code in the low bits of `bits`, where the word depends on the one-hot `layer`."""
    distinct = words[:1] if len(set(words)) == 1 else words
    return pick(layer, [as_code(bits, word) for word in distinct])


def rom(m: Module, name: str, rows: Sequence[int], bits: int, address: Any, domain: str) -> Value:
    """Row `address`: at once in the domain "comb", and a cycle later in "sync"."""
    m.submodules[name] = memory = Memory(shape=bits, depth=max(len(rows), 2), init=rows)
    port = memory.read_port(domain=domain)
    m.d.comb += port.addr.eq(address)
    return Value.cast(port.data)
