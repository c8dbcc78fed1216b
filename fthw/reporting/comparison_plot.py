"""A figure of a comparison: error against each fault model's level, a curve per objective."""

from typing import TYPE_CHECKING

from ..core.plotting import COLOURS, figure, literal
from ..studies.comparison import Comparison
from ..studies.fault_models import FAULT_MODELS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STROKES = ("o-", "s--", "^:", "D-.")  # for when the colours run out


def plot_comparison(comparison: Comparison) -> "Figure":
    """A curve is the mean over the seeds, and its band runs from the best seed to the worst."""
    from matplotlib.ticker import LogLocator

    scale, unit = (100, "wrong classes, %") if comparison.classifies else (1, "mean squared error")
    with figure(2 + 4 * len(comparison.levels), 4) as drawn:
        panels = drawn.subplots(1, len(comparison.levels), sharey=True, squeeze=False)[0]
        for axes, (name, levels) in zip(panels, comparison.levels.items(), strict=True):
            for at, entry in enumerate(comparison.entries):
                errors, (turn, colour) = scale * entry.errors[name], divmod(at, len(COLOURS))
                stroke, label = _STROKES[turn % len(_STROKES)], literal(entry.objective)
                axes.plot(levels, errors.mean(0), stroke, color=COLOURS[colour], label=label)
                band = levels, errors.min(0), errors.max(0)
                axes.fill_between(*band, color=COLOURS[colour], alpha=0.15, linewidth=0)
            model = FAULT_MODELS[name]
            axes.set(title=model.title, xlabel=model.level_name, xscale="log")
            axes.set_xticks(levels, [f"{level:g}" for level in levels])
            axes.set_xticks([], minor=True)
        if all(e.min() > 0 for entry in comparison.entries for e in entry.errors.values()):
            panels[0].set_yscale("log")
            panels[0].yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
            panels[0].yaxis.set_major_formatter("{x:g}")
            panels[0].set_yticks([], minor=True)
        panels[0].set_ylabel(f"{unit}, at {comparison.bits} bits")
        drawn.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    return drawn
