"""Summed failures against area."""

from typing import TYPE_CHECKING

from ..core.plotting import BLUE, GREY, RED, figure
from ..hardening.choosing import Hardening

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def hardening_figure(result: Hardening) -> "Figure":
    plain = result.before.area
    with figure(6.4, 4) as drawn:
        axes = drawn.subplots()
        extra = [100 * (plan.area / plain - 1) for plan in result.plans]
        failures = [plan.failure_sum for plan in result.plans]
        axes.step(extra, failures, where="post", color=BLUE, label="best plan, estimated")
        measured = (
            [0, 100 * result.extra_area],
            [result.failure_sum_before, result.failure_sum_after],
        )
        axes.plot(*measured, "o", color=RED, markersize=7, label="plain and chosen, measured")
        if result.budget is not None:
            axes.axvline(100 * result.budget, color=GREY, linestyle="--", label="budget")
        if result.limit is not None:
            axes.axhline(result.limit, color=GREY, linestyle="--", label="limit")
        axes.set(xlabel="extra area (%)", ylabel="failure_sum, gates and stored bits", yscale="log")
        axes.set_title("What protection buys")
        axes.legend()
    return drawn
