"""Telling titles, the header, a row of units and the data apart in a table's first rows."""

import re
from statistics import mode

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..core.errors import InputError
from ..core.progress import log
from .columns import TARGET_NAME
from .table import MISSING, is_number, matches

_UNIT = re.compile(
    r"[\[(].*[\])]|[^\s\d]{0,6}[°%/^µΩ²³]\S{0,6}|[kMGmcnu]?([mgsVAWJNKClL]|Hz|Pa|bar)|dBm?|[rp]pm|h"
    r"|(?i:deg.*|rad|sec|(milli|centi|kilo)?(second|minute|hour|metre|meter|gram|volt|amp|watt)s)"
)
_VALUE = re.compile(rf"{MISSING}|(^|\s)[-+(]?\d(?!/[a-z])")  # as a bad row of data has; not 1/s

Cells = NDArray[np.object_]


def find_header(
    head: dict[int, list[str]], width: int, where: str, header: bool | None
) -> tuple[list[str] | None, int]:
    """The names, if there are any, and how many lines lie above the data.

    `head` has the first rows that are not blank, by the number of their last line.
    """
    lines = list(head)
    cells = np.array([row + [""] * (width + 1 - len(row)) for row in head.values()], object)
    flat = pl.Series(cells.ravel().tolist())
    numbers = is_number(flat).reshape(cells.shape)
    words = ~numbers & ~matches(flat, MISSING).reshape(cells.shape)
    # The later rows show what the data is like. Comments do not, nor do rows without numbers
    # in a table that has them.
    plain = numbers.any(axis=1) | (numbers.any(axis=1).mean() < 1 / 3)
    rows = [at for at in np.flatnonzero(plain) if not cells[at, 0].startswith("# ")] or [0]
    filled, late = (cells != "").sum(axis=1), rows[len(rows) // 2 :]
    numeric, usual = numbers[late].sum(axis=0) > words[late].sum(axis=0), mode(filled[late])

    # A title or a note is short and has words. A header is a full row with words over numbers.
    full = (filled * 2 > usual) | ~words.any(axis=1) | ((cells[:, 0] == "") & (usual < 3))
    above_data = ~(full & numbers[:, numeric].all(axis=1)).cumsum().astype(bool)
    worded = words[:, numeric].sum(axis=1) > numbers[:, numeric].sum(axis=1)
    named = np.flatnonzero(full & above_data & worded).tolist()
    at = named[0] if named else int(full.argmax())
    for later in named[1:]:
        gain = len({*cells[later]} - {""}) - filled[at]
        apart = lines[later] > lines[at] + 1 or cells[at, 0].startswith("# ")
        spaced = " " in "".join(cells[at])
        under_title = spaced and not _are_units(cells[later:], cells[at], numeric)
        if gain > 0 or (gain == 0 and (apart or under_title)):
            at = at if _has_values(cells[later]) or (cells[later] == cells[at]).all() else later
    if header is None:
        place = f"{where}: row {lines[at]}"
        header = bool(named) or _has_odd_names(cells[at:], words[at], bool(numeric.any()), place)
    if at:
        log.info("%s: skipped %d line(s) above the table", where, at)
    if not header:
        return None, lines[at] - 1 - "".join(cells[at]).count("\n")
    names = [cells[at, 0].removeprefix("#").strip(), *cells[at, 1:]]  # as numpy.savetxt writes it
    if above_data[at + 1 :].any() and _are_units(cells[at + 1 :], cells[at], numeric):
        at += 1
        log.info("%s: skipped row %d, a row of units", where, lines[at])
    return names, lines[at]


def _has_values(row: Cells) -> bool:
    return any(cell.strip("-") and _VALUE.search(cell) for cell in row)


def _are_units(rows: Cells, names: Cells, numeric: NDArray[np.bool_]) -> bool:
    """Whether the first row has a unit or leaves one out, and has no value or label of the data."""
    top, named = rows[0], names != ""
    blank = np.isin(top, ("", "-"))
    has_label = ((rows[1:] == top) & (top != "")).any()
    leaves_out = named.sum() > 1 and blank[named].any() and blank[~numeric].all()
    has_unit = any(_UNIT.fullmatch(cell) or (cell and leaves_out) for cell in top[numeric])
    return has_unit and not has_label and not _has_values(top)


def _has_odd_names(rows: Cells, words: NDArray[np.bool_], has_numbers: bool, place: str) -> bool:
    """Whether the first row is a header though it looks like the rest: all words, or numbers."""
    top = rows[0]
    unique = top[words & (rows[1:] != top).all(axis=0)]
    if any(map(TARGET_NAME.fullmatch, unique)):
        return True
    if not has_numbers:
        return len(unique) == words.sum()
    digits = top[~words & (top != "")].tolist()
    counted = len(digits) >= 3 and digits == list(map(str, range(len(digits))))  # as pandas does
    if counted and len(digits) < 5 and not len(unique) and top[0]:
        raise InputError(f"{place} may be data or number the columns; give --header or --no-header")
    return counted
