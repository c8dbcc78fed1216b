"""The end of a classifier's graph, which turns scores into probabilities and labels.

Exporters spell it in many ways, so it is judged by what it does to scores for each class.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
from onnx import helper

from ..core.errors import InputError
from ..core.schema import Label
from ..core.targets import Task
from .imported import softmax
from .onnx_graph import ROUNDING_OPS, Graph, Node, blaming
from .onnx_ops import MOVES

_DECISIONS = {"ArgMax", "ZipMap", "Greater", "Binarizer"}
_STARTS = {*_DECISIONS, "Softmax", "LogSoftmax", "Exp", "ReduceMax", "ReduceLogSumExp"}
_ROUNDING = {*ROUNDING_OPS, "DequantizeLinear"}
_PLUMBING = MOVES | _ROUNDING | {"Cast", "Sub", "Concat"}
_MARGIN = 0.01  # small, so that a threshold other than a half shows


def find_scores(graph: Graph, followed: Collection[str]) -> str | None:
    """The tensor at which a classifier's tail starts, if there is one.

    `followed` names the tensors that a network can give. No step towards one of them is a tail.
    """
    inside = {name for node in graph.needed_for(followed) for name in node.output}
    makers = {name: node for node in graph.nodes for name in node.output}
    varying = {value.name for value in graph.inputs}
    for node in graph.needed_for(graph.outputs):
        if varying.isdisjoint(node.input) or node.op_type in ("Shape", "Size"):
            continue
        varying.update(node.output)
        if node.op_type not in _STARTS or node.output[0] in inside:
            continue
        # A sigmoid just before a decision belongs to the tail as well.
        maker = makers.get(node.input[0])
        while maker and maker.op_type in _PLUMBING:
            maker = makers.get(next(name for name in maker.input if name in varying))
        decides = node.op_type in _DECISIONS
        scores = (maker if maker and decides and maker.op_type == "Sigmoid" else node).input[0]
        return scores if scores in followed else None
    return None


def find_rounded_sigmoid(graph: Graph) -> str | None:
    """What a last sigmoid reads, if the graph's one output is that sigmoid, rounded."""
    makers = {name: node for node in graph.nodes for name in node.output}
    maker, rounded = makers.get(graph.outputs[0]), False
    while maker and maker.op_type in MOVES | _ROUNDING:
        maker, rounded = makers.get(maker.input[0]), rounded or maker.op_type in _ROUNDING
    found = maker and maker.op_type == "Sigmoid" and rounded and len(graph.outputs) == 1
    return maker.input[0] if maker and found else None


def read_tail(graph: Graph, scores: str, tensors: dict[str, Any], batch: int) -> dict[str, Any]:
    """The task, and any labels of the tail's. `tensors` are from a batch run up to the scores."""
    nodes = _unrounded(graph.needed_for(graph.outputs, known=tensors), scores)
    shape, dtype, outputs = (
        tensors[scores].shape,
        tensors[scores].dtype,
        tensors[scores].size // batch,
    )
    cases = _MARGIN * (2 * np.eye(outputs) - 1 if outputs > 1 else np.array([[-1], [1]]))
    runs = [graph.run(nodes, tensors | {scores: np.resize(c, shape).astype(dtype)}) for c in cases]
    classes: tuple[Label, ...] = ()
    task = Task.CLASSIFICATION
    for name in (name for name in graph.outputs if name not in tensors):
        results = [run[name] for run in runs]
        if isinstance(results[0], list):  # a map from label to probability
            classes, results = tuple(results[0][0]), [list(r[0].values()) for r in results]
        else:
            results = [np.ravel(result)[: max(result.size // batch, 1)] for result in results]
        table = np.array(results)
        if table.dtype.kind == "f" and _are_probabilities(table, cases):
            continue
        if outputs > 1 and np.array_equal(table, cases > 0):
            task = Task.MULTI_LABEL
            continue
        labels = table[:, 0].astype(int) if table.dtype.kind == "b" else table[:, 0]
        fractions = labels.dtype.kind == "f" and (labels % 1).any()
        if table.shape[1] != 1 or fractions or len(set(labels.tolist())) != len(cases):
            with blaming(_first_reader(nodes, scores)):
                raise InputError(
                    "a dense chain has it only at the end, to pick the likeliest class"
                )
        classes = tuple(labels.tolist())
    return {"task": task} | ({"classes": classes} if classes else {})


def _unrounded(nodes: list[Node], scores: str) -> list[Node]:
    """The tail without its rounding of probabilities, which can only turn a lead into a tie."""
    varying, kept = {scores}, []
    for node in nodes:
        if not varying.isdisjoint(node.input):
            varying.update(node.output)
            if node.op_type in _ROUNDING:
                node = helper.make_node("Identity", node.input[:1], node.output, node.name)
        kept.append(node)
    return kept


def _are_probabilities(table: Any, scores: Any) -> bool:
    """Whether the table is the scores, their softmax or sigmoid, or the logarithm of those."""
    forms = [1 / (1 + np.exp(-scores)), softmax(scores)]
    precision = max(1e-4, 2 * float(np.finfo(table.dtype).eps))
    return any(
        form.shape == table.shape and np.allclose(table, form, precision, 0)
        for form in (scores, *forms, *map(np.log, forms))
    )


def _first_reader(nodes: list[Node], name: str) -> Node:
    return next(node for node in nodes if name in node.input)
