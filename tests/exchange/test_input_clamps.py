"""A clamp on the inputs is part of encoding them, wherever the model goes."""

import json

import numpy as np
import pytest
import torch
from sklearn.compose import make_column_transformer
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from torch import nn

import fthw
from fthw.core.saving import model_bytes
from tests.exchange.graphs import Builder, assert_close, run_onnx

X = np.random.default_rng(0).normal(size=(300, 4)).astype(np.float32) * 2
CLAMPS = {
    "both ends": lambda g: g.Clip("x", -1.3, 0.7),
    "relu": lambda g: g.Relu("x"),
    "by feature": lambda g: g.Min(g.Max("x", [-1.0, 0.0, -9.0, 1.0]), [1.0, 0.3, 0.0, 3.0]),
    "between scalings": lambda g: g.Mul(g.Clip(g.Div(g.Sub("x", g.w(4)), -g.w(4)), "", 0.6), -3.0),
    "twice": lambda g: g.Clip(g.Add(g.Clip("x", -2.0, 1.0), 1.0), -3.0, 1.5),
    "some features": lambda g: g.Concat(
        g.Gather("x", [3, 0], axis=1), g.Clip(g.Gather("x", [1, 2], axis=1), -1.0, 1.0), axis=1
    ),
    "then rounded": lambda g: g.DequantizeLinear(
        g.QuantizeLinear(g.Clip("x", -1.0, 1.5), 0.03, np.int8(-9)), 0.03, np.int8(-9)
    ),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.onnx"


def imported(path, name, **options):
    g = Builder()
    g.save(path, g.dense(g.Relu(g.dense(CLAMPS[name](g), 4, 8)), 8, 1))
    return fthw.load(path, task="regression", **options)


@pytest.mark.parametrize("name", CLAMPS)
def test_it_holds_in_floats_files_and_onnx(path, name):
    network = imported(path, name)
    (expected,) = run_onnx(path, X)
    network.save(path.with_suffix(".fthw"))
    fthw.to_onnx(network, again := path.with_name("again.onnx"))
    assert_close(run_onnx(again, X)[0], expected)
    readable = [path.with_suffix(".fthw")] + [again] * (network.input_format is None)
    for model in network, *map(fthw.load, readable):
        assert model.sizes == (4, 8, 1)
        assert_close(model.forward(X), expected)


@pytest.mark.parametrize("name", CLAMPS)
def test_it_holds_in_integers_files_onnx_and_the_manifest(path, tmp_path, name):
    network, raw = imported(path, name, input_scale=-10, input_offset=5), 5 - 10 * X
    fthw.quantize(network, raw, bits=10).save(tmp_path / "q.fthw")
    quantized, (expected,) = fthw.load(tmp_path / "q.fthw"), run_onnx(path, X)
    assert np.abs(quantized.forward(raw) - expected).max() < 0.02 * np.ptp(expected)
    assert np.array_equal(
        quantized.decode(quantized.infer(quantized.encode(raw))), quantized.forward(raw)
    )

    fthw.to_onnx(quantized, tmp_path / "q.onnx")
    assert np.array_equal(run_onnx(tmp_path / "q.onnx", raw)[0], quantized.forward(raw))

    fthw.export(fthw.Design(quantized), tmp_path / "out")
    entry = json.loads((tmp_path / "out" / "manifest.json").read_text())["input"]
    names = {key: np.array(entry[key]) for key in ("offset", "scale", "frac", "low", "high")}
    names |= {"x": 3 * raw, "min": np.minimum, "max": np.maximum, "round": np.rint}
    rule = entry["rule"].removeprefix("code = ").replace("2**", "2.0**")
    assert np.array_equal(eval(rule, names), quantized.encode(3 * raw))


def test_only_what_the_model_does_not_clamp_counts_as_saturated(path):
    quantized = fthw.quantize(imported(path, "some features"), X)
    far = X.copy()
    far[:7, 1], far[5:8, 3] = 1e6, -1e6
    found = quantized.saturation(far)
    assert (found.rows, found.features) == (3, {"feature 3": 3})


def test_a_feature_that_is_read_clamped_and_not_is_never_merged(path):
    g = Builder()
    with pytest.raises(fthw.InputError, match="joins"):
        fthw.load(g.save(path, g.dense(g.Add(g.Clip("x", -1.0, 1.0), "x"), 4, 1)))
    g = Builder()
    both_signs = g.Relu(g.Concat("x", g.Neg("x"), axis=1))
    network = fthw.load(g.save(path, g.dense(both_signs, 8, 1)))
    assert network.sizes == (4, 8, 1)
    assert_close(network.forward(X), run_onnx(path, X)[0])


def test_from_torch():
    torch.manual_seed(0)
    module = nn.Sequential(nn.Hardtanh(-2, 1), nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 1))
    network = fthw.from_torch(module)
    assert network.sizes == (4, 8, 1)
    assert_close(network.forward(X), module(torch.tensor(X)).detach().numpy())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_from_sklearn():
    columns = make_column_transformer((MinMaxScaler(clip=True), [2, 0]), remainder="passthrough")
    pipeline = make_pipeline(
        columns, MLPRegressor(hidden_layer_sizes=8, max_iter=5, random_state=0)
    )
    network = fthw.from_sklearn(pipeline.fit(X[:20], X[:20, 0]))
    assert network.sizes == (4, 8, 1)
    assert_close(network.predict(X), pipeline.predict(X))


def test_a_model_with_no_clamp_is_saved_as_before(digits_mlp):
    assert b"input_limits" not in model_bytes(digits_mlp)
