"""Finding a table's columns, and choosing which are features and which are targets."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Reals, as_reals, find_columns, listing, plain_name
from ..core.errors import InputError
from ..core.progress import log
from ..core.schema import Schema

MAX_VALUES = 1 << 28
MAX_COLUMNS = 1 << 16
TARGET_NAME = re.compile(r"(?i)labels?|target|class")
_ID_NAME = re.compile(r"(?i)(^|[ _])(id|idx|index|row)$|(?-i:[a-z]I[Dd]$)")
_FEWEST_COUNTED = 10  # in fewer rows, a real feature may look like a count

Selection = str | int | Sequence[str | int]


def require_size(rows: int, columns: int, where: object) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{where} has {columns:,} columns; the limit is {MAX_COLUMNS:,}")
    if rows * columns > MAX_VALUES:
        raise InputError(f"{where} has {rows * columns:,} values; the limit is {MAX_VALUES:,}")


@dataclass(frozen=True, eq=False)
class Columns(ABC):
    """What arrays and tables have in common. `where` names them in messages."""

    width: int
    names: tuple[str, ...] | None
    where: str

    @abstractmethod
    def numbers(self, columns: Sequence[int]) -> Reals:
        """These columns as [rows, columns]."""

    def labels(self, column: int) -> NDArray[Any]:
        return self.numbers([column])

    def is_text(self, column: int) -> bool:
        return False

    def find(self, columns: Selection) -> list[int]:
        """The positions of columns given by name or by index."""
        if not isinstance(columns, str | int | np.integer):
            return [at for column in columns for at in self.find(column)]
        name = str(columns)
        if not (isinstance(columns, str) and name in (self.names or ())):
            if "," in name:
                return self.find(name.split(","))
            if re.fullmatch(r"-?\d+", name):
                if not -self.width <= int(name) < self.width:
                    raise InputError(f"{self.where} has columns 0 to {self.width - 1}, not {name}")
                return [int(name) % self.width]
        if self.names is None:
            raise InputError(f"{self.where} has no header, so give {name!r} by its index")
        return find_columns([name], self.names, self.where)

    def named(self, columns: Sequence[int]) -> tuple[str, ...] | None:
        """The columns' names, unless all are blank or they only number the columns."""
        names = tuple(self.names[at] for at in columns) if self.names else ()
        return names if any(names) and names != tuple(map(str, range(len(names)))) else None


@dataclass(frozen=True, eq=False)
class ArrayColumns(Columns):
    values: NDArray[Any]

    @classmethod
    def of(cls, values: NDArray[Any], where: str = "the data") -> "ArrayColumns":
        values = np.atleast_1d(values)
        if not values.size:
            raise InputError(f"{where} has no samples")
        return cls(math.prod(values.shape[1:]), None, where, values)

    def numbers(self, columns: Sequence[int]) -> Reals:
        rows = self.values.reshape(-1, self.width)
        return as_reals(rows if columns == [*range(self.width)] else rows[:, columns], self.where)


def choose_columns(
    table: Columns, targets: list[int] | None, ignored: list[int], schema: Schema | None
) -> tuple[list[int], list[int]]:
    """The features and the targets: as given, else as the model knows them, else by position."""
    taken = {*ignored, *(targets or ())}
    rest = [at for at in range(table.width) if at not in taken]
    if schema and schema.features and table.named(rest):
        return _by_name(table, targets, rest, schema)
    if schema and schema.layout:
        # The training table's layout, whole or without the columns that it left out.
        kept = sorted({*rest, *(targets or ())})
        for places, layout in (
            (range(table.width), schema.layout),
            (kept, schema.layout.replace("-", "")),
        ):
            roles = sorted(zip(layout, places, strict=False))
            features = [at for role, at in roles if role == "x"]
            if len(places) == len(layout) and taken.isdisjoint(features):
                known = [at for role, at in roles if role >= "y" and at not in taken]
                return features, known if targets is None else targets
    if targets is None:
        count = int(len(rest) > 1 and not isinstance(table, ArrayColumns))
        if schema and (count := len(rest) - len(schema.inputs)) not in {0, *_widths(schema)}:
            raise InputError(
                f"the model takes {len(schema.inputs)} features, but {table.where} has {len(rest)} "
                "columns; it should have the features, then perhaps the target"
            )
        rest, targets = rest[: len(rest) - count], rest[len(rest) - count :]
        last = table.names[targets[-1]] if table.names and targets else None
        rivals = [name for name in table.named(rest) or () if TARGET_NAME.fullmatch(name)]
        if rivals and last is not None and not TARGET_NAME.fullmatch(last):
            raise InputError(
                f"{table.where}: the target could be {rivals[0]!r} or the last column, {last!r}; "
                "name it with --target"
            )
    if not rest:
        raise InputError(f"{table.where} has no columns left to be features")
    return rest, targets


def layout_of(width: int, features: list[int], targets: list[int]) -> str | None:
    """As `Dataset.layout`. Targets that were named out of order are marked y, z and so on."""
    step = targets != sorted(targets)
    roles = dict.fromkeys(features, "x") | {
        at: chr(ord("y") + n * step) for n, at in enumerate(targets)
    }
    layout = "".join(roles.get(at, "-") for at in range(width))
    return layout if layout.strip("x") and features == sorted(features) else None


def row_counters(table: Columns, columns: list[int], x: Reals) -> list[int]:
    """Those that only number the rows: whole, all different, and with few gaps or an ID's name."""
    top = np.sort(x[:_FEWEST_COUNTED], axis=0)
    likely = np.diff(top, axis=0).all(axis=0) & ~(top % 1).any(axis=0) & (len(x) >= _FEWEST_COUNTED)
    return [
        column
        for column, values in ((columns[at], x[:, at]) for at in np.flatnonzero(likely))
        if np.ptp(values) < 1.5 * len(x) or (table.names and _ID_NAME.search(table.names[column]))
        if not (values % 1).any() and len(np.unique(values)) == len(x)
    ]


def _by_name(
    table: Columns, targets: list[int] | None, rest: list[int], schema: Schema
) -> tuple[list[int], list[int]]:
    names, wanted = table.names or (), (*(schema.features or ()), *(schema.targets or ()))
    count = len(schema.inputs)
    offered = [names[at] for at in rest]  # an ignored column may have the name of a feature
    has_targets = {*map(plain_name, wanted[count:])} & {*map(plain_name, offered)}
    wanted = wanted if has_targets and targets is None else wanted[:count]
    found = [rest[at] for at in find_columns(wanted, offered, table.where)]
    spare = sorted(set(rest) - set(found))
    if targets is None and len(found) == count:
        if not schema.targets and len(spare) in _widths(schema):
            return found, spare
        if spare:
            unused = listing([names[at] for at in spare])
            log.warning("%s: left out %s; --target names a target among them", table.where, unused)
    return found[:count], targets or found[count:]


def _widths(schema: Schema) -> set[int]:
    """How many columns this model's targets may take."""
    return {len(schema.outputs), *([1] if schema.classifies or schema.task_guessed else [])}
