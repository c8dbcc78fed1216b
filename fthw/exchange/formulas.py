"""Activations that a model spells out in several steps, as exporters do GELU, or gives settings.

Spellings are endless, so an activation is known by what it does to some numbers.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.activations import CURVES, ELU, Activation
from ..core.arrays import Reals
from ..core.errors import InputError
from .operators import Traced, Unfinished
from .tracing import Values

_SUMS = np.outer([-1, 1], np.geomspace(0.02, 60, 24)).ravel()
_TOLERANCE = 2e-5  # float32 is within it, and the two kinds of GELU are 20 times further apart


@dataclass(frozen=True)
class _Formula:
    """A tensor as a function of the source of its `arguments`, element by element.

    The arguments are all the scaled and shifted forms of that source on the way to the tensor.
    """

    function: Callable[[Reals], Any]
    arguments: tuple[Values, ...]

    @classmethod
    def of(cls, x: Values, earlier: Sequence[Values] = ()) -> "_Formula":
        return cls(lambda source: source * x.scale + x.shift, (*earlier, x))


class Formulas:
    """Follows the steps that may work element by element."""

    def __init__(self) -> None:
        self._known: dict[Any, _Formula] = {}

    def follow(
        self,
        operands: Sequence[Any],
        usual: Callable[[], Any],
        evaluate: Callable[[list[Any]], Any],
        settings: Sequence[Any] = (),
    ) -> Any:
        """What the `usual` rule gives for a step, or else the activation that the step completes.

        `evaluate` is the step itself, on arrays in place of the traced operands. Any number among
        its `settings` may scale its argument.
        """
        formula = self._formula(operands, evaluate)
        try:
            result = usual()
        except InputError as error:
            result = (formula and _recognised(formula, settings)) or Unfinished(error)
        if formula and isinstance(result, Values) and result.same_source(formula.arguments[0]):
            formula = _Formula.of(result, formula.arguments)
        if formula and (isinstance(result, Unfinished) or _same_shape(result, formula)):
            self._known.setdefault(result, formula)
        return result

    def _formula(self, operands: Sequence[Any], evaluate: Any) -> _Formula | None:
        parts: dict[int, _Formula] = {}
        for at, x in enumerate(operands):
            if isinstance(x, Traced | Unfinished):
                if x not in self._known and not isinstance(x, Values):
                    return None
                parts[at] = self._known.get(x) or _Formula.of(x)  # pyright: ignore
        arguments = tuple(dict.fromkeys(x for part in parts.values() for x in part.arguments))
        if not arguments or not all(x.same_source(arguments[0]) for x in arguments):
            return None

        def function(source: Reals) -> Any:
            given = enumerate(operands)
            return evaluate([parts[at].function(source) if at in parts else x for at, x in given])

        return _Formula(function, arguments)


def _same_shape(result: Any, formula: _Formula) -> bool:
    return isinstance(result, Traced) and result.shape == formula.arguments[0].shape


def _recognised(formula: _Formula, settings: Sequence[Any]) -> Values | None:
    numbers = [k for k in settings if type(k) in (int, float) and k > 0]
    for stretch in dict.fromkeys([1, *numbers, *(1 / k for k in numbers)]):
        for x in (x.affine(stretch) for x in formula.arguments if x.scale.all()):
            if (results := _on_the_sums(formula, x)) is None:
                return None
            for activation, scale, shift in _fits(results):
                return x.activate(activation).affine(scale.reshape(x.shape), shift.reshape(x.shape))
    return None


def _on_the_sums(formula: _Formula, x: Values) -> Reals | None:
    """The formula where `x` is each of `_SUMS`, as [sums, elements]; None if it cannot be run."""
    # Each element meets the sums in another order, which shows a step that mixes elements.
    order = (np.arange(len(_SUMS))[:, None] + np.arange(x.at.size)) % len(_SUMS)
    sample = x.shape[1:] if x.shape[:1] == (1,) else x.shape  # the sums stand in for the batch
    source = (_SUMS[order].reshape(-1, *sample) - x.shift) / x.scale
    try:
        results = np.asarray(formula.function(source), np.float64)
    except Exception:  # any operator of any library may have been given a shape that it rejects
        return None
    if results.shape != source.shape:
        return None
    return np.take_along_axis(results.reshape(order.shape), order.argsort(axis=0), 0)


def _fits(results: Reals) -> Iterator[tuple[Activation, Reals, Reals]]:
    """Each activation that gives the results, with the scale and shift that it needs."""
    for curve in CURVES.values():
        if fit := _fit(results, curve.values(_SUMS)):
            yield Activation(curve.name), fit[0], fit[1]
    for name, values in ("relu", _SUMS), (ELU.name, ELU.values(_SUMS)):
        if fit := _fit(results, values * (_SUMS > 0), values * (_SUMS < 0)):
            scale, below, shift = fit
            slopes = np.round(below / scale, 6)
            alike = np.ptp(slopes) <= _TOLERANCE
            slope = float(np.median(slopes))
            if name == "relu":
                yield Activation(name, slope if alike else tuple(slopes)), scale, shift
            elif alike and slope > 0:
                yield Activation(name, alpha=slope), scale, shift


def _fit(results: Reals, *terms: Reals) -> list[Reals] | None:
    """Per element, the factor of each term and then a constant, if they give the results."""
    weights = 1 / (1 + np.abs(sum(terms)))[:, None]
    basis = np.column_stack([*terms, np.ones(len(_SUMS))]) * weights
    factors = np.linalg.pinv(basis) @ (results * weights)
    room = _TOLERANCE * np.abs(factors[0])
    if not (np.abs(basis @ factors - results * weights) < room).all():
        return None
    whole = np.rint(factors)
    return list(np.where(np.abs(factors - whole) < room / 10, whole, factors))
