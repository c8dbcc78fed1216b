"""Upset rates and times as users write them."""

import math
import re
from numbers import Real

from ..core.errors import InputError

FIT_HOURS = 1e9
_NUMBER = r"(\d+\.?\d*(?:e[-+]?\d+)?|\.\d+(?:e[-+]?\d+)?)"
_HOURS = {"ms": 1 / 3.6e6, "s": 1 / 3600, "min": 1 / 60, "h": 1, "hour": 1, "d": 24, "day": 24}


def upsets_per_hour(rate: str) -> float:
    """For one bit. A Mbit is a million bits."""
    text = str(rate).replace(" ", "").lower()
    match = re.fullmatch(rf"{_NUMBER}(?:(?:/bit)?[/-](hour|h|day|d)|fit/mb(?:it)?)", text)
    if not match or not 0 < float(match[1]) < math.inf:
        raise InputError(
            f"the upset rate must be above 0 and have a unit, as 1e-7/day, 4e-9/hour (both per "
            f"bit) or 75FIT/Mbit, not {rate!r}"
        )
    return float(match[1]) / (_HOURS[match[2]] if match[2] else FIT_HOURS * 1e6)


def scrub_hours(interval: str | float | None) -> float:
    """A number counts seconds, and None is never."""
    if interval is None:
        return math.inf
    text = f"{interval}s" if isinstance(interval, Real) else str(interval).replace(" ", "").lower()
    match = re.fullmatch(rf"{_NUMBER}({'|'.join(_HOURS)})s?", text)
    if not match or not 0 < float(match[1]) < math.inf:
        raise InputError(
            f"the time between scrubs must be like 60s, 5min or 1day, not {interval!r}"
        )
    return float(match[1]) * _HOURS[match[2]]


def time_in_words(hours: float) -> str:
    if math.isinf(hours):
        return "never"
    units = [unit for unit in ("ms", "s", "min", "h", "day") if _HOURS[unit] <= hours * 1.000001]
    unit = units[-1] if units else "ms"
    return f"{hours / _HOURS[unit]:.4g} {unit}" + "s" * (unit == "day" and hours > 24)
