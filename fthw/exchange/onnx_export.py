"""From a float or an integer network to ONNX, in standard operators only."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from .. import __version__
from ..core.activations import Activation
from ..core.errors import InputError
from ..core.files import PathLike, require_replaceable, starts_with, write_files
from ..core.formats import Format, Rounding, step
from ..core.network import Layer, Network, Radial
from ..core.quantized import QuantizedLayer, QuantizedNetwork
from ..core.schema import Schema
from .onnx_metadata import PRODUCER, metadata

_OPSET, _IR_VERSION = 17, 8


class _Builder:
    """Collects nodes. An input is a tensor's name, or numbers, which become a constant."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def __call__(self, op: str, *inputs: Any, name: str | None = None, **options: Any) -> str:
        names = [x if isinstance(x, str) else self.constant(x, self.dtype) for x in inputs]
        name = name or f"{op.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, [name], name, **options))
        return name

    def constant(self, values: Any, dtype: Any) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def rounded(self, x: str, rounding: Rounding, low: int, high: int) -> str:
        x = self("Clip", x, low, high)
        if rounding is Rounding.HALF_UP:
            return self("Ceil", self("Mul", self("Floor", self("Mul", x, 2)), 0.5))
        return self("Floor" if rounding is Rounding.FLOOR else "Round", x)

    def clamped(self, x: str, limits: Any) -> str:
        return x if limits is None else self("Min", self("Max", x, limits[0]), limits[1])

    def formatted(self, x: str, format: Format | None) -> str:
        if format is None:
            return x
        word, unit = format.word, step(format.frac)
        return self(
            "Mul", self.rounded(self("Div", x, unit), format.rounding, word.min, word.max), unit
        )

    def sums(self, x: str, weights: Any, bias: Any, *, radial: bool) -> str:
        if not radial:
            return self("Gemm", x, weights, *([] if bias is None else [bias]), transB=1)
        squares = self("ReduceSum", self("Mul", x, x), self.constant([1], np.int64))
        return self("Add", self.sums(x, -2 * weights, (weights**2).sum(1), radial=False), squares)


def to_onnx(model: Network | QuantizedNetwork, path: PathLike) -> None:
    """Write a graph from `inputs` to `outputs`, which are those of `model.forward`.

    A classifier also gives `label`, and a quantized network its output `codes`, exactly.
    """
    if not isinstance(model, Network | QuantizedNetwork):
        raise InputError(f"to_onnx takes a float or quantized network, not {model!r}")
    path, schema = Path(path), model.schema
    _require_graph_path(path)
    # Doubles hold every code and accumulator exactly, and runtimes have more kernels for them.
    integer = isinstance(model, QuantizedNetwork)
    add = _Builder(np.float64 if integer else np.float32)
    x = add("Cast", "inputs", to=TensorProto.DOUBLE) if integer else "inputs"
    if not schema.inputs.is_identity:
        x = add("Div", add("Sub", x, schema.inputs.offset), schema.inputs.scale)
    x = _integer_network(add, x, model) if integer else _float_network(add, x, model)
    if not schema.outputs.is_identity:
        x = add("Add", add("Mul", x, schema.outputs.scale), schema.outputs.offset)
    add("Identity", x, name="outputs")

    shape = ["batch", model.sizes[-1]]
    outputs = [("outputs", TensorProto.DOUBLE if integer else TensorProto.FLOAT, shape)]
    if schema.classifies:
        outputs += [("label", _label(add, schema), shape if schema.multi_label else ["batch"])]
    outputs += [("codes", TensorProto.INT64, shape)] if integer else []
    inputs = [helper.make_tensor_value_info("inputs", TensorProto.FLOAT, ["batch", model.sizes[0]])]
    ports = [helper.make_tensor_value_info(*output) for output in outputs]
    proto = helper.make_model(
        helper.make_graph(add.nodes, "network", inputs, ports, add.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name=PRODUCER,
        producer_version=__version__,
    )
    helper.set_model_props(proto, {PRODUCER: metadata(schema)})
    write_files({path: proto.SerializeToString()})


def _require_graph_path(path: Path) -> None:
    # Protobuf writes fields in order, so the producer's name comes right after the IR version.
    start = onnx.ModelProto(ir_version=_IR_VERSION, producer_name=PRODUCER).SerializeToString()
    require_replaceable(path, "a graph written by fthw", starts_with(start))


def _float_network(add: _Builder, x: str, network: Network) -> str:
    x = add.formatted(add.clamped(x, network.input_limits), network.input_format)
    for layer in network.layers:
        x = _float_layer(add, x, layer)
    return x


def _float_layer(add: _Builder, x: str, layer: Layer) -> str:
    if isinstance(layer, Radial):
        # Differences first: in float32 the expanded square would cancel.
        apart = add("Sub", add("Unsqueeze", x, add.constant([1], np.int64)), layer.weights)
        return add(
            "Exp", add("Div", add("ReduceSumSquare", apart, axes=[2], keepdims=0), -layer.width)
        )
    x = add.sums(x, layer.weights, layer.bias, radial=False)
    return add.formatted(_activated(add, x, layer.activation), layer.output_format)


def _activated(add: _Builder, x: str, activation: Activation) -> str:
    if curve := activation.curve:
        options: Any = {"alpha": float(activation.alpha)} if activation.alpha else {}
        return add(curve.onnx, x, **options) if isinstance(curve.onnx, str) else curve.onnx(add, x)
    if isinstance(activation.slope, tuple):
        x = add("PRelu", x, activation.slope)
    elif activation.slope:
        x = add("LeakyRelu", x, alpha=float(activation.slope))
    elif activation.rectifies:
        x = add("Relu", x)
    return x if activation.limit is None else add("Min", x, activation.limit)


def _integer_network(add: _Builder, x: str, network: QuantizedNetwork) -> str:
    word = network.input_word
    x = add("Div", x, step(network.input_frac))
    x = add.rounded(x, network.input_rounding, word.min, word.max)
    x = add.clamped(x, network.input_limits)
    for layer in network.layers:
        x = _integer_layer(add, x, layer)
    add("Cast", x, to=TensorProto.INT64, name="codes")
    return add("Mul", x, step(network.layers[-1].output_frac))


def _integer_layer(add: _Builder, x: str, layer: QuantizedLayer) -> str:
    x, finish = add.sums(x, layer.weights, layer.bias, radial=layer.radial), layer.activation
    if finish is None:
        return x
    below, above = finish.factors
    if finish.gains is None:
        x = add("Mul", x, above)
    else:
        x = add("Add", add("Mul", add("Min", x, 0), below), add("Mul", add("Max", x, 0), above))
    x = add.rounded(x, finish.rounding, finish.low, finish.high)
    if finish.table is None:
        return x
    return add("Gather", finish.table, add("Cast", add("Sub", x, finish.low), to=TensorProto.INT64))


def _label(add: _Builder, schema: Schema) -> int:
    """Add the output `label`, and give its type."""
    if schema.multi_label:
        add("Cast", add("Greater", "outputs", 0), to=TensorProto.INT64, name="label")
        return TensorProto.INT64
    if len(schema.outputs) == 1:
        above = add("Cast", add("Greater", "outputs", 0), to=TensorProto.INT64)
        number = add("Reshape", above, add.constant([-1], np.int64))
    else:
        number = add("ArgMax", "outputs", axis=1, keepdims=0)
    classes = np.asarray(schema.classes)
    dtype = object if classes.dtype.kind == "U" else classes.dtype
    add("Gather", add.constant(classes, dtype), number, name="label")
    return add.constants[-1].data_type
