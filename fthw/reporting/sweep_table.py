"""Sweeps as CSV."""

import csv
import io
from collections.abc import Sequence

import numpy as np

from ..studies.sweeps import Sweep

CSV_HEADER = "model,level,failure,failure_low,failure_high"


def sweep_csv(sweeps: Sequence[Sweep]) -> str:
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(["model", *sweeps[0].columns()])
    for sweep in sweeps:
        rows = np.transpose(list(sweep.columns().values())).tolist()
        table.writerows([sweep.model.name, *row] for row in rows)
    return text.getvalue()
