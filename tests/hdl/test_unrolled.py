import json
import re
import subprocess
import sys

import numpy as np
import pytest

import fthw
from fthw.core.activations import Activation
from fthw.core.errors import InputError
from fthw.core.formats import Rounding, Word
from fthw.core.network import Dense, Network, Radial
from fthw.core.quantized import QuantizedLayer, Requantizer
from fthw.design.unrolling import signed_digits
from fthw.fpga.synthesis import synthesize
from fthw.hdl.verilog import verilog
from tests.hdl.streaming import Case, assert_streams_like_the_emulator, stream
from tests.networks import random_inputs, random_network, wrap_layers

S8 = Word(True, 8)


def unrolled(network, **options):
    return fthw.Design(network, arch="unrolled", **options)


def dense(weights, bias=None, activation=None, word=S8):
    weights, bias = np.array(weights), None if bias is None else np.array(bias)
    zeros = np.zeros(len(weights), np.int64)
    return QuantizedLayer(weights, bias, word, word, zeros, zeros, activation)


def assert_simulates_exactly(design, codes):
    outputs = fthw.run(design, codes=codes, on="cocotb")
    np.testing.assert_array_equal(outputs, fthw.run(design, codes=codes))
    return outputs


@pytest.mark.parametrize(
    "seed", [*range(10), *(pytest.param(s, marks=pytest.mark.slow) for s in range(10, 80))]
)
def test_random_designs_under_faults_stalls_and_resets(seed, tmp_path):
    design = unrolled(
        random_network(seed),
        pipeline=[None, 1, 2, 5, 40][seed % 5],
        fault_slots=[2, 1, 3, 0][seed % 7 % 4],
    )
    assert_streams_like_the_emulator(design, tmp_path, seed, ["-g2005", "-g2012"][seed % 2])


@pytest.mark.parametrize(
    ("sizes", "bits", "radial"),
    [
        ([1, 1, 1], 2, False),
        ([1, 17, 1], 8, True),
        ([3, 5, 2], 16, True),
        ([2, 70, 2], 4, False),  # more neurons than the solver is given at once
    ],
)
def test_awkward_shapes(sizes, bits, radial, tmp_path):
    network = random_network(3, sizes=sizes, bits=bits, radial=radial)
    assert_streams_like_the_emulator(unrolled(network), tmp_path, 0)


def test_a_deep_network_in_one_stage():
    design = unrolled(random_network(5, sizes=[4] * 41, bits=6), pipeline=1, fault_slots=0)
    assert_simulates_exactly(design, random_inputs(design.network, 3))


def test_a_full_pipeline_loses_nothing_under_back_pressure(tmp_path):
    network = random_network(1, sizes=[4, 3, 2], bits=8)
    design, codes = unrolled(network, pipeline=3), random_inputs(network, 60)
    cases = [Case(codes), Case(codes, back_pressure=0.5), Case(codes, idle=0.5, back_pressure=0.9)]
    results = stream(design, cases, tmp_path)
    for seen in results:
        np.testing.assert_array_equal(seen.codes, network.infer(codes))
    assert results[0].cycles == list(range(4, 64))


@pytest.mark.parametrize("standard", ["-g2005", "-g2012"])
def test_an_all_zero_first_sample_gives_no_x(standard, tmp_path):
    network = random_network(0, sizes=[4, 3, 2], bits=8, radial=True)
    zeros = np.zeros((1, 4), np.int64)
    [seen] = stream(unrolled(network), [Case(zeros)], tmp_path, standard)
    np.testing.assert_array_equal(seen.codes, network.infer(zeros))


def test_the_most_extreme_sum_of_784_inputs_equals_big_integer_arithmetic():
    bias = 2**16 - 1
    layer = dense([[S8.min] * 784, [S8.max] * 784], [bias, -bias - 1])
    design = unrolled(wrap_layers([layer]), fault_slots=0)
    rows = [[S8.min] * 784, [S8.max] * 784, [0] * 783 + [1]]
    expected = [[sum(row) * S8.min + bias, sum(row) * S8.max - bias - 1] for row in rows]
    assert design.input_stream.data_bits == 6272
    assert fthw.run(design, codes=rows, on="cocotb").tolist() == expected


def test_weights_too_wide_for_a_float32():
    weights, zeros = np.array([[2**31 - 1, -(2**30) - 1], [-(2**31), 5]]), np.zeros(2, np.int64)
    network = wrap_layers([QuantizedLayer(weights, None, S8, Word(True, 32), zeros, zeros)])
    assert_simulates_exactly(unrolled(network, fault_slots=0), random_inputs(network, 20))


@pytest.mark.slow
@pytest.mark.parametrize("on", ["verilator", "netlist", "gates"])
@pytest.mark.parametrize("radial", [False, True])
def test_targets_that_compile_the_verilog(on, radial):
    design = unrolled(random_network(6, sizes=[3, 4, 2], bits=5, radial=radial))
    codes, faults = random_inputs(design.network, 20), ["input.1.b4:sa1", "L0.neuron.2.b1:flip"]
    outputs = fthw.run(design, codes=codes, faults=faults, on=on)
    np.testing.assert_array_equal(outputs, fthw.run(design, codes=codes, faults=faults))
    assert (outputs != design.network.infer(codes)).any()


