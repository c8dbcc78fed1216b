"""Every activation, from training to the integers."""

import json

import numpy as np
import pytest
import torch

import fthw
from fthw.core.activations import CURVES, Activation
from fthw.core.network import Dense, Network, Radial
from fthw.core.saving import model_bytes
from fthw.training.perceptron import Perceptron
from tests.exchange.graphs import assert_close, run_onnx
from tests.quantization.floats import error, mlp, samples

RANDOM = np.random.default_rng(0)
X, NEW = 3 * samples(0, 6), 3 * samples(1, 6, 3000)
SUMS = np.r_[-1e4, np.linspace(-40, 40, 16001), 1e4]
OTHERS = [Activation("elu", alpha=0.4), Activation("relu", -0.3), Activation("relu", 1.7)]
NETWORKS = {name: mlp(activation=Activation(name)) for name in list(CURVES)[2:]} | {
    "alpha": mlp(activation=OTHERS[0]),
    "negative slope": mlp(activation=OTHERS[1]),
    "slopes": mlp(activation=Activation("relu", RANDOM.uniform(-0.5, 1.5, 16))),
    "widths": Network.unscaled(
        [Radial(X[:16], np.geomspace(4, 300, 16)), Dense(RANDOM.normal(size=(3, 16)))], "regression"
    ),
}


@pytest.mark.parametrize("activation", [*map(Activation, CURVES), *OTHERS], ids=repr)
def test_its_description_is_true(activation):
    values, (low, high) = activation(SUMS), activation.bounds
    perceptron = Perceptron([Dense([[1.0]], None, activation)], torch.device("cpu"))
    assert np.allclose(values, perceptron.activate(0, torch.tensor(SUMS)), atol=1e-12)
    assert low <= values.min() and values.max() <= high
    assert np.isinf(low) or values.min() < low + 0.002
    for beyond in activation.flat_beyond[0] > SUMS, activation.flat_beyond[1] < SUMS:
        assert not beyond.any() or np.ptp(values[beyond]) < 2**-16


@pytest.mark.parametrize("name", NETWORKS)
def test_the_bound_holds_on_new_rows_and_the_file_is_of_version_2(name, tmp_path):
    network = NETWORKS[name]
    quantized = fthw.quantize(network, X)
    assert error(quantized, network, NEW) < 0.02
    assert max(layer.input_word.bits for layer in quantized.layers) <= 11
    found = fthw.noise(quantized, NEW).layers[-1]
    assert found.predicted_error == pytest.approx(found.measured_error, rel=0.3)
    for model in network, quantized:
        model.save(tmp_path / "m.fthw")
        assert np.array_equal(fthw.load(tmp_path / "m.fthw").forward(X), model.forward(X))
        content = model_bytes(model)
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        assert json.loads(header["__metadata__"]["fthw"])["version"] == 2


@pytest.mark.parametrize("name", NETWORKS)
def test_it_is_exported_and_replicated(name, tmp_path):
    network = NETWORKS[name]
    fthw.to_onnx(network, tmp_path / "m.onnx")
    assert_close(network.forward(X), run_onnx(tmp_path / "m.onnx", X)[0])
    assert np.allclose(fthw.replicate(network, 2).forward(X), network.forward(X))


@pytest.mark.parametrize("name", ["gelu", "slopes", "widths"])
def test_fine_tuning_helps(name):
    network = NETWORKS[name]
    rough = fthw.quantize(network, X, weight_bits=4, compensate=False)
    tuned = fthw.finetune(rough, X, steps=100)
    assert error(tuned, network, X) < 0.9 * error(rough, network, X)


@pytest.mark.parametrize(
    ("activation", "objective"),
    [("elu", "single-node"), ("silu", "sensitivity"), ("softsign", "certified")],
)
def test_it_trains(activation, objective, digits):
    train, test = digits
    network = fthw.train(train, activation=activation, objective=objective, steps=300)
    assert network.layers[0].activation.name == activation
    assert network.score(test.x, test.y) > 0.88


def test_training_for_a_certificate_needs_bounds(digits):
    with pytest.raises(fthw.InputError, match="bounded activation: sigmoid, tanh, softsign"):
        fthw.train(digits[0], activation="elu", objective="certified")
