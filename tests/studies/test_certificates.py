"""Certificates against brute force through the emulator."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import fthw
from tests.networks import random_inputs, random_layer, random_network, with_gains, wrap_layers


def neuron_sites(network):
    return [
        (f"L{at}.neuron.{index}", layer.output_word)
        for at, layer in enumerate(network.layers[:-1])
        for index in range(layer.neurons)
    ]


def weight_sites(network):
    at, last = len(network.layers) - 1, network.layers[-1]
    sites = [(f"L{at}.weight.{o}.{i}", last.weight_word) for o, i in np.ndindex(last.weights.shape)]
    if last.bias is not None:
        sites += [(f"L{at}.bias.{output}", last.bias_word) for output in range(last.neurons)]
    return sites


def fault_sets(sites, count, *, every_code):
    """Every choice of up to `count` sites, held at every code or at both ends of their range."""
    for size in range(count + 1):
        for chosen in itertools.combinations(sites, size):
            codes = [range(w.min, w.max + 1) if every_code else (w.min, w.max) for _, w in chosen]
            for held in itertools.product(*codes):
                yield [f"{site}:={code}" for (site, _), code in zip(chosen, held, strict=True)]


def brute_force(network, x, neurons, weights, *, every_code=False):
    """Output codes as [fault sets, samples, outputs]."""
    design = fthw.Design(network)
    pairs = itertools.product(
        fault_sets(neuron_sites(network), neurons, every_code=every_code),
        fault_sets(weight_sites(network), weights, every_code=every_code),
    )
    return np.array([fthw.run(design, x, faults=first + second) for first, second in pairs])


def assert_agrees(certificate, network, x, y, outputs):
    if network.schema.classifies:
        safe = (network.schema.decide(outputs) == y).all(axis=0)
        claimed, true = ~certificate.proven, ~safe
    else:
        claimed, true = certificate.moves, np.abs(outputs - outputs[0]).max(axis=0)
    assert (claimed >= true).all()
    assert not certificate.exact or (claimed == true).all()


def assert_reaches_the_bound(certificate, sample, output, y):
    judge, schema = certificate.judge, certificate.judge.network.schema
    if schema.classifies:
        assert (schema.decide(output) == y[sample]) == certificate.proven[sample]
    elif certificate.exact:
        moved = np.abs(output - judge.clean[sample])
        assert (judge.slack - moved).min() == certificate.spare[-1, sample]


def labels(network, x):
    """Mostly the network's own classes, with some wrong ones."""
    if not network.schema.classifies:
        return None
    y = network.predict(x)
    y[::7] = 0
    return y


@pytest.mark.parametrize("seed", range(12))
def test_one_hidden_layer_against_every_code(seed):
    network = random_network(seed, sizes=[3, 3, 1 + seed % 3], bits=2)
    x = random_inputs(network, 40, seed)
    y, budget = labels(network, x), [(2, 0), (1, 1), (0, 1), (3, 0)][seed % 4]
    certificate = fthw.certify(network, x, y, neurons=budget[0], weights=budget[1])
    assert_agrees(certificate, network, x, y, brute_force(network, x, *budget, every_code=True))


@pytest.mark.parametrize("seed", range(24))
def test_any_widths_against_the_ends_of_each_range(seed):
    network = random_network(
        seed, sizes=[4, 3, 1 + seed % 2], task=["regression", "classification"][seed % 3 > 0]
    )
    x = random_inputs(network, 40, seed)
    y, (neurons, weights) = labels(network, x), [(1, 0), (1, 1), (0, 2), (2, 1), (1, 2)][seed % 5]
    certificate = fthw.certify(network, x, y, neurons=neurons, weights=weights)
    assert_agrees(certificate, network, x, y, brute_force(network, x, neurons, weights))


@pytest.mark.parametrize("seed", range(16))
def test_deep_networks_are_sound(seed):
    sizes = [3, 3, 2, 2, 2][: 4 + seed % 2]
    network = random_network(
        seed, sizes=sizes, bits=3, task=["regression", "classification"][seed % 4 == 0]
    )
    x = random_inputs(network, 40, seed)
    y, neurons = labels(network, x), 1 + (seed % 3 == 0)
    certificate = fthw.certify(network, x, y, neurons=neurons)
    assert not certificate.exact
    assert_agrees(certificate, network, x, y, brute_force(network, x, neurons, 0, every_code=True))


