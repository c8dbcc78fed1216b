"""Where the harm lies: by bank, bit and neuron, and on the chip."""

from dataclasses import replace

import numpy as np
import polars as pl

from ..campaigns.configuration.critical import CriticalBits
from ..campaigns.results import CampaignResult
from ..core.arrays import Reals
from ..design.design import Design
from ..design.sites import Bank
from ..fpga.ice40_database import Tile, database
from .charts import SHADES, Axis, HeatMap

_MOST_COLUMNS = 128  # more would be too thin for a phone, and a bad neuron could vanish


def bit_map(design: Design, result: CampaignResult) -> HeatMap:
    """A row per bank and a column per bit, with each row's total."""
    groups = result.summary("bank", "bit")
    banks = _banks(design, groups)
    grid = np.full((len(banks), max(bank.word.bits for bank in banks)), np.nan)
    for row, bank in zip(grid, banks, strict=True):
        mine = groups.filter(pl.col("bank") == bank.label)
        row[mine["bit"].to_numpy()] = mine["failure_sum"].to_numpy()
    rows = Axis("", {at: bank.label for at, bank in enumerate(banks)}, len(banks) - 0.5, -0.5)
    bits = Axis.counting("bit (0 is the lowest)", grid.shape[1], 8)
    totals = [f"{total:,.2f}" for total in np.nansum(grid, axis=1)]
    return HeatMap("", bits, rows, grid, _logarithmic([grid]), totals)


def neuron_maps(design: Design, result: CampaignResult) -> list[HeatMap]:
    """For the inputs, and for each layer's weights and outputs: bits against neurons."""
    panels: list[tuple[str, Axis, Axis, Reals]] = []
    for index, kinds in (("input", ["input"]), ("neuron", ["weight", "neuron"])):
        groups = result.summary("bank", index, "bit")
        for bank in _banks(design, groups):
            bits, columns = bank.word.bits, bank.shape[0]
            if bank.kind not in kinds or bank.key.copy or columns == 1:
                continue
            mine = groups.filter(pl.col("bank") == bank.label)
            grid, share = np.full((bits, columns), np.nan), -(-columns // _MOST_COLUMNS)
            grid[mine["bit"].to_numpy(), mine[index].to_numpy()] = mine["failure_sum"].to_numpy()
            shown = np.fmax.reduceat(grid[::-1], range(0, columns, share), axis=1)
            name = index + f" (each column is the worst of {share})" * (share > 1)
            x = replace(Axis.counting(name, columns), end=shown.shape[1] * share - 0.5)
            panels.append((bank.label, x, Axis.counting("bit", bits, 4), shown))
    scale = _logarithmic([grid for *_, grid in panels])
    return [HeatMap(*panel, scale) for panel in panels]


def floor_plans(found: CriticalBits) -> list[HeatMap]:
    """For the core and for the link, each tile's critical bits under the worst assumption."""
    tiles, groups = database().tiles, found.by("part", "x", "y").drop_nulls()
    width, height = tiles.shape
    scale = _logarithmic([groups["critical_high"].to_numpy()])
    rams, dsps = (
        " and ".join(map(str, np.flatnonzero((tiles == kind).any(axis=1))))
        for kind in (Tile.RAM_BOTTOM, Tile.DSP0)
    )
    columns = Axis.counting(f"x: RAM at {rams}, multipliers at {dsps}", width)
    plans = []
    for (part,), mine in sorted(groups.partition_by("part", as_dict=True).items()):
        grid = np.where(tiles == Tile.NONE, np.nan, 0)
        grid[mine["x"].to_numpy(), mine["y"].to_numpy()] = mine["critical_high"].to_numpy()
        plans.append(HeatMap(part, columns, Axis.counting("y", height), grid.T[::-1], scale))
    return plans


def _banks(design: Design, groups: pl.DataFrame) -> list[Bank]:
    present = set(groups["bank"].unique())
    return [bank for bank in design.sites.banks if bank.label in present]


def _logarithmic(grids: list[Reals]) -> Reals:
    values = np.concatenate([[], *(grid[grid > 0] for grid in grids)])
    low, high = (values.min(), values.max()) if len(values) else (0.1, 1)
    return np.geomspace(low, max(high, 10 * low), SHADES + 1)