@pytest.mark.parametrize("function", ["sigmoid", "tanh", "gaussian"])
def test_every_input_code_through_a_table(function):
    first = (
        Radial([[0.0], [0.6]], 0.2)
        if function == "gaussian"
        else Dense([[8.0], [1.1]], None, Activation(function))
    )
    network = Network.unscaled([first, Dense(np.eye(2))], "regression")
    design = unrolled(fthw.quantize(network, np.linspace(-1, 1, 200), bits=8), fault_slots=0)
    word = design.network.input_word
    outputs = assert_simulates_exactly(design, np.arange(word.min, word.max + 1))
    assert len(np.unique(outputs[:, 0])) > 50


@pytest.mark.parametrize("rounding", Rounding)
@pytest.mark.parametrize("slope", [4, 1])
def test_every_input_code_through_each_rounding(rounding, slope):
    shifts = np.array([-1, 0, 1, 3, 20])
    finish = Requantizer(S8, shifts, -100, 127, rounding, slope=slope, slope_frac=2)
    layer = dense([[1], [-1], [3], [-7], [1]], [0, 1, -2, 4, 0], finish)
    design = unrolled(wrap_layers([layer], "regression"), fault_slots=0)
    assert_simulates_exactly(design, np.arange(S8.min, S8.max + 1))


@pytest.mark.parametrize("fault_slots", [0, 1])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([[0, 0], [0, 0]], [[3, -5]]),  # constant neurons
        ([[3, 1], [-7, 2]], [[0, 0]]),  # a constant output
        ([[0, 5], [9, 9]], [[-3, 0]]),  # an input and a neuron that nothing reads
    ],
)
def test_zero_weights(first, second, fault_slots, tmp_path):
    relu = Requantizer(S8, np.array([2, 2]), 0, 127)
    network = wrap_layers([dense(first, [50, -70], relu), dense(second, [-9])], "regression")
    assert_streams_like_the_emulator(unrolled(network, fault_slots=fault_slots), tmp_path, 0)


def test_its_sites_are_inputs_and_neurons():
    design = unrolled(random_network(0, sizes=[1, 1, 1]))
    assert list(map(str, design.sites)) == ["input.0", "L0.neuron.0", "L1.neuron.0"]
    with pytest.raises(InputError, match=r"no site L0\.weight\.0\.0; its sites are input, L0\.n"):
        design.masks("L0.weight.0.0:sa0")


@pytest.mark.parametrize("on", ["emulator", "amaranth", "cocotb"])
def test_a_campaign_finds_what_it_finds_at_the_same_sites_when_folded(on):
    network = random_network(2, sizes=[3, 3, 2], bits=4, task="classification")
    x = random_inputs(network, 12)
    result = fthw.campaign(unrolled(network), x, on=on)
    folded = fthw.campaign(fthw.Design(network), x, sites=["input", "neuron"])
    assert list(result.faults) == list(folded.faults) and folded.failed.any()
    np.testing.assert_array_equal(result.changed, folded.changed)
    np.testing.assert_array_equal(result.failed, folded.failed)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"arch": "unrolled", "pipeline": 0}, "pipeline must be from 1 to"),
        ({"arch": "unrolled", "protection": "control"}, "only the folded"),
        ({"pipeline": 4}, "only the unrolled"),
    ],
)
def test_options_that_do_not_apply_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        fthw.Design(random_network(0), **options)


def test_a_network_too_large_to_unroll_is_refused_before_any_work(tmp_path):
    design = unrolled(random_network(0, sizes=[784, 256, 10], bits=8, radial=False))
    with pytest.raises(InputError, match="signed digits"):
        fthw.export(design, tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_commands_in_a_folder_with_a_space(command, tmp_path):
    network = random_network(4, sizes=[6, 5, 3], bits=8, task="classification")
    network.save("q.fthw")
    np.savez("x.npz", x=random_inputs(network, 20), y=np.arange(20) % 3)
    options = ["--arch", "unrolled", "--pipeline", 3]
    exported = command("export", "q.fthw", "-o", "my project", *options, "--json").json
    assert (exported["latency"], exported["interval"]) == (4, 1)
    verify = ["verify", "my project", "--data", "x.npz", "--fault", "L0.neuron.2.b3:flip"]
    assert command(*verify).status == 0

    # Another process has other hash seeds and addresses, which must not show.
    again = [sys.executable, "-m", "fthw", "export", "q.fthw", "-o", "again", *map(str, options)]
    subprocess.run(again, check=True, capture_output=True)
    path = tmp_path / "my project" / "fthw_top.v"
    assert path.read_bytes() == (tmp_path / "again" / path.name).read_bytes()

    faults = json.loads((path.parent / "manifest.json").read_text())["faults"]
    site = fthw.load_design(path.parent).sites.find("L0.neuron.2")
    address = sum(
        n << faults["fields"][field]["lsb"] for field, n in {"bank": 2, "index": 2}.items()
    )
    assert address == fthw.load_design(path.parent).address(site)

    path.write_text(path.read_text().replace(" - ", " + "))
    assert command(*verify).status == 1


def test_neurons_share_adders():
    network = random_network(0, sizes=[16, 16], bits=8)
    adders = len(re.findall(r" [+-] ", verilog(unrolled(network, fault_slots=0))))
    assert adders < 0.65 * signed_digits(network.layers[0].weights).sum()


@pytest.mark.slow
def test_adders_become_carry_chains_and_tables_block_ram():
    x = np.random.default_rng(0).normal(size=(200, 4))
    network = Network.unscaled([Radial(x[:3], 2.0), Dense(x[:2, :3])], "regression")
    design = unrolled(fthw.quantize(network, x, bits=8), fault_slots=0)
    cells = synthesize(verilog(design), design.name, "ecp5")
    assert (cells.dsps, cells.block_rams) == (0, 3)
    assert cells.luts < cells.carries
