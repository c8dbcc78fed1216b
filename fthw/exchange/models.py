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
from .imported import Outputs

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
    outputs: Outputs = None,
    task: Task | str | None = None,
    classes: Sequence[Label] | None = None,
    input_scale: Any = None,
    input_offset: Any = None,
    output_scale: Any = None,
    output_offset: Any = None,
) -> Network | QuantizedNetwork:
    """Read a `.fthw` or `.onnx` file, gzipped or not.

    `outputs` keeps only some of a graph's outputs, by name or number. The other options say what an
    imported model may not: its `task`, the label of each output, and that it was trained on
    `(data - input_offset) / input_scale` and `(targets - output_offset) / output_scale`.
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

        model = import_onnx(path, None if task is None else Task(task), outputs)
    elif outputs is not None:
        raise InputError(f"outputs can be chosen from an ONNX graph, and {path} is not one")
    else:
        model = model_from_bytes(read_bytes(path), path)
    return explained(
        model, task, classes, (input_offset, input_scale), (output_offset, output_scale)
    )


def explained(
    model: AnyModel,
    task: Task | str | None,
    classes: Sequence[Label] | None,
    inputs: tuple[Any, Any],
    outputs: tuple[Any, Any],
) -> AnyModel:
    """`model` with what its user says about it. `inputs` and `outputs` are (offset, scale)."""
    first = _scaling(*inputs, model.sizes[0], "input")
    last = _scaling(*outputs, model.sizes[-1], "output")
    if last is not None and model.schema.task_guessed:
        task = task or Task.REGRESSION
    scores = classes is not None or task not in (None, Task.REGRESSION)
    if scores and isinstance(model, Network) and model.schema.task_guessed:
        model = model.with_plain_scores()
    if task is not None:
        model = model.with_schema(model.schema.with_task(task))
    if classes is not None:
        decides = Task.MULTI_LABEL if model.schema.multi_label else Task.CLASSIFICATION
        model = model.with_schema(model.schema.with_task(decides))
        model = model.with_schema(replace(model.schema, classes=tuple(classes)))
    if first is not None:
        model = model.with_schema(model.schema.with_user_scaling(first))
    if last is not None:
        model = model.with_schema(model.schema.with_user_output_scaling(last))
    return model


def _scaling(offset: Any, scale: Any, columns: int, side: str) -> Scaling | None:
    def per_column(given: Any, name: str) -> Reals:
        values = as_reals(given, f"the {side} {name}").ravel()
        if len(values) not in (1, columns):
            raise InputError(f"the {side} {name} needs 1 or {columns} numbers, not {len(values)}")
        return np.broadcast_to(values, columns).copy()

    if offset is None and scale is None:
        return None
    offsets = per_column(0 if offset is None else offset, "offset")
    return Scaling(offsets, per_column(1 if scale is None else scale, "scale"))
