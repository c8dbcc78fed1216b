"""Small ONNX graphs built by hand, in the styles of various exporters."""

import warnings

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

import fthw

QONNX = "qonnx.custom_op.general"


class Builder:
    """`g.Relu(g.MatMul("x", array))` adds nodes; arrays and numbers become initializers."""

    def __init__(self, shape=("N", 4), opset=17):
        self.shape, self.opset, self.nodes, self.constants = shape, opset, [], []
        self.random = np.random.default_rng(0)

    def w(self, *shape):
        return self.random.normal(size=shape)

    def constant(self, values):
        values, name = np.asarray(values), f"dense_{len(self.constants)}/kernel:0"
        values = values.astype(np.float32) if values.dtype == np.float64 else values
        self.constants.append(numpy_helper.from_array(values, name))
        return name

    def __getattr__(self, op):
        def add(*inputs, domain="", **options):
            names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
            number = str(len(self.nodes))  # as old torch names its tensors
            node = helper.make_node(op, names, [number], f"step{number}", domain=domain, **options)
            self.nodes.append(node)
            return number

        return add

    def dense(self, x, inputs, neurons):
        return self.Add(self.MatMul(x, self.w(inputs, neurons)), self.w(neurons))

    def quant(self, x, step, bits, *, zero=0.0, signed=1, narrow=0, mode="ROUND"):
        options = {"signed": signed, "narrow": narrow, "rounding_mode": mode}
        return self.Quant(x, step, zero, float(bits), domain=QONNX, **options)

    def save(self, path, *outputs):
        inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, self.shape)]
        ports = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "graph", inputs, ports, self.constants)
        opsets = {"": self.opset} | {node.domain: 1 for node in self.nodes if node.domain}
        imports = [helper.make_opsetid(*opset) for opset in opsets.items()]
        onnx.save(
            helper.make_model(
                graph, opset_imports=imports, ir_version=10 if self.opset > 20 else 8
            ),
            path,
        )
        return path


def run_onnx(path, x):
    """ONNX Runtime's outputs for the whole graph, one sample at a time if its batch is fixed."""
    model = onnx.load(path)
    if model.opset_import[0].domain == "" and model.opset_import[0].version < 7:
        model = onnx.version_converter.convert_version(model, 7)
    constants = {tensor.name for tensor in model.graph.initializer}
    port = next(value for value in model.graph.input if value.name not in constants)
    shape = [dimension.dim_value or -1 for dimension in port.type.tensor_type.shape.dim]
    if shape[0] > 1000:
        shape[0] = -1
        for value in (port, *model.graph.output):
            for dimension in value.type.tensor_type.shape.dim[:1]:
                dimension.dim_param = "N"
        del model.graph.value_info[:]
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    batches = [x] if -1 in shape else x.reshape(-1, np.prod(shape))
    runs = [session.run(None, {port.name: np.float32(b).reshape(shape)}) for b in batches]
    return [
        np.concatenate([np.atleast_1d(part) for part in parts]) for parts in zip(*runs, strict=True)
    ]


def run_qonnx(path, x):
    from qonnx.core.modelwrapper import ModelWrapper
    from qonnx.core.onnx_exec import execute_onnx
    from qonnx.transformation.change_batchsize import ChangeBatchSize
    from qonnx.transformation.infer_shapes import InferShapes

    model = ModelWrapper(str(path))
    model.graph.output[0].type.tensor_type.elem_type = TensorProto.FLOAT
    if model.get_tensor_shape(model.graph.input[0].name)[0] != len(x):
        model = model.transform(ChangeBatchSize(len(x)))
    model = model.transform(InferShapes())
    return execute_onnx(model, {model.graph.input[0].name: np.float32(x)})[
        model.graph.output[0].name
    ]


def to_onnx(module, example, path, *, dynamo=False, **options):
    import torch

    batch = {"dynamic_shapes": [{0: "N"}]} if dynamo else {"dynamic_axes": {"x": {0: "N"}}}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module, (example,), path, input_names=["x"], dynamo=dynamo, **batch | options
        )
    return path


def assert_runs_in_rtl(network, x):
    """It quantizes within its bound, and both datapaths then equal the emulator."""
    quantized = fthw.quantize(network, x)
    for arch in "folded", "unrolled":
        result = fthw.verify(fthw.Design(quantized, arch=arch), x[:8], seconds=None)
        assert (result.samples, result.mismatches) == (8, 0)
    assert fthw.campaign(fthw.Design(quantized), x[:8]).failure_sum > 0
    assert fthw.certify(quantized, x[:8], neurons=1).shares[0] == 1


def assert_close(found, expected):
    """To 1e-4 of the output range."""
    assert np.ptp(expected) > 0
    assert np.abs(found - np.reshape(expected, found.shape)).max() <= 1e-4 * np.ptp(expected)
