"""What an exported graph remembers of its model beyond the computation."""

import base64
import json
from typing import Any

import safetensors
import safetensors.numpy

from ..core.dataset import Task
from ..core.errors import InputError
from ..core.modelfile import build
from ..core.saving import Tensors, flatten
from ..core.schema import Schema

PRODUCER = "fthw"
_FIELDS = ("features", "targets", "lags", "layout", "split")


def metadata(schema: Schema) -> str:
    """JSON in the form of a model file's header, with any arrays as base64 safetensors."""
    tensors: Tensors = {}
    saved = {name: flatten(getattr(schema, name), name, tensors) for name in _FIELDS}
    saved["task"] = None if schema.task_guessed else schema.task
    if schema.multi_label:  # the graph's flags do not name them
        saved["classes"] = schema.classes
    saved["tensors"] = base64.b64encode(safetensors.numpy.save(tensors)).decode()
    return json.dumps(saved)


def read_metadata(text: str) -> dict[str, Any]:
    """The task, and the fields of `Schema` that the graph has. Older graphs have no split."""
    try:
        saved = json.loads(text)
        packed = base64.b64decode(saved.get("tensors", ""))
        tensors = safetensors.numpy.load(packed) if packed else {}
        kept = (*_FIELDS, "classes")
        fields = {name: build(saved[name], tensors) for name in kept if name in saved}
        return fields | {"task": saved["task"] and Task(saved["task"])}
    except (safetensors.SafetensorError, ValueError, LookupError, TypeError, AttributeError):
        raise InputError("its metadata is damaged") from None
