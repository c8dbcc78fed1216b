"""Failure rates, from campaigns and an upset rate."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from ..campaigns.loading import load_results
from ..campaigns.results import CampaignResult
from ..campaigns.running import Execution
from ..core.errors import InputError, require_integer
from ..core.files import PathLike, require_replaceable, starts_with, write_files
from ..core.numbers import amount, percent
from ..core.results import Cells, Result
from ..fpga.built import NoBitstream
from ..hdl.exporting import Source
from .exposure import Exposure, Pairs, on_bitstream, without_configuration
from .rates import FIT_HOURS, scrub_hours, time_in_words, upsets_per_hour
from .survival import Hazard

PAIRS, UPSETS = 4096, 2048
Range = tuple[float, float]
_SCRUBS = (1 / 3600, 1 / 60, 1, 24, 24 * 30, math.inf)
_ENDS = "low", "high"
_HEADER = "memory,part,block,bits,"


@dataclass(frozen=True, eq=False)
class Reliability(Result):
    """Each figure is a low and a high end. `upset_rate` is per bit and hour."""

    upset_rate: float
    scrub_hours: float
    configuration: bool  # whether the part has configuration memory that can be upset
    exposure: Exposure
    pairs: Pairs | None

    @property
    def mttf_hours(self) -> Range:
        return self._lives("fails", self.scrub_hours)

    @property
    def fit(self) -> Range:
        """Failures in a billion hours."""
        return _fit(self.mttf_hours)

    @property
    def silent_fit(self) -> Range:
        return _fit(self._lives("silent", self.scrub_hours))

    @property
    def coverage(self) -> Range:
        """Diagnostic coverage: the share of the harmful single upsets that are flagged."""

        def share(detected: str, silent: str) -> float:
            seen, unseen = self._bits(pl.col(detected)), self._bits(pl.col(silent))
            return seen / (seen + unseen) if seen + unseen else 1.0

        low, high = share("detected_low", "silent_high"), share("detected_high", "silent_low")
        return min(low, high), max(low, high)

    @property
    def safe_fraction(self) -> Range:
        """The share of the single upsets in the design's own bits that are harmless or flagged."""
        low, high = (self._bits(pl.col(f"silent_{end}")) for end in ("high", "low"))
        return 1 - low / self._bits(pl.lit(True)), 1 - high / self._bits(pl.lit(True))

    def table(self, *by: str) -> pl.DataFrame:
        """The FMEDA: FIT of single upsets, by `memory`, `part` and `block` or some of those."""
        counted = {
            "total_fit": pl.lit(True),
            "safe_fit_low": ~pl.col("fails_high"),
            "safe_fit_high": ~pl.col("fails_low"),
            **{f"detected_fit_{end}": pl.col(f"detected_{end}") for end in _ENDS},
            **{f"undetected_fit_{end}": pl.col(f"silent_{end}") for end in _ENDS},
        }
        weight, keys = pl.col("weight"), by or ("memory", "part", "block")
        rates = {
            name: (weight * x).sum() * self.upset_rate * FIT_HOURS for name, x in counted.items()
        }
        groups = self.exposure.rows.group_by(keys)
        return groups.agg(bits=weight.sum().round().cast(pl.Int64), **rates).sort(keys)

    def by_scrub(self) -> pl.DataFrame:
        """The share of wrong answers and the mean time to failure, for several scrub intervals."""
        rows = [
            (
                hours,
                *(self._hazard("share", end).share_failed(hours) for end in (0, 1)),
                *self._lives("fails", hours),
            )
            for hours in sorted({*_SCRUBS, self.scrub_hours})
        ]
        names = ["scrub_hours", "wrong_low", "wrong_high", "mttf_hours_low", "mttf_hours_high"]
        return pl.DataFrame(rows, dict.fromkeys(names, pl.Float64), orient="row")

    @property
    def assumptions(self) -> list[str]:
        main = self.exposure.campaigns[0]
        said = [
            f"Upsets strike single bits at random, {self.upset_rate:.3g} a bit and hour in every "
            "kind of memory. A scrub restores every bit and resets the design."
        ]
        if self.configuration:
            said += [
                f"Any changed or lost result among {main.samples:,} counts as a failure, with the "
                "samples at the pace of the serial link. Bits that touch nothing in use are left "
                "out, and the ranges span the electrical assumptions.",
                main.leaves_out,
            ]
        else:
            said.append(
                "The part has no configuration memory that can be upset. A failure is a changed "
                f"decision or a lost result, on any of {main.samples:,} samples for a stored bit."
            )
        if self.pairs:
            said.append(
                f"Of {self.pairs.tried:,} pairs of upsets that are harmless alone, "
                f"{self.pairs.failed:,} failed; the ranges include that share's 95% interval."
            )
        return [*said, "These are estimates for a safety case, not a certification."]

    def headline(self) -> str:
        scrub = (
            "no scrub"
            if math.isinf(self.scrub_hours)
            else f"a scrub every {time_in_words(self.scrub_hours)}"
        )
        coverage, safe = between(self.coverage, percent), between(self.safe_fraction, percent)
        return (
            f"{between(self.fit)} FIT with {scrub}, of which {between(self.silent_fit)} silent.\n"
            f"Mean time to failure {between(self.mttf_hours)} hours; diagnostic coverage "
            f"{coverage}; safe failure fraction {safe}."
        )

    def cells(self) -> Cells:
        table = self.table()
        return table.columns, table.rows()

    def save(self, path: PathLike) -> None:
        """Write the FMEDA as CSV."""
        require_fmeda_path(path)
        write_files({Path(path): self.table().write_csv()})

    def _bits(self, counted: pl.Expr) -> float:
        return self.exposure.rows.select((pl.col("weight") * counted).sum()).item()

    def _lives(self, figure: str, scrub: float) -> Range:
        return self._hazard(figure, 1).mean_life(scrub), self._hazard(figure, 0).mean_life(scrub)

    def _hazard(self, figure: str, end: int) -> Hazard:
        """A one-cycle upset seldom lasts until a scrub, so only the high share counts it."""
        counted = pl.col(f"{figure}_{_ENDS[end]}")
        counted = counted * pl.col("lasting") if (figure, end) == ("share", 0) else counted
        fatal = self._bits(counted) * self.upset_rate
        if self.pairs is None:
            return Hazard(fatal)
        tried, failed, silent, share = self.pairs
        chance = _interval(silent if figure == "silent" else failed, tried)[end]
        chance *= share * tried / failed if figure == "share" and failed else 1
        return Hazard(
            fatal, float(self.exposure.harmless["weight"].sum()) * self.upset_rate, chance
        )


