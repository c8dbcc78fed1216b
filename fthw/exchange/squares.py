"""Squares of the inputs, on their way to becoming the Gaussians of an RBF layer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.arrays import Codes, Reals
from ..core.errors import InputError
from .stem import Stem
from .tracing import UNSUPPORTED, Values

NOT_GAUSSIAN = "a distance is taken only as a Gaussian, exp(-distance² / width)"
_NO_FLOOR = 1e-7  # up to here, a floor under a squared distance only guards against rounding


@dataclass(frozen=True, eq=False)
class Squares:
    """A tensor whose elements are each `terms @ [x², x, 1]`, for the raw inputs x.

    With a `root`, they are that factor times the square root of this.
    """

    terms: Any  # sparse, with a row for each element
    shape: tuple[int, ...]
    limits: Reals  # any clamp on the inputs
    root: Reals | None = None

    @classmethod
    def of(cls, x: "Values | Squares") -> "Squares":
        if isinstance(x, Squares):
            return x
        if x.stem.layers or x.stem.input_format:
            raise InputError(
                f"{UNSUPPORTED}; only a first layer, on unrounded inputs, can be radial"
            )
        from scipy import sparse

        inputs = x.stem.inputs
        by_raw = [sparse.csr_array((len(inputs),) * 2), sparse.diags_array(1 / inputs.scale)]
        terms: Any = sparse.hstack([*by_raw, -(inputs.offset / inputs.scale)[:, None]], "csr")
        source = cls(terms, (len(inputs),), x.stem.raw_limits)
        if x.sums:
            source = source.dense(x.sums.weights, x.sums.bias.shape).affine(shift=x.sums.bias)
        return source.take(x.at).affine(x.scale, x.shift)

    @property
    def positions(self) -> Codes:
        return np.arange(math.prod(self.shape)).reshape(self.shape)

    def take(self, positions: Any) -> "Squares":
        root = None if self.root is None else self.root.ravel()[positions]
        return Squares(self.terms[np.ravel(positions)], np.shape(positions), self.limits, root)

    def affine(self, scale: Any = 1.0, shift: Any = 0.0) -> "Squares":
        from scipy import sparse

        positions, scale, shift = np.broadcast_arrays(self.positions, scale, shift)
        x = self.take(positions)
        if x.root is not None and not shift.any():
            return replace(x, root=x.root * scale)
        terms = x._plain()
        constants = sparse.hstack([terms[:, :-1] * 0, shift.reshape(-1, 1)])
        return replace(x, terms=(terms * scale.reshape(-1, 1) + constants).tocsr())

    def dense(self, weights: Any, shape: Sequence[int], grid: Any = None) -> "Squares":
        from scipy import sparse

        if weights.shape != (math.prod(shape), self.terms.shape[0]):
            raise InputError("it applies its weights to parts of a sample, not to the whole")
        return Squares(sparse.csr_array(weights) @ self._plain(), tuple(shape), self.limits)

    def totals(self, shape: Sequence[int]) -> "Squares":
        """The sums of equal runs of elements, as many as `shape` holds."""
        from scipy import sparse

        count = math.prod(shape)
        runs = sparse.kron(sparse.eye_array(count), np.ones((1, self.terms.shape[0] // count)))
        return self.dense(runs, shape)

    def clip(self, low: Any, high: Any) -> "Squares":
        if np.min(np.inf if high is None else high) < 1e38 or np.max(low or 0) > _NO_FLOOR:
            raise InputError(NOT_GAUSSIAN)
        return self

    def plus(self, other: "Squares") -> "Squares":
        both = joined([self, other])
        left, right = np.broadcast_arrays(self.positions, other.positions + self.positions.size)
        return replace(both.take(left), terms=both.take(left)._plain() + both.take(right).terms)

    def times(self, other: "Squares") -> "Squares":
        """Of two equal roots, or of two values that depend on one feature."""
        from scipy import sparse

        places = np.broadcast_arrays(self.positions, other.positions)
        left, right = self.take(places[0]), other.take(places[1])
        if left.root is not None and right.root is not None and not (left.terms != right.terms).nnz:
            return replace(left, root=None).affine(left.root * right.root)
        (a2, a1, a0), (b2, b1, b0) = left._parts(), right._parts()
        if a2.count_nonzero() or b2.count_nonzero():
            raise InputError(NOT_GAUSSIAN)
        if ((abs(a1) + abs(b1)) != 0).sum(axis=1).max() > 1:
            raise InputError(
                f"{UNSUPPORTED}; an RBF layer must read the features themselves, not sums of them"
            )
        return replace(left, terms=sparse.hstack([a1 * b1, a1 * b0 + b1 * a0, a0 * b0], "csr"))

    def square_root(self) -> "Squares":
        self._plain()
        return replace(self, root=np.ones(self.shape))

    def exponential(self) -> Values:
        squares, linear, constant = self._parts()
        sharpness, linear = -squares.toarray(), linear.toarray()
        if sharpness.min() < 0 or linear[sharpness == 0].any() or not sharpness.any(axis=1).all():
            raise InputError(NOT_GAUSSIAN)
        centres = linear / np.where(sharpness > 0, 2 * sharpness, 1)
        peaks = np.exp(constant[:, 0] + (sharpness * centres**2).sum(axis=1))
        nodes = Values.of(Stem.of_gaussians(centres, sharpness, self.limits), None, self.shape)
        return nodes.affine(peaks.reshape(self.shape))

    def _plain(self) -> Any:
        if self.root is not None:
            raise InputError(NOT_GAUSSIAN)
        return self.terms

    def _parts(self) -> tuple[Any, Any, Reals]:
        terms, features = self._plain(), self.limits.shape[1]
        return terms[:, :features], terms[:, features:-1], terms[:, [-1]].toarray()


def joined(parts: Sequence[Squares]) -> Squares:
    """Several tensors, flattened and end to end."""
    from scipy import sparse

    if not all(np.allclose(part.limits, parts[0].limits) for part in parts):
        raise InputError("it joins inputs that are clamped in different ways")
    roots: list[Any] = [part.root for part in parts if part.root is not None]
    if 0 < len(roots) < len(parts):
        raise InputError(NOT_GAUSSIAN)
    terms: Any = sparse.vstack([part.terms for part in parts], "csr")
    root = np.concatenate(roots, axis=None) if roots else None
    return Squares(terms, terms.shape[:1], parts[0].limits, root)
