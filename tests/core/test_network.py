import numpy as np
import pytest

import fthw
from fthw.core.activations import Activation
from fthw.core.network import Dense, Network, Radial

X = np.linspace(-3, 3, 7)[:, None]


@pytest.mark.parametrize(
    ("activation", "expected"),
    [
        (Activation("relu"), [0, 0, 0, 0, 1, 2, 3]),
        (Activation("relu", slope=0.5, limit=2), [-1.5, -1, -0.5, 0, 1, 2, 2]),
        (Activation("sigmoid"), 1 / (1 + np.exp(-X[:, 0]))),
    ],
)
def test_activations(activation, expected):
    network = Network.unscaled([Dense([[1]], None, activation)], "regression")
    assert network.predict(X) == pytest.approx(expected)


def test_a_radial_layer():
    network = Network.unscaled([Radial([[1.0]], 4), Dense([[2.0]], [1.0])], "regression")
    assert network.forward(X) == pytest.approx(2 * np.exp(-((X - 1) ** 2) / 4) + 1)


def test_formats_apply_in_float_and_survive_saving(tmp_path):
    layer = Dense(
        [[0.75]],
        weight_formats=(fthw.Format(True, 4, 2),),
        output_format=fthw.Format(True, 3, 1, "floor"),
    )
    schema = Network.unscaled([layer], "regression").schema
    Network([layer], schema, fthw.Format(True, 3, 0)).save(tmp_path / "m.fthw")
    loaded = fthw.load(tmp_path / "m.fthw")
    assert loaded.predict([-9, -0.6, 0.6, 9]).tolist() == [-2, -1, 0.5, 1.5]
    assert loaded.layers[0].weight_formats == layer.weight_formats


@pytest.mark.parametrize("guess", ["classification", "regression"])
def test_targets_settle_a_guessed_task(guess):
    network = Network.unscaled([Dense([[-1], [1]])], guess, task_guessed=True)
    for model in network, fthw.quantize(network, X):
        assert model.score(X, X[:, 0] > 0) == 1
        assert model.for_targets([0, 1]).predict([-2, 2]).tolist() == [0, 1]
        assert model.score(X, np.c_[-X, X + 2]) == pytest.approx(2, abs=0.1)


def test_scaling_a_quantized_model_scales_its_source_alike(tmp_path):
    network = Network.unscaled([Dense([[2.0]], [1.0])], "regression")
    quantized = fthw.quantize(network, X + 50)
    quantized.save(tmp_path / "q.fthw")
    raw = fthw.load(tmp_path / "q.fthw", input_scale=4)
    assert np.array_equal(raw.forward((X + 50) * 4), quantized.forward(X + 50))
    assert raw.source.forward(X * 4) == pytest.approx(network.forward(X))


def test_a_final_sigmoid_belongs_to_a_regression_only():
    layers = [Dense([[1]], None, Activation("sigmoid"))]
    network = Network.unscaled(layers, "regression", task_guessed=True)
    assert np.array_equal(network.for_targets([0, 1]).forward(X), X)
    assert np.array_equal(network.for_targets([0.2, 0.7]).forward(X), network.forward(X))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Dense([[1, 2]], [1, 2]), "1 neurons cannot have 2 biases"),
        (lambda: Dense([[np.nan]]), "NaN"),
        (lambda: Activation("tanh", limit=1), "only relu"),
        (lambda: Network.unscaled([Dense([[1]]), Dense([[1, 2]])], "regression"), "takes 2"),
        (lambda: Network.unscaled([Dense([[1]])], "regression").forward([[1, 2]]), "1 features"),
        (lambda: Network.unscaled([Dense([[1]])], "regression").save("m.onnx"), "to_onnx"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(fthw.InputError, match=message):
        make()
