"""Each kind of graph, against ONNX Runtime on the whole file."""

import re

import numpy as np
import onnx
import pytest
from scipy.special import log_softmax, softmax

import fthw
from fthw.exchange import tracing
from tests.exchange.graphs import Builder, assert_close, run_onnx, run_qonnx

X = np.random.default_rng(1).normal(size=(24, 4)).astype(np.float32) * 2


def norm(g, x, width, beta=None):
    beta = g.w(width) if beta is None else np.full(width, beta)
    return g.BatchNormalization(x, g.w(width), beta, g.w(width), g.w(width) ** 2, epsilon=1e-3)


def flattened(g):
    batch = g.Unsqueeze(g.Gather(g.Shape("x"), 0), [0])
    return g.dense(g.Reshape("x", g.Concat(batch, [-1], axis=0)), 4, 3)


def matlab(g):
    hidden = g.Tanh(g.Conv(g.Sub("x", g.w(1, 1, 2, 2)), g.w(5, 1, 2, 2), g.w(5)))
    return g.Flatten(g.Conv(norm(g, hidden, 5), g.w(2, 5, 1, 1)))


def leaky_by_max(g):
    sums = g.dense("x", 4, 3)
    return g.Max(g.Mul(sums, 0.2), sums)


def slopes_by_two_relus(g):
    sums = g.dense("x", 4, 3)
    return g.Add(g.Relu(sums), g.Mul(g.w(3), g.Relu(g.Neg(sums))))


def spelt_elu(g):
    sums = g.dense("x", 4, 3)
    return g.Where(g.Greater(sums, 0.0), sums, g.Sub(g.Exp(sums), 1.0))


def two_heads(g):
    hidden = g.Relu(g.dense("x", 4, 5))
    return g.Concat(g.dense(hidden, 5, 1), g.dense(hidden, 5, 2), axis=1)


