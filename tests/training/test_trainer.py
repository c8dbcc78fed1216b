import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import fthw
from fthw.core.saving import model_bytes
from fthw.training.catalogue import every_objective
from fthw.training.loop import ROUND

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(300, 3))
LABELS, VALUES = np.where(X[:, 0] > X[:, 1], "up", "down"), np.c_[X[:, 0] * X[:, 1], X[:, 2]]
EVERY_RUN = [{"objective": name} for name in every_objective("mlp")]
EVERY_RUN += [{"kind": "rbf", "objective": name} for name in every_objective("rbf")]
EVERY_RUN += [{"kind": "rbf", "objective": "multi-node", "learn": True}]
every_run = pytest.mark.parametrize(
    "options", EVERY_RUN, ids=lambda x: "-".join(map(str, x.values()))
)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")


def largest_weight(network):
    return max(np.abs(layer.weights).max() for layer in network.layers)


def test_the_default_learns_digits_and_remembers_how(digits, digits_mlp):
    train, test = digits
    assert digits_mlp.sizes == (64, 32, 10)
    assert digits_mlp.score(test.x, test.y) > 0.955
    assert digits_mlp.schema.split.exact is train.origin.exact
    assert digits_mlp.schema.training["objective"] == "plain"


@every_run
def test_every_objective_learns_and_repeats(options):
    options = {"hidden": 16, "device": "cpu"} | options
    assert fthw.train((X, LABELS), steps=150, **options).score(X, LABELS) > 0.93
    state = torch.get_rng_state()
    first, again, other = (fthw.train((X, LABELS), seed=s, steps=9, **options) for s in (1, 1, 2))
    assert model_bytes(first) == model_bytes(again)
    assert not np.array_equal(first.layers[0].weights, other.layers[0].weights)
    assert torch.equal(state, torch.get_rng_state())


def test_a_deep_regression_with_two_targets_in_far_apart_units():
    x, y = X * [1e-4, 1, 1e6] + [0, 1e4, 0], VALUES * [1e-3, 1e5] + 7
    network = fthw.train((np.c_[x, np.full(len(x), 5)], y), hidden=[16, 16], steps=600)
    errors = network.predict(np.c_[x, np.full(len(x), 5)]) - y
    assert (errors.std(0) < 0.2 * y.std(0)).all()


def test_a_pixel_that_was_always_dark_cannot_swamp_the_others(digits, digits_mlp):
    x = digits[1].x.copy()
    x[:, 0] = 16
    assert digits_mlp.source.trace(x)[0].max() < 1


def test_training_under_node_faults_lowers_the_harm_of_dead_nodes(digits, digits_mlp):
    train, test = digits
    tolerant = fthw.quantize(fthw.train(train, objective="node-faults"), train.x, bits=8)
    plain, trained = (
        fthw.sweep(network, test.x, model="dead-nodes", levels=[0.2]).failure.mean[0]
        for network in (digits_mlp, tolerant)
    )
    assert trained < 0.7 * plain


def test_constraints_and_penalties_shape_the_weights():
    def fit(objective):
        return fthw.train((X, LABELS), objective=objective, steps=400)

    plain = fit("plain")
    assert largest_weight(plain) > 0.6
    assert largest_weight(fit("bounded:limit=0.25+node-faults")) == 0.25
    decayed = fit("weight-decay:strength=0.01")
    assert np.square(decayed.layers[0].weights).sum() < np.square(plain.layers[0].weights).sum() / 3
    sizes = np.abs(fit("equal-weights").layers[0].weights)
    assert sizes.std() < 0.15 * sizes.mean()


def test_early_stopping_keeps_noise_from_being_learned():
    noise = np.random.default_rng(1).normal(size=(2, 300, 21))
    data, fresh = ((rows[:, 1:], rows[:, 0]) for rows in noise)
    stopped, overfitted = (fthw.train(data, validation=share, steps=1500) for share in (0.15, 0))
    assert stopped.schema.training["stopped"] == "early stop"
    assert stopped.score(*fresh) < 1.3 < 1.8 < overfitted.score(*fresh)


@dataclass(frozen=True)
class Positive(fthw.Objective):
    strength: float = 1.0

    def penalty(self, batch):
        return self.strength * sum((-weights).relu().sum() for weights in batch.network.weights)


def test_a_users_objective_combines_with_ours_and_is_recorded(tmp_path):
    fthw.train((X, LABELS), objective=[Positive(2.0), "input-noise"], steps=200).save(
        tmp_path / "m"
    )
    network = fthw.load(tmp_path / "m")
    assert min(layer.weights.min() for layer in network.layers) > -0.01
    assert network.schema.training["objective"] == "Positive+input-noise"
    assert network.schema.training["settings"]["Positive"] == {"strength": 2.0}


