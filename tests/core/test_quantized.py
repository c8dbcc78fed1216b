import itertools
import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import fthw
from fthw.core.formats import Rounding, Word
from fthw.core.network import Dense, Network
from fthw.core.quantized import QuantizedLayer
from fthw.core.schema import Scaling
from tests.networks import random_inputs, random_network, with_gains, wrap_layers

ROUND = {
    Rounding.HALF_UP: lambda value: math.floor(value + Fraction(1, 2)),
    Rounding.HALF_EVEN: round,
    Rounding.FLOOR: math.floor,
}


def in_big_integers(layer, inputs):
    outputs = []
    for at, weights in enumerate(layer.weights.tolist()):
        pairs = zip(inputs, weights, strict=True)
        value = sum((x - w) ** 2 if layer.radial else x * w for x, w in pairs)
        value += 0 if layer.bias is None else int(layer.bias[at])
        if rule := layer.activation:
            slope = Fraction(rule.slope, 2**rule.slope_frac) if value < 0 else 1
            slope *= 1 if rule.gain is None else int(rule.gain[int(value >= 0), at])
            level = ROUND[rule.rounding](value * slope / Fraction(2) ** int(rule.shift[at]))
            level = min(max(level, rule.low), rule.high)
            value = level if rule.table is None else int(rule.table[level - rule.low])
        outputs.append(value)
    return outputs


def bare_layer(weights, bias, input_word, weight_word, radial=False):
    zeros = np.zeros(len(weights), np.int64)
    return QuantizedLayer(weights, bias, input_word, weight_word, zeros, zeros, radial=radial)


@pytest.mark.parametrize("seed", range(80))
def test_inference_equals_big_integer_arithmetic(seed):
    network = random_network(seed) if seed < 60 else with_gains(random_network(seed), seed)
    codes = random_inputs(network, 12, seed)
    expected = codes.tolist()
    for layer in network.layers:
        expected = [in_big_integers(layer, row) for row in expected]
    assert network.infer(codes).tolist() == expected
    assert network.forward(codes).tolist() == expected


@pytest.mark.parametrize("radial", [False, True])
@pytest.mark.parametrize("inputs", [1, 63, 64, 511, 512, 784])
@pytest.mark.parametrize("bits", [2, 8, 16])
def test_the_accumulator_just_holds_any_stored_bits(bits, inputs, radial):
    for x_word in Word(True, bits), Word(False, bits):
        w_word, reach = Word(True, bits), 1 << 2 * bits
        weights = np.repeat([[w_word.min], [w_word.max]] * 2, inputs, axis=1)
        bias = None if radial else np.array([reach - 1, reach - 1, -reach, -reach])
        layer = bare_layer(weights, bias, x_word, w_word, radial)
        codes = np.repeat([[x_word.min], [x_word.max]], inputs, axis=1)
        codes = np.vstack([codes, codes - np.sign(codes) * np.eye(inputs, dtype=int)[0]])
        expected = [in_big_integers(layer, row) for row in codes.tolist()]
        assert layer.accumulate(codes).tolist() == expected
        sums = list(itertools.chain(*expected))
        assert layer.acc_word == Word.holding(min(sums), max(sums), signed=True)


def test_a_bias_has_the_fewest_bits_that_hold_it():
    word, weights = Word(True, 8), np.ones((2, 1), np.int64)
    for biases, bits in [([-4, 3], 3), ([-4, 4], 4), ([0, 0], 1)]:
        assert bare_layer(weights, np.array(biases), word, word).bias_word == Word(True, bits)


def test_blocks_of_rows_give_what_single_rows_do():
    network = random_network(1, sizes=[200, 3, 2])
    codes = random_inputs(network, 1001)
    assert np.array_equal(network.infer(codes), [network.infer(row[None])[0] for row in codes])


def test_huge_inputs_saturate():
    network = random_network(0, sizes=[2, 2], bits=8)
    network, word = replace(network, input_frac=np.array([9, 9])), network.input_word
    assert network.encode([[1e308, -1e308]]).tolist() == [[word.max, word.min]]


@pytest.mark.parametrize("codes", [[[128]], [[0.5]], np.array([[-129]]), np.zeros((1, 2), int)])
def test_bad_input_codes_are_refused(codes):
    word = Word(True, 8)
    network = wrap_layers([bare_layer(np.ones((1, 1), np.int64), None, word, word)])
    with pytest.raises(fthw.InputError, match="codes"):
        network.check_codes(codes)


def test_weights_that_do_not_fit_are_refused():
    with pytest.raises(fthw.InputError, match="do not fit s4"):
        bare_layer(np.array([[8]]), None, Word(True, 8), Word(True, 4))


def test_a_new_schema_leaves_the_float_model_its_own_scaling():
    x = np.random.default_rng(0).uniform(100, 103, (200, 2))
    source = Network.unscaled([Dense([[1.0, -2.0]], [0.5])], "regression")
    network = fthw.quantize(source, x)
    assert network.schema.inputs.offset.all()
    renamed = network.with_schema(replace(network.schema, features=("a", "b")))
    assert np.array_equal(renamed.source.forward(x), source.forward(x))
    halving = Scaling(np.ones(2), np.full(2, 2.0))
    scaled = network.with_schema(network.schema.with_user_scaling(halving))
    assert np.allclose(scaled.source.forward(2 * x + 1), source.forward(x))
    assert np.allclose(scaled.forward(2 * x + 1), network.forward(x))


def test_saturation_counts_rows_and_names_features():
    network = Network.unscaled([Dense(np.ones((1, 5)))], "regression", features=tuple("abcde"))
    x = np.zeros((10, 5))
    quantized = fthw.quantize(network, x + 0.5, formats={"input": "fxp-s8/7"})
    x[9] = 1.0  # one step past the last code, so only rounded
    assert not quantized.saturation(x)
    x[:4, 2], x[3:5, 0] = 1.1, -1e308
    found = quantized.saturation(x)
    assert (found.samples, found.rows, found.features) == (10, 5, {"c": 4, "a": 2})
    assert str(found) == "5 of 10 rows saturate at the inputs, in c (4), a (2)"
    assert str(quantized.saturation(x + 9)).endswith("a (10), b (10), c (10) and 2 more")


def test_a_models_own_input_format_does_not_count_as_saturation():
    network = Network.unscaled([Dense([[1.0]])], "regression")
    network, x = replace(network, input_format=fthw.Format(True, 6, 4)), [[0.3], [50.0]]
    assert not fthw.quantize(network, x).saturation(x)
    assert fthw.quantize(network, x, formats={"input": "fxp-s6/5"}).saturation(x).rows == 1
