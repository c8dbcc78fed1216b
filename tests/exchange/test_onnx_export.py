from dataclasses import replace

import numpy as np
import onnx
import pytest

import fthw
from fthw.core.activations import Activation
from fthw.core.network import Dense, Network, Radial
from fthw.core.saving import model_bytes
from fthw.core.schema import Scaling, Schema
from tests.exchange.graphs import assert_close, run_onnx
from tests.networks import random_inputs, random_network, with_gains

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 3)).astype(np.float32) * 5
INPUTS = Scaling([1, -2, 0.3], [3, 0.7, 11])


def layer(inputs, neurons, *activation, **formats):
    weights, bias = RANDOM.normal(size=(neurons, inputs)), RANDOM.normal(size=neurons)
    return Dense(weights, bias, Activation(*activation), **formats)


HIDDEN = [layer(3, 4, "relu", 0.1, 2.0), layer(4, 4, "tanh"), layer(4, 4, "sigmoid")]
NAMED = {"features": ("a", "b", "c"), "targets": ("y",)}
REGRESSION = Schema("regression", INPUTS, Scaling([5, 0], [2, 0.1]))
NETWORKS = {
    "classes": Network(
        [*HIDDEN[:1], layer(4, 3)],
        Schema("classification", INPUTS, Scaling.identity(3), ("z", "é", "m"), **NAMED),
    ),
    "two classes": Network.unscaled([layer(3, 1)], "classification", classes=(-1, 1)),
    "regression": Network([*HIDDEN, layer(4, 2)], REGRESSION),
    "rbf": Network([Radial(RANDOM.normal(size=(4, 3)), 9.0), layer(4, 2)], REGRESSION),
    "formats": Network(
        [layer(3, 2, output_format=fthw.Format(True, 6, 2))], REGRESSION, fthw.Format(True, 6, 2)
    ),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.onnx"


@pytest.mark.parametrize("name", NETWORKS)
def test_float_networks(path, name):
    network = NETWORKS[name]
    fthw.to_onnx(network, path)
    onnx.checker.check_model(path, full_check=True)
    outputs, *label = run_onnx(path, X)
    assert_close(network.forward(X), outputs)
    if network.schema.classifies:
        assert label[0].tolist() == network.predict(X).tolist()


@pytest.mark.parametrize("name", ["classes", "two classes", "regression"])
def test_round_trip(path, name):
    network = NETWORKS[name]
    fthw.to_onnx(network, path)
    again = fthw.load(path)
    assert_close(again.forward(X), network.forward(X))
    for field in "task", "task_guessed", "classes", "features", "targets":
        assert getattr(again.schema, field) == getattr(network.schema, field)


@pytest.mark.parametrize("name", NETWORKS)
def test_quantized_networks_are_exact_from_real_inputs(path, name):
    quantized = fthw.quantize(NETWORKS[name], X[:50], bits=8)
    fthw.to_onnx(quantized, path)
    onnx.checker.check_model(path, full_check=True)
    assert np.array_equal(run_onnx(path, X)[0], quantized.forward(X))


@pytest.mark.parametrize("seed", range(50))
def test_any_integer_network_gives_the_same_codes(path, seed):
    network = random_network(seed) if seed < 40 else with_gains(random_network(seed), seed)
    x = random_inputs(network, 100) + np.resize([0, 0.5, -0.5, 0.25], (100, 1))
    fthw.to_onnx(network, path)
    assert np.array_equal(run_onnx(path, x)[-1], network.infer(network.encode(x)))


def test_only_our_own_file_is_replaced(path):
    fthw.to_onnx(NETWORKS["rbf"], path)
    fthw.to_onnx(NETWORKS["classes"], path)
    theirs = onnx.load(path)
    theirs.producer_name = "pytorch"
    onnx.save(theirs, path)
    with pytest.raises(fthw.InputError, match="left as it is"):
        fthw.to_onnx(NETWORKS["rbf"], path)
    assert onnx.load(path) == theirs


def test_a_round_trip_remembers_the_split(path, digits_mlp):
    network = digits_mlp.source
    fthw.to_onnx(network, path)
    again = replace(network, schema=replace(network.schema, split=fthw.load(path).schema.split))
    assert network.schema.split is not None and model_bytes(again) == model_bytes(network)


def test_older_metadata_is_read_and_damaged_metadata_refused(path):
    fthw.to_onnx(NETWORKS["regression"], path)
    graph = onnx.load(path)
    older = '{"task": "regression", "features": ["a", "b", "c"], "targets": null, "lags": 3}'
    graph.metadata_props[0].value = older
    onnx.save(graph, path)
    schema = fthw.load(path).schema
    assert (schema.features, schema.lags, schema.split) == (("a", "b", "c"), 3, None)
    for damaged in older[:-5], "[]", older.replace('"lags": 3', '"tensors": "AAAA"'):
        graph.metadata_props[0].value = damaged
        onnx.save(graph, path)
        with pytest.raises(fthw.InputError, match="metadata is damaged"):
            fthw.load(path)
