"""A campaign's result as a CSV or Parquet file.

Both hold the same plain table, worst fault first. `place` is a row's position in the list of
faults. What belongs to no one fault is a JSON object in the first cell of the column `about`, so
that any program reads the file with no options, and sorting it in a spreadsheet loses nothing.
"""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ..core.errors import InputError, ToolError
from ..core.files import PathLike, replacing, require_replaceable
from .results import CampaignResult, Confirmation, Effect, Places, Sampling, class_columns

VERSION = 2

_COUNTS = ("changed", "failed", "witness")
_FACTS = ("metric", "target", "leaves_out")
_OWN_COLUMNS = {"fault", "outcome", *_COUNTS, "place", "about"}


def require_writable(path: PathLike) -> None:
    """Refuse, before any work, a path that results cannot or may not be saved to."""
    _is_csv(Path(path))
    require_replaceable(path, "fthw's results, with no other columns", _is_untouched)


def save_results(result: CampaignResult, path: PathLike) -> None:
    require_writable(path)
    order, sampling = result.ranking(), result.sampling
    rows = result.table(order).with_columns(place=sampling.places[order] if sampling else order)
    described = rows.columns[: rows.columns.index("outcome")]
    about = {name: getattr(result, name) for name in _FACTS} | {
        "version": VERSION,
        "faults": len(result),
        "samples": result.samples,
        "class_sizes": result.class_sizes.tolist(),
        "failure_sum": result.failure_sum,
        "clean_score": None if math.isnan(result.clean_score) else result.clean_score,
        "outcomes": result.outcomes,
        "mishaps": list(result.mishaps),
        "signals": list(result.signals),
        "columns": {name: _type_name(rows[name].dtype) for name in described},
        "sampling": sampling
        and {
            name: getattr(sampling, name) for name in ("population", "interval", "margin", "seed")
        },
        "confirmation": result.confirmation and asdict(result.confirmation),
        "provenance": result.catalogue.provenance(),
    }
    rows = rows.with_columns(
        about=pl.Series([json.dumps(about)]).extend_constant(None, len(rows) - 1)
    )
    with replacing(path) as scratch:
        try:
            (rows.write_csv if _is_csv(Path(path)) else rows.write_parquet)(scratch)
        except (pl.exceptions.PolarsError, OSError) as error:
            raise ToolError(f"cannot write {path}: {str(error).splitlines()[0]}") from None


def load_results(path: PathLike) -> CampaignResult:
    """What `CampaignResult.save` or `fthw faults -o` wrote. Its `faults` are their names."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"there is no results file {path}")
    if not _is_ours(path):
        raise InputError(f"{path} is not a file of results from `fthw faults`, or is truncated")
    try:
        rows = _scan(path).collect()
        about = json.loads(rows["about"].drop_nulls()[0])
        if about["version"] > VERSION:
            raise InputError(f"{path} has version {about['version']}; upgrade fthw")
        if len(rows) != about["faults"]:
            raise InputError(f"{path} has {len(rows):,} of its {about['faults']:,} rows")
        return _build(rows.cast({"place": pl.Int64}).sort("place"), about)
    except InputError:
        raise
    except (pl.exceptions.PolarsError, ValueError, LookupError, TypeError) as error:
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
    columns = [pl.col(name).cast(_type(kind)) for name, kind in about["columns"].items()]
    if Effect.NEVER_EXCITED in about["outcomes"]:
        columns.append((pl.col("outcome") != str(Effect.NEVER_EXCITED)).alias("excited"))
    described = rows.select(columns)
    names: Any = described["fault"]
    sizes = np.array(about.get("class_sizes", [about["samples"]]))  # version 1 has no classes
    by_class = [column(name, pl.Int32) for name in class_columns(sizes) or ["failed"]]
    upsets = (rows["site"] == "upset").to_numpy()
    return CampaignResult(
        faults=names,
        **{name: column(name, pl.Int32) for name in _COUNTS},
        **{name: about[name] for name in _FACTS},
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


def _type_name(kind: pl.DataType) -> str | list[str]:
    return kind.categories.to_list() if isinstance(kind, pl.Enum) else str(kind)


def _type(name: str | list[str]) -> Any:
    return pl.Enum(name) if isinstance(name, list) else vars(pl)[name]


def _is_csv(path: Path) -> bool:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"the name of a results file must end in .csv or .parquet, not {path}")
    return path.suffix.lower() == ".csv"


def _scan(path: Path) -> pl.LazyFrame:
    if _is_csv(path):
        return pl.scan_csv(path, infer_schema=False, glob=False)
    return pl.scan_parquet(path, glob=False)


def _is_ours(path: Path) -> bool:
    try:
        return _OWN_COLUMNS.issubset(_scan(path).collect_schema())
    except pl.exceptions.PolarsError:
        return False


def _is_untouched(path: Path) -> bool:
    """Whether these are results to which the user has added no column."""
    try:
        about = json.loads(_scan(path).select("about").drop_nulls().head(1).collect().item())
        written = {*_OWN_COLUMNS, "score", "worst_share", "weight"}
        written |= {*about["columns"], *about["mishaps"], *about["signals"]}
        written |= {*class_columns(np.array(about.get("class_sizes", [])))}
        return written.issuperset(_scan(path).collect_schema())
    except (pl.exceptions.PolarsError, ValueError, LookupError, TypeError):
        return False
