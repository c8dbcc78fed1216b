"""Delimited text as a table, without the titles, comments, notes and margins around it."""

import csv
import re
from contextlib import suppress
from itertools import islice
from statistics import mode

import numpy as np
import polars as pl

from ..core.errors import InputError
from ..core.progress import log
from .columns import require_size
from .header import find_header
from .table import Table, is_number, matches

_HEAD_ROWS = 100
_TOTAL = re.compile(r"(?i)((grand |sub)?totals?|sum|mean|average):?")
_SEPARATORS = "\t;|,"  # a comma comes last since it may be a decimal mark


def parse_table(
    text: str,
    where: str,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
) -> Table:
    given, separator = separator, separator or _sniff(text)
    if separator == " ":
        text = _single_spaced(text)
    elif f'{separator} "' in text:  # polars sees a quote only at the very start of a cell
        text = text.replace(f'{separator} "', f'{separator}"')
    reader = csv.reader((line[0] for line in re.finditer(r".*\n|.+", text)), delimiter=separator)
    filled = (
        (reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()
    )
    head = dict(islice(filled, _HEAD_ROWS))
    if not head:
        raise InputError(f"{where} is empty")
    lines = [",".join(row) for row in head.values()]
    if separator == "," and not given and _may_be_one_column(lines):
        raise InputError(
            f"{where} has two columns, or one with decimal commas; give --separator , or ';'"
        )
    width = max(map(len, head.values()))
    require_size(text.count("\n"), width, where)
    names, skipped = find_header(head, width, where, header)

    cells = _read_cells(text.split("\n", skipped)[-1], separator, width, where)
    rows = np.arange(len(cells)) + skipped + 1
    keep = _data_rows(cells, names, where, rows)
    cells, rows = cells.filter(keep), rows[keep]
    columns, index = _data_columns(cells, names, where, rows)
    kept_names = tuple(" ".join(names[at].split()) for at in columns) if names else None
    places = np.array(columns + index) + 1
    cells = cells[:, columns + index]
    return Table(len(columns), kept_names, where, cells, rows, places, decimal, separator == ";")


def _sniff(text: str) -> str:
    """The separator, from lines that are too far down to be a title and too far up to be notes."""
    lines = [line[0] for line in islice(re.finditer(r"(?m)^(?!#( |$)).*\S.*", text), _HEAD_ROWS)]
    middle = lines[len(lines) // 2 :][: len(lines) // 4 or 1]
    sample = [re.sub('".*?"', "_", line) for line in middle]  # quoted text may hold anything
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    for count in len(sample), 1:  # rows of unequal length are read too, to name the one at fault
        with suppress(csv.Error):
            return sniffer.sniff("\n".join(sample[:count]), _SEPARATORS).delimiter
    return " " if sample and re.search(r" [-+.\d]|\d ", sample[0].strip()) else ","


def _single_spaced(text: str) -> str:
    """Also blanks the comments. A # is a label if as many numbers follow it as in other rows."""
    lines = [" ".join(line.split()) for line in text.split("\n")]
    gaps = [line.count(" ") for line in lines[:_HEAD_ROWS] if line and line[0] != "#"]
    labelled = re.compile(rf"#( [-+.\d]\S*){{{mode(gaps or [0])}}}")
    return "\n".join(
        "" if line[:2] == "# " and not labelled.fullmatch(line) else line for line in lines
    )


def _may_be_one_column(lines: list[str]) -> bool:
    """Whether every number is like 3,14, under one name or with a telling zero as in 3,05."""
    numbers = [line for line in lines if re.fullmatch(r"[-+]?\d+(,\d+([eE][-+]?\d+)?)?", line)]
    above = lines[: len(lines) - len(numbers)]
    if numbers != lines[len(above) :] or "," not in "".join(numbers):
        return False
    return (
        "," not in above[-1].rstrip(",") if above else bool(re.search(r",0\d", " ".join(numbers)))
    )


def _read_cells(body: str, separator: str, width: int, where: str) -> pl.DataFrame:
    """Every cell as text, with a spare column that shows rows that are too long."""
    top = separator.join(map(str, range(width + 1)))
    try:
        content = f"{top}\n{body}".encode()
        return pl.read_csv(
            content, separator=separator, infer_schema=False, truncate_ragged_lines=True
        )
    except pl.exceptions.PolarsError:
        raise InputError(f"{where} is not well-formed CSV; check its quotes") from None


def _data_rows(
    cells: pl.DataFrame, names: list[str] | None, where: str, rows: np.ndarray
) -> np.ndarray:
    """Which rows are not blank, a comment, the header again, or a note below the table."""
    first, others = cells.to_series(0).fill_null("").str.strip_chars(), np.zeros(len(cells), bool)
    for column in cells.get_columns()[1:]:
        if not others.all():
            others[~others] = matches(column.filter(~others), ".")
    # A lone # with cells beside it is a label, and so it is in a single column of labels.
    is_label = others if others.any() else ~is_number(first[:_HEAD_ROWS]).any()
    comment = first.str.contains(r"^#\s").to_numpy() | ((first == "#").to_numpy() & ~is_label)
    keep = ((first != "").to_numpy() | others) & ~comment
    for at in np.flatnonzero((first == names[0]).to_numpy() & keep) if names else ():
        keep[at] = [(cell or "").strip() for cell in cells.row(int(at))] != names
    if others.any():
        end = int(np.flatnonzero(others)[-1]) + 1
        notes = keep[end:] & ~is_number(first[end:]) & ~matches(first[end:], r"^\d")
        if notes.any():
            log.info("%s: skipped the notes below row %d", where, rows[end - 1])
        keep[end:] &= ~notes
    if not keep.any():
        raise InputError(f"{where} has {'a header but no rows' if names else 'no rows of data'}")
    last = first[int(np.flatnonzero(keep)[-1])]
    if _TOTAL.fullmatch(last) and (first == last).sum() == 1:
        raise InputError(f"{where}: row {rows[keep][-1]} sums up the others; remove it")
    return keep


def _data_columns(
    cells: pl.DataFrame, names: list[str] | None, where: str, rows: np.ndarray
) -> tuple[list[int], list[int]]:
    """The columns that are not empty margins, and apart from them a data frame's unnamed index."""
    columns, index = [], []
    for at, column in enumerate(cells.get_columns()):
        if names and re.fullmatch(r"Unnamed: 0(\.\d+)?", names[at]):
            index.append(at)
        elif names[at] if names else (column[0] or "").strip():
            columns.append(at)
        elif column.null_count() < len(column) and (filled := matches(column, ".")).any():
            if filled.mean() < 0.5 if not names else not any(names[at:]):
                more = "the header" if names else "most others"
                raise InputError(f"{where}: row {rows[filled][0]} has more cells than {more}")
            is_index = names and not columns and column.n_unique() == len(column)
            (index if is_index else columns).append(at)
    if index:
        log.info("%s: left out column %d, an index with no name", where, index[0] + 1)
    return columns, index
