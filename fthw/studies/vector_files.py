"""A test set as a CSV file of whole numbers, under the header `input.0,...,output.0,...`."""

from pathlib import Path

import numpy as np

from ..core.arrays import Codes
from ..core.errors import InputError
from ..core.files import PathLike, replacing, require_replaceable
from ..core.quantized import QuantizedNetwork


def require_vector_path(path: PathLike) -> None:
    """Refuse, before any work, to write over anything but an earlier test set."""
    path = Path(path)
    if path.suffix.lower() != ".csv":
        raise InputError(f"the name of a test set must end in .csv, not {path}")
    require_replaceable(path, "fthw's test set", _is_test_set)


def _is_test_set(path: Path) -> bool:
    with path.open(errors="replace") as file:
        names = file.readline().strip().split(",")
    inputs = sum(name.startswith("input.") for name in names)
    return 0 < inputs < len(names) and names == _header(inputs, len(names) - inputs)


def save_vectors(path: PathLike, codes: Codes, expected: Codes) -> None:
    require_vector_path(path)
    header = ",".join(_header(codes.shape[1], expected.shape[1]))
    with replacing(path) as scratch:
        np.savetxt(scratch, np.hstack([codes, expected]), "%d", ",", header=header, comments="")


def load_vectors(path: PathLike, network: QuantizedNetwork) -> tuple[Codes, Codes]:
    """Input codes and expected output codes, refused unless they are this network's."""
    from ..data.loading import load_data

    inputs, *_, outputs = network.sizes
    names = _header(inputs, outputs)
    data = load_data(path, target=names[inputs:], keep=range(inputs), task="regression")
    if data.features != tuple(names[:inputs]):
        raise InputError(f"{path} does not have the columns {names[0]} to {names[inputs - 1]}")
    codes = network.check_codes(data.x)
    expected = network.infer(codes)
    if not np.array_equal(np.reshape(np.asarray(data.y), expected.shape), expected):
        raise InputError(
            f"{path} expects other outputs than this model gives; choose vectors again"
        )
    return codes, expected


def _header(inputs: int, outputs: int) -> list[str]:
    return [f"input.{at}" for at in range(inputs)] + [f"output.{at}" for at in range(outputs)]
