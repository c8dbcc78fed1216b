"""A campaign's result as a CSV or Parquet file.

Both hold the same plain table, worst fault first. `place` is a row's position in the list of
faults. What belongs to no one fault is a JSON object in the first cell of the column `about`, so
that any program reads the file with no options, and sorting it in a spreadsheet loses nothing.
"""

import hashlib
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from ..core.errors import InputError, ToolError
from ..core.files import PathLike, replacing, require_replaceable

VERSION = 2
_OWN_COLUMNS = {"fault", "outcome", "changed", "failed", "witness", "place", "about"}
_BLOCK_BYTES, _BLOCK_ROWS = 1 << 22, 1 << 17  # of CSV, and of Parquet


def require_writable(path: PathLike) -> None:
    """Refuse, before any work, a path that results cannot or may not be saved to."""
    _is_csv(Path(path))
    require_replaceable(path, "fthw's results, with no other columns", _is_untouched)


def write_table(path: PathLike, rows: pl.DataFrame, about: dict[str, Any]) -> None:
    require_writable(path)
    described = rows.columns[: rows.columns.index("outcome")]
    types = {name: _type_name(rows[name].dtype) for name in described}
    about |= {"version": VERSION, "faults": len(rows), "columns": types, "header": rows.columns}
    first = pl.Series([json.dumps(about | {"sha256": _hash(about)})])
    rows = rows.with_columns(about=first.extend_constant(None, len(rows) - 1))
    with replacing(path) as scratch:
        try:
            if _is_csv(Path(path)):
                rows.write_csv(scratch)
            else:  # by way of memory, since polars may hide why a write to disk failed
                rows.write_parquet(packed := io.BytesIO())
                scratch.write_bytes(packed.getbuffer())
        except OSError as error:
            raise ToolError(f"cannot write {path}: {str(error).splitlines()[0]}") from None


def read_about(path: Path) -> dict[str, Any]:
    """What the column `about` holds, checked."""
    if not path.is_file():
        raise InputError(f"there is no results file {path}")
    if not _is_ours(path):
        raise InputError(f"{path} is not a file of results from `fthw faults`, or is truncated")
    about = _about(path)
    if about["version"] > VERSION:
        raise InputError(f"{path} has version {about['version']}; upgrade fthw")
    if about.pop("sha256", None) != _hash(about) and about["version"] != 1:
        raise InputError(f"{path} is damaged: the text in its column `about` has changed")
    return about


def read_blocks(path: Path, about: dict[str, Any]) -> Iterator[pl.DataFrame]:
    """The rows in the file's order, a few at a time, since there may be millions."""
    types, count = {name: _type(kind) for name, kind in about["columns"].items()}, 0
    for block in _blocks(path):
        count += len(block)
        if count <= about["faults"]:
            yield block.cast(types)
    if count != about["faults"]:
        raise InputError(f"{path} has {count:,} of its {about['faults']:,} rows")


def _blocks(path: Path) -> Iterator[pl.DataFrame]:
    """polars would map a whole CSV file into memory, so it is given the text in pieces."""
    if _is_csv(path):
        with path.open("rb") as file:
            header = _whole_rows(file, 0)
            while text := _whole_rows(file, _BLOCK_BYTES):
                yield pl.read_csv(header + text, infer_schema=False)
    else:
        rows = _scan(path)
        for first in range(0, rows.select(pl.len()).collect().item(), _BLOCK_ROWS):
            yield rows.slice(first, _BLOCK_ROWS).collect()


def _whole_rows(file: BinaryIO, size: int) -> bytes:
    """A line break inside quotes, as in a note that a user added, does not end a row."""
    parts, quotes = [], 0
    while part := file.read(size) + file.readline():
        parts.append(part)
        if (quotes := quotes + part.count(b'"')) % 2 == 0:
            break
    return b"".join(parts)


def _hash(about: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(about).encode()).hexdigest()


def _about(path: Path) -> dict[str, Any]:
    for block in _blocks(path):
        for text in block["about"].drop_nulls():
            return json.loads(text)
    raise ValueError("its column `about` is empty")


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
        about = _about(path)
        written = {*_OWN_COLUMNS, "score", "weight", *about.get("header", ())}
        written |= {*about["columns"], *about["mishaps"], *about["signals"]}  # for version 1
        return written.issuperset(_scan(path).collect_schema())
    except (pl.exceptions.PolarsError, ValueError, LookupError, TypeError):
        return False
