"""`load_data`: from any source to samples and their targets."""

from dataclasses import replace
from enum import StrEnum
from typing import Any, Literal

import numpy as np

from ..core.arrays import Reals, listing
from ..core.dataset import Dataset
from ..core.errors import InputError, require_choice, require_integer
from ..core.model import Model
from ..core.progress import log
from ..core.schema import Schema
from ..core.targets import Task
from .columns import (
    ArrayColumns,
    Columns,
    Selection,
    choose_columns,
    layout_of,
    require_size,
    row_counters,
)
from .sources import open_labels, open_source


class DateStyle(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"
    NONE = "none"  # no column is taken for a date


def load_data(
    source: Any,
    labels: Any = None,
    *,
    target: Selection | Literal[False] | None = None,
    task: Task | str | None = None,
    lags: int | None = None,
    ignore: Selection = (),
    keep: Selection = (),
    model: Model | None = None,
    header: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    dates: DateStyle | str | None = None,
) -> Dataset:
    """Read `digits`, `sinc`, an array, a data frame, or a file that holds a table or arrays.

    A table's `target` is its last column, unless it is given by name or index, or as False for
    none, or `labels` (an array or a file) hold the targets. With `lags`, that column is a time
    series. With `model`, columns are matched to its features and read as its own data was.
    A column that only counts the rows is left out, unless `keep` names it.
    `header`, `separator`, `decimal` and `dates` are found from the text unless given.
    """
    schema = model.schema if model else None
    if decimal is not None:
        require_choice("decimal", decimal, (".", ","))
    if dates is not None:
        require_choice("dates", dates, list(map(str, DateStyle)))
    if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise InputError(f"separator must be one character, not {separator!r}")
    if schema and not schema.task_guessed:
        task = schema.with_task(task or schema.task).task
    task, style = None if task is None else Task(task), None if dates is None else DateStyle(dates)
    lags = lags if lags is not None or schema is None else schema.lags
    if lags is not None and hasattr(source, "to_frame"):  # a pandas series may have dates
        source = source.to_frame()

    table, y = open_source(source, header=header, separator=separator, decimal=decimal)
    y = y if labels is None else open_labels(labels, decimal)
    targets = None if target is None else [] if target is False else table.find(target)
    if y is not None and targets:
        raise InputError(f"{table.where} comes with its targets; it takes no target column")
    if lags is None:
        targets = targets if y is None else []
        y = None if target is False and labels is None else y
        data = _samples(table, y, targets, table.find(ignore), table.find(keep), schema, task)
        if not schema and (dated := _dates(table, style, data.layout or "")):
            data = replace(data, times=dated[1])
    elif y is not None or task not in (None, Task.REGRESSION):
        raise InputError("lags turn one column into a regression, so they take no labels")
    else:
        lags = require_integer("lags", lags, 1)
        data = _windows(table, lags, targets, table.find(ignore), schema, style)
    if schema:
        schema.rows(data.x[:1])
    return data


def _samples(
    table: Columns,
    y: Any,
    given: list[int] | None,
    ignored: list[int],
    kept: list[int],
    schema: Schema | None,
    task: Task | None,
) -> Dataset:
    if isinstance(table, ArrayColumns):
        if table.values.ndim > 2 and given:
            raise InputError(f"{table.where} holds images, with no target column; give --labels")
        if schema and table.values.shape == (len(schema.inputs),):  # one bare sample
            table = ArrayColumns.of(table.values[None], table.where)
    features, targets = choose_columns(table, given, ignored, schema)
    named_classes = schema and any(isinstance(label, str) for label in schema.classes)
    if (
        len(targets) == 1
        and task is not Task.REGRESSION
        and (named_classes or table.is_text(*targets))
    ):
        x, y = table.numbers(features), table.labels(*targets)
    else:
        values = table.numbers(features + targets)
        x, y = values[:, : len(features)], values[:, len(features) :] if targets else y
    if y is not None and (targets or not isinstance(table, ArrayColumns)):
        counters = [at for at in row_counters(table, features, x) if at not in kept]
        subject = f"{table.where}: column {listing(table.named(counters) or counters)}"
        if counters and schema and not (schema.features or schema.layout or given is not None):
            # It may be an extra column, and then the last one is a feature and not the target.
            raise InputError(f"{subject} only counts the rows; give --ignore or --keep")
        if not schema and 0 < len(counters) < len(features):
            log.warning("%s only counts the rows, so it is left out; --keep keeps it", subject)
            x = x[:, np.isin(features, counters, invert=True)]
            features = [at for at in features if at not in counters]
    task = None if y is None else task or (schema and schema.task_of(y))
    names = table.named(features), table.named(targets)
    data = Dataset(x, y, task, *names, layout=layout_of(table.width, features, targets))
    return replace(data, usual_scale=255.0) if _are_pixels(data.x) else data


def _windows(
    table: Columns,
    lags: int,
    given: list[int] | None,
    ignored: list[int],
    schema: Schema | None,
    style: DateStyle | None,
) -> Dataset:
    """Each run of `lags` values, oldest first, with the next value as its target."""
    if not given and schema and schema.targets and table.names:
        given = table.find(schema.targets)
    elif not given and schema and schema.layout and len(schema.layout) == table.width:
        given = table.find(schema.layout.find("y"))
    if not given:
        dated = _dates(table, style, "")
        rest = (
            at for at in reversed(range(table.width)) if at not in [*ignored, dated and dated[0]]
        )
        given = table.find(next((at for at in rest if not table.is_text(at)), -1))
    if len(given) != 1:
        raise InputError(f"a time series is one column, not {len(given)}")
    series, layout = table.numbers(given)[:, 0], layout_of(table.width, [], given)
    if len(series) <= lags:
        raise InputError(f"{lags} lags need more than the {len(series)} values of {table.where}")
    if (dated := _dates(table, style, layout or "", series=True)) and dated[1][0] > dated[1][-1]:
        log.info("%s: the dates run backwards, so the rows were reversed", table.where)
        series = series[::-1]
    require_size(len(series) - lags, lags, f"{table.where}, with {lags} lags,")
    x = np.lib.stride_tricks.sliding_window_view(series[:-1], lags).copy()
    return Dataset(
        x, series[lags:], Task.REGRESSION, None, table.named(given), lags=lags, layout=layout
    )


def _dates(
    table: Any, style: DateStyle | None, layout: str, *, series: bool = False
) -> tuple[int, Reals] | None:
    if style is DateStyle.NONE or isinstance(table, ArrayColumns):
        return None
    from .dates import find_dates

    targets = [at for at, role in enumerate(layout) if role >= "y"]
    return find_dates(table, targets, style and style is DateStyle.DAY_FIRST, series=series)


def _are_pixels(x: Any) -> bool:
    """Whether these are images of at least 8 × 8 bytes."""
    return x.shape[1] >= 64 and (x.min(), x.max()) == (0, 255) and not (x[:100] % 1).any()
