"""Opening a source of data: a built-in set, an array, a data frame, or a file of any format."""

import gzip
import importlib.util
import io
import math
import os
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import as_reals, listing
from ..core.dataset import Dataset
from ..core.errors import InputError
from .columns import ArrayColumns, Columns, require_size

MAX_BYTES = 1 << 30

_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_ARRAY_NAMES = (
    ("x", "data", "features", "images", "inputs", "arr_0"),
    ("y", "target", "targets", "labels", "label", "outputs", "arr_1"),
)
Array = NDArray[Any]


def open_source(source: Any, **dialect: Any) -> tuple[Columns, Array | None]:
    """The columns, and any targets that come apart from them. `dialect` is for text files."""
    if isinstance(source, Dataset):
        return ArrayColumns.of(source.x), source.y
    if hasattr(source, "columns"):
        from .table import Table

        return Table.of_frame(source), None
    if not isinstance(source, str | os.PathLike):
        return ArrayColumns.of(as_reals(source, "x")), None
    if source == "digits":  # scikit-learn's copy; importing the package would take a second
        package: Any = importlib.util.find_spec("sklearn")
        path = Path(package.origin).parent / "datasets" / "data" / "digits.csv.gz"
        digits = np.loadtxt(path, np.int64, delimiter=",")
        return ArrayColumns.of(digits[:, :-1], "digits"), digits[:, -1]
    if source == "sinc":
        random = np.random.default_rng(0)
        x = random.uniform(-5, 5, 1000)
        return ArrayColumns.of(x[:, None], "sinc"), np.sinc(x / np.pi) + random.normal(0, 0.1, 1000)
    path = Path(source)
    content = read_bytes(path)
    try:
        return _parse(content, path, dialect)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each format's library has errors of its own
        cause = str(error).strip().partition("\n")[0][:120]
        raise InputError(f"{path} is truncated, damaged or not supported: {cause}") from error


def open_labels(source: Any, decimal: str | None = None) -> Any:
    """Targets from a file. Anything else is taken to be the targets."""
    if not isinstance(source, str | os.PathLike):
        return source.detach().cpu() if hasattr(source, "detach") else source
    table, y = open_source(source, decimal=decimal)
    if isinstance(table, ArrayColumns):
        return table.values if y is None else y
    is_text = table.width == 1 and table.is_text(0)
    return table.labels(0) if is_text else table.numbers(range(table.width))


def read_bytes(path: Path) -> bytes:
    if not path.exists() or path.is_dir():
        raise InputError(f"there is no data file {path}; the built-in sets are digits and sinc")
    _require_bytes(path.stat().st_size, path)
    with path.open("rb") as file:
        packed = file.peek(2).startswith(b"\x1f\x8b")
        try:
            content = (gzip.GzipFile(fileobj=file) if packed else file).read(MAX_BYTES + 1)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{path} is truncated or damaged: {error}") from None
    _require_bytes(len(content), path)
    return content


def _require_bytes(size: int, path: Path) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} holds more than the limit of {MAX_BYTES >> 30} GiB")


def _parse(content: bytes, path: Path, dialect: dict[str, Any]) -> tuple[Columns, Array | None]:
    file, y = io.BytesIO(content), None
    members = zipfile.ZipFile(file).infolist() if content.startswith(b"PK\x03\x04") else []
    _require_bytes(sum(member.file_size for member in members), path)
    if content.startswith(b"\x93NUMPY"):
        x = np.load(file)
    elif arrays := [each.filename[:-4] for each in members if each.filename.endswith(".npy")]:
        names = {name.lower(): name for name in arrays}
        chosen = [next((names[n] for n in known if n in names), None) for known in _ARRAY_NAMES]
        if len(arrays) > 1 and None in chosen:
            raise InputError(f"{path} must name its arrays x and y, not {listing(arrays)}")
        archive = np.load(io.BytesIO(content))
        x, y = [archive[name] for name in chosen] if len(arrays) > 1 else (archive[arrays[0]], None)
    elif len(content) > 4 and content[:2] == b"\0\0" and content[2] in _IDX_TYPES:
        shape = np.frombuffer(content, ">u4", content[3], offset=4).tolist()
        require_size(math.prod(shape[:1]), math.prod(shape[1:]), path)
        x = np.frombuffer(content, _IDX_TYPES[content[2]], offset=4 + 4 * len(shape)).reshape(shape)
        # MNIST's naming tells which file of labels goes with a file of images.
        name = re.sub(r"idx\d", "idx1", path.name.replace("images", "labels")).removesuffix(".gz")
        beside = [path.with_name(name + end) for end in ("", ".gz") if "images" in path.name]
        y = next((open_labels(labels) for labels in beside if labels.exists()), None)
    else:
        from .table_files import read_table  # polars loads only for tables

        return read_table(content, str(path), **dialect), None
    if x.dtype.kind not in "biufSU":
        raise InputError(f"{path} holds an array of {x.dtype}; save plain numbers or text instead")
    require_size(math.prod(x.shape[:1]), math.prod(x.shape[1:]), path)
    return ArrayColumns.of(x, str(path)), y
