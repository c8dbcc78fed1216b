"""Refitting kernel machines whose weights cancel."""

import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import SVC

import fthw

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.uniform(-2, 2, (120, 2)), RANDOM.uniform(-2, 2, (2000, 2))


def truth(x):
    return np.sin(x[:, 0]) + x[:, 1] / 2


Y = truth(X) + RANDOM.normal(0, 0.05, len(X))


@pytest.fixture(scope="module")
def cancelling():
    return fthw.from_sklearn(KernelRidge(1e-9, kernel="rbf", gamma=0.1).fit(X[:60], Y[:60]))


def test_the_quantizer_points_to_it_and_it_helps(cancelling):
    assert np.abs(cancelling.layers[1].weights).max() > 1e6
    with pytest.raises(fthw.CheckError, match=r"fthw\.refit or --refit"):
        fthw.quantize(cancelling, X)
    for y in Y, None:
        network = fthw.refit(cancelling, X, y)
        assert np.array_equal(network.layers[0].weights, cancelling.layers[0].weights)
        assert fthw.quantize(network, X).score(NEW, truth(NEW)) < 0.02 * truth(NEW).var()


def test_the_command(cancelling, command):
    cancelling.save("m.fthw")
    np.savez("d.npz", x=X, y=Y)
    done = command("quantize", "m.fthw", "--data", "d.npz", "-o", "q.fthw", "--refit", "--json")
    assert done.json["mse"] < 0.02 * Y.var() and 0 < done.json["refitted"] < 0.2


@pytest.mark.parametrize("classes", [2, 4])
def test_classifiers_and_other_objectives(classes):
    labels = [
        np.array(list("abcd"))[(x[:, 0] > 0) + (classes - 2) * (x[:, 1] > 0)] for x in (X, NEW)
    ]
    network = fthw.from_sklearn(SVC().fit(X, labels[0]))
    tolerant = fthw.refit(network, X, objective="multi-node:rate=0.05")
    assert len(tolerant.layers) == 2 and tolerant.score(NEW, labels[1]) > 0.9
    assert tolerant.schema.training["objective"] == "multi-node"


def test_an_mlp_is_refused(digits_mlp, digits):
    with pytest.raises(fthw.InputError, match="only an RBF network"):
        fthw.refit(digits_mlp, digits[0].x)


def test_a_node_on_every_row_does_not_fit_the_noise():
    x = RANDOM.normal(size=(600, 6))
    y = x[:, 0] + RANDOM.normal(0, 1, len(x))
    network = fthw.from_sklearn(KernelRidge(1e-6, kernel="rbf").fit(x[:150], y[:150]))
    refitted = fthw.refit(network, x[:150], y[:150])
    assert refitted.score(x[150:], y[150:]) < 1.7 < network.score(x[150:], y[150:])


def test_an_original_that_is_lost_in_its_own_rounding_gets_a_warning(caplog):
    fthw.from_sklearn(RBFInterpolator(X, Y, kernel="gaussian", epsilon=3))
    assert not caplog.text
    fthw.from_sklearn(RBFInterpolator(X, Y, kernel="gaussian", epsilon=0.3))
    assert "rounding shows in its own outputs" in caplog.text
