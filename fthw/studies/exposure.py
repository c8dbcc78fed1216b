"""Every bit that an upset can strike, with what the upset does: the ground for failure rates."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ..campaigns.gates.injector import GateInjector
from ..campaigns.injector import Injector
from ..campaigns.results import CampaignResult
from ..campaigns.running import Execution, open_injector
from ..core.errors import InputError
from ..core.progress import waiting
from ..design.sites import SiteKind
from ..hdl.exporting import Source

_SHORT_SAMPLES = 32  # for what is simulated cycle by cycle, or fault by fault
Ends = tuple[Any, Any]  # under the mildest assumption, and under the worst


class Pairs(NamedTuple):
    """Two upsets at once, each harmless alone."""

    tried: int
    failed: int
    silent: int
    share: float  # of the results that a pair gets wrong, on average


@dataclass(frozen=True, eq=False)
class Exposure:
    """A row stands for `weight` bits. A `lasting` upset stays until a scrub.

    `fails`, `silent`, `detected` and the `share` of wrong answers have a `_low` and a `_high`
    column each.
    """

    rows: pl.DataFrame
    campaigns: list[CampaignResult]
    injector: Injector  # of the lasting upsets

    @property
    def harmless(self) -> pl.DataFrame:
        return self.rows.filter("lasting", ~pl.col("fails_high"))

    def pairs(self, count: int, seed: int) -> Pairs | None:
        harmless, random = self.harmless, np.random.default_rng(seed)
        if len(harmless) < 2 or not count:
            return None
        weights = harmless["weight"].to_numpy()
        drawn = random.choice(len(harmless), (count, 2), p=weights / weights.sum())
        names = harmless["fault"].to_numpy()[drawn[drawn[:, 0] != drawn[:, 1]]]
        judge = self.injector.judge.take(self.injector.judge.evenly(_SHORT_SAMPLES))
        with waiting("Trying pairs of upsets"):
            spoilt, unflagged, failed = self.injector.try_pairs(judge, names)
        share = float(failed.sum()) / count / len(judge)
        return Pairs(count, int(np.count_nonzero(spoilt)), int(np.count_nonzero(unflagged)), share)


def on_bitstream(
    design: Source, x: Any, y: Any, saved: CampaignResult | None, plan: Execution, **options: Any
) -> Exposure:
    """A saved campaign spares all but the one-cycle upsets."""
    injector: Any = open_injector(
        design, x, y, on="bitstream", sites=None if saved is None else "upset", **options
    )
    if saved is not None:
        _require_whole(saved, injector)
    results = [plan.run(injector), *([] if saved is None else [saved])]
    parts = []
    for result in results:
        rows = result.table().drop_nulls("block")
        rows = rows.filter(pl.col("site") != "upset") if result is saved else rows
        flip_flop = pl.col("memory") == "flip-flop"
        each = pl.when(flip_flop).then(len(injector.chip.flip_flops) / flip_flop.sum()).otherwise(1)
        parts.append(
            _rows(
                rows.with_columns(
                    weight=each * pl.coalesce("^weight$", 1), lasting=pl.col("site") != "upset"
                ),
                fails=(pl.col("least_changed"), pl.col("changed")),
                silent=(pl.col("least_unflagged"), pl.col("unflagged")),
                detected=(pl.col("least_changed") * (pl.col("unflagged") == 0), pl.col("caught")),
                share=(pl.col("least_failed") / result.samples, pl.col("failed") / result.samples),
            )
        )
    return Exposure(pl.concat(parts), results[::-1], injector)


def without_configuration(
    design: Source, x: Any, y: Any, plan: Execution, *, upsets: int, **options: Any
) -> Exposure:
    """A buffer's bit may be overwritten before it is read, so the lower figures leave those out."""
    sites = [kind for kind in SiteKind if kind is not SiteKind.LANE]
    words = open_injector(design, x, y, kinds="flip", sites=sites, **options)
    short = words.judge.take(words.judge.evenly(_SHORT_SAMPLES))
    gates = GateInjector(
        words.design, short, verilog=words.verilog, kinds=(), upsets=upsets, seed=plan.seed
    )
    results = [plan.run(words), plan.run(gates)]
    lasting = pl.col("site").is_in([str(SiteKind.WEIGHT), str(SiteKind.BIAS)])
    stored = (
        results[0]
        .table()
        .with_columns(
            memory=pl.lit("memory"),
            block=pl.col("bank").cast(pl.String).str.replace(r"\.copy\d", ""),
            weight=1,
            lasting=lasting,
        )
    )
    flip_flops = (
        results[1]
        .table()
        .with_columns(
            memory=pl.lit("flip-flop"),
            weight=len(gates.netlist.flip_flops) / pl.len(),
            lasting=False,
        )
    )
    tables = [(flip_flops, pl.lit(1), results[1])]
    if not words.design.unrolled:  # whose words are all flip-flops
        tables.insert(0, (stored, lasting, results[0]))
    parts = [
        _rows(
            rows.with_columns(part=pl.lit("core")),
            **{
                name: (column * certain, column)
                for name, column in {
                    "fails": pl.col("failed"),
                    "silent": pl.col("silent"),
                    "detected": pl.col("failed") * (pl.col("silent") == 0),
                    "share": pl.col("failed") / result.samples,
                }.items()
            },
        )
        for rows, certain, result in tables
    ]
    return Exposure(pl.concat(parts), results, words)


def _rows(table: pl.DataFrame, **figures: Ends) -> pl.DataFrame:
    ends = {
        f"{name}_{end}": value.cast(pl.Float64) if name == "share" else value > 0
        for name, pair in figures.items()
        for end, value in zip(("low", "high"), pair, strict=True)
    }
    named = pl.col("fault", "memory", "part", "block").cast(pl.String)
    return table.select(named, pl.col("weight").cast(pl.Float64), "lasting", **ends)


def _require_whole(saved: CampaignResult, injector: Injector) -> None:
    if saved.target != "bitstream" or saved.catalogue.provenance() != injector.provenance():
        raise InputError(
            "the saved campaign is not of this bitstream on these samples; run it again"
        )
    if "unused" not in saved.summary("site")["site"]:
        raise InputError("the saved campaign tried only some classes of bit; run it again")
