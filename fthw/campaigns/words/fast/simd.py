"""A numba value of 16 numbers, held in the processor's vector registers.

numba has no such type, and vectorises only long and simple loops. Operators act on each element,
and a plain number beside a vector stands for 16 of itself. LLVM splits a vector to fit any machine.
Indices here are never negative. Leave out the last one where that axis is a vector.
"""

import operator
from collections.abc import Callable
from itertools import product
from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from ....core.compiling import cached, inner

WIDTH = 16
Vector = Any

# Nothing here allocates. No flag reorders arithmetic: they allow fused products, minima and maxima.
_OPTIONS: Any = {
    "fastmath": {"nnan", "ninf", "nsz", "contract"},
    "error_model": "numpy",
    "_nrt": False,
}
kernel = cached(**_OPTIONS)
part = inner(**_OPTIONS, forceinline=True)

_INDEX, _WORD, _MASK = ir.IntType(32), ir.IntType(64), ir.IntType(WIDTH)


def zeros(kind: Any, *shape: int) -> np.ndarray:
    """An array that starts on a cache line."""
    size = prod(shape) * np.dtype(kind).itemsize
    spare = np.zeros(size + 64, np.uint8)
    return np.ndarray(shape, kind, spare, -spare.__array_interface__["data"][0] % 64)


def padded(count: int) -> int:
    return count + -count % WIDTH


def tiled(rows: np.ndarray, kind: Any) -> np.ndarray:
    """[samples, values] as [groups, values, samples of the group]. The last sample fills up."""
    whole, values = len(rows) // WIDTH, rows.shape[1]
    tiles = zeros(kind, padded(len(rows)) // WIDTH, values, WIDTH)
    tiles[:whole] = rows[: whole * WIDTH].reshape(whole, WIDTH, values).mT
    tiles[whole:] = rows.take(whole * WIDTH + np.arange(WIDTH), axis=0, mode="clip").T
    return tiles


class _Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        super().__init__(f"Vector({dtype})")
        self.dtype = dtype


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Any) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, WIDTH))


class _Call:
    """One use of a function below, while its instructions are being written."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.kinds, self.result = signature.args, signature.return_type

    def vector(self, at: int, kind: Any) -> Any:
        """An argument as a vector of this kind, if it is not one yet."""
        if isinstance(self.kinds[at], _Vector):
            return self.values[at]
        value = self.context.cast(self.builder, self.values[at], self.kinds[at], kind.dtype)
        one = self.builder.insert_element(self.empty(kind), value, _INDEX(0))
        return self.builder.shuffle_vector(one, one, ir.VectorType(_INDEX, WIDTH)(None))

    def empty(self, kind: Any) -> Any:
        return self.context.get_value_type(kind)(None)

    def pointer(self, first: int, end: int | None = None) -> Any:
        """Into the array that is argument `first`, at the indices that follow it."""
        context, builder, kind = self.context, self.builder, self.kinds[first]
        given = list(zip(self.values, self.kinds, strict=True))[first + 1 : end]
        index = [context.cast(builder, *each, types.intp) for each in given]
        array = context.make_array(kind)(context, builder, self.values[first])
        shape = cgutils.unpack_tuple(builder, array.shape)
        if len(index) < kind.ndim:
            index, shape[-1] = [*index, _WORD(0)], _WORD(WIDTH)
        assert kind.layout == "C" and len(index) == kind.ndim
        return cgutils.get_item_pointer2(context, builder, array.data, shape, shape, "C", index)

    def vector_pointer(self, first: int, kind: Any) -> Any:
        return self.builder.bitcast(self.pointer(first), self.empty(kind).type.as_pointer())

    def llvm(self, name: str, value: Any) -> Any:
        """Call an LLVM function of the one argument's type, a vector of floats."""
        name = f"llvm.{name}.v{WIDTH}f{self.kinds[0].dtype.bitwidth}"
        kind = ir.FunctionType(value.type.element if "reduce" in name else value.type, [value.type])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, [value])


def _define(function: Any, result: Callable[..., Any], build: Any, *accepted: Any) -> None:
    """`result` gives the type for the arguments' types, or None if they do not suit."""

    class Template(AbstractTemplate):
        key = function

        def generic(self, args: Any, kws: Any) -> Any:
            return (kind := result(*args)) and kind(*args)

    infer_global(function, types.Function(Template))
    for kinds in accepted or [(types.VarArg(types.Any),)]:
        lower_builtin(function, *kinds)(lambda *call: build(_Call(*call)))


def _native(result: Callable[..., Any]) -> Callable[[Callable[[_Call], Any]], Any]:
    return lambda build: _define(build, result, build) or build


