"""Opening a model file of any supported kind."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..core.arrays import Reals, as_reals
from ..core.dataset import Task
from ..core.errors import InputError
from ..core.files import PathLike
from ..core.model import Model
from ..core.modelfile import model_from_bytes
from ..core.network import Network
from ..core.quantized import QuantizedNetwork
from ..core.schema import Label, Scaling
from ..data.sources import read_bytes

AnyModel = TypeVar("AnyModel", bound=Model)

_TF2ONNX = "convert it: python -m tf2onnx.convert --%s {model} --output {graph}"
_ADVICE = {
    **dict.fromkeys((".pt", ".pth", ".ckpt"), "load it yourself and call fthw.from_torch"),
    **dict.fromkeys((".pkl", ".pickle", ".joblib"), "load it yourself and call fthw.from_sklearn"),
    **dict.fromkeys((".h5", ".hdf5", ".keras"), _TF2ONNX % "keras"),
    ".tflite": _TF2ONNX % "tflite",
    ".pt2": "load it with torch.export.load and convert it with torch.onnx.export",
    ".mat": "export it to ONNX",
}


def load(
    path: PathLike,
    *,
    task: Task | str | None = None,
    classes: Sequence[Label] | None = None,
    input_scale: Any = None,
    input_offset: Any = None,
) -> Network | QuantizedNetwork:
    """Read a `.fthw` or `.onnx` file, gzipped or not.

    The options say what an imported model may not: its `task`, the label of each output, and that
    it was trained on `(data - input_offset) / input_scale`, so that it can be given raw data.
    """
    path = Path(path)
    unpacked = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    suffix = unpacked.suffix.lower()
    if suffix in _ADVICE:
        model, graph = (shlex.quote(str(x)) for x in (unpacked, unpacked.with_suffix(".onnx")))
        advice = _ADVICE[suffix].format(model=model, graph=graph)
        raise InputError(f"{suffix} files are not read, only .fthw and .onnx; {advice}")
    if not path.is_file():
        raise InputError(f"there is no model file {path}")
    if suffix == ".onnx":
        from .onnx_import import import_onnx

        model = import_onnx(path, None if task is None else Task(task))
    else:
        model = model_from_bytes(read_bytes(path), path)
    return explained(model, task, classes, input_scale, input_offset)


def explained(
    model: AnyModel,
    task: Task | str | None,
    classes: Sequence[Label] | None,
    input_scale: Any,
    input_offset: Any,
) -> AnyModel:
    """`model` with what its user says about it."""
    scores = classes is not None or task not in (None, Task.REGRESSION)
    if scores and isinstance(model, Network) and model.schema.task_guessed:
        model = model.with_plain_scores()
    if task is not None:
        model = model.with_schema(model.schema.with_task(task))
    if classes is not None:
        decides = Task.MULTI_LABEL if model.schema.multi_label else Task.CLASSIFICATION
        model = model.with_schema(model.schema.with_task(decides))
        model = model.with_schema(replace(model.schema, classes=tuple(classes)))
    if input_scale is not None or input_offset is not None:
        features = model.sizes[0]
        offset = _per_feature(0 if input_offset is None else input_offset, features, "offset")
        scale = _per_feature(1 if input_scale is None else input_scale, features, "scale")
        model = model.with_schema(model.schema.with_user_scaling(Scaling(offset, scale)))
    return model


def _per_feature(given: Any, features: int, name: str) -> Reals:
    values = as_reals(given, f"the input {name}").ravel()
    if len(values) not in (1, features):
        raise InputError(f"the input {name} needs 1 or {features} numbers, not {len(values)}")
    return np.broadcast_to(values, features).copy()
