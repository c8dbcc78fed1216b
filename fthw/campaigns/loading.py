"""A saved campaign as a `CampaignResult` again."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ..core.errors import InputError
from ..core.files import PathLike
from .result_files import read_table
from .results import CampaignResult, Confirmation, Effect, Places, Sampling, class_columns


def load_results(path: PathLike) -> CampaignResult:
    """What `CampaignResult.save` or `fthw faults -o` wrote. Its `faults` are their names."""
    try:
        return _build(*read_table(Path(path)))
    except InputError:
        raise
    except (pl.exceptions.PolarsError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged: {str(error).splitlines()[0]}") from None


@dataclass(frozen=True, eq=False)
class _Saved:
    """A catalogue of the faults at `places` only."""

    rows: pl.DataFrame
    places: np.ndarray
    origin: dict[str, Any]

    def describe(self, places: Places) -> pl.LazyFrame:
        at = places if isinstance(places, slice) else np.searchsorted(self.places, places)
        return self.rows[at].lazy()

    def provenance(self) -> dict[str, Any]:
        return self.origin


def _build(rows: pl.DataFrame, about: dict[str, Any]) -> CampaignResult:
    def column(name: str, kind: type[pl.DataType]) -> np.ndarray:
        if name != "score" and rows[name].has_nulls():
            raise ValueError(f"the column {name} has empty cells")
        return rows[name].cast(kind).to_numpy(writable=True)

    places, sampling = column("place", pl.Int64), about["sampling"]
    if sampling:
        sampling |= {"interval": tuple(sampling["interval"])}
        sampling = Sampling(places=places, weight=column("weight", pl.Float64), **sampling)
    columns = [pl.col(name) for name in about["columns"]]
    if Effect.NEVER_EXCITED in about["outcomes"]:
        columns.append((pl.col("outcome") != str(Effect.NEVER_EXCITED)).alias("excited"))
    described = rows.select(columns)
    names: Any = described["fault"]
    sizes = np.array(about.get("class_sizes", [about["samples"]]))  # version 1 has no classes
    by_class = [column(name, pl.Int32) for name in class_columns(sizes) or ["failed"]]
    upsets = (rows["site"] == "upset").to_numpy()
    return CampaignResult(
        faults=names,
        **{name: column(name, pl.Int32) for name in ("changed", "failed", "witness")},
        **{name: about[name] for name in ("metric", "target", "leaves_out")},
        failed_by_class=np.column_stack(by_class),
        class_sizes=sizes,
        transient=upsets if upsets.any() else None,
        score=column("score", pl.Float64),
        clean_score=math.nan if about["clean_score"] is None else about["clean_score"],
        catalogue=_Saved(described, places, about["provenance"]),
        mishaps={name: column(name, pl.Int32) for name in about["mishaps"]},
        signals={name: column(name, pl.Int32) for name in about["signals"]},
        sampling=sampling,
        confirmation=about["confirmation"] and Confirmation(**about["confirmation"]),
    )
