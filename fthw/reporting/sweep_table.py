"""Sweeps as tables: for people, and as CSV."""

import csv
import io
from collections.abc import Sequence

import numpy as np

from ..studies.sweeps import Sweep
from .numbers import percent, score

CSV_HEADER = "model,level,failure,failure_low,failure_high"


def sweep_table(sweep: Sweep) -> tuple[list[str], list[list[str]]]:
    """The headers and the rows."""
    headers, rows = [sweep.model.level_name], [[f"{level:g}"] for level in sweep.levels]
    recalls = [(f"recall of {label}", each) for label, each in sweep.recall.items()]
    for name, estimate in (
        ("failed samples", sweep.failure),
        (sweep.metric, sweep.score),
        *recalls,
    ):
        if np.isnan(estimate.mean).any():
            continue
        headers += [name, "interval"]
        for row, *values in zip(rows, *estimate, strict=True):
            mean, low, high = (
                percent(value) if estimate is sweep.failure else score(value, sweep.metric)
                for value in values
            )
            row += [mean, f"{low} to {high}"]
    return headers, rows


def sweep_csv(sweeps: Sequence[Sweep]) -> str:
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(["model", *sweeps[0].columns()])
    for sweep in sweeps:
        rows = np.transpose(list(sweep.columns().values())).tolist()
        table.writerows([sweep.model.name, *row] for row in rows)
    return text.getvalue()
