"""A numba value with a bit for each of 512 machines, held in the processor's vector registers.

numba has no such type, and does not turn short loops over words into vector instructions.
An array of these values is uint64 as [slots, WORDS].
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import NDArray

from ..core.compiling import cached, inner

WORDS = 8
MACHINES = 64 * WORDS

Values = NDArray[np.uint64]
Wide = Any

# Nothing in the simulator allocates, and counting references would cost more than the gates.
_OPTIONS: Any = {"error_model": "numpy", "_nrt": False}
kernel = cached(**_OPTIONS)
compiled = inner(**_OPTIONS)
inlined = inner(**_OPTIONS, inline="always")

_WORD, _WHOLE = ir.IntType(64), ir.IntType(MACHINES)
_VECTOR = ir.VectorType(_WORD, WORDS)


class _WideType(types.Type):
    pass


_WIDE = _WideType("Wide")


@register_model(_WideType)
class _WideModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def zeros(slots: int) -> Values:
    """An array in which no slot straddles two cache lines."""
    spare = np.zeros((slots + 1) * WORDS, np.uint64)
    return spare[-spare.ctypes.data % 64 // 8 :][: slots * WORDS].reshape(slots, WORDS)


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    slot = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [slot])


def _native(function: Callable[..., Any]) -> Any:
    return intrinsic(function)


@_native
def load(typing: Any, values: Any, slot: Any) -> Any:
    def build(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(_pointer(context, builder, *call), align=8)

    return _WIDE(values, slot), build


@_native
def store(typing: Any, values: Any, slot: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments), align=8)

    return types.void(values, slot, value), build


@_native
def spread(typing: Any, bit: Any) -> Any:
    """The same bit for every machine."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        one = builder.insert_element(_VECTOR(None), builder.sext(arguments[0], _WORD), _WORD(0))
        return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), WORDS)(None))

    return _WIDE(types.boolean), build


@_native
def some(typing: Any, value: Any) -> Any:
    """Whether any machine has a 1."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words = builder.icmp_unsigned("!=", arguments[0], _VECTOR(None))
        bits = ir.IntType(WORDS)
        return builder.icmp_unsigned("!=", builder.bitcast(words, bits), bits(0))

    return types.boolean(value), build


@_native
def first(typing: Any, value: Any) -> Any:
    """The lowest machine that has a 1."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = builder.bitcast(arguments[0], _WHOLE)
        return builder.trunc(builder.cttz(whole, ir.IntType(1)(0)), _WORD)

    return types.int64(value), build


@_native
def lowest(typing: Any, word: Any) -> Any:
    """The lowest bit that is set in one ordinary word."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return types.int64(word), build


@_native
def only(typing: Any, machine: Any) -> Any:
    """A 1 for this machine alone."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(builder.shl(_WHOLE(1), builder.zext(arguments[0], _WHOLE)), _VECTOR)

    return _WIDE(types.int64), build


def _define(python: Callable[..., Any], instruction: str) -> None:
    @_native
    def apply(typing: Any, left: Any, right: Any) -> Any:
        return _WIDE(left, right), lambda _, builder, __, both: getattr(builder, instruction)(*both)

    @overload(python, strict=False)
    def _(left: Any, right: Any) -> Any:
        if left == right == _WIDE:
            return lambda left, right: apply(left, right)


for _name in ("and", "or", "xor"):
    for _python in (f"__{_name}__", f"__i{_name}__"):
        _define(getattr(operator, _python), _name if _name == "xor" else f"{_name}_")


@compiled
def unless(value: Wide, blocked: Wide) -> Wide:
    return value ^ (value & blocked)


@compiled
def put(values: Values, slot: Any, value: Wide, machines: Wide) -> None:
    """Store `value` for these machines only."""
    old = load(values, slot)
    store(values, slot, old ^ ((old ^ value) & machines))
