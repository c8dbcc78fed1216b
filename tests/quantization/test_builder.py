"""Networks of awkward shapes and sizes."""

from dataclasses import replace

import numpy as np
import pytest

import fthw
from fthw.core.activations import Activation
from fthw.core.formats import Word, step
from fthw.core.network import Dense, Network, Radial
from fthw.quantization.inputs import aligned_source
from tests.quantization.floats import ACTIVATIONS, RELU, error, mlp, samples, widths

pytestmark = pytest.mark.filterwarnings("error")
X = samples(0, 6)


def assert_stages_match(quantized, x):
    fracs = [quantized.input_frac, *(layer.output_frac for layer in quantized.layers)]
    stages = quantized.trace(quantized.encode(x)), fracs, aligned_source(quantized).trace(x)
    for codes, frac, values in zip(*stages, strict=True):
        assert np.abs(codes * step(frac) - values).max() <= 0.04 * np.abs(values).max()


def scaled(layer, gain):
    gain = np.broadcast_to(gain, len(layer.weights))
    return replace(layer, weights=layer.weights * gain[:, None], bias=layer.bias * gain)


@pytest.mark.parametrize("activation", ["linear", "sigmoid", "tanh"])
@pytest.mark.parametrize("logits", [[20, 21], [-9, -8]])
def test_large_logits_keep_their_order(logits, activation):
    for layer in Dense(np.zeros((2, 1)), logits), Dense(np.array(logits)[:, None]):
        layer = replace(layer, activation=Activation(activation))
        quantized = fthw.quantize(Network.unscaled([layer], "classification"), [[1.0]], bits=8)
        assert quantized.predict([[1.0]]).tolist() == [1]


@pytest.mark.parametrize("gain", [100, 0.001, 1e30, 1e-30])
def test_scaling_the_last_layer_changes_no_decision(digits, digits_mlp, gain):
    train, test = digits
    first, last = digits_mlp.source.layers
    network = replace(digits_mlp.source, layers=[first, scaled(last, gain)])
    quantized = fthw.quantize(network, train.x)
    assert widths(quantized) == [8] * 4
    changed = quantized.predict(test.x) != digits_mlp.predict(test.x)
    margins = np.diff(np.sort(digits_mlp.source.forward(test.x)))[:, -1]
    assert changed.mean() < 0.005 and (margins[changed] < 0.2).all()


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("activation", ACTIVATIONS, ids=str)
@pytest.mark.parametrize("zero", [0, 1])
@pytest.mark.parametrize("bias", [None, [0, 0], [0.3, -0.7]])
def test_zero_weights_match_the_float_model_at_each_stage(bias, zero, activation, task):
    layers = list(mlp(sizes=(6, 2, 2), activation=activation).layers)
    layers[zero] = replace(layers[zero], weights=layers[zero].weights * 0, bias=bias)
    quantized = fthw.quantize(Network.unscaled(layers, task), X, bits=8)
    assert_stages_match(quantized, X)
    assert all(layer.acc_word.bits <= 21 for layer in quantized.layers)


def test_a_layer_with_no_bias_gets_none():
    layers = [replace(layer, bias=None) for layer in mlp().layers]
    quantized = fthw.quantize(Network.unscaled(layers, "regression"), X + 0.5)
    assert [layer.bias for layer in quantized.layers] == [None, None]
    assert_stages_match(quantized, X + 0.5)


@pytest.mark.parametrize("activation", [RELU, Activation("sigmoid")], ids=str)
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_dead_and_tiny_neurons_cost_no_bits(task, activation):
    first, last = mlp(activation=activation).layers
    ordinary = fthw.quantize(Network.unscaled([first, last], task), X, bits=8)
    first = scaled(first, [*[1e-12] * 7, 0, *[1] * 8])
    first.bias[[0, 1, 8]] = 0.2, -0.2, -1e6
    network = Network.unscaled([first, last], task)
    quantized = fthw.quantize(network, X, bits=8)
    assert error(quantized, network, X) < 0.03
    assert np.ptp(quantized.layers[0].finish.shift) <= 4
    for layer, usual in zip(quantized.layers, ordinary.layers, strict=True):
        assert layer.acc_word.bits <= usual.acc_word.bits + 1