@pytest.mark.parametrize("seed", range(9))
def test_gains_that_turn_are_bounded_soundly(seed):
    first = random_network(seed, sizes=[3, 3, 2], bits=3).layers[0]
    options = {"bits": lambda: 5, "activation": ["leaky", "table"][seed % 2]}
    last = random_layer(np.random.default_rng(seed), first.output_word, 3, 2, **options)
    network = with_gains(wrap_layers([first, last], "regression"), seed)
    x = random_inputs(network, 60, seed)
    certificate = fthw.certify(network, x, neurons=1)
    assert_agrees(certificate, network, x, None, brute_force(network, x, 1, 0, every_code=True))


@pytest.mark.parametrize("activation", ["relu", "table"])
@pytest.mark.parametrize("outputs", [1, 3])
def test_a_classifier_with_a_last_activation_is_sound(activation, outputs):
    first = random_network(3, sizes=[4, 5, 2], bits=3).layers[0]
    options = {"bits": lambda: 3, "activation": activation}
    last = random_layer(np.random.default_rng(0), first.output_word, 5, outputs, **options)
    network = wrap_layers([first, last])
    x = random_inputs(network, 100)
    y = labels(network, x)
    certificate = fthw.certify(network, x, y, neurons=1)
    assert_agrees(certificate, network, x, y, brute_force(network, x, 1, 0, every_code=True))
    assert certificate.shares[0] == network.score(x, y)


@pytest.mark.parametrize("seed", range(20))
def test_the_attack_is_within_its_budget_and_reaches_the_bound(seed):
    network = random_network(seed, sizes=[4, 9, 1 + seed % 3])
    x, design = random_inputs(network, 8, seed), fthw.Design(network)
    y, neurons, weights = labels(network, x), seed % 4, seed // 2 % 3
    certificate = fthw.certify(network, x, y, neurons=neurons, weights=weights)
    for sample in range(len(x)):
        faults = certificate.attack(sample)
        assert sum("neuron" in fault.site for fault in faults) <= neurons
        assert sum("neuron" not in fault.site for fault in faults) <= weights
        assert_reaches_the_bound(certificate, sample, fthw.run(design, x, faults=faults)[sample], y)


def lane_fault_sets(design, random):
    """No fault, every stuck bit of every lane, then garbage in all of one lane's words."""
    banks = [bank for bank in design.sites.banks if bank.kind == "lane"]
    sites = [design.sites[bank.first + at] for bank in banks for at in range(bank.size)]
    yield []
    for site in sites:
        for bit, kind in itertools.product(range(site.bank.word.bits), ("sa0", "sa1")):
            yield [f"{site}.b{bit}:{kind}"]
    for lane in list(range(design.schedule.lanes)) * 4:
        mine = [site for site in sites if site.index == (lane,)]
        yield [f"{site}.b{random.integers(site.bank.word.bits)}:flip" for site in mine]


@pytest.mark.parametrize("seed", range(12))
def test_lanes_are_sound_against_every_lane_fault(seed):
    sizes, lanes = [[3, 9, 3], [3, 7, 1], [3, 7, 5, 2]][seed % 3], 3 + seed % 2
    network = random_network(seed, sizes=sizes, bits=3)
    x, design = random_inputs(network, 40, seed), fthw.Design(network, lanes=lanes)
    design, y = replace(design, protection="outputs"), labels(network, x)
    certificate = fthw.certify(network, x, y, lanes=lanes)
    sets = lane_fault_sets(design, np.random.default_rng(seed))
    outputs = np.array([fthw.run(design, x, faults=faults) for faults in sets])
    if network.schema.classifies:
        assert (network.schema.decide(outputs) == y)[:, certificate.proven].all()
    else:
        assert (np.abs(outputs - outputs[0]) <= certificate.moves).all()


@pytest.mark.parametrize("seed", range(12))
def test_lanes_against_every_code_of_each_lanes_neurons(seed):
    sizes = [[3, 5, 3], [3, 5, 1], [3, 4, 3, 2]][seed % 3]
    network = random_network(seed, sizes=sizes, bits=2)
    x, design = random_inputs(network, 40, seed), fthw.Design(network)
    y, outputs = labels(network, x), []
    for lane in range(3):
        mine = [site for site in neuron_sites(network) if int(site[0].split(".")[-1]) % 3 == lane]
        sets = fault_sets(mine, len(mine), every_code=True)
        outputs += [fthw.run(design, x, faults=faults) for faults in sets]
    assert_agrees(fthw.certify(network, x, y, lanes=3), network, x, y, np.array(outputs))


