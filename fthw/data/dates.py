"""Finding the column that dates a table's rows. Only the dates' order matters."""

import re
from datetime import UTC, datetime

import numpy as np
import polars as pl
from dateutil import parser

from ..core.arrays import Reals
from .table import Table, is_number, matches

_SAMPLE = 500  # rows that show whether a long table is in order; parsing a date takes 20 µs
_YEAR = r"(1[5-9]|20)\d\d"
_YEAR_FIRST = rf"^{_YEAR}[-/][QW]?\d[-/.:\d TZ]*$"  # if equally long, these sort as text
_DIGITS = rf"^{_YEAR}(0[1-9]|1[0-2])[0-3]\d(\d{{4}}|\d{{6}})?(\.0)?$"  # 20240131
_WITH_YEAR = rf"\b{_YEAR}\b|\d[-/. ]\w+[-/., ]+\d"
_WITHOUT_YEAR = r"\d:\d\d|\b[A-Z][a-z]{2}[- ]\d|\d[- ][A-Z][a-z]{2}\b"
_DATE_NAME = re.compile(r"(?i)(^|[ _])(date|datetime|timestamp)($|[ _])")
_TIME_NAME = re.compile(r"(?i)(time|day|year|epoch)s?($|[ _(\[])")
_OR_NONE = "or give --dates none to take the rows as they come"

Times = tuple[Reals | None, bool]  # a column's times, and whether they count when out of order


def find_dates(
    table: Table, targets: list[int], day_first: bool | None, *, series: bool
) -> tuple[int, Reals] | None:
    """The column, and per row a number that rises with its date. A series must be in order."""
    found, names = [], [*(table.names or ()), *[""] * table.cells.width]
    top = table.cells.head(3).cast(pl.String).fill_null("").get_columns()
    numeric = is_number(pl.concat(top)).reshape(len(top), -1)
    for at in sorted({*range(len(top))} - {*targets}):
        start = "\n".join(top[at])
        if (
            not numeric[at].all()
            and re.search(f"{_WITH_YEAR}|{_WITHOUT_YEAR}", start)
            and table.is_text(at)
        ):
            times, sure = _written_times(table, at, day_first, series)
        else:
            times, sure = _numbered_times(table, at, names[at], start, series)
        if times is not None and np.ptp(times):
            if not _out_of_order(times):
                return at, np.arange(len(times)) * np.sign(times[-1] - times[0])
            found += [(at, times)] if sure or series else []
    if found and series:
        at, times = found[0]
        table.refuse(_out_of_order(times), at, f"is out of order; sort by date, {_OR_NONE}")
    return found[0] if found else None


def _written_times(table: Table, at: int, day_first: bool | None, series: bool) -> Times:
    cells = table.cells.to_series(at)
    sample = cells.gather_every(len(cells) // _SAMPLE + 1)
    if matches(sample, _YEAR_FIRST).all() and cells.str.len_bytes().n_unique() == 1:
        return cells.rank("dense").cast(pl.Float64).to_numpy(), True
    times, has_year = _parse(table, at, sample, day_first), matches(sample, _WITH_YEAR).mean() > 0.5
    if times is None and series and has_year:
        table.refuse(0, at, f"has {cells[0]!r}; write dates like 2024-01-31, {_OR_NONE}")
    if times is not None and len(sample) < len(cells):
        in_order = np.linspace(times[0], times[-1], len(cells))
        times = _parse(table, at, cells, day_first) if _out_of_order(times) else in_order
    return times, bool(has_year)


def _numbered_times(table: Table, at: int, name: str, start: str, series: bool) -> Times:
    """Numbers are dates by their digits or by their column's name."""
    has_digits = re.search(f"(?m){_DIGITS}", start)
    if not (has_digits or _DATE_NAME.search(name) or _TIME_NAME.match(name) or series):
        return None, False
    cells = table.cells[:, [at]].with_columns(
        pl.col(pl.String).str.strip_chars().str.replace(",", ".")
    )
    times = _without_gaps(cells.to_series().cast(pl.Float64, strict=False))
    if times is None or _DATE_NAME.search(name):
        return times, True
    if has_digits and matches(cells.to_series().cast(pl.String), f"{_DIGITS}|^$").all():
        return times, True
    if _TIME_NAME.match(name) and not _out_of_order(times):
        return times, False
    if series and len(times) >= 10 and (np.diff(times) < 0).all():
        table.refuse(0, at, f"falls in every row, like dates newest first; sort by it, {_OR_NONE}")
    return None, False


def _parse(table: Table, at: int, cells: pl.Series, day_first: bool | None) -> Reals | None:
    """Seconds. Where nothing shows if the day comes first, both ways must give the same order."""
    fields = (
        cells.str.extract_groups(r"^\s*(\d\d?)[-/.](\d\d?)[-/.]\d").struct.unnest().cast(pl.Int64)
    )
    first, second = fields.fill_null(0).max().row(0)
    ways = [first > 12] if not first or max(first, second) > 12 else [False, True]
    ways = [day_first] if first and day_first is not None else ways
    distinct, readings = cells.drop_nulls().unique(), []
    for way in ways:
        seconds = pl.Series([_seconds(text, way) for text in distinct], dtype=pl.Float64)
        if (times := _without_gaps(cells.replace_strict(distinct, seconds))) is None:
            return None
        readings.append(times)
    if len({np.argsort(times, kind="stable").tobytes() for times in readings}) > 1:
        problem = "the day or the month may come first; give --dates day-first or month-first"
        table.refuse(0, at, f"has {cells[0]!r}, where {problem}")
    return readings[0]


def _seconds(text: str, day_first: bool) -> float | None:
    try:
        start = datetime(2000, 1, 1, tzinfo=UTC)
        date = parser.parse(
            text, default=start, dayfirst=day_first, tzinfos=lambda _, east: east or 0
        )
    except (ValueError, OverflowError):
        return None
    return date.timestamp()


def _without_gaps(times: pl.Series) -> Reals | None:
    """A row with no date takes its neighbour's. None if most rows have none."""
    times = times.fill_nan(None)
    if times.null_count() * 2 >= len(times):
        return None
    return times.fill_null(strategy="forward").fill_null(strategy="backward").to_numpy()


def _out_of_order(times: Reals) -> int:
    """The first row that goes against the way from the first date to the last, or 0."""
    against = np.diff(times) * (1 if times[-1] >= times[0] else -1) < 0
    return int(against.argmax()) + 1 if against.any() else 0
