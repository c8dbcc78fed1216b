"""Following one sample through someone else's model, to find the dense chain that it computes.

Every importer starts from `Values.of_inputs` and repeats the model's steps on it. Whatever is
affine between two activations folds into one layer, however the model spells it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.arrays import Codes, Reals
from ..core.errors import InputError
from ..core.formats import Format, Word
from ..core.network import Activation, Dense
from ..core.progress import log
from ..core.schema import Scaling

UNSUPPORTED = "it is not a dense layer, a ReLU (plain, leaky or clipped), a sigmoid or a tanh"


@dataclass(frozen=True, eq=False)
class WeightSteps:
    """Weights that are whole multiples of `step`, with codes that fit `word`."""

    word: Word
    step: Reals


@dataclass(frozen=True, eq=False)
class Sums:
    """A layer that has no activation yet. Its grid, if it has one, has a step per neuron."""

    weights: Reals
    bias: Reals
    grid: WeightSteps | None = None

    def layer(self, activation: Activation) -> Dense:
        formats = None
        if self.grid:
            word, (mantissa, exponent) = self.grid.word, np.frexp(self.grid.step)
            if (mantissa == 0.5).all():
                formats = tuple(Format(word.signed, word.bits, 1 - int(e)) for e in exponent)
            else:
                log.info("weights whose scale is no power of two do not keep their format")
        return Dense(self.weights, self.bias if self.bias.any() else None, activation, formats)


@dataclass(frozen=True, eq=False)
class Stem:
    """The finished start of a network."""

    inputs: Scaling
    input_format: Format | None = None
    layers: tuple[Dense, ...] = ()

    @property
    def width(self) -> int:
        return len(self.layers[-1].weights if self.layers else self.inputs)

    def same_as(self, other: "Stem") -> bool:
        same = (self.layers, self.input_format) == (other.layers, other.input_format)
        return same and self.inputs.same_as(other.inputs)

    def ending_in(self, **changes: Any) -> "Stem":
        return replace(self, layers=(*self.layers[:-1], replace(self.layers[-1], **changes)))


@dataclass(frozen=True, eq=False)
class Values:
    """A tensor that is `source[at] * scale + shift`. The source is `sums`, or else the stem."""

    stem: Stem
    sums: Sums | None
    at: Codes
    scale: Reals
    shift: Reals

    @classmethod
    def of(cls, stem: Stem, sums: Sums | None, shape: Sequence[int]) -> "Values":
        at = np.arange(math.prod(shape)).reshape(shape)
        return cls(stem, sums, at, np.ones(shape), np.zeros(shape))

    @classmethod
    def of_inputs(cls, shape: Sequence[int]) -> "Values":
        return cls.of(Stem(Scaling.identity(math.prod(shape))), None, shape)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.at.shape

    @property
    def positions(self) -> Codes:
        """Each element's number. Rearrange these as the model does, and pass them to `take`."""
        return np.arange(self.at.size).reshape(self.shape)

    @property
    def direct(self) -> bool:
        """Whether these are the stem's outputs in order, at most scaled and shifted."""
        return not self.sums and np.array_equal(self.at.ravel(), np.arange(self.stem.width))

    def take(self, positions: Any) -> "Values":
        parts: list[Any] = [part.ravel()[positions] for part in (self.at, self.scale, self.shift)]
        return Values(self.stem, self.sums, *map(np.asarray, parts))

    def affine(self, scale: Any = 1.0, shift: Any = 0.0) -> "Values":
        """`self * scale + shift`, broadcast."""
        parts: list[Any] = [self.at, self.scale * scale, self.shift * scale + shift]
        return Values(self.stem, self.sums, *np.broadcast_arrays(*parts))

    def normalized(self, mean: Any, variance: Any, gain: Any, bias: Any) -> "Values":
        """Batch norm, whose parameters run along the second axis."""
        shape = (-1,) + (1,) * (self.at.ndim - 2)
        scale = gain / np.sqrt(variance)
        return self.affine(np.reshape(scale, shape), np.reshape(bias - mean * scale, shape))

    def dense(
        self, weights: Reals, shape: Sequence[int], grid: WeightSteps | None = None
    ) -> "Values":
        """`weights @ self`, flattened. The steps of `grid` have the shape of `weights`."""
        if weights.shape[1] != self.at.size or len(weights) != math.prod(shape):
            raise InputError("it applies its weights to parts of a sample, not to the whole")
        values = self.with_input_scaling()
        at, scale = values.at.ravel(), values.scale.ravel()
        bias, width = weights @ values.shift.ravel(), values.stem.width
        spread = np.zeros((len(values.sums.bias) if values.sums else width, len(weights)))
        if np.array_equal(at, np.arange(len(spread))):
            spread = (weights * scale).T
        else:
            np.add.at(spread, at, (weights * scale).T)
        if values.sums:
            sums = Sums(spread.T @ values.sums.weights, spread.T @ values.sums.bias + bias)
        else:
            if grid:
                steps = grid.step * scale
                even = (steps == steps[:, :1]).all() and len(set(at)) == len(at)
                grid = WeightSteps(grid.word, steps[:, 0]) if even else None
            sums = Sums(np.ascontiguousarray(spread.T), bias, grid)
        return Values.of(values.stem, sums, shape)

    def with_input_scaling(self) -> "Values":
        """Leave any scaling of the raw inputs to the host, which evens out their ranges."""
        if self.sums or self.stem.layers or self.stem.input_format:
            return self
        gain, offset, used = np.ones(self.stem.width), np.zeros(self.stem.width), self.scale != 0
        gain[self.at[used]], offset[self.at[used]] = self.scale[used], self.shift[used]
        old, scale = self.stem.inputs, self.scale / gain[self.at]
        inputs = Scaling(old.undo(-offset / gain), old.scale / gain)
        return Values(Stem(inputs), None, self.at, scale, self.shift - scale * offset[self.at])

    def summed(self) -> Sums:
        """These values as a layer on top of the stem."""
        at, scale, shift = self.at.ravel(), self.scale.ravel(), self.shift.ravel()
        if not self.sums:
            weights = np.zeros((len(at), self.stem.width))
            weights[np.arange(len(at)), at] = scale
            return Sums(weights, shift)
        weights, bias, grid = self.sums.weights[at], self.sums.bias[at], self.sums.grid
        grid = grid and WeightSteps(grid.word, grid.step[at] * scale)
        return Sums(weights * scale[:, None], bias * scale + shift, grid)

    def activate(self, activation: Activation) -> "Values":
        values = self.with_input_scaling()
        layers = (*values.stem.layers, values.summed().layer(activation))
        return Values.of(replace(values.stem, layers=layers), None, self.shape)

    def clip(self, low: float, high: float) -> "Values":
        """Any clip is a clipped ReLU between two shifts."""
        last = self.stem.layers[-1] if self.stem.layers and self.direct else None
        plain = (self.scale == 1).all() and not self.shift.any()
        if last and plain and last.activation.name == "relu" and not last.output_format:
            relu, limit = last.activation, min(high, last.activation.limit or np.inf)
            if limit > 0 and (low == -np.inf or (low <= 0 and not relu.slope)):
                merged = replace(relu, limit=limit if limit < np.inf else None)
                return replace(self, stem=self.stem.ending_in(activation=merged))
        if low == -np.inf:
            return self if high == np.inf else self.affine(-1).clip(-high, np.inf).affine(-1)
        relu = Activation("relu", limit=high - low if high < np.inf else None)
        return self.affine(shift=-low).activate(relu).affine(shift=low)

    def leak(self, slopes: Any) -> "Values":
        if np.ptp(slopes) > 1e-12:
            raise InputError("a leaky ReLU needs one slope for the whole layer")
        return self.activate(Activation("relu", float(np.ravel(slopes)[0])))

    def plus(self, other: "Values") -> "Values":
        left, right = self.affine(shift=0 * other.shift), other.affine(shift=0 * self.shift)
        both = join([left, right])
        first, second = both.take(left.positions), both.take(left.positions + left.at.size)
        if np.array_equal(first.at, second.at):
            return replace(first, scale=first.scale + second.scale).affine(shift=second.shift)
        return both.dense(np.tile(np.eye(left.at.size), 2), left.shape)