@pytest.mark.parametrize(
    "options", [{"learning_rate": 1e3}, {"learning_rate": 1e30}, {"objective": Positive(math.nan)}]
)
def test_divergence_is_an_error(options):
    with pytest.raises(fthw.InputError, match="diverged"):
        fthw.train((X, VALUES), steps=100, **options)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_it_trains_where_the_caller_has_turned_gradients_off(mode):
    with mode():
        assert fthw.train((X, LABELS), steps=100).score(X, LABELS) > 0.93


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "cnn"}, "kind must be one of"),
        ({"objective": "dropout"}, "must be one of plain, weight-decay"),
        ({"objective": "node-faults:p=0.1"}, "takes rate="),
        ({"objective": "node-faults:rate=1"}, r"in \[0, 1\)"),
        ({"objective": "weight-decay:strength=nan"}, "must be a number"),
        ({"objective": "plain+plain"}, "once"),
        ({"objective": "minimax+certified"}, "cannot be combined"),
        ({"objective": "likelihood"}, "cannot train an mlp"),
        ({"objective": "ftl", "hidden": [20, 20]}, "one hidden layer"),
        ({"objective": "ftl:n_tm=8", "hidden": 8}, "needs more than"),
        ({"objective": "certified", "activation": "relu"}, "sigmoid, tanh"),
        ({"objective": "lane-faults", "activation": "relu"}, "bounded activation"),
        ({"objective": "lane-faults:lanes=2"}, "from 3 to"),
        ({"objective": "lane-faults", "hidden": [8, 2]}, "3 neurons in each"),
        ({"kind": "rbf", "objective": "lane-faults+weight-decay"}, "cannot be combined"),
        ({"objective": Positive}, "instance of Objective"),
        ({"kind": "rbf", "objective": "likelihood+multi-node"}, "cannot be combined"),
        ({"kind": "rbf", "activation": "tanh"}, "applies to mlp"),
        ({"kind": "rbf", "hidden": 301}, "301 centres among 300"),
        ({"kind": "rbf", "centres": "grid"}, "8, 27, 64"),
        ({"kind": "rbf", "centres": [[1, 2]]}, "3 features"),
        ({"hidden": [0]}, "at least 1"),
        ({"hidden": []}, "at least one hidden layer"),
        ({"hidden": [10_000, 10_000]}, "the limit is"),
        ({"device": "tpu"}, "auto, cpu, cuda"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(fthw.InputError, match=message):
        fthw.train((X, LABELS), **options)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (X, "a pair"),
        (fthw.Dataset(X), "no targets"),
        ((X, np.zeros(300, int)), "nothing to learn"),
        (fthw.Dataset(X, np.arange(300), "classification"), "regression"),
        ((X * [1, np.nan, 1], LABELS), "NaN"),
        ((X * 1e200, LABELS), "too large"),
    ],
)
def test_bad_data_is_refused(data, message):
    with pytest.raises(fthw.InputError, match=message):
        fthw.train(data)


class Transfers(TorchDispatchMode):
    """Counts the operations that would move data between a GPU and the host, or wait for it."""

    NAMES = (
        "_local_scalar_dense",
        "nonzero",
        "masked_select",
        "lift_fresh",
        "_linalg_check_errors",
    )

    def __init__(self):
        super().__init__()
        self.seen = Counter()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.seen[function.__name__.split(".")[0]] += 1
        return function(*args, **kwargs or {})


@every_run
def test_steps_make_no_transfers(options):
    def transfers(steps):
        # A tensor made without naming its device lands on `meta`, and cannot mix with the rest.
        with Transfers() as mode, torch.device("meta"):
            fthw.train((X, LABELS), hidden=16, steps=steps, device="cpu", **options)
        return sum(mode.seen[name] for name in Transfers.NAMES)

    # A few for each round are due, and one for each step would make a GPU wait.
    assert 0 < transfers(6 * ROUND) < transfers(2 * ROUND) + 2 * ROUND


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA GPU")
@pytest.mark.parametrize("kind", ["mlp", "rbf"])
def test_cuda_without_a_gpu_is_a_clear_error(kind):
    with pytest.raises(fthw.ToolError, match="no CUDA GPU"):
        fthw.train((X, LABELS), kind=kind, device="cuda")


@needs_gpu
@every_run
def test_every_objective_learns_and_repeats_on_a_gpu(options):
    options = {"hidden": 16, "steps": 150, "device": "cuda"} | options
    network, again = (fthw.train((X, LABELS), **options) for _ in range(2))
    assert network.score(X, LABELS) > 0.93
    assert model_bytes(network) == model_bytes(again)


@needs_gpu
def test_a_closed_form_is_the_same_on_a_gpu():
    options = {"kind": "rbf", "objective": "multi-node", "centres": X[:20], "width": 2.0}
    cpu, gpu = (fthw.train((X, VALUES), device=device, **options) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(gpu.forward(X), cpu.forward(X), atol=1e-8)


def test_pixels_leave_no_relu_dead(digits):
    train, _ = digits
    hidden = fthw.train(train, hidden=[32]).trace(train.x)[1]
    assert (hidden > 0).mean(axis=0).min() > 0.01