def test_neurons_and_features_of_any_scale_lose_nothing():
    first, last = mlp().layers
    neurons, features = np.logspace(-6, 6, 16), np.logspace(-4, 4, 6)
    first = scaled(replace(first, weights=first.weights / features), neurons)
    network = Network.unscaled([first, replace(last, weights=last.weights / neurons)], "regression")
    quantized = fthw.quantize(network, X * features, bits=8)
    assert error(quantized, network, samples(1, 6) * features) < 0.02


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_features_far_from_zero_are_offset_on_the_host(task):
    first, last = mlp().layers
    first = replace(first, bias=first.bias - 1000 * first.weights.sum(axis=1))
    network = Network.unscaled([first, last], task)
    assert error(fthw.quantize(network, X + 1000, bits=8), network, X + 1000) < 0.02


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("value", [0, 0.4])
def test_a_constant_feature_may_move_later(value, task):
    network, x = mlp(task=task), X.copy()
    x[:, 2] = value
    quantized = fthw.quantize(network, x, bits=8)
    x[:, 2] += 0.3
    assert error(quantized, network, x) < 0.03


@pytest.mark.parametrize("rows", [[[0.0] * 6], X[:1], X[:3], X[[0] * 100]])
def test_very_little_data_is_enough(rows):
    network = mlp()
    assert np.allclose(fthw.quantize(network, rows).forward(rows), network.forward(rows), atol=0.03)


def test_pruned_weights_stay_zero():
    layers = [replace(x, weights=x.weights * (abs(x.weights) > 0.3)) for x in mlp().layers]
    quantized = fthw.quantize(Network.unscaled(layers, "regression"), X, bits=4)
    for layer, source in zip(quantized.layers, layers, strict=True):
        assert not layer.weights[source.weights == 0].any()


def test_the_top_bit_of_every_word_is_in_use(digits, digits_mlp):
    codes = digits_mlp.trace(digits_mlp.encode(digits[0].x))
    peaks = codes[1].max(axis=0)
    assert np.median(peaks[peaks > 0]) >= 128 and codes[0].max() == 255
    assert np.median(np.abs(digits_mlp.layers[0].weights).max(axis=1)) >= 64


@pytest.mark.parametrize(
    ("name", "function", "word", "frac"),
    [
        ("sigmoid", lambda sums: 1 / (1 + np.exp(-sums)), Word(False, 8), 8),
        ("tanh", np.tanh, Word(True, 8), 7),
        ("gaussian", lambda sums: np.exp(-(sums**2) / 9), Word(False, 8), 8),
    ],
)
def test_every_input_code_through_a_table(name, function, word, frac):
    first = Radial([[0.0]], 9) if name == "gaussian" else Dense([[1.0]], None, Activation(name))
    network = Network.unscaled([first, Dense([[1.0]])], "regression")
    x = np.arange(-128, 128)[:, None] / 16
    quantized = fthw.quantize(network, x, bits=8, formats={"input": "fxp-s8/4"})
    layer = quantized.layers[0]
    assert (layer.output_word, layer.output_frac[0]) == (word, frac)
    assert len(layer.activation.table) == 1024
    codes = quantized.trace(quantized.encode(x))[1]
    assert np.abs(codes - function(x) * 2**frac).max() <= 1.5


def test_a_leaky_slope_is_rounded_like_a_weight():
    network = mlp(activation=Activation("relu", slope=0.01))
    rule = fthw.quantize(network, X, bits=8).layers[0].activation
    assert rule.slope <= 127 and rule.slope / 2**rule.slope_frac == round(0.01 * 2**13) / 2**13


def test_a_clipped_relu_clips_beyond_the_calibration_data():
    network = mlp(activation=Activation("relu", limit=0.75))
    layer = fthw.quantize(network, X, bits=8).layers[0]
    assert (layer.finish(np.full((1, 16), 1 << 20)) * step(layer.output_frac) == 0.75).all()
