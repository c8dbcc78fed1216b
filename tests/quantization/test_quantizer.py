import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from fxpmath import Fxp

import fthw
from fthw.core.activations import Activation
from fthw.core.formats import Format, Rounding, Word, step
from fthw.core.network import Dense, Network
from fthw.core.saving import model_bytes
from fthw.design.unrolling import signed_digits
from fthw.quantization.losses import ftl_margin, measure_loss
from tests.quantization.floats import RELU, any_network, error, mlp, samples, widths


@pytest.mark.parametrize("seed", range(40))
def test_any_network_at_any_width_comes_closer_with_more_bits(seed):
    network = any_network(seed)
    x, new = samples(0, network.sizes[0]), samples(1, network.sizes[0])
    rounding, errors = list(Rounding)[seed % 3], []
    for bits in (2, 5, 8, 12, 16):
        quantized = fthw.quantize(network, x, bits=bits, rounding=rounding)
        assert set(widths(quantized)) == {bits}
        errors.append(np.mean((quantized.forward(new) - network.forward(new)) ** 2) ** 0.5)
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 0.002 * network.forward(new).std()


@pytest.mark.parametrize("seed", range(1, 40, 2))
def test_by_default_a_regression_stays_within_2_percent_on_new_rows(seed):
    network = mlp(seed, sizes=(4, 12, 12, 2))
    x, new = np.random.default_rng(seed).normal(size=(2, 1000, 4))
    assert error(fthw.quantize(network, x), network, new) < 0.02


@pytest.mark.parametrize("objective", ["plain", "node-faults"])
def test_saturated_weights_do_not_undo_what_a_further_bit_gains(digits, objective):
    train, test = digits
    network = fthw.train(train, objective=objective)
    errors = [
        measure_loss(fthw.quantize(network, train.x, bits=bits), test.x).error
        for bits in range(4, 9)
    ]
    assert (np.divide(errors[1:], errors[:-1]) < 0.9).all()


def test_digits_lose_at_most_half_a_point_at_8_bits(digits, digits_mlp, caplog):
    train, test = digits
    assert digits_mlp.score(test.x, test.y) >= digits_mlp.source.score(test.x, test.y) - 0.005
    assert model_bytes(fthw.quantize(digits_mlp.source, train.x)) == model_bytes(digits_mlp)
    assert not caplog.text


def test_a_multi_node_rbf_keeps_its_test_error():
    train, test = fthw.load_data("sinc").split()
    network = fthw.train(train, kind="rbf", objective="multi-node")
    quantized = fthw.quantize(network, train.x, bits=8)
    assert quantized.score(test.x, test.y) < 1.1 * network.score(test.x, test.y)


def test_compensation_beats_plain_rounding():
    network, x, new = mlp(sizes=(3, 64, 2)), samples(0, 3), samples(1, 3)
    plain, fitted = (
        error(fthw.quantize(network, x, weight_bits=4, compensate=on), network, new)
        for on in (False, True)
    )
    assert fitted < plain / 2


def test_compensation_reaches_inputs_past_the_first_group():
    x = samples(0, 4, 600) @ samples(1, 1100, 4)
    network = mlp(sizes=(1100, 2))
    plain = fthw.quantize(network, x, weight_bits=3, compensate=False)
    assert (
        error(fthw.quantize(network, x, weight_bits=3), network, x) < error(plain, network, x) / 4
    )


@pytest.fixture
def touchy():
    """The output is the small difference of two large hidden values, which need more bits."""
    hidden = Dense([[0.7, 0.0], [0.0, 0.7]], [12.0, 12.0], RELU)
    return Network.unscaled([hidden, Dense([[1.0, -1.0]], [0.0])], "regression")


def test_only_the_words_that_need_it_are_widened_and_it_says_so(touchy, caplog):
    quantized = fthw.quantize(touchy, samples(0, 2))
    inputs, first, hidden, last = widths(quantized)
    assert (inputs, first, last) == (8, 8, 8) and 8 < hidden < 12
    assert f"Widened L0.neuron to {hidden} bits" in caplog.text
    assert error(quantized, touchy, samples(1, 2)) < 0.02


