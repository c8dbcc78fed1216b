"""Graphs from ONNX Runtime's quantizer and from qonnx, and the check on their roundings."""

import warnings

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto
from onnxruntime import quantization as ort
from scipy.special import expit
from torch import nn

import fthw
from fthw.exchange import onnx_ops, rounding
from tests.exchange.graphs import Builder, assert_close, run_onnx, run_qonnx

X = np.random.default_rng(0).normal(size=(400, 6)).astype(np.float32)
SETTINGS = {
    "default": {},
    "unsigned": {"activation_type": ort.QuantType.QUInt8},
    "per channel": {"per_channel": True},
    "symmetric": {"extra_options": {"ActivationSymmetric": True}},
    "16 bits": {"activation_type": ort.QuantType.QInt16},
    "4-bit weights": {"weight_type": ort.QuantType.QInt4},
}


class Rows(ort.CalibrationDataReader):
    def __init__(self):
        self.batches = iter([{"x": X}])

    def get_next(self):
        return next(self.batches, None)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.onnx"


def float_graph(path, outputs, *tail, activation=nn.ReLU):
    """A 6-12-n network whose classes are all in use on X."""
    torch.manual_seed(0)
    module = nn.Sequential(nn.Flatten(), nn.Linear(6, 12), activation(), nn.Linear(12, outputs))
    module[-1].bias.data -= module(torch.tensor(X)).mean(0).detach()
    with warnings.catch_warnings(action="ignore"):
        options = {"input_names": ["x"], "dynamic_axes": {"x": {0: "N"}}, "dynamo": False}
        torch.onnx.export(module.extend(tail).eval(), (torch.tensor(X),), path, **options)
    return path


def quantized_graph(path, *arguments, settings=None, **options):
    source = float_graph(path.with_name("float.onnx"), *arguments, **options)
    ort.quantize_static(source, path, Rows(), **settings or {})
    return path


def assert_equal_but_for_ties(found, expected):
    errors = np.abs(found - expected).max(axis=1) / np.ptp(expected)
    assert np.mean(errors > 1e-4) <= 0.01 and errors.max() < 0.01


def assert_picks_a_largest(network, scores):
    assert np.array_equal(scores[np.arange(len(X)), network.predict(X)], scores.max(axis=1))


@pytest.mark.parametrize("name", SETTINGS)
def test_a_classifier_keeps_its_layers_and_decisions(path, name):
    network = fthw.load(quantized_graph(path, 3, nn.Softmax(1), settings=SETTINGS[name]))
    assert network.sizes == (6, 12, 3) and not network.schema.task_guessed
    assert_picks_a_largest(network, run_onnx(path, X)[0])
    assert np.mean(fthw.quantize(network, X).predict(X) != network.predict(X)) <= 0.005


@pytest.mark.parametrize("name", SETTINGS)
def test_scores_with_no_softmax_are_exact_until_they_are_known_for_classes(path, name):
    network = fthw.load(quantized_graph(path, 3, settings=SETTINGS[name]))
    (scores,) = run_onnx(path, X)
    assert network.sizes == (6, 12, 3)
    assert_equal_but_for_ties(network.forward(X), scores)
    for told in network.for_targets(scores.argmax(1)), fthw.load(path, task="classification"):
        assert told.sizes == (6, 12, 3) and told.schema.classifies
        assert_picks_a_largest(told, scores)
        unrounded = told.forward(X).clip(scores.min(), scores.max())
        assert np.abs(unrounded - scores).max() < 0.01 * np.ptp(scores)


@pytest.mark.parametrize("name", ["default", "unsigned", "symmetric"])
def test_a_detector_that_ends_in_a_sigmoid(path, name):
    network = fthw.load(quantized_graph(path, 1, nn.Sigmoid(), settings=SETTINGS[name]))
    (chance,) = run_onnx(path, X)
    assert network.sizes == (6, 12, 1) and network.schema.classifies
    assert np.abs(expit(network.forward(X)) - chance).max() < 0.005
    assert_equal_but_for_ties(fthw.load(path, task="regression").forward(X), chance)


def test_roundings_around_a_tanh_are_exact_and_their_layers_are_announced(path, caplog):
    network = fthw.load(quantized_graph(path, 2, activation=nn.Tanh))
    assert_equal_but_for_ties(network.forward(X), run_onnx(path, X)[0])
    assert len(network.layers) == 4 and "2 of the imported layers" in caplog.text


def test_the_other_kinds_of_quantizing_are_refused_with_the_one_to_use(path):
    with pytest.raises(fthw.InputError, match=r"QuantFormat\.QDQ"):
        fthw.load(quantized_graph(path, 3, settings={"quant_format": ort.QuantFormat.QOperator}))
    ort.quantize_dynamic(path.with_name("float.onnx"), path)
    with pytest.raises(fthw.InputError, match="quantize_static"):
        fthw.load(path)


