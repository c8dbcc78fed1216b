import itertools

import numpy as np
import pytest

import fthw
from fthw.core.formats import Word
from fthw.core.quantized import QuantizedLayer, Requantizer
from fthw.design.judge import Judge
from tests.networks import random_inputs, random_network, wrap_layers


@pytest.fixture(scope="module")
def small():
    """A regression with 6 hidden neurons, its samples, and targets near its outputs."""
    network = random_network(11, sizes=[4, 6, 2], bits=6, task="regression", radial=False)
    x = random_inputs(network, 300)
    return network, x, network.forward(x) + np.random.default_rng(0).normal(0, 5, (300, 2))


def covers(estimate, value):
    return bool(estimate.low[0] <= value <= estimate.high[0])


@pytest.mark.slow
def test_intervals_hold_the_mean_over_every_pattern_of_dead_nodes(small):
    network, x, y = small
    judge, exact = Judge.of(network, x, y, 20), np.zeros(2)
    for dead in itertools.product((False, True), repeat=6):
        faults = [f"L0.neuron.{j}:sa0" for j in np.flatnonzero(dead)]
        outputs = fthw.run(fthw.Design(network), x, faults=faults)
        harm = [judge.failures(outputs).mean(), judge.scores(outputs).mean()]
        exact += np.where(dead, 0.1, 0.9).prod() * np.array(harm)
    options = {"model": "dead-nodes", "levels": [0.1], "trials": 60, "tolerance": 20}
    found = [fthw.sweep(network, x, y, seed=seed, **options) for seed in range(150)]
    assert 0.9 <= np.mean([covers(each.failure, exact[0]) for each in found]) < 1
    assert 0.9 <= np.mean([covers(each.score, exact[1]) for each in found]) < 1
    assert np.mean([each.failure.mean for each in found]) == pytest.approx(exact[0], 0.03)


def test_one_stuck_bit_gives_the_mean_of_the_campaign(digits, digits_mlp):
    _, test = digits
    result = fthw.campaign(fthw.Design(digits_mlp), test.x, test.y)
    found = fthw.sweep(digits_mlp, test.x, test.y, levels=[1], trials=20_000, confidence=0.99)
    assert covers(found.failure, result.failure_sum / len(result))
    assert covers(found.score, result.score.mean())
    assert found.failure.high[0] < 1.5 * found.failure.low[0]


def test_a_level_depends_on_the_seed_and_not_on_its_neighbours(small):
    def means(levels, seed):
        return fthw.sweep(*small, levels=levels, trials=30, seed=seed).score.mean

    assert means([1, 4], 7)[1] == means([4], 7)[0] != means([4], 8)[0]


def test_the_number_of_cores_changes_nothing(small, monkeypatch):
    found = []
    for cores in (1, 3):
        monkeypatch.setattr("fthw.studies.sweeps.usable_cores", lambda cores=cores: cores)
        found.append(fthw.sweep(*small, levels=[1, 4], trials=350))
    assert np.array_equal(*(each.score for each in found))


def test_level_zero_is_the_sound_network(small):
    network, x, y = small
    found = fthw.sweep(network, x, y, model="weight-noise", levels=0)
    assert np.array(found.failure).tolist() == [[0], [0], [0]]
    assert np.array(found.score) == pytest.approx(network.score(x, y))


def test_seeing_no_failure_is_not_proof_of_none(digits, digits_mlp):
    _, test = digits
    design = fthw.Design(digits_mlp, protection="weights biases")
    found = fthw.sweep(design, test.x, test.y, model="bit-errors", levels=[1e-5, 1e-2], trials=50)
    assert found.failure.mean[0] == 0 < found.failure.high[0]
    assert found.score.low[0] < found.clean_score == found.score.mean[0]
    assert found.failure.low[1] > 0  # two errors in one word defeat the code


def test_a_folder_gives_the_same_as_its_design_and_needs_no_labels(small, tmp_path):
    network, x, _ = small
    fthw.export(design := fthw.Design(network, lanes=2), tmp_path / "my project")
    ours, theirs = (fthw.sweep(each, x, trials=20) for each in (design, tmp_path / "my project"))
    assert np.array_equal(ours.failure, theirs.failure)
    assert list(ours.columns()) == ["level", "failure", "failure_low", "failure_high"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"model": "gremlins"}, "must be one of"),
        ({"levels": [1.5]}, "whole number"),
        ({"levels": [10**9]}, "whole number up to"),
        ({"levels": []}, "at least one"),
        ({"model": "dead-nodes", "levels": [0.1, 2]}, "from 0 to 1"),
        ({"model": "bit-errors", "levels": [np.nan]}, "NaN"),
        ({"trials": 1}, "trials"),
        ({"confidence": 95}, "confidence"),
    ],
)
def test_bad_options_are_refused(small, options, words):
    with pytest.raises(fthw.InputError, match=words):
        fthw.sweep(*small, **options)


def test_a_float_network_is_refused(small):
    with pytest.raises(fthw.InputError, match="quantize"):
        fthw.sweep(small[0].source, small[1])


@pytest.mark.parametrize("labelled", [False, True])
def test_intervals_hold_a_mixture_of_mild_and_rare_severe_faults(labelled):
    """Of 300 nodes, one fails every sample, 30 fail one sample in 64, and the rest fail none."""
    zeros, x = np.zeros(300, np.int64), np.arange(64)[:, None] == 0
    weights = np.r_[0, [8] * 30, [0] * 269].astype(np.int64)[:, None]
    relu = Requantizer(Word(False, 8), zeros, 0, 255)
    bias = np.r_[100, zeros[1:]]
    hidden = QuantizedLayer(weights, bias, Word(False, 1), Word(True, 8), zeros, zeros, relu)
    last = QuantizedLayer(zeros[None] + 1, None, relu.word, Word(True, 2), zeros[:1], zeros[:1])
    network = wrap_layers([hidden, last], "regression")
    y = network.forward(x) if labelled else None
    options = {"model": "dead-nodes", "levels": [1e-9], "trials": 200, "tolerance": 4}
    found = [fthw.sweep(network, x, y, seed=seed, **options) for seed in range(40)]
    assert np.mean([covers(each.failure, 1e-9 * (1 + 30 / 64)) for each in found]) >= 0.92
    if labelled:
        assert np.mean([covers(each.score, 1e-9 * (100**2 + 30)) for each in found]) >= 0.85
