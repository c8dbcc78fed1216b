"""The report's degradation curves."""

from collections.abc import Sequence

import numpy as np

from ..core.results import Cells
from ..studies.sweeps import Sweep
from .charts import Axis, Chart, Line, in_percent

_NAMES = {"mse": "mean squared error"}


def sweep_charts(sweeps: Sequence[Sweep]) -> list[Chart]:
    """Shares go on one scale. Errors may lie orders of magnitude apart, so each has its own."""
    curves, charts = list(map(_lines, sweeps)), []
    heights = [np.hstack([np.ravel(line.band or line.y) for line in lines]) for lines in curves]
    for sweep, lines, values in zip(sweeps, curves, heights, strict=True):
        name = lines[0].label
        if sweep.metric == "accuracy" or np.isnan(sweep.clean_score):
            y = Axis.linear(name, np.hstack(heights), in_percent)
        else:
            y = (Axis.logarithmic if values.max() > 30 * values.min() else Axis.linear)(
                name, values
            )
        scale = Axis.logarithmic if sweep.levels.min() > 0 else Axis.linear
        charts.append(
            Chart(sweep.model.title, scale(sweep.model.level_name, sweep.levels), y, lines)
        )
    return charts


def sweep_cells(sweep: Sweep) -> Cells:
    """Each mean shares a cell with its interval, which keeps the table narrow."""
    headers, rows = sweep.cells()
    return [headers[0], *(_NAMES.get(name, name) for name in headers[1::2])], [
        [row[0], *map("{} ({})".format, row[1::2], row[2::2])] for row in rows
    ]


def _lines(sweep: Sweep) -> list[Line]:
    """The score in its confidence band, or with no labels the failed decisions."""
    labelled, order = not np.isnan(sweep.clean_score), np.argsort(sweep.levels)
    levels = sweep.levels[order]
    mean, low, high = (part[order] for part in (sweep.score if labelled else sweep.failure))
    name = _NAMES.get(sweep.metric, sweep.metric)
    lines = [Line(name if labelled else "failed samples", levels, mean, band=(low, high))]
    # Accuracy alone would hide a rare class, so the two that fare worst are drawn too.
    for label, recall in sorted(sweep.recall.items(), key=lambda item: item[1].mean.sum())[:2]:
        lines.append(Line(f"recall of {label}", levels, recall.mean[order]))
    if labelled:
        lines.append(Line("no fault", levels[[0, -1]], [sweep.clean_score] * 2, "dashed"))
    return lines
