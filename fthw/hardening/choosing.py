"""Choosing the protection that is worth its area."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from ..core.errors import InputError, require_integer
from ..core.progress import log
from ..design.design import Design
from ..design.judge import Judge
from ..design.protection import Protection
from ..hdl.exporting import Source, as_design
from .assessment import Assessment, assess, size_of
from .estimates import Candidate, Estimator

DEFAULT_BUDGET = 1.0  # half of what triplicating everything adds
_AREA_DOUBT = 1.03  # a plan that is estimated this far over the budget may yet fit


@dataclass(frozen=True, eq=False, repr=False)
class Hardening:
    """`before` and `after` are measured on samples that the choice did not see."""

    before: Assessment
    after: Assessment
    plans: list[Candidate]  # the estimated trade-off, the smallest first
    budget: float | None
    limit: float | None

    @property
    def design(self) -> Design:
        return self.after.design

    @property
    def failure_sum_before(self) -> float:
        return self.before.failure_sum

    @property
    def failure_sum_after(self) -> float:
        return self.after.failure_sum

    @property
    def extra_area(self) -> float:
        """As a share of the plain design's."""
        return self.after.area / self.before.area - 1

    @property
    def passed(self) -> bool:
        return self.limit is None or self.failure_sum_after <= self.limit

    def __repr__(self) -> str:
        return (
            f"<Hardening by {self.design.protection}: failure_sum {self.failure_sum_before:,.0f} "
            f"to {self.failure_sum_after:,.0f}, for {self.extra_area:.0%} more area>"
        )


def harden(
    design: Source,
    x: Any,
    y: Any = None,
    *,
    budget: float | None = None,
    limit: float | None = None,
    tolerance: Any = None,
    task: str | None = None,
    gate_samples: int | None = None,
    workers: int | None = None,
) -> Hardening:
    """The protection that fails least within `budget`, or the smallest that keeps to `limit`.

    `budget` is extra area as a share of the plain design's, and `limit` a `failure_sum` over all
    gates and stored bits. Classes weigh equally; half of each one chooses, and half measures.
    """
    design = as_design(design)
    if design.unrolled:
        raise InputError("only the folded datapath can be hardened, not the unrolled one")
    if budget is not None and limit is not None:
        raise InputError("give a budget or a limit, not both")
    for name, value in (("budget", budget), ("limit", limit)):
        if value is not None and not (isinstance(value, Real) and 0 <= value < math.inf):
            raise InputError(f"{name} must be a number, 0 or more, not {value!r}")
    if gate_samples is not None:
        require_integer("gate_samples", gate_samples, 1)
    rows = design.network.schema.rows(x)
    if len(rows) < 2:
        raise InputError("hardening needs at least 2 samples: one to choose by and one to measure")

    judge = Judge.of(design.network, rows, y, tolerance, task)
    plain = replace(design, network=judge.network, protection=Protection())
    by_class = np.argsort(judge.classes, kind="stable")
    choose_by, measure_by = rows[np.sort(by_class[::2])], rows[np.sort(by_class[1::2])]
    options = {"tolerance": tolerance, "gate_samples": gate_samples, "workers": workers}

    def choosing(candidate: Design) -> Assessment:
        log.info(f"Trying every fault with the protection: {candidate.protection}")
        return assess(candidate, choose_by, **options)

    plans = Estimator(choosing(plain)).plans()
    if limit is None:
        budget = DEFAULT_BUDGET if budget is None else budget
        chosen = _within_budget(plain, plans, (1 + budget) * plans[0].area)
    else:
        chosen = _within_limit(
            plain,
            plans,
            limit,
            lambda each: max(
                choosing(each).failure_sum, assess(each, measure_by, **options).failure_sum
            ),
        )
    log.info(f"Measuring before and after on other samples; chosen: {chosen.protection}")
    before, after = (assess(each, measure_by, **options) for each in (plain, chosen))
    return Hardening(before, after, plans, budget, limit)


def _within_budget(plain: Design, plans: list[Candidate], area: float) -> Design:
    """Each plan that synthesis finds too large corrects the estimates of those below it."""
    allowed = area * _AREA_DOUBT
    for plan in reversed(plans[1:]):
        if plan.area <= allowed:
            candidate = replace(plain, protection=plan.protection)
            if (real := size_of(candidate).area) <= area:
                return candidate
            allowed = plan.area - (real - area)
    return plain


def _within_limit(
    plain: Design, plans: list[Candidate], limit: float, measure: Callable[[Design], float]
) -> Design:
    """Each plan that fails too often corrects those above it. The last resort is the safest."""
    allowed = limit
    for plan in plans[:-1]:
        if plan.failure_sum <= allowed:
            candidate = replace(plain, protection=plan.protection)
            if (real := measure(candidate)) <= limit:
                return candidate
            allowed = plan.failure_sum - (real - limit)
    return replace(plain, protection=plans[-1].protection)