def test_explicit_bits_are_obeyed_with_the_loss_and_the_layer_named(touchy, caplog):
    x = samples(0, 2)
    quantized = fthw.quantize(touchy, x, bits=8)
    assert widths(quantized) == [8] * 4
    assert f"{error(quantized, touchy, x):.2%}" in caplog.text and "L0.neuron" in caplog.text


def test_a_network_that_no_width_can_hold_is_not_returned(touchy):
    hidden = Dense([[1.0, 0.5], [1.0, 0.49999]], [4.0, 4.0], RELU)
    with pytest.raises(fthw.CheckError, match="even with up to 16 bits"):
        fthw.quantize(replace(touchy, layers=[hidden, touchy.layers[1]]), samples(0, 2))


def test_the_narrowest_widths_hold_the_loss_and_shrink_as_it_grows():
    network, x = mlp(), samples(0, 6, 1000)
    found = [fthw.quantize(network, x, narrowest=True, max_loss=loss) for loss in (0.2, 5, 20)]
    for quantized, loss in zip(found, (0.2, 5, 20), strict=True):
        assert loss / 3 < 100 * error(quantized, network, samples(1, 6)) < loss
    assert min(widths(found[0])) > 8 and 7 >= np.mean(widths(found[1])) > np.mean(widths(found[2]))


def test_labels_let_the_search_judge_by_accuracy(digits, digits_mlp):
    _, test = digits
    quantized = fthw.quantize(digits_mlp, test.x, test.y, narrowest=True, max_loss=1)
    assert max(widths(quantized)) <= 6
    assert quantized.score(test.x, test.y) >= digits_mlp.source.score(test.x, test.y) - 0.01


@pytest.mark.parametrize("rounding", Rounding)
def test_given_formats_give_fxpmaths_codes(rounding):
    network, x = mlp(), samples(0, 6)
    formats = {"input": "Q1.7", "weight": "fxp-s8/5", "L1.weight": "Q2.4", "neuron": "fxp-u8/6"}
    quantized = fthw.quantize(network, x, formats=formats, rounding=rounding)

    def fxp(values, text):
        return Fxp(values, dtype=text, rounding=str(rounding)).get_val()

    first, last = network.layers
    sums = fxp(x, "Q1.7") @ fxp(first.weights, "fxp-s8/5").T + fxp(first.bias, "fxp-s32/12")
    hidden = fxp(np.maximum(sums, 0), "fxp-u8/6")
    expected = hidden @ fxp(last.weights, "Q2.4").T + fxp(last.bias, "fxp-s32/10")
    assert np.array_equal(quantized.forward(x), expected)
    arrays = fthw.to_fxp(quantized)
    assert arrays["L0.weight"].dtype == "fxp-s8/5"
    assert np.array_equal(arrays["L1.weight"].get_val(), fxp(last.weights, "Q2.4"))


@pytest.mark.parametrize("tiny", [1, 1e-30])
def test_fxp_arrays_hold_exactly_the_stored_values(tiny):
    first, last = mlp().layers
    gain = np.array([tiny, 20, *[1] * 14])
    first = Dense(first.weights * gain[:, None], first.bias * gain, RELU)
    quantized = fthw.quantize(Network.unscaled([first, last], "regression"), samples(0, 6))
    arrays, layer = fthw.to_fxp(quantized), quantized.layers[0]
    for name, codes, frac in [
        ("L0.weight", layer.weights, quantized.weight_frac(0)),
        ("L0.bias", layer.bias, layer.acc_frac),
    ]:
        assert np.array_equal(arrays[name].get_val().astype(float), codes * step(frac))


