from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

import fthw
from fthw.core.activations import Activation
from fthw.core.schema import Scaling
from tests.quantization.floats import mlp, samples

X = samples(0, 6, 2000)


def two_classes():
    network = mlp(3, (6, 16, 2), "classification")
    return replace(network, schema=replace(network.schema, classes=("leak", "quiet")))


def score(activation, scale=1.0):
    network = mlp(0, (6, 16, 1))
    layers = [network.layers[0], replace(network.layers[1], activation=Activation(activation))]
    schema = replace(network.schema, outputs=Scaling(np.array([10.0]), np.array([scale])))
    return replace(network, layers=layers, schema=schema)


@pytest.mark.parametrize("alarm", [0, 1])
def test_two_classes_become_one_sign_at_the_probability(alarm):
    network = two_classes()
    name, chance = network.schema.classes[alarm], softmax(network.forward(X), axis=1)[:, alarm]
    level = float(np.quantile(chance, 0.9)) + 1e-9
    detector = fthw.quantize(network, X, threshold=level if alarm else {name: level})
    assert detector.sizes[-1] == 1 and detector.schema.classes[1] == name
    np.testing.assert_array_equal(detector.source.predict(X) == name, chance > level)
    assert np.mean((detector.infer(detector.encode(X))[:, 0] > 0) == (chance > level)) > 0.995


@pytest.mark.parametrize(("activation", "scale"), [("linear", 3), ("sigmoid", 2), ("tanh", -2)])
def test_a_score_becomes_a_detector_that_thresholds_its_targets(activation, scale, tmp_path):
    network = score(activation, scale)
    y = network.predict(X)
    level = float(np.quantile(y, 0.95))
    fthw.quantize(network, X, y, threshold=level).save(tmp_path / "q.fthw")
    detector = fthw.load(tmp_path / "q.fthw")
    np.testing.assert_array_equal(detector.source.predict(X), y > level)
    assert detector.score(X, y) > 0.995


def test_a_threshold_is_applied_once():
    detector = fthw.quantize(two_classes(), X, threshold=0.6)
    again = fthw.quantize(detector, X, threshold=0.6)
    np.testing.assert_array_equal(again.forward(X), detector.forward(X))
    with pytest.raises(fthw.InputError, match=r"already has the threshold 0\.6"):
        fthw.quantize(detector, X, threshold=0.7)


@pytest.mark.parametrize(
    ("network", "threshold"),
    [
        (two_classes(), 1.5),
        (two_classes(), {"fire": 0.5}),
        (two_classes(), float("nan")),
        (mlp(0, (6, 4, 3), "classification"), 0.5),
        (mlp(0, (6, 4, 2)), 0.5),
        (score("gelu"), 10.5),
    ],
)
def test_a_threshold_that_cannot_be_folded_is_refused(network, threshold):
    with pytest.raises(fthw.InputError, match="threshold"):
        fthw.quantize(network, X, threshold=threshold)


def test_the_commands_take_counts_and_judge_a_thresholded_quantity(command, tmp_path):
    x = np.random.default_rng(0).integers(0, 4096, (400, 2))
    np.savetxt("d.csv", np.c_[x, x @ [0.01, 0.003]], "%g", ",", header="a,b,heat", comments="")
    assert command("train", "d.csv", "-o", "m.fthw", "--steps", 200).status == 0
    options = ["--data", "d.csv", "--raw-inputs", "u12", "--threshold", 40, "--json"]
    done = command("quantize", "m.fthw", "-o", "q.fthw", *options)
    assert done.json["bits"]["input"] == 12 and done.json["accuracy"] > 0.95, done.err
    assert command("eval", "q.fthw", "--data", "d.csv", "--json").json["accuracy"] > 0.95
