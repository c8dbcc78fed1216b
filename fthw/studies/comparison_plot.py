"""A figure of a comparison: error against each fault model's level, a curve per objective."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ..core.arrays import Reals
from ..core.plotting import COLOURS, GREY, figure, literal
from .fault_models import FaultModel
from .sweeps import Estimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STROKES = ("o-", "s--", "^:", "D-.")  # for when the colours run out


class Panel(NamedTuple):
    """The first of the levels is 0."""

    model: FaultModel
    levels: Reals
    curves: Mapping[str, Estimate]


def draw_panels(panels: Sequence[Panel], quantity: str, band: str | None) -> "Figure":
    """`quantity` names the vertical axis, and `band` says what the shading is."""
    from matplotlib.patches import Patch

    with figure(2.5 + 4 * len(panels), 4) as drawn:
        row = drawn.subplots(1, len(panels), sharey=True, squeeze=False)[0]
        for axes, (model, levels, curves) in zip(row, panels, strict=True):
            for at, (name, (mean, low, high)) in enumerate(curves.items()):
                turn, colour = at // len(COLOURS), COLOURS[at % len(COLOURS)]
                stroke = _STROKES[turn % len(_STROKES)]
                axes.plot(levels, mean, stroke, color=colour, label=literal(name))
                axes.fill_between(levels, low, high, color=colour, alpha=0.15, linewidth=0)
            axes.set_xscale("symlog", linthresh=levels[1], linscale=0.4)  # a log scale, but for 0
            axes.set(title=literal(model.title), xlabel=literal(model.level_name))
            axes.set_xticks(levels, ["none", *(f"{level:g}" for level in levels[1:])])
            axes.set_xticks([], minor=True)
        means = [x for panel in panels for curve in panel.curves.values() for x in curve.mean]
        if max(means) > 10 * min(means) > 0:
            row[0].set(yscale="log", ylim=(min(means) / 2, max(means) * 2))
            row[0].yaxis.set_major_formatter("{x:g}")
        row[0].set_ylabel(quantity)
        shading = [Patch(color=GREY, alpha=0.25, linewidth=0, label=band)] if band else []
        drawn.legend(handles=[*row[0].get_lines(), *shading], loc="outside right center")
    return drawn