def _shared(*kinds: Any) -> Any:
    """The type of the vectors among some operands, if they have one."""
    vectors = {kind for kind in kinds if isinstance(kind, _Vector)}
    return vectors.pop() if len(vectors) == 1 else None


@_native(lambda array, *index: _Vector(array.dtype))
def load(call: _Call) -> Any:
    """`load(array, *index)`: the elements from there on."""
    return call.builder.load(call.vector_pointer(0, call.result), align=1)


@_native(lambda value, array, *index: types.void)
def store(call: _Call) -> None:
    """`store(value, array, *index)`"""
    kind = _Vector(call.kinds[1].dtype)
    call.builder.store(call.vector(0, kind), call.vector_pointer(1, kind), align=1)


@_native(lambda array, *index: array.dtype)
def item(call: _Call) -> Any:
    """`item(array, *index)`: one element, without numba's check for a negative index."""
    return call.builder.load(call.pointer(0))


@_native(lambda array, *index: _Vector(array.dtype))
def gather(call: _Call) -> Any:
    """`gather(array, *index, offsets)`: the elements that far on from the index."""
    builder, start, vector = call.builder, call.pointer(0, -1), call.empty(call.result)
    for at in map(_INDEX, range(WIDTH)):
        element = builder.load(builder.gep(start, [builder.extract_element(call.values[-1], at)]))
        vector = builder.insert_element(vector, element, at)
    return vector


@_native(lambda value, kind: _Vector(kind.dtype))
def cast(call: _Call) -> Any:
    """`cast(value, kind)`: a number or a vector as a vector of a NumPy type."""
    old, new = getattr(call.kinds[0], "dtype", call.result.dtype), call.result.dtype
    value = call.vector(0, call.result)
    if old == new:
        return value
    if (old in types.real_domain) != (new in types.real_domain):
        name = "fptosi" if old in types.real_domain else "sitofp"
    else:
        names = ("fptrunc", "fpext") if old in types.real_domain else ("trunc", "sext")
        name = names[new.bitwidth > old.bitwidth]
    return getattr(call.builder, name)(value, call.empty(call.result).type)


@_native(lambda flags, a, b: _shared(a, b) or _Vector(a))
def where(call: _Call) -> Any:
    """`where(flags, a, b)`"""
    return call.builder.select(call.values[0], *(call.vector(at, call.result) for at in (1, 2)))


@_native(_shared)
def floor(call: _Call) -> Any:
    return call.llvm("floor", *call.values)


@_native(_shared)
def rint(call: _Call) -> Any:
    return call.llvm("rint", *call.values)


@_native(lambda vector: vector.dtype)
def largest(call: _Call) -> Any:
    """The largest magnitude."""
    return call.llvm("vector.reduce.fmax", call.llvm("fabs", *call.values))


@_native(lambda flags: types.int64)
def bits(call: _Call) -> Any:
    """A comparison's results as the bits of a number, the first lowest."""
    return call.builder.zext(call.builder.bitcast(call.values[0], _MASK), _WORD)


@_native(lambda number: number)
def count_ones(call: _Call) -> Any:
    return call.builder.ctpop(call.values[0])


@_native(lambda number: number)
def lowest_one(call: _Call) -> Any:
    return call.builder.cttz(call.values[0], ir.IntType(1)(1))


def _operator(name: str, result: Any, on_integers: Any, on_floats: Any = None) -> None:
    def build(call: _Call) -> Any:
        kind = _shared(*call.kinds)
        instruction = on_floats if kind.dtype in types.real_domain else on_integers
        return instruction(call.builder, call.vector(0, kind), call.vector(1, kind))

    pairs = [pair for pair in product((_Vector, types.Number), repeat=2) if _Vector in pair]
    for function in filter(None, (getattr(operator, f"__{i}{name}__", None) for i in ("", "i"))):
        _define(function, result, build, *pairs)


def _comparison(name: str, sign: str) -> None:
    _operator(
        name,
        lambda *kinds: _shared(*kinds) and _Vector(types.boolean),
        lambda builder, *both: builder.icmp_signed(sign, *both),
        lambda builder, *both: builder.fcmp_ordered(sign, *both),
    )


_Builder: Any = ir.IRBuilder
_operator("add", _shared, _Builder.add, _Builder.fadd)
_operator("sub", _shared, _Builder.sub, _Builder.fsub)
_operator("mul", _shared, _Builder.mul, _Builder.fmul)
_operator("and", _shared, _Builder.and_)
_operator("or", _shared, _Builder.or_)
_operator("xor", _shared, _Builder.xor)
_operator("lshift", _shared, _Builder.shl)
_operator("rshift", _shared, _Builder.ashr)
for _names in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _comparison(*_names)
