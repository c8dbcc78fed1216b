"""Array types, and the checks that users' arrays pass on the way in."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InputError

Reals = NDArray[np.float64]
Codes = NDArray[np.int64]


def reuse_freed_memory() -> None:
    """For work on many short-lived arrays of some megabytes, which page faults would slow by half.

    glibc gives freed memory back at once, until it has seen a block of that size freed.
    """
    np.empty(30 << 20, np.uint8)


def as_reals(values: Any, name: str) -> Reals:
    """An array, tensor, data frame or nested list as finite float64."""
    if hasattr(values, "detach"):
        values = values.detach().cpu().double()
    try:
        reals = np.asarray(values).astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None
    finite = np.isfinite(reals)
    if not finite.all():
        where = tuple(int(index) for index in np.argwhere(~finite)[0])
        value = "NaN" if np.isnan(reals[where]) else "infinite"
        raise InputError(f"{name}{list(where)} is {value}; every value must be finite")
    return reals


def column_names(values: Any) -> tuple[str, ...] | None:
    """A data frame's column names, if they are text."""
    names: tuple[Any, ...] = tuple(getattr(values, "columns", []))
    return names if names and all(isinstance(name, str) for name in names) else None


def plain_name(name: str) -> str:
    return "".join(name.casefold().replace("_", " ").split())


def find_columns(wanted: Sequence[str], names: Sequence[str], where: str) -> list[int]:
    """The position of each wanted name. Case and spacing count only to tell two names apart.

    A name that is wanted several times takes as many columns of that name, in their order.
    """
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for at, name in enumerate(names):
        exact.setdefault(name, []).append(at)
        loose.setdefault(plain_name(name), []).append(at)
    positions = {}
    for name, count in Counter(wanted).items():
        found = exact.get(name) or loose.get(plain_name(name), [])
        if not found:
            raise InputError(f"{where} has no column {name!r}; it has {listing(names)}")
        if len(found) != count:
            raise InputError(f"{where} has {len(found)} column(s) named {name!r}, not {count}")
        positions[name] = iter(found)
    return [next(positions[name]) for name in wanted]


def listing(items: Sequence[Any], most: int = 12) -> str:
    """The first few items, for a message."""
    return ", ".join(map(repr, items[:most])) + (", ..." if len(items) > most else "")


def by_name(values: Any, features: Sequence[str] | None) -> Any:
    """A data frame's `features`, in that order. Anything without names is left as it is."""
    names = column_names(values)
    if features is None or names is None:
        return values
    return values[[names[at] for at in find_columns(features, names, "the data frame")]]


def as_rows(values: Any, features: int, name: str = "x") -> Reals:
    """`values` as [samples, features]. Images are flattened; one bare sample gets a row."""
    rows = as_reals(values, name)
    if rows.size == 0:
        raise InputError(f"{name} has no samples")
    one_sample = rows.ndim == 0 or (rows.ndim == 1 and features > 1)
    rows = rows.reshape(1 if one_sample else len(rows), -1)
    if rows.shape[1] != features:
        raise InputError(f"the model takes {features} features, but {name} has {rows.shape[1]}")
    return rows
