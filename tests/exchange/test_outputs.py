"""Policies with several outputs, and outputs in the user's units."""

from typing import NamedTuple

import numpy as np
import pytest
import torch
from torch import nn
from torch.distributions import Categorical, Normal

import fthw
from tests.exchange.graphs import assert_close, to_onnx
from tests.quantization.floats import mlp, samples

X = torch.randn(200, 5, generator=torch.Generator().manual_seed(0))
NAMES = ["actions", "values", "log_prob"]


class Step(NamedTuple):
    actions: torch.Tensor
    values: torch.Tensor
    log_prob: torch.Tensor


class Policy(nn.Module):
    """The steps of Stable-Baselines3's policies, when they act deterministically."""

    def __init__(self, kind):
        super().__init__()
        torch.manual_seed(0)
        self.kind, self.log_std = kind, nn.Parameter(torch.zeros(3))
        self.actor = nn.Sequential(
            nn.Linear(5, 8), nn.Tanh(), nn.Linear(8, 6 if kind == "sac" else 3)
        )
        self.critic = nn.Sequential(nn.Linear(5, 8), nn.Tanh(), nn.Linear(8, 1))

    def forward(self, x):
        features = torch.flatten(x.float(), 1)
        mean, values = self.actor(features), self.critic(features)
        if self.kind == "discrete":
            spread = Categorical(logits=mean)
            actions = torch.argmax(spread.probs, dim=1)
            return Step(actions.reshape(-1), values, spread.log_prob(actions))
        if self.kind == "sac":
            mean, log_std = mean.chunk(2, dim=1)
            spread = Normal(mean, log_std.clamp(-20, 2).exp())
            actions = torch.tanh(spread.mean)
        else:
            spread = Normal(mean, torch.ones_like(mean) * self.log_std.exp())
            actions = spread.mean
        return Step(actions.reshape((-1, 3)), values, spread.log_prob(actions).sum(dim=1))


@pytest.mark.parametrize("way", ["torch", "onnx", pytest.param("dynamo", marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", ["gaussian", "discrete", "sac"])
def test_the_actor_or_the_critic(kind, way, tmp_path, monkeypatch):
    policy, path = Policy(kind).eval(), tmp_path / "p.onnx"
    if way != "torch":
        with monkeypatch.context() as patch:  # the newer exporter cannot follow these checks
            patch.setattr(torch.distributions.Distribution, "_validate_args", way != "dynamo")
            to_onnx(policy, X, path, dynamo=way == "dynamo", output_names=NAMES)

    def load(outputs):
        if way == "torch":
            return fthw.from_torch(policy, outputs=outputs)
        return fthw.load(path, outputs=outputs)

    actions, values, _ = (each.detach().numpy() for each in policy(X))
    actor = load(["actions"])
    assert actor.sizes == (5, 8, 3)
    assert_close(actor.predict(X) if kind == "discrete" else actor.forward(X), actions)
    assert_close(load(1).forward(X), values)
    with pytest.raises(fthw.InputError, match="are 'actions', 'values', 'log_prob': keep some"):
        load(None)
    with pytest.raises(fthw.InputError, match="no output 'act'; it has 'actions'"):
        load("act")
    assert torch.distributions.Distribution._validate_args


def test_heads_of_one_layer_come_in_the_order_asked_for():
    class Heads(nn.Linear):
        def forward(self, x):
            y = super().forward(x)
            return {"a": y[:, :1], "more": [y[:, 1:], None]}

    heads = Heads(5, 3)
    whole = nn.Linear.forward(heads, X).detach().numpy()
    assert_close(fthw.from_torch(heads).forward(X), whole)
    assert_close(fthw.from_torch(heads, outputs=["more.0", "a"]).forward(X), whole[:, [1, 2, 0]])


def test_a_policy_through_the_commands(command):
    policy = Policy("gaussian").eval()
    to_onnx(policy, X, "p.onnx", output_names=NAMES)
    np.save("x.npy", X.numpy())
    quantize = ("quantize", "p.onnx", "--data", "x.npy", "-o", "q.fthw")
    assert command(*quantize).refused("--output-name", "'values'")
    units = ("--output-scale", "2,10,0.5", "--output-offset", 100)
    assert command(*quantize, "--output-name", "actions", *units).status == 0
    wanted = policy(X).actions.detach().numpy() * [2, 10, 0.5] + 100
    assert (np.abs(fthw.load("q.fthw").forward(X) - wanted) < 0.1 * wanted.std(axis=0)).all()
    assert command("export", "q.fthw", "-o", "out").status == 0
    found = command("faults", "out", "--data", "x.npy", "--samples", 9, "--no-replay", "--json")
    assert found.json["failure_sum"] > 0
    assert command("convert", "q.fthw", "-o", "r.fthw", "--output-name", "a").refused("ONNX")


def test_an_output_scale_is_remembered_and_moves_the_tolerance(tmp_path):
    x, path = samples(0, 6), tmp_path / "q.fthw"
    (plain := fthw.quantize(mlp(), x, bits=8)).save(path)
    for _ in range(2):
        (scaled := fthw.load(path, output_scale=-4, output_offset=[1, 2, 3])).save(path)
        assert np.allclose(scaled.forward(x), -4 * plain.forward(x) + [1, 2, 3])
        assert np.allclose(scaled.source.forward(x), -4 * plain.source.forward(x) + [1, 2, 3])
        assert np.array_equal(scaled.output_range, 4 * plain.output_range)
    with pytest.raises(fthw.InputError, match="another output scale"):
        fthw.load(path, output_scale=3)
    mlp(task="classification").save(path)
    with pytest.raises(fthw.InputError, match="cannot be scaled"):
        fthw.load(path, output_scale=3)