def reliability(
    design: Source,
    x: Any,
    y: Any = None,
    *,
    upset_rate: str,
    scrub: str | float | None = None,
    configuration: bool = True,
    results: CampaignResult | PathLike | None = None,
    pairs: int = PAIRS,
    upsets: int = UPSETS,
    tolerance: Any = None,
    task: str | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    checkpoints: PathLike | None = None,
) -> Reliability:
    """Failure rates for a folder built for the iCE40, or for any design without `configuration`.

    `upset_rate` is such as "1e-7/day", "4e-9/hour" or "75 FIT/Mbit", and `scrub` such as "60s".
    `results` is a campaign on this bitstream, which is then not run again. `upsets` flip-flops
    are upset, and if the design is protected, `pairs` of bits are flipped together.
    """
    rate, hours = upsets_per_hour(upset_rate), scrub_hours(scrub)
    pairs = require_integer("pairs", pairs, 1)
    plan = Execution(seed=seed, workers=workers, scheduler=scheduler, checkpoints=checkpoints)
    options = {"upsets": require_integer("upsets", upsets, 1), "tolerance": tolerance, "task": task}
    if configuration:
        saved = (
            results
            if results is None or isinstance(results, CampaignResult)
            else load_results(results)
        )
        try:
            exposure = on_bitstream(design, x, y, saved, plan, seed=seed, **options)
        except NoBitstream as error:
            immune = "if the part's configuration cannot be upset, give --no-configuration"
            raise InputError(f"{error}, or, {immune}") from None
    elif results is not None:
        raise InputError("saved results serve only for the configuration memory")
    else:
        exposure = without_configuration(design, x, y, plan, **options)
    tried = exposure.pairs(pairs, seed) if exposure.injector.design.protection else None
    return Reliability(rate, hours, configuration, exposure, tried)


def require_fmeda_path(path: PathLike) -> None:
    if Path(path).suffix.lower() != ".csv":
        raise InputError(f"the name of an FMEDA must end in .csv, not {path}")
    require_replaceable(path, "an FMEDA from fthw", starts_with(_HEADER.encode()))


def between(ends: Range, words: Any = amount) -> str:
    return " to ".join(dict.fromkeys(map(words, ends)))


def _fit(lives: Range) -> Range:
    return FIT_HOURS / lives[1], FIT_HOURS / lives[0]


def _interval(count: int, tried: int) -> Range:
    """Clopper and Pearson's, at 95%."""
    from scipy.special import betaincinv  # slow to load

    low = betaincinv(count, tried - count + 1, 0.025) if count else 0
    return float(low), float(betaincinv(count + 1, tried - count, 0.975) if count < tried else 1)
