from dataclasses import dataclass

import numpy as np
import pytest

import fthw
from fthw.campaigns.words.fast.reruns import Parts, Reruns
from fthw.design.emulator import emulate
from fthw.design.faults import FaultList, Mask
from fthw.design.sites import BankKey, Role, Site
from fthw.studies.fault_models import (
    FAULT_MODELS,
    BitErrors,
    DeadNodes,
    StuckBits,
    StuckWeights,
    WeightNoise,
    models_for,
)
from tests.networks import random_inputs, random_network, random_protection


def word_by_word(design, parts):
    """Each part's faults, with a mask of its own for each faulty word."""
    plain = [{} for _ in range(parts.size)]
    for label, mask in parts.masks.items():
        keep, toggle = np.broadcast_arrays(*mask)
        for part, *index in np.argwhere((keep != -1) | (toggle != 0)).tolist():
            site = Site(design.sites.by_key[label], tuple(index))
            plain[part][site] = Mask(int(keep[part, *index]), int(toggle[part, *index]))
    return plain


def bits_of(design, draw):
    """Per part, (site, bit, whether it is stuck, whether it is inverted) for each faulty bit."""
    return [
        [
            (site, bit, not keep >> bit & 1, bool(toggle >> bit & 1))
            for site, (keep, toggle) in masks.items()
            for bit in range(site.bank.word.bits)
            if (~keep | toggle) >> bit & 1
        ]
        for masks in word_by_word(design, draw.parts)
    ]


@pytest.fixture
def design():
    return fthw.Design(random_network(3, sizes=[9, 8, 7, 3], bits=8, radial=False), lanes=2)


