"""Figures of quantization noise."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from ..core.plotting import COLOURS, GREY, figure
from ..quantization.losses import ERROR_BOUND, Loss
from ..quantization.measurement import RoundingNoise
from .charts import Axis, Chart, Line, in_percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

ByBits = Mapping[int, Loss | RoundingNoise]


def noise_charts(noise: RoundingNoise, by_bits: ByBits) -> list[Chart]:
    """The histogram of b against its Gaussian fit if b varies, and the error at each width."""
    return [*([_histogram(noise)] if noise.s_b else []), _widths(by_bits)]


def noise_figure(noise: RoundingNoise, by_bits: ByBits) -> "Figure":
    charts = noise_charts(noise, by_bits)
    with figure(5 * len(charts), 3.6) as drawn:
        for at, chart in enumerate(charts, 1):
            _draw(drawn.add_subplot(1, len(charts), at), chart)
    return drawn


def _histogram(noise: RoundingNoise) -> Chart:
    density, edges = np.histogram(noise.b, 100, density=True)
    b, heights = np.linspace(edges[0], edges[-1], 400), density.repeat(2)
    fit = np.exp(-((b - noise.b.mean()) ** 2) / (2 * noise.s_b)) / math.sqrt(math.tau * noise.s_b)
    seen = fit >= density[density > 0].min()
    lines = [
        Line("measured", edges.repeat(2)[1:-1], heights, "curve", (0 * heights, heights)),
        Line(f"Gaussian of variance {noise.s_b:.2g}", b[seen], fit[seen], "curve"),
    ]
    y = Axis.logarithmic("density", np.r_[0, density, fit[seen]])
    return Chart("Relative rounding error", Axis.linear("b = (z − z̃) / z", edges), y, lines)


def _widths(by_bits: ByBits) -> Chart:
    shares: dict[str, list[float]] = {}
    for found in by_bits.values():
        if isinstance(found, Loss):
            figures = {"output error": found.error, "decisions changed": found.changed}
        else:
            figures = {"RMS error": math.sqrt(found.energy_ratio), "S_b": found.s_b}
        for name, share in figures.items():
            if share is not None:
                shares.setdefault(name, []).append(share)
    widths, bound = list(by_bits), ERROR_BOUND / 100
    x = Axis("bits", {bits: str(bits) for bits in widths}, min(widths) - 0.5, max(widths) + 0.5)
    y = Axis.logarithmic("share", np.concatenate([[bound], *shares.values()]), in_percent)
    lines = [Line(name, widths, each) for name, each in shares.items()]
    lines.append(Line(in_percent(bound), [x.start, x.end], [bound] * 2, "dashed"))
    return Chart("Error against width", x, y, lines)


def _draw(axes: "Axes", chart: Chart) -> None:
    for line, colour in zip(chart.lines, COLOURS, strict=False):
        x, colour = chart.x.place(line.x), GREY if line.style == "dashed" else colour
        style = {"points": "o-", "curve": "-", "dashed": "--"}[line.style]
        axes.plot(x, chart.y.place(line.y), style, color=colour, label=line.label, clip_on=False)
        if line.band:
            low, high = map(chart.y.place, line.band)
            axes.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
    for side, axis in ((axes.xaxis, chart.x), (axes.yaxis, chart.y)):
        side.set_ticks(axis.place(list(axis.ticks)), list(axis.ticks.values()))
    axes.set(title=chart.title, xlabel=chart.x.name, ylabel=chart.y.name, xlim=(0, 1), ylim=(0, 1))
    # Inside the axes, a legend's marker would pass for a measured point.
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=3)
