"""Degradation curves."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..core.plotting import GREY, figure, literal
from ..studies.sweeps import Sweep

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLUMNS = 3


def _shows_shares(sweep: Sweep) -> bool:
    return sweep.metric == "accuracy" or bool(np.isnan(sweep.clean_score))


def _draw_sweep(axes: "Axes", sweep: Sweep) -> None:
    """One curve in its confidence band: the score, or with no labels the failed decisions."""
    from matplotlib.ticker import FuncFormatter, NullFormatter

    labelled, order = not np.isnan(sweep.clean_score), np.argsort(sweep.levels)
    levels = sweep.levels[order]
    mean, low, high = (part[order] for part in (sweep.score if labelled else sweep.failure))
    [line] = axes.plot(levels, mean, "o-")
    axes.fill_between(levels, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    if sweep.recall:  # accuracy alone would hide a rare class
        label, worst = min(sweep.recall.items(), key=lambda item: item[1].mean.sum())
        axes.plot(levels, worst.mean[order], "s--", label=f"recall of {literal(label)}")
        axes.legend()
    if labelled:
        axes.axhline(sweep.clean_score, color=GREY, linestyle="--", linewidth=0.8)

    plain = FuncFormatter(lambda value, _: f"{value:g}".replace("e-0", "e-"))
    if levels[0] > 0:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(plain)
        axes.set_xticks([], minor=True)
        if levels[-1] <= 100 * levels[0] and len(levels) <= 8:
            axes.set_xticks(levels)
    if _shows_shares(sweep):
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:g}%"))
    elif high.max() > 30 * low.min() > 0:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter(plain)
        axes.yaxis.set_minor_formatter(NullFormatter())
    shown = {"accuracy": "accuracy", "mse": "mean squared error"}[sweep.metric]
    axes.set_title(sweep.model.title)
    axes.set(xlabel=sweep.model.level_name, ylabel=shown if labelled else "failed samples")


def sweep_figure(sweeps: Sequence[Sweep]) -> "Figure":
    """A panel for each sweep."""
    columns, rows = min(len(sweeps), _COLUMNS), -(-len(sweeps) // _COLUMNS)
    with figure(max(10 / 3 * columns, 5), 2.5 * rows + 0.3) as drawn:
        for at, sweep in enumerate(sweeps, 1):
            # Shares go on one scale. Errors may lie orders of magnitude apart.
            alike = drawn.axes[0] if at > 1 and _shows_shares(sweep) else None
            _draw_sweep(drawn.add_subplot(rows, columns, at, sharey=alike), sweep)
    return drawn
