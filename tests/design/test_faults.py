import numpy as np
import pytest

import fthw
from fthw.core.formats import Word
from fthw.core.quantized import QuantizedLayer, Requantizer
from fthw.design.faults import FaultList
from tests.networks import random_network, wrap_layers

S8, ZERO = Word(True, 8), np.zeros(1, np.int64)


@pytest.fixture
def tiny():
    """1-1-1, worth (3x + 2) * 1 - 5, whose hidden neuron saturates at 8 bits."""
    linear = Requantizer(S8, ZERO, -128, 127)
    hidden = QuantizedLayer(np.array([[3]]), np.array([2]), S8, S8, ZERO, ZERO, linear)
    output = QuantizedLayer(np.array([[1]]), np.array([-5]), S8, S8, ZERO, ZERO)
    return fthw.Design(wrap_layers([hidden, output], "regression"))


@pytest.mark.parametrize(
    "text",
    [
        "input.5.b0:sa1",
        "L0.weight.3.17.b7:sa1",
        "L1.bias.2.b4:flip",
        "L0.neuron.3:sa0",
        "L1.weight.0.3:=-128",
        "lane.2.acc.b9:sa1",
        "lane.2.acc.copy1.b9:sa1",
    ],
)
def test_the_text_form_reads_back(text):
    assert str(fthw.Fault.parse(text)) == text


def test_every_site_of_the_smallest_network(tiny):
    widths = {str(site): site.bank.word.bits for site in tiny.sites}
    assert widths == {
        "input.0": 8,
        "L0.weight.0.0": 8,
        "L0.bias.0": 3,
        "L0.neuron.0": 8,
        "L1.weight.0.0": 8,
        "L1.bias.0": 4,
        "L1.neuron.0": 16,
        "lane.0.product": 16,
        "lane.0.acc": 16,
    }
    faults = list(map(str, FaultList.exhaustive(tiny.sites)))
    assert len(set(faults)) == len(faults) == 2 * sum(widths.values())


@pytest.mark.parametrize(
    ("faults", "expected"),
    [
        ([], 0),
        (["L0.weight.0.0.b7:sa1"], -125 + 2 - 5),
        (["L0.weight.0.0.b7:sa1", "L0.weight.0.0.b0:flip"], -126 + 2 - 5),
        (["L0.weight.0.0.b0:sa1"], 0),
        (["L0.weight.0.0:=127"], 127 - 5),  # 129 saturates
        (["input.0.b1:sa1"], 9 + 2 - 5),
        (["L0.bias.0.b2:flip"], 3 - 2 - 5),
        (["L0.neuron.0:sa0"], -5),
        (["L0.neuron.0:sa1"], -1 - 5),
        (["L1.neuron.0.b15:sa1"], -32768),
        (["lane.0.product.b3:sa1"], (((3 | 8) + 2) | 8) - 5),
        (["lane.0.acc.b1:sa0"], ((-5 & ~2) + (((2 & ~2) + 3) & ~2)) & ~2),
    ],
)
@pytest.mark.parametrize("target", ["emulator", "amaranth"])
def test_faults_worked_by_hand(tiny, faults, expected, target):
    assert fthw.run(tiny, codes=[[1]], faults=faults, on=target).item() == expected
    assert fthw.run(tiny, codes=[[1]]).item() == 0


@pytest.mark.parametrize(
    ("faults", "words"),
    [
        (["L0.weight.0.1.b0:sa0"], "run from L0.weight.0.0 to L0.weight.0.0"),
        (["L0.weight.0.b0:sa0"], "no site L0.weight.0;"),
        (["L2.neuron.0:sa0"], "its sites are input, L0.weight"),
        (["lane.1.acc:sa0"], "no site lane.1.acc"),
        (["lane.acc.0:sa0"], "no site lane.acc.0"),
        (["L0.bias.0.b3:sa1"], "bits 0 to 2"),
        (["L0.weight.0.0:=128"], "from -128 to 127"),
        (["input.0.b0:stuck"], "is not a fault"),
        (["input.0.b0:=1"], "no site input.0.b0"),
        (["input.0.b2:sa0", "input.0.b2:sa1"], "disagrees .* bit 2"),
        (["input.0:sa1", "input.0.b4:flip"], "disagrees .* bit 4"),
    ],
)
def test_faults_that_make_no_sense_are_refused(tiny, faults, words):
    with pytest.raises(fthw.InputError, match=words):
        tiny.masks(faults)


def test_slots_count_words_and_the_emulator_needs_none(tiny):
    one_word = ["input.0.b1:sa1", "input.0.b2:sa1", "input.0.b3:sa1"]
    assert fthw.run(tiny, codes=[[1]], faults=one_word, on="amaranth").item() == 15 * 3 + 2 - 5
    three = ["input.0.b1:sa1", "L0.bias.0:sa0", "L1.bias.0:sa0"]
    assert fthw.run(tiny, codes=[[1]], faults=three).item() == 9
    with pytest.raises(fthw.InputError, match=r"3 word.* 2 fault slots"):
        fthw.run(tiny, codes=[[1]], faults=three, on="cocotb")


@pytest.mark.parametrize("seed", range(10))
def test_sites_have_distinct_names_and_addresses(seed):
    design = fthw.Design(random_network(seed), lanes=3, protection=["none", "triple"][seed % 2])
    sites = list(design.sites)
    assert [design.sites.find(str(site)).number for site in sites] == list(range(len(sites)))
    assert len({design.address(site) for site in sites} - {0}) == len(sites)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"lanes": 0}, "lanes must be from 1 to 1024, not 0"),
        ({"lanes": 2.5}, "whole number"),
        ({"fault_slots": -1}, "fault_slots"),
        ({"arch": "systolic"}, "arch must be one of"),
        ({"name": "dense_2:0"}, "name must be"),
        ({"name": "0"}, "name must be"),
    ],
)
def test_bad_design_options_are_refused(tiny, options, words):
    with pytest.raises(fthw.InputError, match=words):
        fthw.Design(tiny.network, **options)
