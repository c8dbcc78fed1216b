"""The critical bits of a bitstream: those whose flip changes or loses any result."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from ...core.errors import InputError
from ...core.files import PathLike, require_replaceable, starts_with, write_files
from ...core.results import Cells, Result
from ...fpga.ice40_database import place_of
from ..results import CampaignResult
from .flips import NOT_SIMULATED, FlipClass

Range = tuple[int, int]  # under every electrical assumption, and under any

_HEADER = "address,bank,row,column,fault,"
# A bit counts in each figure if this column of its row is above 0.
FIGURES = {
    "critical_low": "least_changed",
    "critical_high": "changed",
    "silent_low": "least_unflagged",
    "silent_high": "unflagged",
}


@dataclass(frozen=True, eq=False)
class CriticalBits(Result):
    """The figures are for configuration bits. A silent one spoils a result and raises no flag.

    `rows` has every bit that is not idle, stored ones included. Sampled counts are estimates.
    """

    bits: int
    simulated: int  # followed to an answer, which for most is that they touch nothing in use
    not_simulated: int
    undocumented: int  # part of the last, and in neither figure
    critical: Range
    silent: Range
    rows: pl.DataFrame
    sampled: bool

    def headline(self) -> str:
        return (
            f"{span(self.critical)} of {self.bits:,} configuration bits are critical, and "
            f"{span(self.silent)} fail silently.\n{self.not_simulated:,} bits were not simulated: "
            f"{self.undocumented:,} are undocumented, and the rest count in the upper figures if "
            "they reach anything that matters."
        )

    def by(self, *columns: str, memory: str | None = "configuration") -> pl.DataFrame:
        """The bits in use and each figure, by any of `site`, `part`, `block`, `x` and `y`."""
        rows = self.rows.filter(pl.col("memory") == memory) if memory else self.rows
        return rows.group_by(columns).agg(_sums()).sort(columns)

    def cells(self) -> Cells:
        table = self.by("part", "block")
        return table.columns, table.rows()

    def save(self, path: PathLike) -> None:
        """Write each critical bit's place in the configuration memory as CSV, for a scrubber."""
        require_list_path(path)
        if self.sampled:
            raise InputError("a list of critical bits needs every bit tried, with no margin")
        rows = self.rows.filter(pl.col("address").is_not_null(), pl.col("changed") > 0).sort(
            "address"
        )
        places = dict(
            zip(("bank", "row", "column"), place_of(rows["address"].to_numpy()), strict=True)
        )
        listed = rows.with_columns(**places).select(
            *_HEADER.split(",")[:-1],
            "part",
            "block",
            certain=pl.col("least_changed") > 0,
            silent=pl.col("unflagged") > 0,
        )
        write_files({Path(path): listed.write_csv()})


def critical_bits(result: CampaignResult) -> CriticalBits:
    """From a campaign on a bitstream."""
    if result.target != "bitstream":
        raise InputError(f"critical bits need a campaign on a bitstream, not on {result.target}")
    rows = result.catalogue.describe(result.sampling.places if result.sampling else slice(None))
    counts = {name: result.signals.get(name, result.changed) for name in FIGURES.values()}
    weight = result.sampling.weight if result.sampling else np.ones(len(result))
    rows = rows.with_columns(weight=weight, **counts).collect()
    configuration = rows.filter(pl.col("memory") == "configuration")

    def count(*classes: FlipClass) -> int:
        return round(
            configuration.filter(pl.col("site").is_in([*map(str, classes)]))["weight"].sum()
        )

    bits, *figures = configuration.select(_sums()).row(0)
    unknown = count(*NOT_SIMULATED)
    return CriticalBits(
        bits=bits,
        simulated=bits - unknown,
        not_simulated=unknown,
        undocumented=count(FlipClass.UNDOCUMENTED),
        critical=(figures[0], figures[1]),
        silent=(figures[2], figures[3]),
        rows=rows.drop_nulls("block"),
        sampled=result.sampling is not None,
    )


def require_list_path(path: PathLike) -> None:
    if Path(path).suffix.lower() != ".csv":
        raise InputError(f"the name of a list of critical bits must end in .csv, not {path}")
    require_replaceable(path, "a list of critical bits", starts_with(_HEADER.encode()))


def span(ends: Range) -> str:
    return " to ".join(dict.fromkeys(f"{end:,}" for end in ends))


def _sums() -> list[pl.Expr]:
    counted = {"bits": pl.lit(True)} | {name: pl.col(x) > 0 for name, x in FIGURES.items()}
    return [
        (pl.col("weight") * x).sum().round().cast(pl.Int64).alias(n) for n, x in counted.items()
    ]
