import ctypes
import re
from dataclasses import replace

import numpy as np
import pytest

import fthw
from fthw.core.network import Dense, Network, Radial
from fthw.core.schema import Scaling
from fthw.hdl.header import header
from tests.firmware import Compiled
from tests.quantization.floats import RELU, error, mlp

NAMES = ("flow", "pressure", "heat")
SENSORS = Scaling(np.array([2048.0, 3000, 300]), np.array([2047.0, 400, 60]))


def counts(seed, rows=600, scaling=SENSORS):
    return np.rint(scaling.undo(np.random.default_rng(seed).uniform(-1, 1, (rows, 3))))


def on_sensors(network, scaling=SENSORS):
    return replace(network, schema=replace(network.schema, inputs=scaling, features=NAMES))


def rbf(centres, scaling, width=1.5):
    last = Dense(np.random.default_rng(0).normal(size=(1, len(centres))), np.zeros(1))
    return on_sensors(Network.unscaled([Radial(centres, width), last], "regression"), scaling)


@pytest.fixture(scope="module")
def controller():
    return fthw.quantize(on_sensors(mlp(0, (3, 12, 2))), counts(0), raw_inputs="u12")


def test_a_controller_takes_counts_as_its_codes(controller, tmp_path):
    controller.save(tmp_path / "q.fthw")
    network, x = fthw.load(tmp_path / "q.fthw"), counts(1, 5000)
    assert network.raw_inputs and str(network.input_word) == "u12"
    np.testing.assert_array_equal(network.encode(x), x)
    assert error(network, on_sensors(mlp(0, (3, 12, 2))), x) < 0.02
    assert fthw.verify(fthw.Design(network), x[:3], on="amaranth")


def test_its_header_has_no_floating_point_and_agrees_with_python(controller, tmp_path):
    text = header(fthw.Design(controller))
    assert not re.search(r"double|float|\d\.\d", text)
    c, x = Compiled(text, tmp_path / "header.so"), np.tile(np.arange(-9, 4105)[:, None], 3)
    codes = c.convert("encode", x, np.int32, np.int32)
    np.testing.assert_array_equal(codes, controller.encode(x))
    word = controller.output_word
    outputs = np.vstack([controller.infer(codes.astype(np.int64)), [[word.min, word.max]]])
    frac = int(re.search(r"DECODED_FRAC (\d+)", text)[1])
    values = c.convert("decode", outputs, np.int64, np.int64) / 2**frac
    np.testing.assert_allclose(values, controller.decode(outputs), rtol=1e-9, atol=1e-9)
    assert c.function("input_name", ctypes.c_char_p)(1) == b"pressure"


def test_a_layer_with_no_bias_gains_one_for_the_offsets():
    first, last = mlp(1, (3, 12, 1)).layers
    network = on_sensors(Network.unscaled([Dense(first.weights, None, RELU), last], "regression"))
    assert error(fthw.quantize(network, counts(0), raw_inputs="s16"), network, counts(1)) < 0.02


def test_digits_take_their_pixels(digits, digits_mlp):
    train, test = digits
    network = fthw.quantize(digits_mlp, train.x, train.y, raw_inputs="u5")
    assert network.score(test.x, test.y) >= network.source.score(test.x, test.y) - 0.005


def test_an_rbf_takes_counts_with_a_centre_beyond_them():
    even = Scaling(np.array([2048.0, 2047, 2047]), np.full(3, 2047.0))
    centres = np.r_[np.random.default_rng(0).uniform(-1, 1, (7, 3)), [[-1.3, 0, 1.2]]]
    network = rbf(centres, even)
    quantized = fthw.quantize(network, counts(0, scaling=even), raw_inputs="u12")
    assert quantized.layers[0].weights.min() < 0
    assert error(quantized, network, counts(1, scaling=even)) < 0.02


def test_what_does_not_fit_is_refused_by_its_feature():
    network, x = on_sensors(mlp(0, (3, 12, 2))), counts(0)
    for wrong in (x + np.array([0, 0.5, 0]), x + np.array([0, 900, 0])):
        with pytest.raises(fthw.InputError, match="pressure does not fit raw u12"):
            fthw.quantize(network, wrong, raw_inputs="u12")
    with pytest.raises(fthw.InputError, match=r"pressure does not fit.*one scale"):
        fthw.quantize(rbf(np.eye(3), SENSORS), x, raw_inputs="u12")

    uneven = Scaling(np.zeros(3), np.array([8e6, 8e6, 2]))
    with pytest.raises(fthw.CheckError, match=r"heat does not fit.*spans 4 counts"):
        fthw.quantize(on_sensors(network, uneven), counts(0, scaling=uneven), raw_inputs="s24")
    coarse = Scaling(np.zeros(3), np.full(3, 2.0))
    network = rbf(np.eye(3) * 0.7, coarse, 0.3)
    with pytest.raises(fthw.CheckError, match=r"flow does not fit.*whole counts"):
        fthw.quantize(network, counts(0, scaling=coarse), raw_inputs="s4")


@pytest.mark.parametrize(
    "options",
    [
        {"raw_inputs": "12"},
        {"raw_inputs": "u40"},
        {"raw_inputs": "u12", "formats": {"weight": "Q3.5"}},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(fthw.InputError, match="raw inputs"):
        fthw.quantize(on_sensors(mlp(0, (3, 4, 2))), counts(0), **options)