@pytest.mark.parametrize("bits", [None, 8])
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_network_trained_in_fixed_point_is_reproduced_exactly(task, bits):
    random, layers = np.random.default_rng(0), []
    even = Rounding.HALF_EVEN
    for layer, out in zip(mlp().layers, [Format(False, 5, 4, even), None], strict=True):
        formats = [Format(True, 6, int(frac)) for frac in random.integers(4, 7, len(layer.bias))]
        weights = [f.decode(f.encode(row)) for f, row in zip(formats, layer.weights, strict=True)]
        bias = np.round(layer.bias * 16) / 16
        layers.append(Dense(weights, bias, layer.activation, tuple(formats), out))
    network = replace(Network.unscaled(layers, task), input_format=Format(True, 7, 5, even))
    quantized = fthw.quantize(network, samples(0, 6), bits=bits)
    assert widths(quantized) == [7, 6, 5, 6]
    assert np.array_equal(quantized.forward(3 * samples(1, 6)), network.forward(3 * samples(1, 6)))
    assert widths(fthw.quantize(network, samples(0, 6), bits=4)) == [4] * 4


@pytest.mark.parametrize("limit", [1, 2])
def test_digits_limits_every_weight(digits, digits_mlp, limit):
    train, test = digits
    quantized = fthw.quantize(digits_mlp, train.x, digits=limit)
    assert [signed_digits(layer.weights).max() for layer in quantized.layers] == [limit, limit]
    assert measure_loss(quantized, test.x).changed < 0.03


def test_ftl_gets_the_formats_that_its_proof_needs(digits):
    train = digits[0].take(slice(100))
    network = fthw.train(train, hidden=[48], objective="ftl:n_tm=2,loss=hinge")
    quantized = fthw.quantize(network, train.x, train.y)
    hidden, last = quantized.layers
    assert hidden.weight_word == last.weight_word == Word(True, 8)
    assert (quantized.weight_frac(0) == 7).all() and (quantized.weight_frac(1) == 7).all()
    assert hidden.output_word == Word(False, 8) and (hidden.output_frac == 8).all()
    assert last.bias_word.bits <= 16 and (last.acc_frac == 15).all()

    codes = quantized.infer(quantized.encode(train.x))
    least = np.where(np.arange(10) == train.y[:, None], codes, -codes).min() / 2**15
    margin = ftl_margin(quantized, train.x, train.y)
    assert margin.least == least > 2 and margin.holds


def test_a_margin_that_rounding_eats_is_reported(caplog):
    hidden = Dense([[0.0], [0.0]], [1.0, 1.0], Activation("sigmoid"))
    network = Network.unscaled([hidden, Dense([[0.0015, 0.0015]], [1.0])], "classification")
    network = replace(network, schema=replace(network.schema, training={"n_tm": 1}))
    quantized = fthw.quantize(network, [[0.5]], [1])
    margin = ftl_margin(quantized, [[0.5]], [1])
    assert (margin.float_share, margin.share, margin.least) == (1, 0, 1 - 2**-15)
    assert "Rounding ate" in caplog.text


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"bits": 1}, "bits must be from 2 to 16"),
        ({"weight_bits": 17}, "weight_bits must be from 2 to 16"),
        ({"digits": 0}, "digits must be at least 1"),
        ({"max_loss": float("nan")}, "max_loss must be"),
        ({"rounding": "up"}, "rounding must be one of"),
        ({"formats": {"L1.neuron": 8}}, "no L1.neuron .* has input, L0.weight"),
        ({"formats": {"input": "fxp-s20/4"}}, "the bits of input must be from 2 to 16"),
        ({"formats": "fxp-s8/5"}, "formats must map"),
        ({"narrowest": True, "bits": 8}, "drop one"),
        ({"y": [1.0]}, "x has 400 samples, but y has 1"),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(fthw.InputError, match=words):
        fthw.quantize(mlp(), samples(0, 6), **options)


def test_quantizing_loads_nothing_heavy():
    script = """if True:
        import sys, fthw
        from fthw.core.network import Dense
        network = fthw.Network.unscaled([Dense([[1.0]])], "regression")
        fthw.noise(fthw.quantize(network, [[0.3], [1.0]]), [[0.5]])
        sys.exit(" ".join({"torch", "scipy", "numba", "matplotlib"} & set(sys.modules)) or 0)
    """
    subprocess.run([sys.executable, "-c", script], check=True)
