"""Other people's models and data, with default settings."""

import numpy as np
import pytest

import fthw
from tests.quantization.floats import error, widths


@pytest.mark.parametrize("name", ["mnist_256x2_pytorch", "mnist_75x2_logsoftmax_omlt"])
def test_mnist_loses_at_most_a_tenth_of_a_point(outside, name):
    images, labels = (
        outside / "data" / f"t10k-{x}-ubyte.gz" for x in ("images-idx3", "labels-idx1")
    )
    data = fthw.load_data(images, labels)
    network = fthw.load(outside / "onnx" / f"{name}.onnx", input_scale=255)
    quantized = fthw.quantize(network, data.x[:2000], data.y[:2000])
    assert set(widths(quantized)) == {8}
    x, y = data.x[2000:], data.y[2000:]
    assert quantized.score(x, y) >= network.score(x, y) - 0.001 > 0.97


@pytest.mark.parametrize("draw", ["normal", "uniform"])
@pytest.mark.parametrize(
    "name",
    [
        "pendulum_keras2onnx",
        "unicycle_dense_as_conv_matlab",
        "square_gemm_not_transB",
        "linear_no_bias",
    ],
)
def test_regressors_stay_within_2_percent_on_new_inputs(outside, name, draw):
    network = fthw.load(outside / "onnx" / f"{name}.onnx")
    x, new = 2 * getattr(np.random.default_rng(0), draw)(size=(2, 1000, network.sizes[0])) - 1
    assert error(fthw.quantize(network, x), network, new) < 0.02


@pytest.mark.parametrize("bits", [None, 8])
def test_red_wine_keeps_its_test_error(outside, bits):
    data = fthw.load_data(outside / "data" / "winequality-red.csv", task="regression")
    train, test = data.split()
    network = fthw.train(train)
    quantized = fthw.quantize(network, train.x, bits=bits)
    assert quantized.score(test.x, test.y) < 1.02 * network.score(test.x, test.y)


def test_the_qonnx_jet_tagger_is_reproduced_exactly(outside):
    network = fthw.load(outside / "onnx" / "jet_qkeras_qonnx.onnx")
    x = np.random.default_rng(0).normal(size=(1000, 16))
    quantized = fthw.quantize(network, x)
    assert set(widths(quantized)[1:]) == {6}
    held = quantized.encode(x) * 2.0**-quantized.input_frac
    assert np.array_equal(quantized.forward(held), network.forward(held))


def test_acas_xu_stays_within_2_percent_on_new_inputs(outside):
    network = fthw.load(outside / "onnx" / "acas_xu_5_8.onnx", task="regression")
    x = np.random.default_rng(1).uniform(-0.5, 0.5, (21000, 5))
    assert error(fthw.quantize(network, x[:1000]), network, x[1000:]) < 0.02