@pytest.mark.parametrize("seed", range(30))
def test_quick_reruns_of_any_draw_equal_the_emulator_word_by_word(seed):
    network, lanes = random_network(seed), 1 + seed % 3
    mixed = random_protection(seed // 5 + seed % 5, network, lanes)
    protection = ["none", mixed, mixed, "triple", "all"][seed % 5]
    design = fthw.Design(network, lanes=lanes, protection=protection)
    codes, random = random_inputs(design.network, 20), np.random.default_rng(seed)
    for name in models_for(design):
        model = FAULT_MODELS[name].on(design)
        reruns = Reruns(model.design, codes, window=9)
        for level in (model.default_levels()[0], model.default_levels()[-1] if seed % 2 else 1):
            parts = model.draw(level, 1 + seed % 4, random).parts
            rows = (random.integers(20, size=(parts.size, 1)) + np.arange(9)) % 20
            cases = zip(codes[rows], word_by_word(model.design, parts), strict=True)
            due = [emulate(model.design, *case).codes for case in cases]
            assert np.array_equal(reruns.outputs(parts, rows[:, 0]), due)

    every, counts = FaultList.exhaustive(design.sites, kinds=["sa1"]), [2, 0, 1, 3]
    banks = [places for _, places in every.by_bank()]
    for places in [*banks, np.concatenate([each[:: len(each) // 2 + 1] for each in banks])]:
        chosen = [random.choice(places, min(n, len(places)), replace=False) for n in counts]
        parts = Parts.of(every[np.concatenate(chosen)], list(map(len, chosen)))
        due = [emulate(design, codes, design.masks(every[each])).codes for each in chosen]
        assert np.array_equal(Reruns(design, codes).outputs(parts), due)


def test_reruns_stay_exact_where_float32_would_not():
    design = fthw.Design(random_network(1, sizes=[784, 2], bits=16, task="classification"))
    codes = random_inputs(design.network, 8)
    parts = BitErrors().on(design).draw(0.5, 2, np.random.default_rng(0)).parts
    due = [emulate(design, codes, masks).codes for masks in word_by_word(design, parts)]
    assert np.array_equal(Reruns(design, codes).outputs(parts), due)


@pytest.mark.parametrize("k", [1, 5, 300])
def test_stuck_bits_are_k_distinct_bits(design, k):
    drawn = bits_of(design, StuckBits().on(design).draw(k, 20, np.random.default_rng(0)))
    assert list(map(len, drawn)) == [k] * 20
    assert all(stuck for bits in drawn for _, _, stuck, _ in bits)


def test_weights_undo_the_favour_shown_to_rare_sites(design):
    model = StuckBits().on(design)
    draw = model.draw(3, 4000, np.random.default_rng(0))
    on_lanes = [
        sum(site.bank.kind == "lane" for site, *_ in bits) for bits in bits_of(design, draw)
    ]
    lane_bits = 2 * (design.lane_groups[0].product_word.bits + design.acc_word.bits)
    due = 3 * lane_bits / model.units
    assert np.mean(on_lanes) > 1.3 * due
    assert np.average(on_lanes, weights=draw.weights) == pytest.approx(due, 0.1)


@pytest.mark.parametrize("rate", [1e-12, 1e-3, 0.05])
def test_bit_errors_invert_stored_bits_at_their_rate(design, rate):
    model, random = BitErrors().on(design), np.random.default_rng(0)
    stored = [bank for bank in design.sites.banks if bank.kind in ("weight", "bias")]
    drawn = bits_of(design, model.draw(rate, 500, random))
    assert all(site.bank in stored and not stuck for bits in drawn for site, _, stuck, _ in bits)
    due = rate * sum(bank.size * bank.word.bits for bank in stored)
    assert model.chance(rate) * np.mean(list(map(len, drawn))) == pytest.approx(due, 0.07)


def test_dead_nodes_are_the_hidden_neurons_at_zero(design):
    dead = [f"L{at}.neuron.{j}:sa0" for at, count in enumerate((8, 7)) for j in range(count)]
    parts = DeadNodes().on(design).draw(1, 2, np.random.default_rng(0)).parts
    assert word_by_word(design, parts) == [design.masks(dead)] * 2


def test_stuck_weights_hold_the_layers_largest_size_or_zero(digits_mlp):
    masks = (
        StuckWeights().on(fthw.Design(digits_mlp)).draw(1, 1, np.random.default_rng(0)).parts.masks
    )
    for at, layer in enumerate(digits_mlp.layers):
        weights, mask = layer.weights, masks[BankKey(Role.WEIGHT, at)]
        values, counts = np.unique(mask(weights), return_counts=True)
        assert values.tolist() == [-abs(weights).max(), 0, min(abs(weights).max(), 127)]
        assert counts / weights.size == pytest.approx(1 / 3, abs=0.08)


def test_weight_noise_has_its_variance_and_spares_centres():
    network = random_network(0, sizes=[3, 200, 20], bits=16, radial=True)
    draw = WeightNoise().on(fthw.Design(network)).draw(0.01, 2, np.random.default_rng(0))
    [(label, mask)], layer = draw.parts.masks.items(), network.layers[1]
    weights, (noisy, other) = layer.weights, mask(layer.weights)
    clear = (abs(weights) > 500) & (abs(weights) < 20_000)  # of rounding, and of saturation
    assert label == BankKey(Role.WEIGHT, 1)
    assert np.var(noisy[clear] / weights[clear]) == pytest.approx(0.01, 0.1)
    assert np.mean(noisy == other) < 0.2
    assert layer.weight_word.holds(noisy)


def test_models_with_nothing_to_act_on_are_left_out(design):
    assert models_for(design) == [name for name in FAULT_MODELS if name != "lane-bits"]
    assert "bit-errors" not in models_for(fthw.Design(design.network, arch="unrolled"))
    assert "dead-nodes" not in models_for(fthw.Design(random_network(0, sizes=[3, 2])))


@dataclass(frozen=True)
class Held(fthw.FaultModel):
    code: int

    def faults(self, design, level, random):
        return [f"L0.neuron.{at}:={self.code}" for at in range(int(level))]


def test_your_own_faults_give_what_the_emulator_does(digits, digits_mlp):
    design, x, y = fthw.Design(digits_mlp), digits[1].x[:100], digits[1].y[:100]
    curve = fthw.sweep(design, x, y, model=Held(255), levels=[0, 3], trials=20)
    outputs = fthw.run(design, x, faults=Held(255).faults(design, 3, None))
    assert curve.score.mean.tolist() == pytest.approx(
        [curve.clean_score, np.mean(outputs.argmax(1) == y)]
    )
    assert curve.failure.mean[1] > 0.1 and str(curve.model) == "Held:code=255"


def test_your_own_weights_are_rounded_and_saturated(design):
    class Drift(fthw.FaultModel):
        def weights(self, codes, layer, level, random):
            return codes * (1 + level * layer)

    masks = Drift().on(design).draw(0.3, 2, np.random.default_rng(0)).parts.masks
    for at, layer in enumerate(design.network.layers):
        wanted = (layer.weights * (1 + 0.3 * at)).clip(-128, 127)
        assert np.abs(masks[BankKey(Role.WEIGHT, at)](layer.weights) - wanted).max() <= 0.5001


def test_a_model_that_does_nothing_is_refused(design):
    class Idle(fthw.FaultModel):
        pass

    x = random_inputs(design.network, 5)
    with pytest.raises(fthw.InputError, match="at least one level"):
        fthw.sweep(design, x, model=Idle)
    with pytest.raises(fthw.InputError, match="Idle must override faults or weights"):
        fthw.sweep(design, x, model=Idle, levels=[1])
