"""Modules as people write them, imported directly and through torch's ONNX exporters."""

import threading

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import prune

import fthw
from tests.exchange.graphs import assert_close, to_onnx

X = torch.randn(16, 6, generator=torch.Generator().manual_seed(0)) * 3


class Custom(nn.Module):
    def __init__(self, forward):
        super().__init__()
        self.out, self.middle, self.first = nn.Linear(5, 3), nn.Linear(5, 5), nn.Linear(6, 5)
        self.register_buffer("mean", torch.arange(6.0))
        self.run = forward

    def forward(self, x):
        return self.run(self, x)


def viewed(m, x):
    x = (x.view(x.size(0), -1).float() - m.mean) / 2
    return m.out(F.dropout(F.leaky_relu(m.first(x), 0.1), training=m.training))[:, 1:2].squeeze(1)


def in_place(m, x):
    x = m.first(x)
    x *= 2
    x.relu_()
    return 1 - m.middle(m.middle(x).clamp(0, 2)).tanh() @ m.out.weight.T


def normed(**options):
    norm = nn.BatchNorm1d(5, **options)
    norm(torch.randn(9, 5) * 2 + 1)
    if norm.affine:
        nn.init.constant_(norm.bias, 5)
    return nn.Sequential(nn.Linear(6, 5, bias=False), norm, nn.Sigmoid(), nn.Linear(5, 2))


MODULES = {
    "sequential": lambda: nn.Sequential(
        nn.Flatten(), nn.Linear(6, 5), nn.ReLU(True), nn.Dropout(), nn.Linear(5, 4), nn.ReLU6()
    ),
    "one layer": lambda: nn.Linear(6, 1),
    "others": lambda: nn.Sequential(nn.Linear(6, 4), nn.PReLU(), nn.Linear(4, 4), nn.Hardtanh()),
    "batch norm": normed,
    "bare batch norm": lambda: normed(affine=False),
    "weight norm": lambda: nn.utils.parametrizations.weight_norm(nn.Linear(6, 2)),
    "as conv": lambda: nn.Sequential(nn.Unflatten(1, (2, 3)), nn.Conv1d(2, 4, 3), nn.Flatten()),
    "viewed": lambda: Custom(viewed),
    "in place": lambda: Custom(in_place),
    "reordered": lambda: Custom(lambda m, x: m.first(torch.cat([x[:, 4:], x[:, :4]], dim=1))),
}


def make(name):
    torch.manual_seed(0)
    return MODULES[name]()


@pytest.mark.parametrize("name", MODULES)
def test_equals_the_module(name):
    module = make(name)
    network = fthw.from_torch(module, X if name in ("as conv", "reordered") else None)
    assert all(part.training for part in module.modules())
    assert_close(network.forward(X), module.eval()(X).detach().numpy())


QUICK = ("sequential", "viewed")  # the newer exporter takes about a second for each module


@pytest.mark.parametrize(
    ("name", "dynamo"),
    [
        pytest.param(name, dynamo, marks=[pytest.mark.slow] * (dynamo and name not in QUICK))
        for name in MODULES
        for dynamo in (False, True)
    ],
)
def test_through_onnx(tmp_path, name, dynamo):
    module, path = make(name).eval(), tmp_path / "m.onnx"
    to_onnx(module, X, path, dynamo=dynamo)
    assert_close(fthw.load(path).forward(X[:5]), module(X[:5]).detach().numpy())


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16])
def test_other_precisions(dtype):
    module = make("one layer").to(dtype)
    assert np.array_equal(
        fthw.from_torch(module).layers[0].weights, module.weight.double().detach()
    )


@pytest.mark.parametrize("tail", [nn.Softmax(1), nn.LogSoftmax(-1), nn.Identity()])
def test_a_classifier_with_or_without_its_softmax(tail):
    scores = make("batch norm").eval()
    network = fthw.from_torch(nn.Sequential(scores, tail))
    assert_close(network.forward(X), scores(X).detach().numpy())
    assert np.array_equal(network.predict(X), scores(X).argmax(1))
    assert network.schema.task_guessed == isinstance(tail, nn.Identity)


@pytest.mark.parametrize(
    ("forward", "message"),
    [
        (lambda m, x: m.first(x).sin(), "sin after 'first'"),
        (lambda m, x: m.middle(y := m.first(x).relu()).relu() + y, "skip connection"),
        (lambda m, x: m.out(m.first(x).softmax(1)), "softmax can only be the last"),
        (lambda m, x: m.first(x).softmax(0), "softmax after 'first'"),
        (lambda m, x: m.first(x) if x[0, 0] else -m.first(x), "bool"),
        (lambda m, x: m.first(x) * len(x), "outputs differ"),
        (lambda m, x: (m.first(x).tanh(), x), "its outputs are '0', '1'"),
        (lambda m, x: m.first(x.view(-1, 7)), "example"),
    ],
)
def test_other_modules_are_refused(forward, message):
    with pytest.raises(fthw.InputError, match=message):
        fthw.from_torch(Custom(forward))


def test_a_write_through_a_view_is_not_missed():
    def forward(m, x):
        x = m.first(x)
        x[:, :2].relu_()
        return x

    with pytest.raises(fthw.InputError):
        fthw.from_torch(Custom(forward))


class Merging(nn.Linear):
    """Changes its weights on entering evaluation mode, as LoRA layers do, and counts its calls."""

    def __init__(self):
        super().__init__(6, 2)
        self.register_buffer("calls", torch.zeros(1))
        self.lock = threading.Lock()  # cannot be copied

    def train(self, mode=True):
        self.weight.data *= 0.5 if mode else 2
        return super().train(mode)

    def forward(self, x):
        self.calls += 1
        return F.dropout(super().forward(x), training=True)


def test_the_module_is_left_untouched():
    module = nn.Sequential(Merging(), prune.l1_unstructured(nn.Linear(2, 2), "weight", 1))
    before, random = {k: v.clone() for k, v in module.state_dict().items()}, torch.get_rng_state()
    network = fthw.from_torch(module)
    assert all(torch.equal(value, before[key]) for key, value in module.state_dict().items())
    assert module[0].training and torch.equal(torch.get_rng_state(), random)
    assert_close(
        network.layers[0].weights, (2 * module[1].weight @ module[0].weight).detach().numpy()
    )


@pytest.mark.parametrize("how", ["whole", "in place", "one part"])
def test_compiled_modules_import(how):
    module = make("batch norm").eval()
    expected = module(X).detach().numpy()
    if how == "in place":
        module.compile()
    elif how == "one part":
        module[0] = torch.compile(module[0])
    network = fthw.from_torch(torch.compile(module) if how == "whole" else module)
    assert_close(network.forward(X), expected)


@pytest.mark.filterwarnings("ignore")
def test_an_exported_program_is_refused_with_a_way_that_works(tmp_path):
    module = make("batch norm").eval()
    program = torch.export.export(module, (X,))
    for given in program, program.module():
        with pytest.raises(fthw.InputError, match=r"torch\.export makes.*torch\.onnx\.export"):
            fthw.from_torch(given)
    torch.onnx.export(program, f=tmp_path / "m.onnx", dynamo=True)
    assert_close(fthw.load(tmp_path / "m.onnx").forward(X), module(X).detach().numpy())
