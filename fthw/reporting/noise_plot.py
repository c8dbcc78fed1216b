"""Figures of quantization noise."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from ..core.plotting import BLUE, GREY, RED, figure
from ..quantization.losses import ERROR_BOUND, Loss
from ..quantization.measurement import RoundingNoise

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def noise_figure(noise: RoundingNoise, by_bits: Mapping[int, Loss | RoundingNoise]) -> "Figure":
    """The histogram of b against its Gaussian fit, beside the error at each width."""
    with figure(10, 3.4) as drawn:
        left, right = drawn.subplots(1, 2)
        _draw_histogram(left, noise)
        _draw_widths(right, by_bits)
    return drawn


def _draw_histogram(axes: "Axes", noise: RoundingNoise) -> None:
    axes.set(title="Relative rounding error", xlabel="b = (z − z̃) / z", ylabel="density")
    if not noise.s_b:
        axes.text(0.5, 0.5, "b is the same for all", ha="center", transform=axes.transAxes)
        return
    density, edges = np.histogram(noise.b, 120, density=True)
    axes.stairs(density, edges, fill=True, color=BLUE, alpha=0.8, label="measured")
    b = np.linspace(edges[0], edges[-1], 400)
    fit = np.exp(-((b - noise.b.mean()) ** 2) / (2 * noise.s_b)) / math.sqrt(math.tau * noise.s_b)
    axes.plot(b, fit, color=RED, label=f"Gaussian of variance $S_b$ = {noise.s_b:.2g}")
    axes.set(yscale="log", ylim=(density[density > 0].min() / 2, density.max() * 30))
    axes.legend(loc="upper right")


def _draw_widths(axes: "Axes", by_bits: Mapping[int, Loss | RoundingNoise]) -> None:
    lines: dict[str, dict[int, float]] = {}
    for bits, found in by_bits.items():
        if isinstance(found, Loss):
            figures = {"output error": found.error, "decisions changed": found.changed}
        else:
            figures = {"RMS error": math.sqrt(found.energy_ratio), "$S_b$": found.s_b}
        for name, share in figures.items():
            if share:  # a logarithmic axis has no place for none
                lines.setdefault(name, {})[bits] = 100 * share
    for name, points in lines.items():
        axes.plot(list(points), list(points.values()), "o-", label=name)
    axes.axhline(ERROR_BOUND, color=GREY, linestyle=":", linewidth=1, label=f"{ERROR_BOUND:g}%")
    axes.set(title="Error against width", xlabel="bits", ylabel="percent", yscale="log")
    axes.set_xticks(list(by_bits))
    axes.legend()
