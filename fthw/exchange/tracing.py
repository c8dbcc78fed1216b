"""Following one sample through someone else's model, to find the dense chain that it computes.

Every importer starts from `Values.of_inputs` and repeats the model's steps on it. Whatever is
affine between two activations folds into one layer, however the model spells it.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from ..core.activations import Activation
from ..core.arrays import Codes, Reals
from ..core.errors import InputError
from ..core.formats import Word, step
from ..core.schema import Scaling
from .stem import Stem, Sums, WeightSteps

UNSUPPORTED = "it is not a dense layer, a known activation or a Gaussian of a distance"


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
        features = math.prod(shape)
        open_ends = np.repeat([[-np.inf], [np.inf]], features, axis=1)
        return cls.of(Stem(Scaling.identity(features), open_ends), None, shape)

    def __call__(self, x: Reals) -> Reals:
        """The tensor for each of the samples `x`, flattened."""
        source = self.stem(x)
        source = source @ self.sums.weights.T + self.sums.bias if self.sums else source
        return source[:, self.at.ravel()] * self.scale.ravel() + self.shift.ravel()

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

    def same_source(self, other: "Values") -> bool:
        """Whether the two differ only in scale and shift."""
        same = self.sums is other.sums and self.stem.same_layers_as(other.stem)
        same = same and np.array_equal(self.stem.input_limits, other.stem.input_limits)
        return same and np.array_equal(self.at, other.at)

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

    def totals(self, shape: Sequence[int]) -> "Values":
        """The sums of equal runs of elements, as many as `shape` holds."""
        count = math.prod(shape)
        return self.dense(np.eye(count).repeat(self.at.size // count, axis=1), shape)

    def with_input_scaling(self) -> "Values":
        """Leave any scaling of the raw inputs to the host, which evens out their ranges."""
        if self.sums or self.stem.layers or self.stem.input_format:
            return self
        gain, offset, used = np.ones(self.stem.width), np.zeros(self.stem.width), self.scale != 0
        gain[self.at[used]], offset[self.at[used]] = self.scale[used], self.shift[used]
        old, scale = self.stem.inputs, self.scale / gain[self.at]
        inputs = Scaling(old.undo(-offset / gain), old.scale / gain)
        stem = Stem(inputs, np.sort(self.stem.input_limits * gain + offset, axis=0))
        return Values(stem, None, self.at, scale, self.shift - scale * offset[self.at])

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
        extra = values.stem.extra_layers + (not values.sums)
        return Values.of(replace(values.stem, layers=layers, extra_layers=extra), None, self.shape)

    def clip(self, low: Any, high: Any) -> "Values":
        """`low` and `high` are numbers or arrays, or None for an open end."""
        low, high = _bound(low, -1), _bound(high, 1)
        values = self.affine(shift=np.zeros(np.broadcast(low, high).shape))
        low = np.minimum(low, high)  # crossed bounds give the upper one, in ONNX and in torch
        return values._clamped_before_rounding(low, high) or values._rectified(low, high)

    def _clamped_before_rounding(self, low: Reals, high: Reals) -> "Values | None":
        """The clip as part of encoding the inputs, or of a layer's rounding, if it can be."""
        stem, format = self.stem, self.stem.format
        if self.sums or not self.scale.all() or len(np.unique(self.at)) < self.at.size:
            return None
        ends = np.sort([np.ravel((end - self.shift) / self.scale) for end in (low, high)], axis=0)
        if format:
            # Clipping at a code gives the same result before rounding as after it.
            codes = np.clip(ends / step(format.frac), format.word.min, format.word.max)
            if not is_whole(codes):
                return None
            codes = np.rint(codes)
            if (codes[0] == format.word.min).all() and (codes[1] == format.word.max).all():
                return self
            ends = codes * step(format.frac)
            uniform = self.at.size == stem.width and not np.ptp(codes, axis=1).any()
            if uniform and (held := stem.held_to(format, *map(int, codes[:, 0]))):
                return replace(self, stem=held[0], shift=self.shift + self.scale * held[1])
            if uniform and not stem.layers:
                stem = stem.rounded(replace(format, **asdict(Word.holding(*codes[:, 0]))))
        if stem.layers:
            return None
        limits, at = stem.input_limits.copy(), self.at.ravel()
        limits[:, at] = limits[:, at].clip(*ends)
        return replace(self, stem=replace(stem, input_limits=limits))

    def _rectified(self, lows: Reals, highs: Reals) -> "Values":
        """Any clip is a clipped ReLU between two shifts."""
        low, high = float(lows.max()), float(highs.max())
        if (lows != low).any() or (highs != high).any():
            return self._rectified_each(lows, highs)
        last = self.stem.last if self.direct else None
        plain = (self.scale == 1).all() and not self.shift.any()
        if last and plain and last.activation.name == "relu" and not last.output_format:
            relu, limit = last.activation, min(high, last.activation.limit or np.inf)
            if limit > 0 and (low == -np.inf or (low <= 0 and not relu.slope)):
                merged = replace(relu, limit=limit if limit < np.inf else None)
                return replace(self, stem=self.stem.ending_in(activation=merged))
        if low == -np.inf:
            return self if high == np.inf else self.affine(-1).clip(-high, None).affine(-1)
        relu = Activation("relu", limit=high - low if high < np.inf else None)
        return self.affine(shift=-low).activate(relu).affine(shift=low)

    def _rectified_each(self, lows: Reals, highs: Reals) -> "Values":
        """Bounds that differ by neuron, as those of actions do, are moved to 0 and 1."""
        if np.isinf(highs).all() and np.isfinite(lows).all():
            return self.affine(shift=-lows).clip(0, None).affine(shift=lows)
        if np.isinf(lows).all() and np.isfinite(highs).all():
            return self.affine(-1).clip(-highs, None).affine(-1)
        span = highs - lows
        if not (np.isfinite(span).all() and span.all()):
            raise InputError("a clip must bound every neuron of a layer on the same sides")
        return self.affine(1 / span, -lows / span).clip(0, 1).affine(span, lows)

    def leak(self, slopes: Any) -> "Values":
        return self.activate(Activation("relu", tuple(np.broadcast_to(slopes, self.shape).flat)))

    def plus(self, other: "Values") -> "Values":
        left, right = self.affine(shift=0 * other.shift), other.affine(shift=0 * self.shift)
        both = join([left, right])
        first, second = both.take(left.positions), both.take(left.positions + left.at.size)
        if np.array_equal(first.at, second.at):
            return replace(first, scale=first.scale + second.scale).affine(shift=second.shift)
        return both.dense(np.tile(np.eye(left.at.size), 2), left.shape)


