"""What each ONNX operator does to a sample on its way through a dense chain."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import GraphProto, TensorProto, helper

from ..core.activations import CURVES, Activation
from ..core.errors import InputError
from ..core.formats import Word
from .formulas import Formulas
from .onnx_graph import QUANT_OPS, Graph, Node, attributes, blaming, constants_of, quant_of, reads
from .operators import (
    StepError,
    Traced,
    Unfinished,
    arithmetic,
    as_values,
    distances,
    einsum,
    end_to_end,
    gaussians,
    norm,
    power,
    require_finished,
    total,
    unary,
)
from .rounding import linear_quant
from .stem import WeightSteps
from .tracing import UNSUPPORTED, Values

# These only move elements about, which ONNX Runtime shows by moving their positions.
MOVES = {
    *("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Expand"),
    *("Slice", "Split", "Gather", "ArrayFeatureExtractor", "Tile"),
}
_PRODUCTS = ("MatMul", "Gemm", "Conv")
# These too mix or move elements. Any other operator may be a step of an activation.
_WHOLE_TENSOR = {
    *(*MOVES, *_PRODUCTS, "Concat", "FeatureVectorizer", "Shape", "Size", "If", "Scan", "Einsum"),
    *("ReduceSum", "ReduceMean", "ReduceSumSquare", "ReduceL2", "CDist", "SVMRegressor"),
}
_FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16)
_CODE_WORDS = {
    f"{'int' if signed else 'uint'}{bits}": Word(signed, bits)
    for signed in (True, False)
    for bits in (2, 4, 8, 16)
}


class Follower:
    """Runs nodes on one sample. A tensor that does not depend on it is an array."""

    def __init__(
        self, graph: Graph, inputs: dict[str, Values], zeros: dict[str, Any], batch: int
    ) -> None:
        """`zeros` are the same inputs as the graph takes them."""
        self.graph, self.batch, self._zeros = graph, batch, zeros
        self.tensors: dict[str, Any] = graph.constants | inputs
        self.grids: dict[str, WeightSteps] = {}
        self.needs_whole_batch = False
        self._formulas = Formulas()

    def follow(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            try:
                with blaming(node):
                    outputs = self._outputs(node)
            except StepError as error:
                outputs = [Unfinished(error)] * len(node.output)
            self.tensors.update(zip(node.output, outputs, strict=False))

    def _outputs(self, node: Node) -> list[Any]:
        given = {name: self.tensors[name] for name in reads(node)}
        varying = [name for name, x in given.items() if isinstance(x, Traced | Unfinished)]
        op, first = node.op_type, node.input[0] if node.input else ""
        if not varying:
            return self._constant(node, given)
        if op == "Identity" or (op == "CastLike" and first not in varying):
            return [given[first]]
        if op not in _WHOLE_TENSOR and len(node.output) == 1:
            return [self._elementwise(node, given)]
        if op == "Shape" and isinstance(given[first], Unfinished):  # its values do not matter
            return [self.graph.run(self.graph.needed_for(node.output), self._zeros)[node.output[0]]]
        require_finished(*given.values())
        if op == "If" and first not in varying:  # as torch writes a squeeze
            return self._inside(attributes(node)["then_branch" if given[first] else "else_branch"])
        if op == "Scan" and varying == [first]:
            return self._scanned(node, *given.values())
        if op in ("Shape", "Size"):
            return self.graph.evaluate(node, {first: given[first].positions})
        if op in ("Concat", "FeatureVectorizer"):
            return self._moved(node, given, list(given))
        if op in MOVES and varying == [first]:
            if op == "Reshape":
                given[node.input[1]] = self._for_one_sample(given[node.input[1]])
            return self._moved(node, given, varying)
        inputs = [_widened(given.get(name)) for name in node.input]
        return [self._product(node, inputs) if op in _PRODUCTS else _step(node, inputs)]

    def _elementwise(self, node: Node, given: dict[str, Any]) -> Any:
        def usual() -> Any:
            with blaming(node):
                require_finished(*given.values())
                return _step(node, [_widened(given.get(name)) for name in node.input])

        def evaluate(arrays: list[Any]) -> Any:
            feeds = [np.float32(x) if x.dtype.kind == "f" else x for x in arrays]
            return self.graph.evaluate(node, dict(zip(given, feeds, strict=True)))[0]

        settings = list(attributes(node).values())
        return self._formulas.follow(list(given.values()), usual, evaluate, settings)

    def _inside(self, graph: GraphProto, *inputs: Any) -> list[Any]:
        self.tensors.update(constants_of(graph))
        self.tensors.update(zip((value.name for value in graph.input), inputs, strict=True))
        self.follow(graph.node)
        return [self.tensors[output.name] for output in graph.output]

    def _scanned(self, node: Node, x: Traced, rows: Any) -> list[Any]:
        """A loop over constant rows, as skl2onnx writes distances."""
        results = []
        for row in rows:
            x, result = self._inside(attributes(node)["body"], x, row)
            require_finished(x, result)
            results.append(result)
        whole, positions = end_to_end(results)
        return [x, whole.take(np.stack(positions))]

    def _constant(self, node: Node, given: dict[str, Any]) -> list[Any]:
        """Fold a node, and keep track of the grid that quantized weights lie on."""
        outputs, grid = self.graph.evaluate(node, given), None
        if node.op_type in QUANT_OPS:
            grid = quant_of(node, [given[name] for name in node.input[1:]]).grid(outputs[0].shape)
        elif node.op_type == "DequantizeLinear":
            codes, _, *zero = (given[name] for name in node.input if name)
            word = _CODE_WORDS.get(codes.dtype.name)
            if word and not any(part.astype(int).any() for part in zero):
                steps = self.graph.evaluate(node, given | {node.input[0]: np.ones_like(codes)})[0]
                grid = WeightSteps(word, steps.astype(np.float64))
        elif node.op_type in MOVES and (grid := self.grids.get(node.input[0])):
            steps = self.graph.evaluate(node, given | {node.input[0]: grid.step})[0]
            grid = WeightSteps(grid.word, steps)
        if grid:
            self.grids[node.output[0]] = grid
        return outputs

    def _for_one_sample(self, shape: Any) -> Any:
        """A target shape that spells out a fixed batch size."""
        if self.batch == 1 or not len(shape) or shape[0] != self.batch:
            return shape
        self.needs_whole_batch = True
        return np.array([1, *shape[1:]])

    def _moved(self, node: Node, given: dict[str, Any], moving: list[str]) -> list[Traced]:
        whole, positions = end_to_end([_widened(given[name]) for name in moving])
        given |= {name: at.astype(np.float64) for name, at in zip(moving, positions, strict=True)}
        return [whole.take(moved.astype(np.int64)) for moved in self.graph.evaluate(node, given)]

    def _product(self, node: Node, inputs: list[Any]) -> Traced:
        (left, right, bias, *_), options = [*inputs, None], attributes(node)
        sample_first = isinstance(left, Traced)
        x, weights = (left, right) if sample_first else (right, left)
        if isinstance(weights, Traced) or not isinstance(x, Traced):
            raise InputError("it must multiply the sample by constant weights")
        grid = self.grids.get(node.input[sample_first])
        if node.op_type == "Conv":
            _require_dense_conv(x, weights, options)
            shape = (1, len(weights), *[1] * (weights.ndim - 2))
            bias = None if bias is None else bias.reshape(shape)
            by_neuron, transposed = (len(weights), -1), False
        else:
            flips = options.get("transA", 0), options.get("transB", 0)
            x = x.take(x.positions.T) if flips[not sample_first] else x
            turned = weights.T if flips[sample_first] else weights
            pair = (np.zeros(x.shape), turned)
            shape = np.shape(np.matmul(*(pair if sample_first else pair[::-1])))
            if math.prod(weights.shape[:-2]) != 1:
                raise InputError("it has a batch of weight matrices")
            by_neuron = weights.shape[-2:] if weights.ndim > 1 else (1, -1)
            transposed = weights.ndim > 1 and sample_first != bool(flips[sample_first])

        def rows(matrix: Any) -> Any:
            return matrix.reshape(by_neuron).T if transposed else matrix.reshape(by_neuron)

        sums = x.dense(rows(weights), shape, grid and WeightSteps(grid.word, rows(grid.step)))
        sums = sums.affine(options.get("alpha", 1.0))
        if bias is None:
            return sums
        return arithmetic("Add", sums, arithmetic("Mul", bias, options.get("beta", 1.0)))


def _widened(tensor: Any) -> Any:
    is_float = isinstance(tensor, np.ndarray) and tensor.dtype.kind == "f"
    return tensor.astype(np.float64) if is_float else tensor


def _require_dense_conv(x: Traced, kernel: Any, options: dict[str, Any]) -> None:
    same = options.get("auto_pad", b"").startswith(b"SAME") and math.prod(kernel.shape[2:]) > 1
    if x.shape != (1, *kernel.shape[1:]) or any(options.get("pads", ())) or same:
        raise InputError("its kernel slides; only one that covers the whole input is a dense layer")


def _step(node: Node, inputs: list[Any]) -> Any:
    """Any operator on the sample but a move or a product with weights."""
    op, options, (x, *rest) = node.op_type, attributes(node), [*inputs, None, None]
    if op == "DynamicQuantizeLinear":
        raise InputError("its scale changes with each batch; use quantize_static instead")
    if op == "QGemm" or op.startswith("QLinear"):
        raise InputError("it is in the QOperator format; quantize with QuantFormat.QDQ instead")
    if op in ("Add", "Sum", "Sub", "Mul", "Div", "Max", "Min", "Pow"):
        return functools.reduce(functools.partial(arithmetic, op), inputs)
    if op == "Einsum":
        return einsum(options["equation"].decode(), *inputs)
    if op == "CDist" and options["metric"] in (b"euclidean", b"sqeuclidean"):
        apart = distances(*inputs)
        return apart if options["metric"] == b"euclidean" else power(apart, 2)
    if op == "CastLike" and (isinstance(rest[0], Traced) or rest[0].dtype.kind == "f"):
        return x
    if not isinstance(x, Traced) or any(isinstance(other, Traced) for other in rest):
        raise InputError(UNSUPPORTED)
    axes, keep = options.get("axes", rest[0]), bool(options.get("keepdims", 1))
    match op:
        case "Cast" if options["to"] in _FLOATS:
            return x
        case "ReduceSum" | "ReduceMean" | "ReduceSumSquare":
            summed = power(x, 2) if op == "ReduceSumSquare" else x
            return total(summed, axes, keep, mean=op == "ReduceMean")
        case "ReduceL2":
            return norm(x, axes, keep)
        case "Relu":
            return x.clip(0, None)
        case "Clip":
            return x.clip(options.get("min", rest[0]), options.get("max", rest[1]))
    if op in QUANT_OPS:
        return quant_of(node, inputs[1:]).follow(as_values(x))
    return unary(op, x) or _on_values(op, as_values(x), rest, options)


def _on_values(op: str, x: Values, rest: list[Any], options: dict[str, Any]) -> Values:
    match op:
        case "Dropout" if not rest[1]:
            return x
        case "Imputer" if np.isnan(options.get("replaced_value_float", 0)):  # data has no NaN
            return x
        case "SVMRegressor" if options.get("kernel_type") == b"RBF":
            centres = np.reshape(options["support_vectors"], (-1, x.at.size))
            nodes = gaussians(x.take(x.positions.ravel()), centres, options["kernel_params"][0])
            return nodes.dense(np.array([options["coefficients"]]), (1, 1)).affine(
                1, options["rho"]
            )
        case "SVMClassifier":
            raise InputError("import the estimator itself, with fthw.from_sklearn")
        case "Scaler":
            offset, scale = np.array(options.get("offset", 0)), np.array(options.get("scale", 1))
            return x.affine(scale, -offset * scale)
        case "BatchNormalization" if not options.get("training_mode"):
            gain, bias, mean, variance = rest[:4]
            return x.normalized(mean, variance + options.get("epsilon", 1e-5), gain, bias)
        case "HardSigmoid":
            return x.affine(options.get("alpha", 0.2), options.get("beta", 0.5)).clip(0, 1)
        case "LeakyRelu":
            return x.leak(options.get("alpha", 0.01))
        case "PRelu":
            return x.leak(rest[0])
        case _ if curves := [curve.name for curve in CURVES.values() if curve.onnx == op]:
            if not options:  # with any, it is known by its values
                return x.activate(Activation(curves[0]))
        case "QuantizeLinear":
            size, zero = _size_and_zero(*rest[:2])
            word = _code_word(rest[1], options)
            return linear_quant(word, size, zero).follow(x).affine(1 / size, zero)
        case "DequantizeLinear":
            size, zero = _size_and_zero(*rest[:2])
            return x.affine(size, -size * zero)
    raise InputError(UNSUPPORTED)


def _size_and_zero(size: Any, zero: Any) -> tuple[float, int]:
    if np.size(size) != 1:
        raise InputError("activations need one scale for the whole layer")
    return float(size.item()), 0 if zero is None else int(zero.item())


def _code_word(zero: Any, options: dict[str, Any]) -> Word:
    """The type that a `QuantizeLinear` gives: its zero point's, or else its `output_dtype`."""
    named = helper.tensor_dtype_to_np_dtype(options.get("output_dtype") or TensorProto.UINT8)
    dtype = named if zero is None else zero.dtype
    if dtype.kind not in "iu":
        raise InputError(f"activations can be rounded to 8 or 16-bit integers, not to {dtype.name}")
    return _CODE_WORDS[dtype.name]
