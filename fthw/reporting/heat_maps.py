"""Where in a design the harm lies: `failure_sum` by bank, bit and neuron."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from ..campaigns.results import CampaignResult
from ..core.arrays import Reals
from ..core.plotting import figure
from ..design.design import Design
from ..design.sites import Bank, SiteKind

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_WIDTH = 10
_MOST_COLUMNS = 256  # more would be thinner than a pixel, and a bad neuron could vanish
_HARMLESS = "#e9edf2"


def bit_map(design: Design, result: CampaignResult) -> "Figure":
    """A row per bank and a column per bit, with each row's total."""
    groups = result.summary("bank", "bit")
    banks = _banks(design, groups)
    grid = np.full((len(banks), max(bank.word.bits for bank in banks)), np.nan)
    for row, bank in zip(grid, banks, strict=True):
        mine = groups.filter(pl.col("bank") == bank.label)
        row[mine["bit"].to_numpy()] = mine["failure_sum"].to_numpy()
    with figure(_WIDTH, 0.9 + 0.24 * max(len(banks), 5)) as drawn:
        axes = drawn.subplots()
        image = _draw(axes, grid, [grid], origin="upper")
        axes.set_xticks(range(0, grid.shape[1], 1 + grid.shape[1] // 36))
        axes.set_yticks(range(len(banks)), [bank.label for bank in banks])
        axes.hlines(np.arange(len(banks)) - 0.5, -0.5, grid.shape[1] - 0.5, "white", linewidth=1.5)
        axes.vlines(np.arange(grid.shape[1]) - 0.5, -0.5, len(banks) - 0.5, "white", linewidth=1.5)
        totals = axes.secondary_yaxis("right")
        totals.set_yticks(range(len(banks)), [f"{sum_:,.2f}" for sum_ in np.nansum(grid, axis=1)])
        totals.set_frame_on(False)
        totals.tick_params(length=0)
        axes.set_xlabel("bit (0 is the lowest)")
        axes.set_title("total", loc="right", x=1.045, fontsize=9, fontweight="normal")
        _legend(drawn, image, [axes])
    return drawn


def neuron_maps(design: Design, result: CampaignResult) -> "Figure | None":
    """A panel for the inputs, and for each layer's weights and outputs: bits against neurons."""
    panels: list[tuple[Bank, str, Reals]] = []
    for index, kinds in (("input", ["input"]), ("neuron", ["weight", "neuron"])):
        groups = result.summary("bank", index, "bit")
        for bank in _banks(design, groups):
            if bank.kind in kinds and not bank.key.copy and bank.shape[0] > 1:
                mine = groups.filter(pl.col("bank") == bank.label)
                grid = np.full((bank.word.bits, bank.shape[0]), np.nan)
                grid[mine["bit"].to_numpy(), mine[index].to_numpy()] = mine[
                    "failure_sum"
                ].to_numpy()
                panels.append((bank, index, grid))
    if not panels:
        return None
    # The inputs take a row to themselves, so that each layer's two panels stand side by side.
    names = [bank.label for bank, *_ in panels]
    lone = int(panels[0][0].kind is SiteKind.INPUT)
    layout: Any = [names[:1] * 2] * lone + [
        (names[at : at + 2] * 2)[:2] for at in range(lone, len(names), 2)
    ]
    with figure(_WIDTH, 0.2 + 1.65 * len(layout)) as drawn:
        mosaic, grids, image = drawn.subplot_mosaic(layout), [grid for *_, grid in panels], None
        for bank, index, grid in panels:
            axes, (bits, columns) = mosaic[bank.label], grid.shape
            share = -(-columns // _MOST_COLUMNS)
            shown = np.fmax.reduceat(grid, range(0, columns, share), axis=1)
            extent = (-0.5, shown.shape[1] * share - 0.5, -0.5, bits - 0.5)
            image = _draw(axes, shown, grids, origin="lower", extent=extent)
            axes.locator_params(integer=True, min_n_ticks=1)
            axes.set_yticks(sorted({0, bits // 2, bits - 1}))
            worst = f" (each column is the worst of {share})" if share > 1 else ""
            axes.set(title=bank.label, xlabel=index + worst, ylabel="bit")
        _legend(drawn, image, list(mosaic.values()))
    return drawn


def _banks(design: Design, groups: pl.DataFrame) -> list[Bank]:
    present = set(groups["bank"].unique())
    return [bank for bank in design.sites.banks if bank.label in present]


def _draw(axes: "Axes", grid: Reals, alike: list[Reals], **options: Any) -> Any:
    """On one logarithmic scale with the grids `alike`. No harm is grey, and no fault is blank."""
    from matplotlib import colormaps
    from matplotlib.colors import LinearSegmentedColormap, LogNorm

    values = np.concatenate([each[each > 0] for each in alike])
    low, high = (values.min(), values.max()) if len(values) else (0.1, 1)
    low = min(low, high / 10)
    shades = colormaps["YlOrRd"](np.linspace(0.1, 1, 16))
    colours = LinearSegmentedColormap.from_list("harm", shades).with_extremes(under=_HARMLESS)
    axes.grid(False)
    axes.set_frame_on(False)
    axes.tick_params(length=0)
    shown, norm = np.where(grid == 0, low / 100, grid), LogNorm(0.999 * low, high)
    return axes.imshow(shown, colours, norm, aspect="auto", interpolation="none", **options)


def _legend(drawn: "Figure", image: Any, axes: list["Axes"]) -> None:
    height = drawn.get_figheight()
    shrink = min(1, 3 / height)
    bar = drawn.colorbar(image, ax=axes, format="{x:g}", pad=0.02, shrink=shrink, aspect=16)
    bar.set_label("failure_sum (grey: none)")
    bar.minorticks_off()
    bar.ax.set_frame_on(False)