@pytest.mark.parametrize("seed", range(12))
def test_the_attack_keeps_to_one_lane_and_reaches_the_bound(seed):
    network = random_network(seed, sizes=[4, 13, 1 + seed % 3])
    x, lanes, neurons = random_inputs(network, 8, seed), 3 + seed, seed % 2
    design, y = fthw.Design(network, lanes=lanes, protection="outputs"), labels(network, x)
    certificate = fthw.certify(network, x, y, lanes=lanes, neurons=neurons)
    for sample in range(len(x)):
        faults = certificate.attack(sample)
        on_lane = np.bincount([int(fault.site.split(".")[-1]) % lanes for fault in faults])
        assert len(faults) - on_lane.max() <= neurons
        assert_reaches_the_bound(certificate, sample, fthw.run(design, x, faults=faults)[sample], y)


@pytest.fixture(scope="module")
def certified(digits):
    train, _ = digits
    network = fthw.train(train, hidden=[64], objective="certified:neurons=4", seed=0)
    return fthw.quantize(network, train.x, bits=8)


def test_training_for_the_certificate_proves_nine_digits_in_ten(digits, certified):
    _, test = digits
    certificate = fthw.certify(certified, test.x, test.y, neurons=4)
    assert certificate.exact
    assert certificate.share >= 0.9
    assert certificate.shares[0] == certified.score(test.x, test.y) >= 0.97
    assert certificate.shares[2] == fthw.certify(certified, test.x, test.y, neurons=2).share


def test_no_faults_within_the_scope_break_a_proven_sample(digits, certified):
    (_, test), design, random = digits, fthw.Design(certified), np.random.default_rng(0)
    certificate = fthw.certify(certified, test.x, test.y, neurons=3, weights=1)
    attacks = [certificate.attack(sample) for sample in certificate.spare[-1].argsort()[40:120]]
    for _ in range(50):  # whatever happens inside a neuron is one faulty neuron
        a, b, c = random.choice(64, 3, replace=False)
        weights = [f"L0.weight.{a}.{index}.b7:flip" for index in range(64)]
        attacks.append(
            [*weights, f"L0.bias.{b}:flip", f"L0.neuron.{c}:flip", f"L1.bias.{a % 10}:flip"]
        )
    right = np.array([fthw.run(design, test.x, faults=x).argmax(1) == test.y for x in attacks])
    assert right[:, certificate.proven].all()
    assert 0.5 < certificate.share < right.mean(1).min() < 0.95


def test_the_attack_replays_in_the_rtl(digits, certified):
    (_, test), design = digits, fthw.Design(certified, lanes=16, fault_slots=4)
    certificate = fthw.certify(certified, test.x, test.y, neurons=4)
    sample = np.flatnonzero(~certificate.proven & (certified.predict(test.x) == test.y))[0]
    output = fthw.run(design, test.x[sample], faults=certificate.attack(sample), on="cocotb")
    assert output.argmax() != test.y[sample]


def test_a_regressions_bound_is_in_target_units():
    train, test = fthw.load_data("sinc").split()
    network = fthw.train((train.x, 1000 * train.y), kind="rbf", objective="multi-node")
    quantized = fthw.quantize(network, train.x, bits=8)
    certificate = fthw.certify(quantized, test.x, neurons=2, tolerance=400)
    faulty = quantized.decode(
        fthw.run(fthw.Design(quantized), test.x, faults=certificate.attack(5))
    )
    assert certificate.bound[5] == pytest.approx(np.abs(faulty - quantized.forward(test.x))[5])
    assert (certificate.proven == (certificate.bound[:, 0] <= 400)).all()


def test_bad_requests_are_refused(digits, digits_mlp):
    x = digits[1].x
    for network, options, message in [
        (digits_mlp.source, {}, "quantize"),
        (digits_mlp, {"neurons": 33}, "from 0 to 32"),
        (digits_mlp, {"weights": -1}, "weights must be"),
        (digits_mlp, {"lanes": 2}, "lanes must be"),
        (digits_mlp, {"lanes": 4, "weights": 1}, "not both"),
        (digits_mlp, {"tolerance": 1}, "for regression"),
        (wrap_layers(digits_mlp.layers[1:]), {}, "no hidden neurons"),
    ]:
        with pytest.raises(fthw.InputError, match=message):
            fthw.certify(network, x, **options)