def typed_graph(path, dtype, size=0.1, bias=3.5):
    g = Builder(("N", 6), opset=21)
    codes = g.QuantizeLinear(g.Gemm("x", g.w(6, 4), np.full(4, bias)), size, output_dtype=dtype)
    return g.save(path, g.MatMul(g.DequantizeLinear(codes, size), g.w(4, 1)))


@pytest.mark.parametrize("name", ["INT8", "UINT8", "INT16", "UINT16"])
def test_output_dtype_sets_the_word(path, name):
    network = fthw.load(typed_graph(path, getattr(TensorProto, name)))
    word = network.layers[0].output_format.word
    assert (word.signed, word.bits) == (name[0] == "I", int(name.rpartition("T")[2]))
    assert_equal_but_for_ties(network.forward(4 * X), run_onnx(path, 4 * X)[0])


@pytest.mark.parametrize("dtype", [TensorProto.INT4, TensorProto.FLOAT8E4M3FN])
def test_other_output_dtypes_are_refused(path, dtype):
    with pytest.raises(fthw.InputError, match="8 or 16-bit integers"):
        fthw.load(typed_graph(path, dtype))


def test_a_range_that_is_misread_on_few_probes_is_caught(path, monkeypatch):
    monkeypatch.setattr(onnx_ops, "_code_word", lambda *_: onnx_ops.Word(False, 8))
    with pytest.raises(fthw.InputError, match="outputs differ"):
        fthw.load(typed_graph(path, TensorProto.INT8, size=0.2, bias=12.0))


def test_a_rounding_that_is_one_step_off_is_no_tie(path, monkeypatch):
    monkeypatch.setattr(rounding.Quant, "_rounding", lambda _: rounding.Rounding.FLOOR)
    with pytest.raises(fthw.InputError, match="outputs differ"):
        fthw.load(typed_graph(path, TensorProto.INT8))


def test_ties_that_fall_the_other_way_in_float32_are_forgiven(path):
    g = Builder(("N", 6))
    x = g.DequantizeLinear(g.QuantizeLinear("x", 0.1, np.int8(0)), 0.1, np.int8(0))
    sums = g.MatMul(x, g.random.integers(-3, 4, (6, 20)) * 0.3)  # half of them are ties
    codes = g.QuantizeLinear(sums, 0.06, np.int8(0))
    network = fthw.load(g.save(path, g.DequantizeLinear(codes, 0.06, np.int8(0))))
    steps = np.abs(network.forward(X) - run_onnx(path, X)[0]) / 0.06
    assert np.mean(steps > 0.5) > 0.05 and steps.max() < 1.001


@pytest.mark.parametrize("zero", [np.int8(3), np.int8(-4), np.uint8(7), np.int8(127)])
def test_exact_ties_fall_as_in_the_graph_with_any_zero_point(path, zero):
    g = Builder(("N", 6))
    x = g.DequantizeLinear(g.QuantizeLinear("x", 2.0, zero), 2.0, zero)
    network, counts = fthw.load(g.save(path, g.dense(x, 6, 2))), np.round(100 * X)
    assert_close(network.forward(counts), run_onnx(path, counts)[0])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("as_qcdq", [False, True])
@pytest.mark.parametrize("narrow", [0, 1])
def test_graphs_that_qonnx_wrote_give_the_same_integers(path, narrow, as_qcdq):
    from qonnx.core.modelwrapper import ModelWrapper
    from qonnx.transformation.qonnx_to_qcdq import QuantToQCDQ
    from qonnx.util.cleanup import cleanup_model

    g = Builder(X.shape, opset=13)
    x = g.quant("x", 0.25, 4, narrow=narrow)
    x = g.Relu(g.MatMul(x, g.quant(g.w(6, 8), 0.25, 4, narrow=1)))
    x = g.quant(x, 0.5, 3, signed=0, narrow=narrow)
    model = ModelWrapper(str(g.save(path, g.MatMul(x, g.quant(g.w(8, 2), 0.5, 3)))))
    model.graph.output[0].type.tensor_type.elem_type = TensorProto.FLOAT
    model = cleanup_model(model)
    model.save(path)
    expected = run_qonnx(path, X)
    if as_qcdq:
        model.transform(QuantToQCDQ()).save(path)
        assert "Clip" in {node.op_type for node in onnx.load(path).graph.node}
    network = fthw.load(path, task="regression")
    assert network.sizes == (6, 8, 2)
    assert [str(network.input_format), str(network.layers[0].output_format)] == [
        "fxp-s4/2",
        "fxp-u3/1",
    ]
    assert np.array_equal(fthw.quantize(network, X).forward(X), expected)