def join(parts: Sequence[Values]) -> Values:
    """Several tensors, flattened and end to end."""
    first = parts[0]
    if not all(part.stem.same_as(first.stem) for part in parts):
        raise InputError("it joins different layers, as a skip connection or a branch does")
    if all(part.sums is first.sums for part in parts):
        fields = zip(*((part.at, part.scale, part.shift) for part in parts), strict=True)
        return Values(first.stem, first.sums, *(np.concatenate(f, axis=None) for f in fields))
    layers = [part.summed() for part in parts]
    sums = Sums(np.vstack([s.weights for s in layers]), np.hstack([s.bias for s in layers]))
    return Values.of(first.stem, sums, sums.bias.shape)


def arithmetic(op: str, left: Any, right: Any) -> Any:
    """An elementwise operator, by its ONNX name, on `Values` and constants."""
    if op == "Sub":
        return arithmetic("Add", left, arithmetic("Mul", right, -1.0))
    if op == "Div" and not isinstance(right, Values):
        return arithmetic("Mul", left, 1 / right)
    if op == "Div":
        raise InputError("it divides by the sample")
    x, other = (left, right) if isinstance(left, Values) else (right, left)
    if not isinstance(x, Values):
        return {"Mul": np.multiply, "Max": np.maximum, "Min": np.minimum}.get(op, np.add)(x, other)
    match op, other:
        case "Add" | "Sum", Values():
            return x.plus(other)
        case "Max", Values() if x.sums and x.sums is other.sums and np.array_equal(x.at, other.at):
            slope = other.scale / x.scale
            if np.allclose(other.shift, x.shift * slope):
                return x.leak(slope) if slope.max() <= 1 else other.leak(1 / slope)
        case _, Values():
            pass
        case "Add" | "Sum", _:
            return x.affine(shift=other)
        case "Mul", _:
            return x.affine(other)
        case "Max", _:
            return x.clip(bound(other, -1), np.inf)
        case "Min", _:
            return x.clip(-np.inf, bound(other, 1))
    raise InputError(UNSUPPORTED)


def bound(given: Any, side: int) -> float:
    """One end of a clip. Old exporters write the largest float for none."""
    if given is not None and np.ptp(given):
        raise InputError("a clip needs the same bounds for the whole layer")
    bound = np.inf if given is None else float(np.ravel(given)[0])
    return bound if abs(bound) < 1e38 else side * np.inf
