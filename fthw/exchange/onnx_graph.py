"""An ONNX file as a list of nodes, each of which ONNX Runtime can evaluate by itself.

Going node by node lets any batch size through, leaves room for QONNX's operators, and tells which
node is at fault.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.inliner
import onnxruntime
from onnx import helper, numpy_helper

from ..core.errors import InputError
from ..core.formats import Word
from .rounding import Quant

Node = onnx.NodeProto
QUANT_OPS = ("Quant", "IntQuant", "BipolarQuant")
_ML = "ai.onnx.ml"
_OLDEST_OPSET, _NEWEST_OPSET = 7, 21  # that every supported ONNX Runtime takes


class Graph:
    def __init__(self, path: Path) -> None:
        model, self.constants = _read(path)
        self.producer = model.producer_name
        self.metadata = {entry.key: entry.value for entry in model.metadata_props}
        self.outputs = [value.name for value in model.graph.output]
        self.nodes = list(model.graph.node)
        used = {name for node in self.nodes for name in reads(node)} - set(self.constants)
        self.inputs = [value for value in model.graph.input if value.name in used]
        ml = (entry.version for entry in model.opset_import if entry.domain == _ML)
        self._opsets = {"": min(_opset(model), _NEWEST_OPSET), _ML: max(ml, default=1)}
        self._sessions: dict[Any, onnxruntime.InferenceSession] = {}

    def needed_for(self, names: Iterable[str], known: Iterable[str] = ()) -> list[Node]:
        """The nodes that compute these tensors from the `known` ones, in order."""
        wanted, known, nodes = set(names), set(known), []
        for node in reversed(self.nodes):
            if (wanted - known) & set(node.output):
                wanted.update(reads(node))
                nodes.append(node)
        return nodes[::-1]

    def run(self, nodes: Sequence[Node], tensors: dict[str, Any]) -> dict[str, Any]:
        """Every tensor, once these nodes have run."""
        tensors = self.constants | tensors
        for node in nodes:
            with blaming(node):
                tensors.update(zip(node.output, self.evaluate(node, tensors), strict=False))
        return tensors

    def evaluate(self, node: Node, tensors: dict[str, Any]) -> list[Any]:
        feeds = {name: tensors[name] for name in reads(node)}
        if node.op_type in QUANT_OPS:
            x, *parameters = (feeds[name] for name in node.input)
            return [quant_of(node, parameters)(x)]
        if node.op_type == "Identity":
            return list(feeds.values())
        feeds = {name: np.asarray(value) for name, value in feeds.items()}
        types = {name: helper.np_dtype_to_tensor_dtype(v.dtype) for name, v in feeds.items()}
        key = (*node.output, *types.values())
        try:
            if key not in self._sessions:
                self._sessions[key] = self._session(node, types)
            return list(self._sessions[key].run(None, feeds))
        except Exception as error:  # ONNX Runtime's errors have no base class of their own
            cause = str(error).splitlines()[0].split(" : ")[-1]
            raise InputError(f"ONNX Runtime cannot run it: {cause[-200:]}") from None

    def _session(self, node: Node, types: dict[str, Any]) -> onnxruntime.InferenceSession:
        inputs = [helper.make_tensor_value_info(name, kind, None) for name, kind in types.items()]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opsets = [helper.make_opsetid(*opset) for opset in self._opsets.items()]
        graph = helper.make_graph([node], "node", inputs, outputs)
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        return onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
        )


def _read(path: Path) -> tuple[onnx.ModelProto, dict[str, Any]]:
    """The model, in an opset that ONNX Runtime takes, and its constants."""
    if not path.is_file():
        raise InputError("there is no such model file")
    try:
        model = onnx.load(path, format="protobuf")
        if not model.graph.output or not model.opset_import:
            raise ValueError("it holds no graph")
        if model.functions:
            model = onnx.inliner.inline_local_functions(model)
        if _opset(model) < _OLDEST_OPSET:
            model = onnx.version_converter.convert_version(model, _OLDEST_OPSET)
        return model, constants_of(model.graph)
    except Exception as error:  # protobuf's, the checker's and the converter's share no base
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"it cannot be read as ONNX: {cause}") from None


def _opset(model: onnx.ModelProto) -> int:
    versions = (entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    return max(versions, default=_NEWEST_OPSET)


def constants_of(graph: onnx.GraphProto) -> dict[str, Any]:
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}


def reads(node: Node) -> list[str]:
    """The tensors that a node reads, in its branches too."""
    names = [name for name in node.input if name]
    for branch in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
        own = {name for inner in branch.node for name in inner.output}
        own |= {value.name for value in (*branch.initializer, *branch.input)}
        names += [name for inner in branch.node for name in reads(inner) if name not in own]
    return names


def attributes(node: Node) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def quant_of(node: Node, parameters: Sequence[Any]) -> Quant:
    if node.op_type == "BipolarQuant":
        return Quant(Word(True, 1), parameters[0])
    (step, zero, bits), given = parameters, attributes(node)
    word = Word(bool(given.get("signed", 1)), int(bits.item()))
    mode = given.get("rounding_mode", b"ROUND").decode().upper()
    return Quant(word, step, zero.astype(step.dtype), bool(given.get("narrow", 1)), mode)


class NodeError(InputError):
    """An error that already names its node."""


@contextmanager
def blaming(node: Node) -> Iterator[None]:
    """Name `node` in whatever goes wrong."""
    try:
        yield
    except NodeError:
        raise
    except (ValueError, LookupError, TypeError) as error:
        cause = error if isinstance(error, InputError) else f"it is malformed: {error}"
        raise NodeError(f"node {node.name or node.output[0]!r} ({node.op_type}): {cause}") from None