# The graph, its sizes once folded, and its input's shape.
GRAPHS = {
    "square gemm": (lambda g: g.Gemm("x", g.w(4, 4), g.w(4)), (4, 4)),
    "square gemm, transB": (lambda g: g.Gemm("x", g.w(4, 4), g.w(1, 4), transB=1), (4, 4)),
    "alpha and beta": (lambda g: g.Gemm("x", g.w(4, 3), g.w(3), alpha=0.5, beta=2.0), (4, 3)),
    "transA": (lambda g: g.Gemm(g.Transpose("x"), g.w(4, 3), transA=1), (4, 3)),
    "weights first": (lambda g: g.Transpose(g.Gemm(g.w(3, 4), "x", g.w(3, 1), transB=1)), (4, 3)),
    "vector of weights": (lambda g: g.MatMul("x", g.w(4)), (4, 1)),
    "computed weights": (lambda g: g.MatMul("x", g.Transpose(g.Exp(g.w(3, 4)))), (4, 3)),
    "zero weights": (lambda g: g.Gemm("x", np.zeros((4, 2)), [0.3, -0.7]), (4, 2)),
    "linear twice": (lambda g: g.dense(g.Dropout(g.dense("x", 4, 6)), 6, 2), (4, 2)),
    "norm with no bias before": (
        lambda g: g.Relu(norm(g, g.MatMul("x", g.w(4, 3)), 3, 5.0)),
        (4, 3),
    ),
    "norm after relu": (lambda g: g.dense(norm(g, g.Relu(g.dense("x", 4, 5)), 5), 5, 2), (4, 5, 2)),
    "keras norm": (lambda g: g.Tanh(g.Add(g.w(3), g.Mul(g.dense("x", 4, 3), g.w(3)))), (4, 3)),
    "scaled outputs": (lambda g: g.Sub(3.0, g.Mul(g.Tanh(g.dense("x", 4, 2)), g.w(2))), (4, 2)),
    "leaky": (lambda g: g.LeakyRelu(g.dense("x", 4, 3), alpha=0.3), (4, 3)),
    "leaky by max": (leaky_by_max, (4, 3)),
    "prelu": (lambda g: g.PRelu(g.dense("x", 4, 3), [0.25]), (4, 3)),
    "slopes": (lambda g: g.PRelu(g.dense("x", 4, 3), [-0.3, 0.2, 1.5]), (4, 3)),
    "slopes, as tf2onnx writes them": (slopes_by_two_relus, (4, 3)),
    "elu": (lambda g: g.dense(g.Elu(g.dense("x", 4, 3), alpha=0.3), 3, 2), (4, 3, 2)),
    "elu, spelt out": (spelt_elu, (4, 3)),
    "selu with settings": (lambda g: g.Selu(g.dense("x", 4, 3), alpha=1.2, gamma=2.0), (4, 3)),
    "softplus, spelt out": (lambda g: g.Log(g.Add(g.Exp(g.dense("x", 4, 3)), 1.0)), (4, 3)),
    "bounds for each action": (
        lambda g: g.Min(g.Max(g.dense("x", 4, 2), [-1.0, 0.0]), [2.0, 0.5]),
        (4, 2, 2),
    ),
    "relu6": (lambda g: g.Clip(g.dense("x", 4, 3), 0.0, 6.0), (4, 3)),
    "relu, then min": (lambda g: g.Min(g.Relu(g.dense("x", 4, 3)), 2.0), (4, 3)),
    "only a ceiling": (lambda g: g.Clip(g.dense("x", 4, 3), "", 1.0), (4, 3)),
    "hard tanh": (lambda g: g.dense(g.Clip(g.dense("x", 4, 3), -1.0, 1.0), 3, 1), (4, 3, 1)),
    "hard sigmoid": (lambda g: g.HardSigmoid(g.dense("x", 4, 3)), (4, 3)),
    "some features": (lambda g: g.dense(g.Gather("x", [3, 0], axis=1), 2, 2), (4, 2)),
    "two heads": (two_heads, (4, 5, 3)),
    "linear branches": (lambda g: g.Relu(g.Add(g.dense("x", 4, 4), "x")), (4, 4)),
    "view by size": (flattened, (4, 3), ("N", 2, 2)),
    "channels last": (
        lambda g: g.dense(g.Flatten(g.Transpose("x", perm=[0, 2, 1])), 4, 3),
        (4, 3),
        ("N", 2, 2),
    ),
    "batch in a reshape": (lambda g: g.dense(g.Reshape("x", [8, 4]), 4, 3), (4, 3), (8, 2, 2)),
    "huge batch": (lambda g: g.dense("x", 4, 3), (4, 3), (789_444, 4)),
    "no batch": (lambda g: g.dense("x", 4, 3), (4, 3), (4,)),
    "column vector": (lambda g: g.Relu(g.Add(g.MatMul(g.w(3, 4), "x"), g.w(3, 1))), (4, 3), (4, 1)),
    "dense as conv": (matlab, (4, 5, 2), (1, 1, 2, 2)),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my model.onnx"


@pytest.mark.parametrize("name", GRAPHS)
def test_equals_the_runtime(path, name):
    build, sizes, *shape = GRAPHS[name]
    g = Builder(*shape)
    network = fthw.load(g.save(path, build(g)))
    assert network.sizes == sizes
    assert_close(network.forward(X), run_onnx(path, X)[0])


def test_input_scaling_stays_on_the_host(path):
    g = Builder()
    mean, deviation = [1000.0, 0.5, -3.0, 0.0], [50.0, 0.25, 2.0, 1.0]
    network = fthw.load(g.save(path, g.dense(g.Div(g.Sub("x", mean), deviation), 4, 2)))
    assert network.schema.inputs.offset == pytest.approx(mean)
    assert network.schema.inputs.scale == pytest.approx(deviation)
    raw = fthw.load(path, input_scale=255, input_offset=[1, 2, 3, 4])
    assert raw.forward(X * 255.0 + [1, 2, 3, 4]) == pytest.approx(network.forward(X), rel=1e-5)


def test_half_precision_inside(path):
    g = Builder()
    weights = np.float16(g.w(4, 3))
    network = fthw.load(g.save(path, g.Softmax(g.MatMul(g.Cast("x", to=10), weights))))
    assert np.array_equal(network.layers[0].weights, weights.T)


def spelt_softmax(g, scores):
    powers = g.Exp(g.Sub(scores, g.ReduceMax(scores, axes=[1])))
    return g.Div(powers, g.ReduceSum(powers, [1]))


@pytest.mark.parametrize(
    ("tail", "finish"),
    [
        (lambda g, scores: g.Identity(g.Softmax(scores)), softmax),
        (lambda g, scores: g.LogSoftmax(scores), log_softmax),
        (lambda g, scores: g.Log(g.Softmax(scores)), log_softmax),
        (spelt_softmax, softmax),
    ],
)
def test_a_softmax_makes_a_classifier(path, tail, finish):
    g = Builder()
    network = fthw.load(g.save(path, tail(g, g.dense("x", 4, 5))))
    assert network.schema.classifies
    assert not network.schema.task_guessed
    assert_close(finish(network.forward(X), axis=1), run_onnx(path, X)[0])


def test_labels_come_from_the_tail(path):
    g = Builder()
    number = g.ArgMax(g.Softmax(g.dense("x", 4, 3)), axis=1, keepdims=0)
    network = fthw.load(g.save(path, g.Gather(np.array(["c", "a", "b"], object), number)))
    assert network.predict(X).tolist() == run_onnx(path, X)[0].tolist()


def test_one_sigmoid_is_a_classifier_unless_told(path):
    g = Builder()
    (expected,) = run_onnx(g.save(path, g.Sigmoid(g.dense("x", 4, 1))), X)
    labels = fthw.load(path, classes=["no", "yes"]).predict(X)
    assert np.array_equal(labels == "yes", expected[:, 0] > 0.5)
    assert_close(fthw.load(path, task="regression").forward(X), expected)
    assert fthw.load(path).score(X, expected) < 1e-12


def skip(g):
    hidden = g.Relu(g.dense("x", 4, 4))
    return g.Add(g.Relu(g.dense(hidden, 4, 4)), hidden)


@pytest.mark.parametrize(
    ("build", "message", "shape"),
    [
        (lambda g: g.Sin(g.dense("x", 4, 3)), r"'step2' \(Sin\)", ("N", 4)),
        (skip, r"'step6' \(Add\).*skip connection", ("N", 4)),
        (lambda g: g.Mul("x", "x"), r"'step0' \(Mul\)", ("N", 4)),
        (lambda g: g.Div(1.0, "x"), r"'step0' \(Div\)", ("N", 4)),
        (lambda g: g.Cast("x", to=7), r"'step0' \(Cast\)", ("N", 4)),
        (lambda g: g.Sign(g.dense("x", 4, 3)), r"'step2' \(Sign\)", ("N", 4)),
        (lambda g: g.dense(g.Erf(g.dense("x", 4, 3)), 3, 2), r"'step2' \(Erf\)", ("N", 4)),
        (lambda g: g.Conv("x", g.w(2, 1, 2)), r"'step0' \(Conv\).*slides", ("N", 1, 4)),
        (lambda g: g.MatMul("x", g.w(2, 2)), r"'step0' \(MatMul\).*parts", ("N", 2, 2)),
        (lambda g: g.MatMul("x", g.w(5, 2)), r"'step0' \(MatMul\).*malformed", ("N", 4)),
        (lambda g: g.MatMul("x", g.w(4, 2) * np.nan), r"\(MatMul\).*NaN", ("N", 4)),
        (lambda g: g.dense(g.Softmax("x"), 4, 2), r"'step0' \(Softmax\)", ("N", 4)),
        (lambda g: g.Softmax(g.dense("x", 4, 3), axis=0), r"'step2' \(Softmax\)", ("N", 4)),
        (lambda g: g.Exp(g.dense("x", 4, 3)), r"'step2' \(Exp\)", ("N", 4)),
        (lambda g: g.Greater(g.Sigmoid(g.dense("x", 4, 1)), 0.7), r"\(Sigmoid\)", ("N", 4)),
        (lambda g: g.Slice(g.dense("x", 4, 3), [0], [1]), r"\(Slice\).*each sample", ("N", 4)),
        (lambda g: g.Relu("x"), "fixed size", ("N", "features")),
    ],
)
def test_other_graphs_are_refused_by_node(path, build, message, shape):
    g = Builder(shape)
    with pytest.raises(fthw.InputError, match=message):
        fthw.load(g.save(path, build(g)))


def test_a_wrong_import_is_caught(path, monkeypatch):
    monkeypatch.setattr(tracing.Values, "normalized", lambda self, *_: self)
    g = Builder()
    with pytest.raises(fthw.InputError, match="outputs differ"):
        fthw.load(g.save(path, norm(g, g.dense("x", 4, 3), 3)))


def test_damaged_files_are_refused(path):
    g = Builder()
    whole = g.save(path, g.dense("x", 4, 3)).read_bytes()
    for content in b"", b"not a model", whole[: len(whole) // 2]:
        path.write_bytes(content)
        with pytest.raises(fthw.InputError, match="cannot be read as ONNX"):
            fthw.load(path)


def quantized_graph(g, weight_step=0.125, hidden=None, between=lambda g, x: g.Relu(x)):
    x = g.quant("x", 0.25, 5)
    x = between(
        g, g.Gemm(x, g.quant(g.w(6, 4), weight_step, 4), g.quant(g.w(6), 0.125, 6), transB=1)
    )
    x = g.quant(x, **{"step": 0.5, "bits": 4, "signed": 0} | (hidden or {}))
    return g.MatMul(x, g.Transpose(g.quant(g.w(2, 6), 0.5, 3, narrow=1)))


@pytest.mark.parametrize(
    "options",
    [
        {"weight_step": 0.11, "hidden": {"step": 0.37}},
        {"hidden": {"narrow": 1, "bits": 3}},
        {"hidden": {"mode": "FLOOR"}},
        {"hidden": {"zero": 3.0}, "between": lambda g, x: x},
        {"hidden": {"signed": 1, "step": 0.125}, "between": lambda g, x: g.Tanh(x)},
        {"hidden": {"signed": 1, "narrow": 1, "bits": 2}, "between": lambda g, x: norm(g, x, 6)},
    ],
)
def test_qonnx_equals_its_runtime(path, options):
    g = Builder(X.shape)
    network = fthw.load(g.save(path, quantized_graph(g, **options)))
    assert network.sizes == (4, 6, 2)
    assert_close(network.forward(X), run_qonnx(path, X))


def test_qonnx_formats_are_kept(path):
    g = Builder(X.shape)
    steps = 2.0 ** -np.arange(1, 7)[:, None]
    network = fthw.load(g.save(path, quantized_graph(g, steps)))
    first, last = network.layers
    assert list(map(str, first.weight_formats)) == [f"fxp-s4/{frac}" for frac in range(1, 7)]
    formats = network.input_format, first.output_format, last.weight_formats[0]
    assert list(map(str, formats)) == ["fxp-s5/2", "fxp-u4/1", "fxp-s3/1"]
    assert np.array_equal(network.forward(X), run_qonnx(path, X))
    assert np.array_equal(fthw.quantize(network, X).forward(X), network.forward(X))


def test_quantize_and_dequantize_pairs(path):
    g = Builder()
    weights = g.DequantizeLinear(np.int8(g.w(4, 3) * 30), 0.013)
    codes = g.QuantizeLinear(g.MatMul("x", weights), 0.021, np.uint8(100))
    network = fthw.load(g.save(path, g.DequantizeLinear(codes, 0.021, np.uint8(100))))
    assert_close(network.forward(X), run_onnx(path, X)[0])


OUTSIDE = {
    "digits_skl2onnx_classifier": softmax,
    "jet_bn_pytorch": softmax,
    "jet_keras": softmax,
    "jet_pytorch": softmax,
    "jet_qkeras_qonnx": softmax,
    "linear_no_bias": None,
    "mnist_256x2_pytorch": None,
    "mnist_75x2_logsoftmax_omlt": log_softmax,
    "pendulum_keras2onnx": None,
    "square_gemm_not_transB": None,
    "unicycle_dense_as_conv_matlab": None,
}


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(n, marks=[pytest.mark.slow] * bool(re.match("mnist|unicycle|jet_(?!q)", n)))
        for n in OUTSIDE
    ],
)
def test_outside_models_import_and_verify(outside, name):
    path, finish = outside / "onnx" / f"{name}.onnx", OUTSIDE[name]
    network = fthw.load(path)
    x = np.random.default_rng(0).normal(size=(200, network.sizes[0])).astype(np.float32)
    expected = run_qonnx(path, x) if "qonnx" in name else run_onnx(path, x)[-1]
    if "skl2onnx" in name:
        expected = np.array([list(row.values()) for row in expected])
    assert_close(finish(network.forward(x), axis=1) if finish else network.forward(x), expected)
    result = fthw.verify(fthw.Design(fthw.quantize(network, x), lanes=8), x[:3], seconds=None)
    assert (result.samples, result.mismatches) == (3, 0)


@pytest.mark.parametrize("batch", ["N", 24])
def test_an_old_opset_keeps_its_meaning(path, batch):
    """Before opset 7, `axis` said where a broadcast starts."""
    g = Builder((batch, 2, 2), opset=6)
    shift, weights, bias = np.array([10.0, -10.0]), g.w(4, 3), g.w(3)
    x = g.Flatten(g.Add("x", shift, broadcast=1, axis=1))
    network = fthw.load(g.save(path, g.Gemm(x, weights, bias, broadcast=1)))
    assert_close(network.forward(X), (X + shift.repeat(2)) @ weights + bias)


def test_a_new_opset_is_converted_and_an_unknown_one_refused(path):
    g = Builder(opset=onnx.defs.onnx_opset_version())
    weights = g.w(4, 3)
    output = g.MatMul(g.Flatten("x"), weights)
    assert_close(fthw.load(g.save(path, output)).forward(X), X @ weights)
    g.opset += 1
    with pytest.raises(fthw.InputError, match="too new; upgrade onnx"):
        fthw.load(g.save(path, output))
