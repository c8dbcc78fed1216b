"""A table's cells as numbers or labels. A cell that is neither is named by row and column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..core.arrays import Codes, Reals, column_names
from ..core.errors import InputError
from .columns import Columns

_SAMPLE = 10_000  # cells that show what a column is like
MISSING = r"(?i)^(|na|n/a|nan|null|\?|-+|\.|[-+]?inf(inity)?|#(n/a|[a-z/0]+[!?]))$"
_DECORATED = r"^(\([$€£]?[\d.,]+\)|-?[$€£] ?-?[\d.,]+|-?[\d.,]+ ?[-%€])$"  # (1.3), $5, 1.3-, 5%


def _readings(cells: pl.Series) -> tuple[Reals, Reals]:
    """Each cell's value with a decimal point, and with a decimal comma: NaN if it has none."""
    text = cells.str.strip_chars().str.replace("−", "-", literal=True)
    text = text.str.replace("(?i)^true$", "1").str.replace("(?i)^false$", "0")

    def read(point: str, thousands: str) -> Reals:
        group = rf"[{thousands} '’\u00a0\u202f]"
        spelling = rf"^[-+]?([1-9]\d{{0,2}}({group}\d{{3}})+|\d*)([{point}]\d*)?([eE][-+]?\d+)?$"
        plain = text.str.replace_all(group, "").str.replace(",", ".", literal=True)
        valid = text.str.contains(spelling).fill_null(False).to_numpy()
        return np.where(valid, plain.cast(pl.Float64, strict=False).to_numpy(), np.nan)

    return read(".", ","), read(",", ".")


def is_number(cells: pl.Series) -> NDArray[np.bool_]:
    """Whether each cell is meant as a number, even if it is one that `Table.numbers` refuses."""
    return np.isfinite(np.fmax(*_readings(cells))) | matches(cells, _DECORATED)


def matches(cells: pl.Series, pattern: str) -> NDArray[np.bool_]:
    return cells.fill_null("").str.strip_chars().str.contains(pattern).to_numpy()