def join(parts: Sequence[Values]) -> Values:
    """Several tensors, flattened and end to end."""
    if len({part.stem.layers for part in parts}) > 1 and all(p.stem.is_radial for p in parts):
        parts = _on_one_radial_layer(parts)
    first, stem = parts[0], _common_stem(parts)
    if all(part.sums is first.sums for part in parts):
        fields = zip(*((part.at, part.scale, part.shift) for part in parts), strict=True)
        return Values(stem, first.sums, *(np.concatenate(f, axis=None) for f in fields))
    layers = [part.summed() for part in parts]
    sums = Sums(np.vstack([s.weights for s in layers]), np.hstack([s.bias for s in layers]))
    return Values.of(stem, sums, sums.bias.shape)


def _on_one_radial_layer(parts: Sequence[Values]) -> list[Values]:
    stem, places = Stem.side_by_side([part.stem for part in parts])
    moved = []
    for part, place in zip(parts, places, strict=True):
        if part.sums:
            weights = np.zeros((len(part.sums.bias), stem.width))
            np.add.at(weights.T, place, part.sums.weights.T)
            moved.append(replace(part, stem=stem, sums=Sums(weights, part.sums.bias)))
        else:
            moved.append(replace(part, stem=stem, at=np.asarray(place[part.at])))
    return moved


def _common_stem(parts: Sequence[Values]) -> Stem:
    """The parts may clamp different features, but not one feature in two ways."""
    stem = parts[0].stem
    limits, reads = stem.input_limits.copy(), []
    for part in parts:
        reads.append(slice(None) if part.sums or part.stem.layers else part.at.ravel())
        limits[:, reads[-1]] = part.stem.input_limits[:, reads[-1]]
    for part, read in zip(parts, reads, strict=True):
        same_clamp = np.array_equal(limits[:, read], part.stem.input_limits[:, read])
        if not (same_clamp and part.stem.same_layers_as(stem)):
            raise InputError("it joins different layers, as a skip connection or a branch does")
    return replace(stem, input_limits=limits)


def is_whole(codes: Reals) -> bool:
    """Whether these are whole numbers, but for the error of a float32 step."""
    return bool(np.allclose(codes, np.rint(codes), rtol=2e-7, atol=1e-5))


def _bound(given: Any, side: int) -> Reals:
    """One end of a clip. Old exporters write the largest float for none."""
    bound = np.asarray(np.inf if given is None else given, np.float64)
    return np.where(np.abs(bound) < 1e38, bound, side * np.inf)
