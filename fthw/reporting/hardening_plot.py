"""Summed failures against the share of a board."""

from typing import TYPE_CHECKING

from ..core.plotting import BLUE, GREY, RED, figure
from ..hardening.choosing import Hardening

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def hardening_figure(result: Hardening) -> "Figure":
    plans, after = result.plans, result.after
    costs = [100 * plan.cost for plan in plans]
    failed, silent = ([getattr(x, name) for x in plans] for name in ("failure_sum", "silent_sum"))
    with figure(6.4, 4) as drawn:
        axes = drawn.subplots()
        axes.vlines(costs, silent, failed, color=GREY, linewidth=0.8)
        axes.plot(costs, failed, "o", color=BLUE, label="all failures")
        axes.plot(costs, silent, "x", color=BLUE, label="silent ones")
        axes.plot(100 * after.cost, after.failure_sum, "o", color=RED, label="chosen")
        for cost, height, row in zip(costs, failed, result.cells()[1], strict=True):
            place = {"xytext": (5, 4), "textcoords": "offset points"}
            axes.annotate(row[0].split()[0], (cost, height), **place)
        if result.budget < max(plan.cost for plan in plans):
            axes.axvline(100 * result.budget, color=GREY, linestyle="--", label="budget")
        if result.limit is not None:
            axes.axhline(result.limit, color=GREY, linestyle="--", label="limit")
        axes.margins(0.15)
        axes.set(xlabel=f"share of the {result.board}'s scarcest resource (%)", yscale="symlog")
        axes.set(ylabel="failure_sum, gates and stored bits", title="What protection buys")
        axes.set_ylim(0, 3 * max(1, *failed))
        axes.legend()
    return drawn