@dataclass(frozen=True, eq=False)
class Table(Columns):
    """`rows` and `columns` give each cell's place as the user sees it, counted from 1."""

    cells: pl.DataFrame  # after the `width` columns comes any index, which is read only for dates
    rows: Codes
    columns: Codes
    decimal: str | None = None
    dots_may_group: bool = False  # as in files with semicolons, where 1.234 may be 1234

    @classmethod
    def of_frame(cls, frame: Any, where: str = "the data frame") -> "Table":
        """From a pandas or polars data frame."""

        def series(values: NDArray[Any]) -> pl.Series:
            if values.ndim != 1:
                raise InputError(f"{where} has two columns of one name")
            if values.dtype.kind in "biuf":
                return pl.Series(values.astype(np.float64))
            return pl.Series([None if v is None else str(v) for v in values], dtype=pl.String)

        if 0 in frame.shape:
            raise InputError(f"{where} has no samples")
        arrays = [frame[name] for name in frame.columns]
        arrays += [frame.index] if hasattr(getattr(frame, "index", None), "strftime") else []
        cells = pl.DataFrame([series(np.asarray(array)) for array in arrays])
        rows, columns = (np.arange(1, size + 1) for size in cells.shape)
        return cls(frame.shape[1], column_names(frame), where, cells, rows, columns)

    def is_text(self, column: int) -> bool:
        """Whether words outnumber numbers, or the cells are single characters, as on a keypad."""
        cells = self.cells.to_series(column)
        if cells.dtype != pl.String:
            return False
        cells = cells.gather_every(len(cells) // _SAMPLE + 1)
        numbers, present = is_number(cells).sum(), (~matches(cells, MISSING)).sum()
        keys = numbers < present and matches(cells, "^.?$").all()
        return bool(numbers * 2 < present or keys or matches(cells, "(?i)^(true|false)$").all())

    def numbers(self, columns: Sequence[int]) -> Reals:
        cells, text = self.cells[:, list(columns)], pl.col(pl.String)
        spelt = [at for at, kind in enumerate(cells.dtypes) if kind == pl.String]
        # The quick way reads cells with no spaces and no thousands marks, and gives NaN for others.
        mark = self.decimal or "."
        if self.dots_may_group and spelt:
            mark = self._mark(pl.concat(cells[: _SAMPLE // len(spelt) + 1, spelt].get_columns()))
        pointed = text.str.replace(",", ".", literal=True) if mark == "," else text
        undotted = pl.when(~text.str.contains(".", literal=True)).then(pointed)
        plain = cells if mark == "." else cells.with_columns(undotted)
        values = plain.cast(pl.Float64, strict=False).to_numpy(order="c", writable=True)
        if np.isfinite(values).all():
            return values
        if spelt:
            stacked = pl.concat(cells[:, spelt].get_columns()).fill_null("")
            point, comma = _readings(distinct := stacked.unique())
            either = np.where((point < comma) | (point > comma), np.nan, np.fmax(point, comma))
            read = {".": point, ",": comma, None: either}[self._mark(distinct)]
            values[:, spelt] = (
                stacked.replace_strict(distinct, read).to_numpy().reshape(len(spelt), -1).T
            )
        for row, at in np.argwhere(~np.isfinite(values))[:1].tolist():
            self._refuse_number(row, columns[at])
        return values

    def _mark(self, cells: pl.Series) -> str | None:
        """The decimal mark. Cells that allow only one decide for those like 1,234."""
        point, comma = map(np.isnan, _readings(cells))
        shown = "." * bool((comma > point).any()) + "," * bool((point > comma).any())
        if not shown and not self.dots_may_group and not cells.str.contains(",").any():
            shown = "."
        return self.decimal or (shown if len(shown) == 1 else None)

    def labels(self, column: int) -> NDArray[np.str_]:
        cells = self.cells.to_series(column).cast(pl.String).str.strip_chars()
        cells = cells.str.normalize().str.replace_all("\u00a0", " ")
        if (missing := matches(cells, MISSING)).any():
            self.refuse(int(missing.argmax()), column, "has no label")
        spellings: dict[str, str] = {}
        for label in cells.unique(maintain_order=True):
            other = spellings.setdefault(" ".join(label.casefold().split()), label)
            if other != label and len(label) > 1:
                problem = f"has {label!r}, and an earlier row {other!r}; spell each label one way"
                self.refuse(cells.index_of(label) or 0, column, problem)
        return cells.to_numpy().astype(str)

    def _refuse_number(self, row: int, column: int) -> NoReturn:
        cell = self.cells.to_series(column).slice(row, 1).cast(pl.String)
        text, name = (cell[0] or "").strip(), repr(self.names[column]) if self.names else column
        problem = "which is not a finite number"
        if re.match(_DECORATED, text):
            problem = "which is not a plain number; write it like -1.3, with no brackets or units"
        elif is_number(cell)[0]:
            problem = "whose decimal mark is unclear; give --decimal . or --decimal ,"
        elif self.is_text(column) and re.match(r"\d+[-/.: ]\w", text):
            problem += f"; give --lags N for a time series, or else --ignore {name}"
        elif self.is_text(column):
            problem += f"; give --target {name} if these are the labels, or else --ignore {name}"
        elif row == 0 and not self.names and not re.match(MISSING, text):
            problem += "; give --header if this row names the columns"
        self.refuse(row, column, f"has {text[:40]!r}, {problem}" if text else "is empty")

    def refuse(self, row: int, column: int, problem: str) -> NoReturn:
        name = f" ({self.names[column]!r})" if self.names and column < self.width else ""
        place = f"row {self.rows[row]}, column {self.columns[column]}{name}"
        raise InputError(f"{self.where}: {place} {problem}")
