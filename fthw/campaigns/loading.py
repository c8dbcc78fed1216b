"""A saved campaign as a `CampaignResult` again."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ..core.arrays import Codes
from ..core.errors import InputError
from ..core.files import PathLike
from .result_files import read_about, read_blocks
from .results import CampaignResult, Confirmation, Effect, Places, Sampling, class_columns

_TAIL = len(".b7:sa1")
_NAME = pl.concat_str("head", "tail").alias("fault")


def load_results(path: PathLike) -> CampaignResult:
    """What `CampaignResult.save` or `fthw faults -o` wrote. Its `faults` are their names."""
    try:
        return _build(Path(path))
    except InputError:
        raise
    except (pl.exceptions.PolarsError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged: {str(error).splitlines()[0]}") from None


@dataclass(frozen=True, eq=False, repr=False)
class _Saved(Sequence[str]):
    """A catalogue of the faults at `places` only, or of them all, and the list of their names.

    Names would take more memory than all else, so `rows` has the `head` and the `tail` of each as
    categories: a word's many faults share the one, and many words share the other.
    """

    rows: pl.DataFrame
    places: Codes | None
    origin: dict[str, Any]

    def describe(self, places: Places) -> pl.LazyFrame:
        if self.places is not None and not isinstance(places, slice):
            places = np.searchsorted(self.places, places)
        return self.rows[places].lazy().select(_NAME, pl.exclude("head", "tail"))

    def provenance(self) -> dict[str, Any]:
        return self.origin

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, at: Any) -> Any:
        one = isinstance(at, int | np.integer)
        names = self.rows[[range(len(self))[at]] if one else at].select(_NAME).to_series()
        return names.item() if one else names

    def __iter__(self) -> Iterator[str]:
        return iter(self[:])


def _build(path: Path) -> CampaignResult:
    about = read_about(path)
    count, sampling = about["faults"], about["sampling"]
    sizes = np.array(about.get("class_sizes", [about["samples"]]))  # version 1 has no classes
    by_class = np.empty((len(sizes), count), np.int32)
    counted = ("changed", "failed", "witness", *about["mishaps"], *about["signals"])
    arrays: dict[str, Any] = dict(zip(class_columns(sizes), by_class, strict=False))
    arrays |= {name: np.empty(count, np.int32) for name in (*counted, "place")}
    arrays |= {name: np.empty(count) for name in ("score", *["weight"] * bool(sampling))}
    described = _read(path, about, arrays)
    order = arrays["place"].argsort().astype(np.uint32)
    for array in arrays.values():
        array[:] = array[order]
    places = arrays["place"].astype(np.int64) if sampling else None
    saved = _Saved(described[order], places, about["provenance"])
    if places is not None:
        sampling |= {"interval": tuple(sampling["interval"])}
        sampling = Sampling(places=places, weight=arrays["weight"], **sampling)
    upsets = (saved.rows["site"] == "upset").to_numpy()
    return CampaignResult(
        faults=saved,
        **{name: arrays[name] for name in ("changed", "failed", "witness", "score")},
        **{name: about[name] for name in ("metric", "target", "leaves_out")},
        failed_by_class=by_class.T if len(sizes) > 1 else arrays["failed"][:, None],
        class_sizes=sizes,
        transient=upsets if upsets.any() else None,
        clean_score=math.nan if about["clean_score"] is None else about["clean_score"],
        catalogue=saved,
        mishaps={name: arrays[name] for name in about["mishaps"]},
        signals={name: arrays[name] for name in about["signals"]},
        sampling=sampling,
        confirmation=about["confirmation"] and Confirmation(**about["confirmation"]),
    )


def _read(path: Path, about: dict[str, Any], arrays: dict[str, Any]) -> pl.DataFrame:
    """Fill `arrays` from the columns of their names, and give those that describe the faults."""
    name, kind = pl.col("fault").str, pl.Categorical(pl.Categories.random())
    columns = [
        name.head(-_TAIL).cast(kind).alias("head"),
        name.tail(_TAIL).cast(kind).alias("tail"),
    ]
    columns += [pl.col(each) for each in about["columns"] if each != "fault"]
    if Effect.NEVER_EXCITED in about["outcomes"]:
        columns.append((pl.col("outcome") != str(Effect.NEVER_EXCITED)).alias("excited"))
    types = {name: pl.Series(array[:0]).dtype for name, array in arrays.items()}
    parts, first = [], 0
    for block in read_blocks(path, about):
        for column in block.select(*arrays).cast(pl.Schema(types)):
            if column.name != "score" and column.has_nulls():
                raise ValueError(f"the column {column.name} has empty cells")
            arrays[column.name][first : first + len(block)] = column.to_numpy()
        parts.append(block.select(columns))
        first += len(block)
    return pl.concat(parts)
