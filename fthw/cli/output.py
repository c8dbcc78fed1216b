"""What a command hands back, and where it may write."""

import json
import math
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tabulate import tabulate

from ..core.errors import InputError
from ..core.files import PathLike
from ..core.model import Model
from ..core.quantized import QuantizedNetwork


@dataclass(frozen=True)
class Outcome:
    """`text` is for people and `facts` for `--json`. A check that did not pass is exit status 1."""

    text: str
    facts: dict[str, Any]
    passed: bool = True

    def with_saturation(self, model: Model, x: Any) -> "Outcome":
        """Also says how many rows lie beyond what a quantized model's inputs can hold."""
        if not isinstance(model, QuantizedNetwork):
            return self
        found = model.saturation(x)
        facts = self.facts | {"saturated_rows": found.rows, "saturated_features": found.features}
        return replace(self, text=f"{self.text}\n{found}." if found else self.text, facts=facts)

    def json(self) -> str:
        return json.dumps(_plain(self.facts))


def table(rows: Iterable[Any], headers: Any = "keys") -> str:
    """Rows of cells or of dictionaries. A column of words is aligned left, and any other right."""
    rows = list(rows)
    if not rows:
        return ""
    if headers == "keys":
        headers, rows = list(rows[0]), [row.values() for row in rows]
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    sides = ["left" if cell[:1].isalpha() else "right" for cell in cells[0]]
    return tabulate(cells, headers, disable_numparse=True, colalign=sides)


def wrote(*paths: PathLike | None) -> list[str]:
    return [f"Wrote {path}." for path in paths if path]


def _plain(value: Any) -> Any:
    """`value` in JSON's own types, which have no NaN."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    match value:
        case dict():
            return {str(key): _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case float():
            return value if math.isfinite(value) else None
        case None | int() | str():
            return value
    return str(value)


def require_not_input(args: Namespace, *outputs: PathLike | None) -> None:
    """Refuse, before any work, an output path that is one of the command's own inputs."""
    inputs = [getattr(args, name, None) for name in ("model", "directory", "data", "labels")]
    for output in (Path(path) for path in outputs if path and Path(path).exists()):
        if any(isinstance(x, str) and Path(x).exists() and output.samefile(x) for x in inputs):
            raise InputError(f"{output} is also an input of this command; write somewhere else")
