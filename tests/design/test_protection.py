import numpy as np
import pytest

import fthw
from fthw.core.formats import Word
from fthw.design.emulator import Emulation, emulate
from fthw.design.faults import FaultList
from fthw.design.hamming import StoredWord
from tests.networks import random_fault, random_inputs, random_network


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize(
    ("protected", "check_bits"), [(1, 2), (2, 3), (4, 3), (5, 4), (11, 4), (12, 5)]
)
def test_the_code_corrects_any_one_covered_bit(signed, protected, check_bits):
    stored = StoredWord(Word(signed, 12), protected)
    codes = np.arange(stored.data.min, stored.data.max + 1)
    words = stored.encode(codes)
    assert stored.word == Word(False, 12 + check_bits) and not stored.syndrome(words).any()
    for bit in range(stored.word.bits):
        covered, faulty = bit >= 12 - protected, words ^ (1 << bit)
        assert (stored.decode(faulty) == (codes if covered else codes ^ (1 << bit))).all()
        assert (stored.syndrome(faulty) != 0).all() == covered


@pytest.fixture(scope="module")
def network():
    return random_network(4, sizes=[3, 4, 2], bits=5, radial=False)


@pytest.mark.parametrize("protection", ["all", "triple"])
def test_no_single_fault_gets_through_and_each_flip_is_seen(network, protection):
    design, codes = fthw.Design(network, lanes=2, protection=protection), random_inputs(network, 20)
    for fault in FaultList.exhaustive(design.sites, kinds=["flip"]):
        masks = design.masks(fault)
        np.testing.assert_array_equal(emulate(design, codes, masks).codes, network.infer(codes))
        assert (
            ".weight" not in fault.site
            or protection == "triple"
            or emulate(design, codes, masks).corrected.all()
        )
    assert not Emulation(design, codes, {}).status.any()


def test_the_same_fault_in_two_copies_wins_the_vote(network):
    design, codes = fthw.Design(network, protection="triple"), random_inputs(network, 20)
    both = fthw.run(design, codes=codes, faults=["lane.0.acc:flip", "lane.0.acc.copy2:flip"])
    plain = fthw.run(fthw.Design(network), codes=codes, faults=["lane.0.acc:flip"])
    np.testing.assert_array_equal(both, plain)
    assert (both != network.infer(codes)).any()


def test_text_and_options_say_the_same(network):
    by_text = fthw.Design(network, protection="control lanes=2 weights=3,99")
    options = fthw.Protection(control=True, lanes=2, weights=[3, True])
    assert by_text == fthw.Design(network, protection=options)
    assert str(by_text.protection) == "weights=3,5 lanes=2 control"
    assert not fthw.Design(network).protection


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("armour", "protection must be one of"),
        ("control=2", "cannot read"),
        ("lanes=5", "from 0 to 4"),
        ("weights=1,2,3", "one per layer"),
        ("checksum lanes", "choose one"),
        ("detect outputs", "choose one"),
        ("memories lanes=1", "protect every lane"),
    ],
)
def test_bad_protection_is_refused(network, text, words):
    with pytest.raises(fthw.InputError, match=words):
        fthw.Design(network, protection=text)


def test_outputs_says_how_many_lanes_it_needs(network):
    with pytest.raises(fthw.InputError, match="3 lanes or more, not 2"):
        fthw.Design(network, lanes=2, protection="outputs")


def single_faults(design, seed):
    random = np.random.default_rng(seed)
    for bank in design.sites.banks:
        for _ in range(6):
            yield bank, design.masks([random_fault(random, design, bank)])


@pytest.mark.parametrize("seed", range(12))
def test_any_one_faulty_word_is_flagged_by_detect_and_put_right_by_checksum(seed):
    network = random_network(seed, radial=seed % 3 == 0 or None)
    codes, spoilt = random_inputs(network, 20, seed), 0
    detect, checksum = (
        fthw.Design(network, lanes=1 + seed % 5, protection=text)
        for text in ("detect", "checksum activation")
    )
    for _, masks in single_faults(detect, seed):
        outputs = emulate(detect, codes, masks)
        wrong = (outputs.codes != network.infer(codes)).any(axis=1)
        assert outputs.untrusted[wrong].all()
        spoilt += wrong.sum()
    for _, masks in single_faults(checksum, seed):
        outputs = emulate(checksum, codes, masks)
        np.testing.assert_array_equal(outputs.codes, network.infer(codes))
        assert not outputs.untrusted.any()
    assert spoilt
    assert not any(Emulation(each, codes, {}).status.any() for each in (detect, checksum))


def test_checksum_flags_two_faulty_lanes(network):
    design, codes = fthw.Design(network, protection="checksum"), random_inputs(network, 50)
    faults = ["lane.0.acc.b3:flip", "lane.1.product.b7:sa1"]
    outputs = fthw.run(design, codes=codes, faults=faults, flags=True)
    wrong = (outputs.codes != network.infer(codes)).any(axis=1)
    assert wrong.sum() > 10 and outputs.untrusted[wrong].mean() > 0.9


def test_voted_outputs_survive_any_lane():
    network = random_network(5, sizes=[6, 4], bits=7)
    design, codes = fthw.Design(network, protection="outputs"), random_inputs(network, 20)
    for bank, masks in single_faults(design, 0):
        outputs = emulate(design, codes, masks)
        if bank.kind in ("lane", "weight", "bias"):
            np.testing.assert_array_equal(outputs.codes, network.infer(codes))
    assert fthw.run(design, codes=codes, faults=["lane.1.acc:flip"], flags=True).corrected.any()
