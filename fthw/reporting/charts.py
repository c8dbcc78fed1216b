"""What a figure shows, apart from how it is drawn.

The report draws these as SVG with no fixed width, so that its text has one size on any screen.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from ..core.arrays import Codes, Reals

SHADES = 8
Words = Callable[[float], str]


def plain(value: float) -> str:
    return f"{value:g}".replace("e-0", "e-").replace("e+0", "e")


def in_percent(share: float) -> str:
    return f"{plain(100 * share)}%"


@dataclass(frozen=True)
class Axis:
    """It runs from `start` at the left or bottom to `end`. `ticks` has a label for some values."""

    name: str
    ticks: dict[float, str]
    start: float
    end: float
    log: bool = False

    @classmethod
    def linear(cls, name: str, values: Any, words: Words = plain) -> Self:
        low, high = float(np.min(values)), float(np.max(values))
        if math.isclose(low, high):
            low, high = min(low, 0), max(high, 0) if high else 1
        step = _round_step((high - low) / 4)
        counts = range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)
        ticks = {count * step: words(count * step) for count in counts}
        return cls(name, ticks, min(ticks), max(ticks))

    @classmethod
    def logarithmic(cls, name: str, values: Any, words: Words = plain) -> Self:
        """Zeros get a tick of their own, one step below the rest."""
        powers = np.log10(np.extract(np.greater(values, 0), values))
        if not len(powers):
            return cls.linear(name, values, words)
        first, last = math.floor(powers.min()), math.ceil(powers.max())
        step = max(math.ceil((last - first) / 5), 1)
        first = min(first, last - step)
        ticks = {10.0**power: words(10.0**power) for power in range(last, first - step, -step)}
        if len(powers) < np.size(values):
            ticks[min(ticks) / 10**step] = "0"
        return cls(name, ticks, min(ticks), max(ticks), log=True)

    @classmethod
    def counting(cls, name: str, count: int, most_ticks: int = 6) -> Self:
        """For cells numbered from 0."""
        step = max(round(_round_step(count / most_ticks)), 1)
        return cls(name, {at: str(at) for at in range(0, count, step)}, -0.5, count - 0.5)

    def place(self, values: Any) -> Reals:
        """From 0 at the start to 1 at the end."""
        start, end, values = self.start, self.end, np.asarray(values, float)
        if self.log:
            start, end, values = map(np.log, (start, end, np.maximum(values, start)))
        return (values - start) / (end - start)


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(each * power for each in (1, 2, 5, 10) if each * power >= least * (1 - 1e-9))


class Line(NamedTuple):
    """Only what was measured has `points`. A `band` is the low and the high end at each x."""

    label: str
    x: Any
    y: Any
    style: Literal["points", "curve", "dashed"] = "points"
    band: tuple[Any, Any] | None = None


class Chart(NamedTuple):
    title: str
    x: Axis
    y: Axis
    lines: Sequence[Line]


class HeatMap(NamedTuple):
    """`values` is [rows, columns], from the top left. NaN is blank, and 0 is grey."""

    title: str
    x: Axis
    y: Axis
    values: Reals
    scale: Reals  # the edges of the shades
    totals: Sequence[str] = ()  # beside the rows

    @property
    def shades(self) -> Codes:
        """Per cell, -1 for blank, 0 for grey, or else 1 to `SHADES`."""
        graded = 1 + np.searchsorted(self.scale[1:-1], self.values)
        return np.where(np.isnan(self.values), -1, graded * (self.values > 0))

    def runs(self) -> dict[int, str]:
        """By shade, an SVG path with a stroke for each run of equal cells in a row."""
        strokes: dict[int, list[str]] = {}
        for y, row in enumerate(self.shades.tolist()):
            starts = [x for x, shade in enumerate(row) if not x or shade != row[x - 1]]
            for x, end in zip(starts, [*starts[1:], len(row)], strict=True):
                strokes.setdefault(row[x], []).append(f"M{x} {y}h{end - x}")
        return {shade: "".join(parts) for shade, parts in strokes.items() if shade >= 0}


def svg_points(chart: Chart, x: Any, y: Any) -> list[tuple[float, float]]:
    """In percent of the chart's width and height, from its top left."""
    places = 100 * chart.x.place(x), 100 - 100 * chart.y.place(y)
    return list(zip(*(each.round(1).tolist() for each in places), strict=True))
