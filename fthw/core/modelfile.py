"""Reading a `.fthw` file."""

import json
from pathlib import Path
from typing import Any

import safetensors
import safetensors.numpy

from .activations import Activation
from .errors import InputError
from .files import PathLike
from .formats import Format, Word
from .network import Dense, Network, Radial
from .quantized import QuantizedLayer, QuantizedNetwork, Requantizer
from .saving import VERSION, Tensors, checksum, is_model
from .schema import Scaling, Schema
from .seen import SeenRows, Split

_TYPES = {
    cls.__name__: cls
    for cls in (
        *(Network, Dense, Radial, Activation, Schema, Scaling, SeenRows, Split),
        *(QuantizedNetwork, QuantizedLayer, Requantizer, Word, Format),
    )
}


def load_model(path: PathLike) -> Network | QuantizedNetwork:
    if not Path(path).is_file():
        raise InputError(f"there is no model file {path}")
    return model_from_bytes(Path(path).read_bytes(), path)


def model_from_bytes(content: bytes, path: PathLike = "the model") -> Network | QuantizedNetwork:
    if not is_model(content):
        raise InputError(f"{path} is not an fthw model file, or is truncated")
    try:
        size = int.from_bytes(content[:8], "little")
        header = json.loads(json.loads(content[8 : 8 + size])["__metadata__"]["fthw"])
        if header["version"] > VERSION:
            raise _NewerError(header["version"])
        tensors = safetensors.numpy.load(content)
        if header["sha256"] != checksum(header["model"], tensors):
            raise ValueError("its checksum does not match")
        model = build(header["model"], tensors)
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


def build(node: Any, tensors: Tensors) -> Any:
    match node:
        case {"tensor": name}:
            return tensors[name]
        case {"json": value}:
            return value
        case {"type": name, **fields}:
            return _TYPES[name](**{key: build(item, tensors) for key, item in fields.items()})
        case list():
            return tuple(build(item, tensors) for item in node)
    return node
