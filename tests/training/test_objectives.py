"""Each MLP objective's loss against a plain reading of its definition."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
import torch

import fthw
from fthw.core.activations import Activation
from fthw.core.network import Dense, Network
from fthw.training import objectives as classic
from fthw.training.certified import Certified
from fthw.training.ftl import Ftl
from fthw.training.lane_faults import LaneFaults
from fthw.training.perceptron import Batch, Perceptron, Session
from fthw.training.redundancy import DeleteSplit


def setting(hidden, activation, *, classifies, objectives=(), samples=6):
    """A batch through a random network with 3 inputs and 3 outputs."""
    random, sizes = np.random.default_rng(1), list(itertools.pairwise([3, *hidden, 3]))
    layers = [
        Dense(random.normal(size=(b, a)), random.normal(size=b), Activation(activation))
        for a, b in sizes
    ]
    layers[-1] = replace(layers[-1], activation=Activation())
    session = Session(
        Perceptron(layers, torch.device("cpu")), torch.Generator().manual_seed(0), 2.0
    )
    x, values = (torch.tensor(random.normal(size=(samples, 3))).float() for _ in range(2))
    return Batch(session, x, values.argmax(1) if classifies else values, objectives)


def forward(batch, stuck=None, weights=None):
    """The outputs with hidden nodes held as {(layer, node): value}."""
    network, values = batch.network, batch.values[0]
    for at, matrix in enumerate(weights or network.weights):
        values = values @ matrix.T + network.biases[at]
        if at < len(network.weights) - 1:
            values = getattr(torch, network.activations[at].name)(values).clone()
        for (layer, node), value in (stuck or {}).items():
            if layer == at:
                values[:, node] = value
    return values


def errors(batch, outputs):
    if batch.classifies:
        return -outputs.log_softmax(1)[range(len(outputs)), batch.truth]
    return (outputs - batch.truth).square().mean(1)


def assert_same_loss(batch, ours, theirs):
    parameters = batch.network.weights + batch.network.biases
    gradients = [
        torch.autograd.grad(loss, parameters, retain_graph=True, materialize_grads=True)
        for loss in (ours, theirs)
    ]
    torch.testing.assert_close((ours, gradients[0]), (theirs, gradients[1]), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("classifies", [True, False])
@pytest.mark.parametrize("hidden", [[4], [4, 2, 3]])
def test_single_faults_are_all_enumerated(hidden, classifies):
    batch = setting(hidden, "tanh", classifies=classifies)
    nodes = [(layer, node) for layer, size in enumerate(hidden) for node in range(size)]
    sound, *faulty = (errors(batch, forward(batch, s)) for s in [{}, *({n: 0} for n in nodes)])
    every = torch.stack([sound, *faulty])
    expected = 0.7 * sound.mean() + 0.3 * torch.stack(faulty).mean()
    assert_same_loss(batch, classic.SingleNode(0.3).error(batch), expected)
    assert_same_loss(batch, classic.Minimax().error(batch), every.mean(1).max())
    assert 0.89 * every.max() <= classic.Minimax("sample").error(batch) <= every.max()


@pytest.mark.parametrize("activation", ["relu", "sigmoid", "tanh"])
def test_sensitivity_is_the_summed_square_of_weight_times_gradient(activation):
    batch = setting([4, 2], activation, classifies=False)
    weights = tuple(batch.network.weights)
    jacobians = torch.autograd.functional.jacobian(
        lambda *each: forward(batch, weights=each), weights, create_graph=True
    )
    terms = [(j * w).square().sum((2, 3)).mean() for j, w in zip(jacobians, weights, strict=True)]
    assert_same_loss(batch, classic.Sensitivity(0.1).penalty(batch), 0.1 * sum(terms))


@pytest.mark.parametrize("classifies", [True, False])
@pytest.mark.parametrize(("activation", "low"), [("sigmoid", 0), ("tanh", -1)])
def test_certified_takes_the_worst_of_all_fault_sets(activation, low, classifies):
    batch = setting([6], activation, classifies=classifies)
    outputs = torch.stack(
        [
            forward(batch, {(0, node): value for node, value in zip(nodes, values, strict=True)})
            for nodes in itertools.combinations(range(6), 2)
            for values in itertools.product((low, 1), repeat=2)
        ]
    )
    expected = worst_of(batch, outputs)
    objective = Certified(neurons=2, spare=0, clean=0)
    assert_same_loss(batch, objective.error(batch), expected)
    batch.session.warmth = 0
    assert_same_loss(batch, objective.error(batch), errors(batch, batch.outputs).mean())


def under_each_lane(batch, hidden, lanes, ends):
    """Outputs as [cases, samples, outputs], with one lane's neurons at any of `ends`."""
    nodes = [(layer, node) for layer, size in enumerate(hidden) for node in range(size)]
    groups = [[each for each in nodes if each[1] % lanes == lane] for lane in range(lanes)]
    return torch.stack(
        [
            forward(batch, dict(zip(group, values, strict=True)))
            for group in groups
            for values in itertools.product(ends, repeat=len(group))
        ]
    )


def worst_of(batch, outputs):
    if not batch.classifies:
        return (outputs - batch.truth).square().amax(0).mean()
    rivals_leads = outputs - outputs[:, range(6), batch.truth][..., None]
    return errors(batch, rivals_leads.amax(0)).mean()


