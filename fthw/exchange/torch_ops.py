"""What each torch function does to a sample on its way through a network."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from ..core.activations import CURVES, Activation
from ..core.errors import InputError
from . import operators
from .operators import Traced, arithmetic, as_values
from .tracing import UNSUPPORTED, Values

# These only move elements about, which torch shows by moving their positions.
MOVES = {
    *("view", "view_as", "reshape", "reshape_as", "flatten", "unflatten", "ravel", "squeeze"),
    *("unsqueeze", "permute", "transpose", "t", "T", "mT", "getitem", "setitem", "select"),
    *("narrow", "index_select", "expand", "expand_as", "broadcast_to", "repeat", "tile"),
    *("repeat_interleave", "cat", "concat", "concatenate", "stack", "hstack", "column_stack"),
    *("chunk", "split", "split_with_sizes", "unbind"),
}
_NORMS = ("norm", "linalg_norm", "linalg_vector_norm")
# These too mix or move elements. Any other function may be a step of an activation.
WHOLE_TENSOR = {
    *(*MOVES, *_NORMS, "linear", "addmm", "matmul", "mm", "conv1d", "conv2d", "einsum"),
    *("sum", "mean", "cdist", "pairwise_distance"),
}
_ARITHMETIC = {"add": "Add", "sub": "Sub", "rsub": "Sub", "mul": "Mul", "div": "Div", "pow": "Pow"}
_ARITHMETIC |= {"truediv": "Div", "maximum": "Max", "minimum": "Min"}


def moved(
    name: str, func: Callable[..., Any], args: Sequence[Any], operands: list[Any], kwargs: Any
) -> list[Traced]:
    """The results of one of `MOVES`. `operands` are `args`, traced or as arrays."""
    several = isinstance(operands[0], list)
    parts = operands[0] if several else [operands[0], *operands[2:3] * (name == "setitem")]
    if not any(isinstance(part, Traced) for part in parts):
        raise InputError(UNSUPPORTED)
    whole, positions = operators.end_to_end(parts)
    tensors = [torch.tensor(each) for each in positions]
    if name == "setitem":
        func(tensors[0], args[1], tensors[1])
        return [whole.take(tensors[0].numpy())]
    results = func(tensors if several else tensors[0], *args[1:], **kwargs)
    return [whole.take(x.numpy()) for x in (results if isinstance(results, tuple) else [results])]


def apply(name: str, operands: list[Any], options: dict[str, Any], shape: tuple[int, ...]) -> Any:
    """Any function of the sample but a move. `shape` is that of its result."""
    x, *rest = operands

    def given(at: int, key: str, default: Any = None) -> Any:
        value = rest[at] if at < len(rest) else options.get(key)
        return default if value is None else value

    if name in _ARITHMETIC and not options:
        left, right = (rest[0], x) if name == "rsub" else (x, rest[0])
        return arithmetic(_ARITHMETIC[name], left, right)
    if name == "addmm" and isinstance(rest[0], Traced):
        product = apply("linear", [rest[0], np.transpose(rest[1])], {}, shape)
        start = arithmetic("Mul", x, options.get("beta", 1))
        return arithmetic("Add", product.affine(options.get("alpha", 1)), start)
    if name == "einsum":
        return operators.einsum(x, *(rest[0] if len(rest) == 1 else rest))
    if name == "cdist" and given(1, "p", 2) == 2:
        return operators.distances(x, rest[0])
    if name == "pairwise_distance" and given(1, "p", 2) == 2:
        apart = arithmetic("Sub", x, rest[0]).affine(shift=given(2, "eps", 1e-6))
        return operators.norm(apart, -1, given(3, "keepdim", False))
    if not isinstance(x, Traced) or any(isinstance(v, Traced) for v in (*rest, *options.values())):
        raise InputError(UNSUPPORTED)
    match name:
        case "linear":
            weights = np.atleast_2d(given(0, "weight"))
            return x.dense(weights, shape).affine(shift=given(1, "bias", 0.0))
        case "matmul" | "mm":
            return x.dense(np.atleast_2d(np.transpose(given(0, "other"))), shape)
        case "sum" | "mean":
            axes, keep = given(0, "dim", options.get("axis")), len(shape) == len(x.shape)
            return operators.total(x, axes, keep, mean=name == "mean")
        case _ if name in _NORMS and given(0, "p", options.get("ord")) in (None, 2, "fro"):
            axes = given(1, "dim", options.get("axis"))
            return operators.norm(x, axes, len(shape) == len(x.shape))
        case "relu":
            return x.clip(0, None)
        case "clamp" | "clip" | "clamp_min":
            return x.clip(given(0, "min"), given(1, "max"))
        case _ if name in CURVES and not rest and not options:  # or it is known by its values
            return as_values(x).activate(Activation(name))
    return operators.unary(name.capitalize(), x) or _on_values(name, as_values(x), given, shape)


def _on_values(name: str, x: Values, given: Callable[..., Any], shape: tuple[int, ...]) -> Values:
    match name:
        case "conv1d" | "conv2d":
            kernel, bias = given(0, "weight"), given(1, "bias", 0.0)
            sums = x.dense(kernel.reshape(len(kernel), -1), shape)
            return sums.affine(shift=np.reshape(bias, (-1, *[1] * (kernel.ndim - 2))))
        case "batch_norm" if not given(4, "training"):
            variance = given(1, "running_var") + given(6, "eps", 1e-5)
            gain, bias = given(2, "weight", 1.0), given(3, "bias", 0.0)
            return x.normalized(given(0, "running_mean"), variance, gain, bias)
        case _ if "dropout" in name:  # even if forward leaves it on
            return x
        case "relu6":
            return x.clip(0, 6)
        case "hardtanh":
            return x.clip(given(0, "min_val", -1), given(1, "max_val", 1))
        case "hardsigmoid":
            return x.affine(1 / 6, 0.5).clip(0, 1)
        case "clamp_max":
            return x.clip(None, given(0, "max"))
        case "leaky_relu":
            return x.leak(given(0, "negative_slope", 0.01))
        case "prelu":
            return x.leak(np.reshape(given(0, "weight"), (-1, *[1] * (len(shape) - 2))))
    raise InputError(UNSUPPORTED)
