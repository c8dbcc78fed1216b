"""The fast campaign against the emulator, which reruns the network for every fault."""

from dataclasses import replace

import numpy as np
import pytest

import fthw
from fthw.campaigns.words.fast.engine import Engine
from fthw.campaigns.words.fast.packing import float_type
from fthw.core.activations import Activation
from fthw.core.quantized import Requantizer
from fthw.design.emulator import emulate
from fthw.design.faults import FaultList
from fthw.design.judge import Judge
from tests.networks import random_inputs, random_network, random_protection, with_gains
from tests.quantization.floats import mlp, samples


def random_judge(network, samples, seed):
    random, x = np.random.default_rng(seed), random_inputs(network, samples, seed)
    if network.schema.classifies:
        y = random.choice(network.schema.classes, samples)
    else:
        y = network.forward(x) + random.normal(0, 3, (samples, network.sizes[-1]))
    return Judge.of(network, x, y if seed % 5 else None)


def assert_equals_emulator(design, judge, checked):
    """All faults go through the engine, so that they share outcomes; `checked` are compared."""
    faults = FaultList.exhaustive(design.sites, kinds=["sa0", "sa1", "flip"])
    fast = Engine(design, judge).tally(faults)
    random = np.random.default_rng(0)
    places = np.concatenate([random.permutation(at)[:checked] for _, at in faults.by_bank()])
    outputs = [emulate(design, judge.codes, design.masks(faults[at])).codes for at in places]
    slow = judge.tally(np.array(outputs))
    for name in ("changed", "failed", "witness"):
        wrong = places[getattr(fast, name)[places] != getattr(slow, name)]
        assert not len(wrong), f"{name} differs for {faults[wrong[0]]}"
    np.testing.assert_array_equal(fast.failed_by_class[places], slow.failed_by_class)
    scale = np.abs(slow.gain).max()
    np.testing.assert_allclose(fast.gain[places], slow.gain, rtol=1e-9, atol=1e-13 * scale)
    return fast


@pytest.mark.parametrize("seed", range(60))
def test_random_networks(seed):
    network = random_network(seed)
    design = fthw.Design(network, lanes=1 + seed % 5)
    assert_equals_emulator(design, random_judge(network, 30, seed), checked=60)


def test_faults_share_the_outcomes_of_a_fine_table():
    x = samples(0, 40, 30)
    network = fthw.quantize(mlp(sizes=(40, 3, 2), activation=Activation("silu")), x, bits=10)
    assert len(network.layers[0].activation.table) == 4096
    assert_equals_emulator(fthw.Design(network), Judge.of(network, x), checked=200)


@pytest.mark.parametrize("seed", range(15))
def test_a_gain_for_each_neuron(seed):
    network = with_gains(random_network(seed, sizes=[9, 4, 5, 2]), seed)
    assert_equals_emulator(fthw.Design(network), random_judge(network, 30, seed), checked=40)


@pytest.mark.parametrize("seed", range(12))
def test_protected_designs(seed):
    network = random_network(seed)
    design = fthw.Design(network, lanes=3, protection=random_protection(seed, network, 3))
    assert_equals_emulator(design, random_judge(network, 30, seed), checked=25)


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize(
    ("seed", "sizes", "bits", "radial"),
    [
        (1, [70, 6, 4], 8, False),
        (2, [70, 6, 4], 8, True),
        (3, [40, 5, 70, 3], 4, False),
        (4, [90, 3, 1], 6, False),
        (6, [12, 9, 2], 16, True),
    ],
)
def test_neurons_with_more_faults_than_levels_over_several_runs(seed, sizes, bits, radial, task):
    network = random_network(seed, sizes=sizes, bits=bits, task=task, radial=radial)
    fast = assert_equals_emulator(
        fthw.Design(network), random_judge(network, 300, seed), checked=50
    )
    assert fast.changed.any()


def test_digits(digits, digits_mlp):
    _, test = digits
    judge = Judge.of(digits_mlp, test.x, test.y)
    fast = assert_equals_emulator(fthw.Design(digits_mlp), judge, checked=120)
    assert 0 < np.count_nonzero(fast.failed) < np.count_nonzero(fast.changed) < len(fast.changed)


def test_any_order_and_subset_of_faults_gives_the_same_rows():
    network = random_network(7, sizes=[30, 6, 3], bits=6)
    design = fthw.Design(network)
    engine, faults = (
        Engine(design, random_judge(network, 40, 7)),
        FaultList.exhaustive(design.sites),
    )
    places = np.random.default_rng(0).permutation(len(faults))[:900]
    for whole, part in zip(engine.tally(faults), engine.tally(faults[places]), strict=True):
        np.testing.assert_allclose(whole[places], part, rtol=1e-12)


def test_samples_may_lie_in_memory_by_column():
    network = random_network(3, sizes=[5, 1], task="regression")
    x = np.asfortranarray(random_inputs(network, 20))
    assert_equals_emulator(fthw.Design(network), Judge.of(network, x), checked=10)


def test_float32_is_used_only_if_it_holds_every_lane_sum_that_does_not_saturate():
    network = random_network(1, sizes=[784, 3, 2], bits=8, radial=False)
    first, last = network.layers
    small = replace(first, weights=first.weights // 4)
    for shift, real in ((12, np.float32), (18, np.float64)):
        rule = Requantizer(first.output_word, np.full(3, shift), 0, 100)
        design = fthw.Design(replace(network, layers=[replace(small, activation=rule), last]))
        assert design.acc_word.bits > 24
        assert float_type(design, small.accumulate(random_inputs(network, 9))) is real
