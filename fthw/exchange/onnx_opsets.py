"""Bringing a graph to an opset that ONNX Runtime takes. Operators change meaning between opsets."""

import copy

import onnx
from onnx import helper, shape_inference, version_converter

_OLDEST, _NEWEST = 7, 21  # that every supported ONNX Runtime takes


def opset_of(model: onnx.ModelProto) -> int:
    versions = (entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    return max(versions, default=_NEWEST)


def in_usual_opset(model: onnx.ModelProto) -> onnx.ModelProto:
    """Raises a `ValueError` if the model cannot be converted."""
    opset = opset_of(model)
    if _OLDEST <= opset <= _NEWEST:
        return model
    if opset > onnx.defs.onnx_opset_version():
        raise ValueError(f"its opset {opset} is too new; upgrade onnx")
    fixed = copy.deepcopy(model)
    for value in (*fixed.graph.input, *fixed.graph.value_info, *fixed.graph.output):
        for dimension in value.type.tensor_type.shape.dim:
            dimension.dim_value = max(dimension.dim_value, 1)  # the converter needs numbers
    try:
        if opset < _OLDEST:
            _align_broadcasts(fixed)
        converted = version_converter.convert_version(fixed, min(max(opset, _OLDEST), _NEWEST))
    except Exception as error:  # the converter's errors share no base
        if opset > _NEWEST:
            return model  # the ONNX Runtime that is installed may know it as it is
        cause = str(error).rpartition("failed: ")[2]
        raise ValueError(f"its opset {opset} cannot be converted: {cause}") from None
    ports = {value.name: value for value in model.graph.input}
    for value in converted.graph.input:
        value.CopyFrom(ports.get(value.name, value))
    for body in (x.g for node in converted.graph.node for x in node.attribute if x.HasField("g")):
        for value in (*body.input, *body.value_info, *body.output):
            for dimension in value.type.tensor_type.shape.dim:
                dimension.Clear()  # the converter gave them a batch of 1
    return converted


def _align_broadcasts(model: onnx.ModelProto) -> None:
    """Replace each broadcast from an `axis` by one from the right, as in later opsets.

    onnx's converter treats every such axis as 0.
    """
    graph = shape_inference.infer_shapes(model).graph
    values = (*graph.input, *graph.value_info, *graph.output)
    ranks = {value.name: len(value.type.tensor_type.shape.dim) for value in values}
    ranks |= {tensor.name: len(tensor.dims) for tensor in graph.initializer}
    del model.graph.node[:]
    for node in graph.node:
        given = {attribute.name: attribute for attribute in node.attribute}
        if "broadcast" in given and "axis" in given:
            left, right = (ranks[name] for name in node.input)
            if axes := [*range(right, left - given["axis"].i % left)]:
                padded = f"{node.output[0]}/broadcast"
                unsqueeze = helper.make_node("Unsqueeze", node.input[1:], [padded], axes=axes)
                model.graph.node.append(unsqueeze)
                node.input[1] = padded
            node.attribute.remove(given["axis"])
        model.graph.node.append(node)
