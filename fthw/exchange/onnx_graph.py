"""An ONNX file as a list of nodes, each of which ONNX Runtime can evaluate by itself.

Going node by node lets any batch size through, leaves room for QONNX's operators, and tells which
node is at fault.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.inliner
import onnxruntime
from onnx import helper, numpy_helper

from ..core.errors import InputError
from ..core.formats import Word
from ..data.sources import read_bytes
from .imported import Outputs, chosen_outputs
from .onnx_opsets import in_usual_opset, opset_of
from .operators import naming
from .rounding import Quant

Node = onnx.NodeProto
QUANT_OPS = ("Quant", "IntQuant", "BipolarQuant")
ROUNDING_OPS = (*QUANT_OPS, "QuantizeLinear")
_OTHER_DOMAINS = ("ai.onnx.ml", "com.microsoft")
_TIE_ULPS = 16  # a value this near a rounding boundary may fall either way in another precision


class Graph:
    def __init__(self, path: Path, outputs: Outputs = None) -> None:
        model, self.constants = _read(path)
        self.producer = model.producer_name
        self.metadata = {entry.key: entry.value for entry in model.metadata_props}
        self.nodes = list(model.graph.node)
        inner = [name for node in self.nodes for name in node.output if name]
        self.outputs = chosen_outputs(outputs, [value.name for value in model.graph.output], inner)
        if outputs is not None:  # an input that only other outputs read is left out
            self.nodes = self.needed_for(self.outputs)
        used = {name for node in self.nodes for name in reads(node)} - set(self.constants)
        self.inputs = [value for value in model.graph.input if value.name in used]
        versions = {entry.domain: entry.version for entry in model.opset_import}
        self._opsets = {"": opset_of(model)} | {x: versions.get(x, 1) for x in _OTHER_DOMAINS}
        self._sessions: dict[Any, onnxruntime.InferenceSession] = {}

    def needed_for(self, names: Iterable[str], known: Iterable[str] = ()) -> list[Node]:
        """The nodes that compute these tensors from the `known` ones, in order."""
        wanted, known, nodes = set(names), set(known), []
        for node in reversed(self.nodes):
            if (wanted - known) & set(node.output):
                wanted.update(reads(node))
                nodes.append(node)
        return nodes[::-1]

    def run(
        self,
        nodes: Sequence[Node],
        tensors: dict[str, Any],
        preferred: Callable[[str, Any], Any] | None = None,
    ) -> dict[str, Any]:
        """Every tensor, once these nodes have run.

        `preferred` takes a rounded tensor's name and value, and says how its ties should fall.
        """
        tensors = self.constants | tensors
        for node in nodes:
            with blaming(node):
                outputs = self.evaluate(node, tensors)
                if preferred and node.op_type in ROUNDING_OPS:
                    wanted = preferred(node.output[0], outputs[0])
                    outputs = [self._nearest_by_ties(node, tensors, wanted)]
                tensors.update(zip(node.output, outputs, strict=False))
        return tensors

    def _nearest_by_ties(self, node: Node, tensors: dict[str, Any], wanted: Any) -> Any:
        """Of the two ways to round each value that is on a boundary, the one nearer `wanted`."""
        x = tensors[node.input[0]]
        doubt = _TIE_ULPS * np.spacing(np.abs(x).max())
        down, up = (
            self.evaluate(node, tensors | {node.input[0]: x + d})[0] for d in (-doubt, doubt)
        )
        return np.where(np.abs(wanted - up) < np.abs(wanted - down), up, down)

    def evaluate(self, node: Node, tensors: dict[str, Any]) -> list[Any]:
        feeds = {name: tensors[name] for name in reads(node)}
        if node.op_type in QUANT_OPS:
            x, *parameters = (feeds[name] for name in node.input)
            return [quant_of(node, parameters)(x)]
        if node.op_type == "Identity":
            return list(feeds.values())
        feeds = {name: np.asarray(value) for name, value in feeds.items()}
        if node.op_type == "DequantizeLinear":  # ONNX Runtime cannot be fed 4-bit integers
            feeds = {
                k: v.astype(np.int8) if "int4" in v.dtype.name else v for k, v in feeds.items()
            }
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
    content = read_bytes(path)
    try:
        model = onnx.load_from_string(content)
        onnx.load_external_data_for_model(model, str(path.parent))
        if not model.graph.output or not model.opset_import:
            raise ValueError("it holds no graph")
        if model.functions:
            model = onnx.inliner.inline_local_functions(model)
        model = in_usual_opset(model)
        return model, constants_of(model.graph)
    except Exception as error:  # protobuf's, the checker's and the converter's share no base
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"it cannot be read as ONNX: {cause}") from None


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


def blaming(node: Node) -> AbstractContextManager[None]:
    """Name `node` in whatever goes wrong."""
    return naming(f"node {node.name or node.output[0]!r} ({node.op_type})")
