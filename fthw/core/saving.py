"""Writing a `.fthw` file: safetensors, with a versioned JSON header that says what they are.

The header mirrors the model's dataclasses, so their field names are part of the format.
"""

import dataclasses
import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from .files import PathLike, require_replaceable, write_files
from .seen import SeenRows

VERSION = 2
_NEWER_FIELDS = (
    "raw_inputs",
    "threshold",
    "bias_bits",
    "input_limits",
    "gain",
    "user_output_scaling",
)
_SEEN = "seen."
Tensors = dict[str, np.ndarray]


def model_bytes(model: Any) -> bytes:
    """The file's content: the same model always gives the same bytes."""
    tensors: Tensors = {}
    tree = flatten(model, "model", tensors)
    # Campaign results name their model by these bytes, so a model of format 1 must keep them.
    version = 1 if _fits_version_1(tree) else VERSION
    header = {"version": version, "sha256": checksum(tree, tensors), "model": tree}
    return safetensors.numpy.save(tensors, {"fthw": json.dumps(header)})


def _fits_version_1(node: Any) -> bool:
    match node:
        case {"json": _}:
            return True
        case {"type": "Activation", "name": name, "slope": slope}:
            usual_slope = not isinstance(slope, list) and 0 <= slope <= 1
            return usual_slope and name in ("linear", "relu", "sigmoid", "tanh")
        case {"type": "SeenRows"} | {"width": dict()} | {"task": "multi-label"}:
            return False
        case dict():
            return node.keys().isdisjoint(_NEWER_FIELDS) and _fits_version_1([*node.values()])
    return not isinstance(node, list) or all(map(_fits_version_1, node))


def save_model(model: Any, path: PathLike) -> None:
    require_model_path(path)
    write_files({Path(path): model_bytes(model)})


def require_model_path(path: PathLike) -> None:
    """Refuse to save a model over a file that holds something else."""
    require_replaceable(path, "an fthw model", _starts_like_a_model)


def _starts_like_a_model(path: Path) -> bool:
    with path.open("rb") as file:
        return is_model(file.read(1 << 20))


def is_model(start: bytes) -> bool:
    return start[8:9] == b"{" and b'"fthw"' in start[: 1 << 20]


def checksum(tree: Any, tensors: Tensors) -> str:
    digest = hashlib.sha256(json.dumps(tree, sort_keys=True).encode())
    for name in sorted(tensors):
        digest.update(tensors[name].data)
    return digest.hexdigest()


def flatten(value: Any, name: str, tensors: Tensors) -> Any:
    if isinstance(value, np.ndarray):
        tensors[name] = np.ascontiguousarray(value)
        return {"tensor": name}
    if isinstance(value, tuple | list):
        return [flatten(item, f"{name}.{at}", tensors) for at, item in enumerate(value)]
    if isinstance(value, dict):
        return {"json": value}
    if isinstance(value, SeenRows):
        # Named by content, so that a quantized model and its float source share one copy.
        arrays: Tensors = {}
        name = _SEEN + checksum(flatten(list(vars(value).values()), "", arrays), arrays)[:16]
    if dataclasses.is_dataclass(value):
        return {"type": type(value).__name__} | {
            field.name: flatten(getattr(value, field.name), f"{name}.{field.name}", tensors)
            for field in dataclasses.fields(value)
            if getattr(value, field.name) is not field.default
            or "saved_if_set" not in field.metadata
        }
    return value.item() if isinstance(value, np.generic) else value