@pytest.mark.parametrize("classifies", [True, False])
@pytest.mark.parametrize(("activation", "low"), [("sigmoid", 0), ("tanh", -1)])
def test_lane_faults_takes_the_worst_of_each_lanes_values(activation, low, classifies):
    batch = setting([7], activation, classifies=classifies)
    worst = worst_of(batch, under_each_lane(batch, [7], 3, (low, 1)))
    objective, sound = LaneFaults(lanes=3, clean=0.25), errors(batch, batch.outputs).mean()
    assert_same_loss(batch, objective.error(batch), 0.75 * worst + 0.25 * sound)
    batch.session.warmth = 0
    assert_same_loss(batch, objective.error(batch), sound)


@pytest.mark.parametrize("classifies", [True, False])
def test_lane_faults_bounds_a_lane_that_spoils_every_hidden_layer(classifies):
    batch = setting([4, 3, 4], "tanh", classifies=classifies)
    reached = worst_of(batch, under_each_lane(batch, [4, 3, 4], 3, (-1, 0, 1)))
    anything = worst_of(batch, under_each_lane(batch, [0, 0, 4], 1, (-1, 1)))
    assert reached <= LaneFaults(lanes=3, clean=0).error(batch) < anything


def test_ftl_is_the_squared_error_of_sigmoids_at_its_temperature():
    batch = setting([5], "sigmoid", classifies=True)
    outputs = 1 / (1 + torch.exp(-batch.outputs / (3 / math.log(9))))
    expected = (torch.eye(3)[batch.truth] - outputs).square().sum() / 2
    assert_same_loss(batch, Ftl(n_tm=3).error(batch), expected)
    assert Ftl(n_tm=3).margin == pytest.approx(3)


@pytest.mark.parametrize("activation", ["sigmoid", "tanh"])
@pytest.mark.parametrize("loss", ["squared", "hinge"])
def test_the_gradient_by_hand_agrees_with_autograd(loss, activation):
    batch, objective = setting([5], activation, classifies=True), Ftl(n_tm=1, loss=loss)
    parameters = batch.network.weights + batch.network.biases
    expected = torch.cat(
        [g.ravel() for g in torch.autograd.grad(objective.error(batch), parameters)]
    )
    with torch.no_grad():
        torch.testing.assert_close(batch.backward(objective.slope(batch)), expected)


def test_a_long_batch_gives_each_row_what_a_short_one_does():
    short = setting([5], "sigmoid", classifies=True)
    long = Batch(short.session, short.values[0].repeat(200, 1), short.truth.repeat(200))
    torch.testing.assert_close(long.outputs, short.outputs.repeat(200, 1))
    ftl = Ftl(n_tm=1)
    with torch.no_grad():
        summed, single = (each.backward(ftl.slope(each)) for each in (long, short))
    torch.testing.assert_close(summed / 200, single)


def test_faulty_nodes_are_zero_and_the_rest_unscaled():
    options = {"classifies": True, "samples": 500}
    sound = setting([20], "sigmoid", **options).values[1]
    faulty = setting([20], "sigmoid", objectives=[classic.NodeFaults(0.3)], **options).values[1]
    assert (faulty == 0).float().mean() == pytest.approx(0.3, abs=0.02)
    assert torch.equal(faulty[faulty != 0], sound[faulty != 0])


@torch.no_grad()
def test_noise_has_the_size_asked_for():
    batch = setting([2], "relu", classifies=True)
    threes = torch.full((200, 200), 3.0)
    for noisy, deviation in [
        (classic.WeightNoise(0.04).weights(threes, 0, batch), 0.6),
        (classic.WeightNoise(0.04, "additive").weights(threes, 0, batch), 0.2),
        (classic.InputNoise(0.25).inputs(threes, batch), 0.25 * batch.session.spread),
    ]:
        assert (noisy.mean(), noisy.std()) == pytest.approx((3, deviation), rel=0.02)


@torch.no_grad()
def test_a_useless_node_makes_way_for_a_twin_of_the_most_critical():
    batch = setting([4], "sigmoid", classifies=False)
    incoming, outgoing = batch.network.weights
    outgoing[:, 1], outgoing[:, 2] = 0, 50
    before, batch.session.warmth = forward(batch), 0.5
    DeleteSplit().review(batch)
    assert torch.equal(incoming[1], incoming[2])
    assert 20 <= outgoing[:, 1:3].min() <= outgoing[:, 1:3].max() <= 30
    torch.testing.assert_close(forward(batch), before)


@pytest.mark.parametrize("options", [{"hidden": [4, 3], "steps": 5}, {"kind": "rbf", "hidden": 4}])
def test_replication_keeps_the_function(digits, options):
    network = fthw.train(digits[0], **options)
    copied = fthw.replicate(network, 3)
    assert copied.sizes[1:-1] == tuple(3 * size for size in network.sizes[1:-1])
    np.testing.assert_allclose(copied.forward(digits[1].x), network.forward(digits[1].x), atol=1e-9)
    with pytest.raises(fthw.InputError, match="hidden layer"):
        fthw.replicate(Network.unscaled(network.layers[-1:], "regression"), 2)
