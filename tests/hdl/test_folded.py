import numpy as np
import pytest

import fthw
from fthw.core.formats import Word
from fthw.core.quantized import QuantizedLayer
from tests.hdl.streaming import Case, assert_streams_like_the_emulator, stream
from tests.networks import random_inputs, random_network, random_protection, wrap_layers


@pytest.mark.parametrize(
    "seed", [*range(10), *(pytest.param(s, marks=pytest.mark.slow) for s in range(10, 120))]
)
def test_random_designs_under_faults_stalls_and_resets(seed, tmp_path):
    design = fthw.Design(
        random_network(seed), lanes=1 + seed % 5, fault_slots=[2, 1, 3, 0][seed % 7 % 4]
    )
    assert_streams_like_the_emulator(design, tmp_path, seed, ["-g2005", "-g2012"][seed % 2])


@pytest.mark.parametrize(
    ("sizes", "lanes", "bits", "radial"),
    [
        ([1, 1, 1], 1, 2, False),
        ([1, 17, 1], 8, 8, True),
        ([3, 9, 2], 3, 16, True),
        ([17, 15, 16], 16, 16, False),
        ([40, 1], 4, 8, False),
        ([2, 3, 33], 9, 5, False),
    ],
)
def test_awkward_shapes(sizes, lanes, bits, radial, tmp_path):
    network = random_network(3, sizes=sizes, bits=bits, radial=radial)
    assert_streams_like_the_emulator(fthw.Design(network, lanes=lanes), tmp_path, 0)


@pytest.mark.parametrize(
    "seed", [*range(8), *(pytest.param(s, marks=pytest.mark.slow) for s in range(8, 50))]
)
def test_protected_designs_and_their_error_output(seed, tmp_path):
    network = random_network(seed, sizes=[[3, 5, 2], [2, 4, 3, 2]][seed % 2])
    lanes = 1 + seed % 4
    protection = random_protection(seed, network, lanes)
    design = fthw.Design(network, lanes=lanes, fault_slots=3, protection=protection)
    _, results = assert_streams_like_the_emulator(design, tmp_path, seed)
    assert not results[0].error


def test_the_digits_network_keeps_its_lanes_busy(digits, digits_mlp, tmp_path):
    design, codes = fthw.Design(digits_mlp, lanes=4), digits_mlp.encode(digits[1].x[:4])
    [seen] = stream(design, [Case(codes)], tmp_path)
    np.testing.assert_array_equal(seen.codes, digits_mlp.infer(codes))
    assert np.diff(seen.cycles).max() == design.interval <= 657


def test_an_early_tlast_drops_the_incomplete_vector(tmp_path):
    network = random_network(0, sizes=[5, 3, 2], bits=8)
    codes = random_inputs(network, 2)
    [seen] = stream(fthw.Design(network), [Case(codes, short_frame=3)], tmp_path)
    np.testing.assert_array_equal(seen.codes, network.infer(codes))


@pytest.mark.parametrize("standard", ["-g2005", "-g2012"])
def test_an_all_zero_first_sample_gives_no_x(standard, tmp_path):
    network = random_network(1, sizes=[4, 3, 2], bits=8)
    zeros = np.zeros((1, 4), np.int64)
    [seen] = stream(fthw.Design(network), [Case(zeros)], tmp_path, standard)
    np.testing.assert_array_equal(seen.codes, network.infer(zeros))


@pytest.mark.parametrize("bits", [8, 16])
def test_the_most_extreme_sum_equals_big_integer_arithmetic(bits):
    word, bias, zeros = Word(True, bits), 2 ** (2 * bits) - 1, np.zeros(2, np.int64)
    weights = np.array([[word.min] * 784, [word.max] * 784])
    layer = QuantizedLayer(weights, np.array([bias, -bias - 1]), word, word, zeros, zeros)
    design, codes = fthw.Design(wrap_layers([layer])), [[word.min] * 784]
    expected = [[784 * word.min * word.min + bias, 784 * word.min * word.max - bias - 1]]
    for target in ("emulator", "cocotb"):
        assert fthw.run(design, codes=codes, on=target).tolist() == expected


@pytest.mark.parametrize("function", ["sigmoid", "tanh", "gaussian"])
def test_every_input_code_through_a_table(function):
    from fthw.core.activations import Activation
    from fthw.core.network import Dense, Network, Radial

    dense = function != "gaussian"
    first = (
        Dense([[8.0], [1.1]], None, Activation(function)) if dense else Radial([[0.0], [0.6]], 0.2)
    )
    network = Network.unscaled([first, Dense(np.eye(2))], "regression")
    design = fthw.Design(fthw.quantize(network, np.linspace(-1, 1, 200), bits=8), fault_slots=0)
    word = design.network.input_word
    codes = np.arange(word.min, word.max + 1)
    outputs = fthw.run(design, codes=codes, on="cocotb")
    np.testing.assert_array_equal(outputs, fthw.run(design, codes=codes))
    assert len(np.unique(outputs[:, 0])) > 50
