"""The `.fthw` file: safetensors, with a versioned JSON header that says what the tensors are.

The header mirrors the dataclasses listed in `_TYPES`, so their field names are part of the format.
"""

import dataclasses
import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from .errors import InputError
from .files import PathLike, require_replaceable, write_files
from .formats import Format, Word
from .model import Model
from .network import Activation, Dense, Network, Radial
from .quantized import QuantizedLayer, QuantizedNetwork, Requantizer
from .schema import Scaling, Schema
from .seen import SeenRows, Split

VERSION = 2

_TYPES = {
    cls.__name__: cls
    for cls in (
        *(Network, Dense, Radial, Activation, Schema, Scaling, SeenRows, Split),
        *(QuantizedNetwork, QuantizedLayer, Requantizer, Word, Format),
    )
}
_SEEN = "seen."
Tensors = dict[str, np.ndarray]


def model_bytes(model: Model) -> bytes:
    """The file's content: the same model always gives the same bytes."""
    tensors: Tensors = {}
    tree = _flatten(model, "model", tensors)
    # Campaign results name their model by these bytes, so a model of format 1 must keep them.
    version = VERSION if any(name.startswith(_SEEN) for name in tensors) else 1
    header = {"version": version, "sha256": _checksum(tree, tensors), "model": tree}
    return safetensors.numpy.save(tensors, {"fthw": json.dumps(header)})


def save_model(model: Model, path: PathLike) -> None:
    require_model_path(path)
    write_files({Path(path): model_bytes(model)})


def require_model_path(path: PathLike) -> None:
    """Refuse to save a model over a file that holds something else."""
    require_replaceable(path, "an fthw model", _starts_like_a_model)


def load_model(path: PathLike) -> Network | QuantizedNetwork:
    path = Path(path)
    if not path.is_file():
        raise InputError(f"there is no model file {path}")
    if not _starts_like_a_model(path):
        raise InputError(f"{path} is not an fthw model file, or is truncated")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()["fthw"])
            if header["version"] > VERSION:
                raise _NewerError(header["version"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["sha256"] != _checksum(header["model"], tensors):
            raise ValueError("its checksum does not match")
        model = _build(header["model"], tensors)
        if not isinstance(model, Network | QuantizedNetwork):
            raise ValueError("it holds no network")
    except _NewerError as newer:
        raise InputError(
            f"{path} has format version {newer}, newer than the {VERSION} read here; upgrade fthw"
        ) from None
    except (
        safetensors.SafetensorError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
    ) as error:
        raise InputError(f"{path} is truncated or damaged: {error}") from None
    return model


class _NewerError(Exception):
    pass


def _starts_like_a_model(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(1 << 20)
    return start[8:9] == b"{" and b'"fthw"' in start


def _checksum(tree: Any, tensors: Tensors) -> str:
    digest = hashlib.sha256(json.dumps(tree, sort_keys=True).encode())
    for name in sorted(tensors):
        digest.update(tensors[name].data)
    return digest.hexdigest()


def _flatten(value: Any, name: str, tensors: Tensors) -> Any:
    if isinstance(value, np.ndarray):
        tensors[name] = np.ascontiguousarray(value)
        return {"tensor": name}
    if isinstance(value, tuple | list):
        return [_flatten(item, f"{name}.{at}", tensors) for at, item in enumerate(value)]
    if isinstance(value, dict):
        return {"json": value}
    if isinstance(value, SeenRows):
        # Named by content, so that a quantized model and its float source share one copy.
        arrays: Tensors = {}
        name = _SEEN + _checksum(_flatten(list(vars(value).values()), "", arrays), arrays)[:16]
    if dataclasses.is_dataclass(value):
        return {"type": type(value).__name__} | {
            field.name: _flatten(getattr(value, field.name), f"{name}.{field.name}", tensors)
            for field in dataclasses.fields(value)
            if getattr(value, field.name) is not None or "saved_if_set" not in field.metadata
        }
    return value.item() if isinstance(value, np.generic) else value


def _build(node: Any, tensors: Tensors) -> Any:
    match node:
        case {"tensor": name}:
            return tensors[name]
        case {"json": value}:
            return value
        case {"type": name, **fields}:
            return _TYPES[name](**{key: _build(item, tensors) for key, item in fields.items()})
        case list():
            return tuple(_build(item, tensors) for item in node)
    return node
