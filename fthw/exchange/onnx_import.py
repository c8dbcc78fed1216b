"""From an ONNX or QONNX graph to a network."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from onnx import ValueInfoProto, helper

from ..core.activations import Activation
from ..core.arrays import Reals
from ..core.dataset import Task
from ..core.errors import InputError
from ..core.network import Network
from ..data.columns import MAX_COLUMNS
from .imported import PROBES, Outputs, checked_network, offering, with_meaning
from .onnx_graph import Graph, Node, blaming
from .onnx_metadata import PRODUCER, read_metadata
from .onnx_ops import Follower
from .onnx_tail import find_rounded_sigmoid, find_scores, read_tail
from .operators import StepError, Traced, Unfinished, as_values
from .tracing import Values, join


@dataclass(frozen=True)
class _Port:
    """A graph input. `shape` is for one sample, which leaves 1 on the axis of the batch."""

    name: str
    dtype: Any
    shape: tuple[int, ...]
    axis: int | None
    batch: int | None  # if it is fixed

    @classmethod
    def of(cls, value: ValueInfoProto) -> "_Port":
        tensor = value.type.tensor_type
        sizes = [max(dimension.dim_value, 0) for dimension in tensor.shape.dim]
        axis = sizes.index(0) if 0 in sizes else 0 if len(sizes) > 1 else None
        shape = tuple(1 if at == axis else size for at, size in enumerate(sizes))
        if not shape or not 0 < math.prod(shape) <= MAX_COLUMNS:
            raise InputError(
                f"input {value.name!r} must have a fixed size of 1 to {MAX_COLUMNS:,} features"
            )
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        if dtype.kind not in "fiu":
            raise InputError(f"input {value.name!r} must hold numbers")
        return cls(value.name, dtype, shape, axis, 1 if axis is None else sizes[axis] or None)

    def feed(self, rows: Reals) -> Any:
        samples = [row.reshape(self.shape) for row in rows]
        return np.concatenate(samples, self.axis or 0).astype(self.dtype)


def import_onnx(path: Path, task: Task | None = None, outputs: Outputs = None) -> Network:
    """`task` is the user's word, if any. It only decides whether a rounded sigmoid is cut off."""
    try:
        graph = Graph(path, outputs)
        if graph.producer == PRODUCER and "codes" in graph.outputs:
            raise InputError("it is an integer network's export; use that network's .fthw file")
        with offering(graph.outputs, outputs):
            return _import_either_way(graph, task)
    except InputError as error:
        raise InputError(f"cannot import {path}: {error}") from None


def _import_either_way(graph: Graph, task: Task | None) -> Network:
    ports = [_Port.of(value) for value in graph.inputs]
    if not ports:
        raise InputError("the graph has no input")
    port = ports[0]
    try:
        return _import(graph, ports, task)
    except StepError as error:
        if len(ports) > 1 or port.shape != (1, 1) or (port.batch or 1) == 1:
            raise
        # [n, 1] is a batch of single features or, as here, one column vector.
        try:
            return _import(graph, [replace(port, shape=(port.batch, 1), axis=1, batch=1)], task)
        except StepError:
            raise error from None


def _import(graph: Graph, ports: list[_Port], task: Task | None) -> Network:
    ends = np.cumsum([math.prod(port.shape) for port in ports])
    inputs = Values.of_inputs([int(ends[-1])])
    parts = zip(ports, np.split(inputs.positions, ends[:-1]), strict=True)
    sample = {port.name: inputs.take(part.reshape(port.shape)) for port, part in parts}
    zeros = {port.name: np.zeros(port.shape, port.dtype) for port in ports}
    follower = Follower(graph, sample, zeros, ports[0].batch or 1)
    follower.follow(graph.needed_for(graph.outputs))
    followed = {name for name, x in follower.tensors.items() if isinstance(x, Values)}
    scores = find_scores(graph, followed)
    names = [scores] if scores else graph.outputs
    nodes = graph.needed_for(names)
    for name in names:
        if not graph.nodes or not isinstance(follower.tensors.get(name), Traced | Unfinished):
            raise InputError("its outputs are not computed from its inputs")
        with blaming(_maker(graph.nodes, name)):
            as_values(follower.tensors[name])
    logit = None if scores or task is Task.REGRESSION else find_rounded_sigmoid(graph)
    logit = logit if logit and _is_a_logit(follower.tensors[logit]) else None
    names = [logit] if logit else names

    # Whole batches show a graph that mixes samples. A huge fixed size is seldom needed.
    batch = ports[0].batch or PROBES
    batch = batch if follower.needs_whole_batch else min(batch, PROBES)

    def run(rows: Reals) -> dict[str, Any]:
        columns = zip(ports, np.split(rows, ends[:-1], axis=1), strict=True)

        def imported(name: str, tensor: Any) -> Any:
            values = follower.tensors[name]
            if not isinstance(values, Values) or tensor.size != len(rows) * values.at.size:
                return tensor.astype(np.float64)
            return (values(rows).T if ports[0].axis else values(rows)).reshape(tensor.shape)

        return graph.run(nodes, {port.name: port.feed(part) for port, part in columns}, imported)

    def original(x: Reals) -> Reals:
        padded = np.resize(x, (math.ceil(len(x) / batch) * batch, x.shape[1]))
        runs = [run(rows) for rows in np.split(padded, len(padded) // batch)]
        blocks = [[_rows(tensors[name], batch, ports[0]) for name in names] for tensors in runs]
        return np.block(blocks)[: len(x)]

    meaning = _meaning(graph, ports)
    if scores:
        few = batch if ports[0].batch and not ports[0].axis else 1
        meaning |= read_tail(graph, scores, run(np.zeros((few, ends[-1]))), few)
    with blaming(_maker(graph.nodes, names[-1])):
        values = join([follower.tensors[name] for name in names])
        half = any(constant.dtype == np.float16 for constant in graph.constants.values())
        network = checked_network(values, original, dtype=ports[0].dtype, half=half)
    return with_meaning(_with_last_sigmoid(network) if logit else network, **meaning)


def _is_a_logit(values: Values) -> bool:
    """Whether this is one neuron's sum, at most rounded."""
    last = values.stem.last
    rounded = values.direct and last is not None and last.activation.name == "linear"
    return values.at.size == 1 and (rounded or values.sums is not None)


def _with_last_sigmoid(network: Network) -> Network:
    """Puts a detector's sigmoid on its score, without the roundings on either side of it."""
    network = network.with_plain_scores()
    *hidden, last = network.layers
    last = replace(last, activation=Activation("sigmoid"), output_format=None)
    return replace(network, layers=[*hidden, last])


def _rows(output: Any, batch: int, port: _Port) -> Any:
    if output.size % batch:
        raise InputError("its outputs are not one row for each sample")
    return output.reshape(-1, batch).T if port.axis else output.reshape(batch, -1)


def _maker(nodes: list[Node], name: str) -> Node:
    return next((node for node in nodes if name in node.output), nodes[-1])


def _meaning(graph: Graph, ports: list[_Port]) -> dict[str, Any]:
    """What the file says beyond its graph."""
    if graph.producer == PRODUCER and PRODUCER in graph.metadata:
        return read_metadata(graph.metadata[PRODUCER])
    # skl2onnx gives every classifier a tail, and a data frame's columns an input each.
    task = Task.REGRESSION if graph.producer == "skl2onnx" else None
    columns = len(ports) > 1 and all(math.prod(port.shape) == 1 for port in ports)
    return {"task": task, "features": tuple(port.name for port in ports) if columns else None}
