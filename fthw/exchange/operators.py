"""The operators that every importer shares, on whatever a sample has become so far."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.arrays import Codes, Reals
from ..core.errors import InputError
from .squares import NOT_GAUSSIAN, Squares, joined
from .tracing import UNSUPPORTED, Values, join

Traced = Values | Squares


@dataclass(frozen=True, eq=False)
class Unfinished:
    """What a step gave that no network has. That is an error only if an output needs it."""

    error: InputError


class StepError(InputError):
    """An error that already names its step."""


@contextmanager
def naming(step: str) -> Iterator[None]:
    """Name a step of the model in whatever goes wrong."""
    try:
        with np.errstate(all="ignore"):
            yield
    except StepError:
        raise
    except (ValueError, LookupError, TypeError) as error:
        cause = error if isinstance(error, InputError) else f"it is malformed: {error}"
        raise StepError(f"{step}: {cause}") from None


def require_finished(*tensors: Any) -> None:
    for tensor in tensors:
        if isinstance(tensor, Unfinished):
            raise tensor.error


def as_values(tensor: Any) -> Values:
    """For a step that only a layer's values can take."""
    require_finished(tensor)
    if not isinstance(tensor, Values):
        raise InputError(NOT_GAUSSIAN if isinstance(tensor, Squares) else UNSUPPORTED)
    return tensor


def end_to_end(parts: Sequence[Any]) -> tuple[Traced, list[Codes]]:
    """Tensors and constants as one flat tensor, and each part's positions in it.

    Rearrange the positions as the model does its tensors, and pass them to `take`.
    """
    first = next(part for part in parts if isinstance(part, Traced))
    traced: list[Any] = [
        part
        if isinstance(part, Traced)
        else first.take(np.zeros(np.shape(part), np.int64)).affine(0.0, part)
        for part in parts
    ]
    starts = np.cumsum([0, *(math.prod(part.shape) for part in traced)])
    positions = [part.positions + start for part, start in zip(traced, starts, strict=False)]
    if any(isinstance(part, Squares) for part in traced):
        return joined([Squares.of(part) for part in traced]), positions
    return join(traced), positions


def arithmetic(op: str, left: Any, right: Any) -> Any:
    """An elementwise operator, by its ONNX name, on traced tensors and constants."""
    if op == "Sub":
        return arithmetic("Add", left, arithmetic("Mul", right, -1.0))
    if op == "Div" and not isinstance(right, Traced):
        return arithmetic("Mul", left, 1 / right)
    if op == "Div":
        raise InputError("it divides by the sample")
    if op == "Pow":
        return power(left, right)
    x, other = (left, right) if isinstance(left, Traced) else (right, left)
    if not isinstance(x, Traced):
        return {"Mul": np.multiply, "Max": np.maximum, "Min": np.minimum}.get(op, np.add)(x, other)
    match op, other:
        case "Add" | "Sum", Values() if isinstance(x, Values):
            return x.plus(other)
        case "Add" | "Sum", Values() | Squares():
            return Squares.of(x).plus(Squares.of(other))
        case "Mul", Values() | Squares():
            return Squares.of(x).times(Squares.of(other))
        case _, Values() | Squares():
            pass
        case "Add" | "Sum", _:
            return x.affine(shift=other)
        case "Mul", _:
            return x.affine(other)
        case "Max", _:
            return x.clip(other, None)
        case "Min", _:
            return x.clip(None, other)
    raise InputError(UNSUPPORTED)


def power(x: Any, exponent: Any) -> Traced:
    if isinstance(x, Traced) and not isinstance(exponent, Traced):
        if np.all(exponent == 2):
            return arithmetic("Mul", x, x)
        # torch writes a distance's root as 1 / (2 + 1e-6).
        if np.allclose(exponent, 0.5, rtol=1e-6) and isinstance(x, Squares):
            return x.square_root()
    raise InputError(NOT_GAUSSIAN if isinstance(x, Squares) else UNSUPPORTED)


def unary(op: str, x: Traced) -> Traced | None:
    """One of the steps towards a Gaussian, by its ONNX name; None for any other."""
    match op:
        case "Neg":
            return x.affine(-1.0)
        case "Square":
            return power(x, 2)
        case "Sqrt":
            return power(x, 0.5)
        case "Abs":
            return x if isinstance(x, Squares) else power(power(x, 2), 0.5)
        case "Exp" if isinstance(x, Squares):
            return x.exponential()
    return None


def total(x: Traced, axes: Any, keep: bool, *, mean: bool = False) -> Traced:
    """The sum over some axes, or with none over all."""
    rank = len(x.shape)
    axes = np.arange(rank) if axes is None or not np.size(axes) else np.ravel(axes) % rank
    shape = x.positions.sum(tuple(axes.tolist()), keepdims=keep).shape
    runs = x.take(np.moveaxis(x.positions, axes, range(-len(axes), 0)))
    return runs.totals(shape).affine(math.prod(shape) / x.positions.size if mean else 1.0)


def norm(x: Traced, axes: Any, keep: bool) -> Traced:
    return power(total(power(x, 2), axes, keep), 0.5)


def distances(left: Any, right: Any) -> Traced:
    """From each row of one to each row of the other."""
    rows = _rearranged(left, lambda x: x[..., None, :])
    return norm(
        arithmetic("Sub", rows, _rearranged(right, lambda x: x[..., None, :, :])), -1, False
    )


def gaussians(x: Values, centres: Reals, sharpness: Any) -> Values:
    """`exp(-Σ sharpness · (x - centre)²)`, for flat `x` and centres as [nodes, features]."""
    squares = total(power(x.affine(shift=-centres), 2).affine(-sharpness), -1, False)
    return Squares.of(squares).exponential()


def einsum(equation: str, left: Any, right: Any) -> Traced:
    if not (found := re.fullmatch(r"(\w+),(\w+)->(\w*)", equation.replace(" ", ""))):
        raise InputError("an einsum must have two operands, and spell out their axes and its own")
    letters = list(dict.fromkeys(found[3] + found[1] + found[2]))

    def aligned(tensor: Any, own: str) -> Any:
        order = sorted(range(len(own)), key=lambda axis: letters.index(own[axis]))
        index = tuple(slice(None) if letter in own else None for letter in letters)
        return _rearranged(tensor, lambda x: x.transpose(order)[index])

    product = arithmetic("Mul", aligned(left, found[1]), aligned(right, found[2]))
    summed = range(len(found[3]), len(letters))
    return total(product, summed, False) if summed else product


def _rearranged(tensor: Any, move: Any) -> Any:
    return tensor.take(move(tensor.positions)) if isinstance(tensor, Traced) else move(tensor)
