"""How every result shows itself."""

import dataclasses
import html
from abc import ABC, abstractmethod
from collections.abc import Sequence
from numbers import Integral, Real
from os import PathLike
from typing import Any

from .numbers import amount

Cells = tuple[list[str], Sequence[Sequence[Any]]]  # the headers, and the rows
_MOST_ROWS = 40


class Result(ABC):
    """Prints as its `headline`. A notebook shows that, and its `cells` as a table."""

    def __init_subclass__(cls) -> None:
        # A dataclass writes its own, with every array in it, unless the class itself has one.
        cls.__repr__ = Result.__repr__

    @abstractmethod
    def headline(self) -> str:
        """What it found, in a line or a few."""

    def cells(self) -> Cells:
        """By default, a row for each field that is a number, a word or a path."""
        result: Any = self
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(result)}
        plain = [item for item in values.items() if isinstance(item[1], Real | str | PathLike)]
        return ["", "value"], plain

    def __repr__(self) -> str:
        return self.headline()

    def _repr_html_(self) -> str:
        headers, rows = self.cells()
        lines = [_row("th", headers), *(_row("td", row) for row in rows[:_MOST_ROWS])]
        if len(rows) > _MOST_ROWS:
            lines.append(_row("td", [f"and {len(rows) - _MOST_ROWS:,} more"]))
        caption = html.escape(self.headline()).replace("\n", "<br>")
        return f"<p>{caption}</p><table>{''.join(lines)}</table>"


def _row(tag: str, cells: Sequence[Any]) -> str:
    return f"<tr>{''.join(f'<{tag}>{html.escape(_text(cell))}</{tag}>' for cell in cells)}</tr>"


def _text(cell: Any) -> str:
    if isinstance(cell, bool) or not isinstance(cell, Real):
        return "" if cell is None else str(cell)
    return f"{cell:,}" if isinstance(cell, Integral) else amount(float(cell))
