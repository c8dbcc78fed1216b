"""Activations as torch and its exporters spell them, and binary QONNX networks."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import fthw
from tests.exchange.graphs import (
    QONNX,
    Builder,
    assert_close,
    assert_runs_in_rtl,
    run_qonnx,
    to_onnx,
)

X = torch.randn(300, 4, generator=torch.Generator().manual_seed(0)) * 3


class Spelt(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def slopes():
    prelu = nn.PReLU(5)
    prelu.weight.data = torch.tensor([-0.4, 0.0, 0.25, 0.7, 1.3])
    return prelu


# Each with the name that it must get.
ACTIVATIONS = {
    "elu": nn.ELU(),
    "elu, with alpha, in place": nn.ELU(0.5, inplace=True),
    "elu, as celu": nn.CELU(0.7),
    "selu": nn.SELU(),
    "silu": nn.SiLU(),
    "silu, as quick gelu": Spelt(lambda x: x * torch.sigmoid(1.702 * x)),
    "gelu": nn.GELU(),
    "gelu, by erf": Spelt(lambda x: 0.5 * x * (1 + torch.erf(x / 2**0.5))),
    "gelu-tanh": nn.GELU("tanh"),
    "softplus": nn.Softplus(),
    "softplus, with beta": nn.Softplus(3),
    "softsign": nn.Softsign(),
    "mish": nn.Mish(),
    "hardswish": nn.Hardswish(),
    "hardswish, by relu6": Spelt(lambda x: x * F.relu6(x + 3) / 6),
    "sigmoid, by exp": Spelt(lambda x: 1 / (1 + torch.exp(-x))),
    "relu, with slopes": slopes(),
}


def module_with(name):
    torch.manual_seed(0)
    activation = ACTIVATIONS[name]
    return nn.Sequential(nn.Linear(4, 5), activation, nn.Linear(5, 5), activation, nn.Linear(5, 2))


@pytest.mark.parametrize("way", ["torch", "onnx", pytest.param("dynamo", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_equals_the_module(name, way, tmp_path):
    module = module_with(name).eval()
    if way == "torch":
        network = fthw.from_torch(module)
    else:
        network = fthw.load(to_onnx(module, X, tmp_path / "m.onnx", dynamo=way == "dynamo"))
    assert [layer.activation.name for layer in network.layers[:-1]] == [name.split(",")[0]] * 2
    assert_close(network.forward(X), module(X).detach().numpy())
    fthw.to_onnx(network, tmp_path / "own.onnx")
    assert_close(fthw.load(tmp_path / "own.onnx").forward(X), network.forward(X))


@pytest.mark.slow
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_in_rtl(name):
    assert_runs_in_rtl(fthw.from_torch(module_with(name), task="regression"), X.numpy())


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (lambda x: x * torch.sigmoid(x + 0.01), "mul"),
        (lambda x: F.softplus(x, threshold=3), "softplus"),
        (lambda x: F.layer_norm(x, [5]), "layer_norm"),
        (lambda x: F.glu(torch.cat([x, x.flip(1)], 1)), "flip"),
        (torch.sign, "sign"),
    ],
)
def test_near_misses_are_refused(function, named):
    with pytest.raises(fthw.InputError, match=f"{named} after '0'"):
        fthw.from_torch(nn.Sequential(nn.Linear(4, 5), Spelt(function), nn.Linear(5, 2)))


def binary(g, scale, norm):
    """As Brevitas exports FINN's networks."""

    def sign(x, size=1.0):
        return g.BipolarQuant(x, size, domain=QONNX)

    x = sign(g.Sub(g.Mul("x", 2.0), 1.0))
    for inputs, neurons in (12, 16), (16, 10):
        x = g.MatMul(x, g.Transpose(sign(g.w(neurons, inputs), scale)))
        if norm:
            x = g.BatchNormalization(
                x, g.w(neurons), *g.w(2, neurons) * scale / 2, g.w(neurons) ** 2 + 1
            )
        x = sign(x)
    return g.MatMul(x, sign(g.w(10, 3)))


@pytest.mark.parametrize(
    ("scale", "norm", "rtl"),
    [
        (1.0, False, False),
        (0.13, True, False),
        pytest.param(1.0, True, True, marks=pytest.mark.slow),
    ],
)
def test_binary_networks_are_exact_in_integers(tmp_path, scale, norm, rtl):
    """Without a batch norm, many sums are exactly 0."""
    x = np.random.default_rng(0).integers(0, 5, (200, 12)) / 4
    g = Builder(x.shape)
    path = g.save(tmp_path / "m.onnx", binary(g, scale, norm))
    network, expected = fthw.load(path, task="classification"), run_qonnx(path, x)
    quantized = fthw.quantize(network, x)
    assert quantized.sizes == (12, 16, 10, 3) and len(np.unique(expected, axis=0)) > 4
    assert [(each.input_word.bits, each.weight_word.bits) for each in quantized.layers] == [
        (1, 2)
    ] * 3
    assert np.array_equal(quantized.forward(x), expected)
    assert np.array_equal(fthw.replicate(network, 2).forward(x), expected)
    if rtl:
        assert_runs_in_rtl(network, x)
