"""The errors that fthw raises on purpose. Each message is one line that names the cause."""

import math
from collections.abc import Collection
from numbers import Integral, Real


class FthwError(Exception):
    """Base of the errors below."""

    exit_status = 2


class InputError(FthwError, ValueError):
    """The data, model, fault or option cannot be used."""


class ToolError(FthwError, RuntimeError):
    """An outside program or optional package is missing or did not work."""


class CheckError(FthwError, RuntimeError):
    """The thing under test misbehaved: an X, a hang, a broken stream, missed timing."""

    exit_status = 1


def require_integer(name: str, value: object, least: int, most: int | None = None) -> int:
    """`value` as an int, if it is a whole number in range."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    number = int(value)
    if number < least or (most is not None and number > most):
        rule = f"at least {least}" if most is None else f"from {least} to {most}"
        raise InputError(f"{name} must be {rule}, not {number}")
    return number


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse a `value` that is not among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def require_number(name: str, value: object, interval: str) -> None:
    """Refuse a `value` outside `interval`, which is written like `[0, 1)`."""
    low, high = map(float, interval[1:-1].split(","))
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    on_edge = (number == low and interval[0] == "[") or (number == high and interval[-1] == "]")
    if not (low < number < high or on_edge):
        raise InputError(f"{name} must be a number in {interval}, not {value!r}")
