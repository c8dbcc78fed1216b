"""`fthw eval`, and the data options that all commands share."""

import numpy as np
import pandas as pd
import pytest

import fthw
from tests.exchange.graphs import Builder

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(120, 4))


@pytest.fixture
def scores(command):
    """An ONNX model with no softmax, which does not say what its outputs are. Gives them."""
    g = Builder()
    return fthw.load(g.save("m.onnx", g.dense("x", 4, 3))).forward(X)


def test_targets_tell_the_task(command, scores):
    np.savez("labels.npz", x=X, y=scores.argmax(axis=1))
    np.savetxt("values.csv", np.c_[X, scores + 2], delimiter=",")
    assert command("eval", "m.onnx", "--data", "labels.npz", "--json").json["accuracy"] == 1
    assert command("eval", "m.onnx", "--data", "values.csv", "--json").json["mse"] == pytest.approx(
        4
    )
    assert "taken as regression" in command("eval", "m.onnx", "--data", "values.csv").out


def test_classes_and_input_scale_are_remembered(command, scores):
    np.savez("raw.npz", x=X * 255 + 10, y=np.array(["c", "a", "b"])[scores.argmax(axis=1)])
    told = ["--classes", "c,a,b", "--input-scale", 255, "--input-offset", 10]
    assert command("eval", "m.onnx", "--data", "raw.npz").refused("--classes")
    assert command("convert", "m.onnx", "-o", "m.fthw", *told).status == 0
    for again in [], told:
        assert (
            command("eval", "m.fthw", "--data", "raw.npz", "--json", *again).json["accuracy"] == 1
        )


@pytest.mark.parametrize("scale", [1, 255])
def test_labels_show_whether_pixels_are_divided(command, scale):
    pixels = np.random.default_rng(0).integers(0, 256, (200, 64))
    g = Builder(("N", 64))
    weights = g.w(64, 3)
    bias = -weights.sum(axis=0) * 127.5 / scale
    g.save("m.onnx", g.Softmax(g.Gemm("x", weights, bias)))
    np.savez("d.npz", x=pixels, y=(pixels / scale @ weights + bias).argmax(axis=1))
    finished = command("eval", "m.onnx", "--data", "d.npz", "--json")
    assert finished.json["accuracy"] == 1
    assert ("data / 255" in finished.err) == (scale == 255)
    other = ["--input-scale", 256 - scale, "--json"]
    assert command("eval", "m.onnx", "--data", "d.npz", *other).json["accuracy"] < 0.7


def test_unlabelled_data_cannot_be_scored(command, scores):
    np.save("x.npy", X)
    assert command("eval", "m.onnx", "--data", "x.npy").refused("no targets")
    assert command("eval", "m.pt", "--data", "x.npy").refused("from_torch")


def test_the_held_out_rows_are_found_in_a_rearranged_file(command):
    frame = pd.DataFrame(X, columns=list("abcd")).assign(kind=np.where(X[:, 0] > 0, "up", "down"))
    frame[["a", "b", "kind", "c", "d"]].to_csv("first.csv", index=False)
    frame[frame.columns[::-1]].to_csv("second.csv", sep=";", decimal=",")
    assert command("train", "first.csv", "--target", "kind", "-o", "m.fthw").status == 0
    first, second = (
        command("eval", "m.fthw", "--data", f"{f}.csv", "--json").json for f in ("first", "second")
    )
    assert first == second
    assert (first["rows"], first["samples"]) == ("held-out rows", 36)
    assert first["accuracy"] > 0.8


def test_a_model_remembers_its_lags(command):
    np.savetxt("wave.txt", np.sin(np.arange(203) / 5))
    assert command("train", "wave.txt", "--lags", 3, "--kind", "rbf", "-o", "m.fthw").status == 0
    facts = command("eval", "m.fthw", "--data", "wave.txt", "--json").json
    assert facts["samples"] == 60
    assert facts["mse"] < 0.01


def test_a_model_with_no_softmax_is_a_classifier_on_mnist(command, outside):
    model, images = (
        outside / "onnx/mnist_256x2_pytorch.onnx",
        outside / "data/t10k-images-idx3-ubyte.gz",
    )
    facts = command("eval", model, "--data", images, "--json").json
    assert (facts["accuracy"], facts["samples"]) == (0.9808, 10_000)


def test_labels_make_a_classifier_of_it_all_the_way(command, scores):
    labels = scores.argmax(axis=1)
    np.savez("d.npz", x=X, y=labels)
    np.save("x.npy", X)
    assert command("quantize", "m.onnx", "--data", "d.npz", "-o", "told.fthw").status == 0
    assert fthw.load("told.fthw").schema.classifies
    assert command("quantize", "m.onnx", "--data", "x.npy", "-o", "open.fthw").status == 0
    result = fthw.campaign(fthw.Design(fthw.load("open.fthw")), X, labels, sites=["bias"])
    assert 0.95 < result.score.max() <= 1
