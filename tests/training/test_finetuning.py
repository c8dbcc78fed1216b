from dataclasses import replace

import numpy as np
import pytest
import torch

import fthw
from fthw.core.formats import Rounding, step
from fthw.core.network import Network
from fthw.core.saving import model_bytes
from fthw.design.unrolling import signed_digits
from fthw.training.catalogue import OBJECTIVES
from fthw.training.finetuning_problem import IntegerPerceptron
from fthw.training.perceptron import Batch, Session
from tests.quantization.floats import any_network, error, mlp, samples, widths


@pytest.mark.parametrize("seed", range(45))
def test_the_forward_pass_is_the_integer_network(seed):
    source = any_network(seed)
    options = {"bits": [3, 8, 12, 16][seed // 2 % 4], "rounding": list(Rounding)[seed % 3]}
    network = fthw.quantize(source, samples(0, source.sizes[0]), **options)
    codes = network.encode(2 * samples(1, source.sizes[0]))
    perceptron = IntegerPerceptron(network, torch.device("cpu"))
    session = Session(perceptron, torch.Generator(), 1.0)
    outputs = Batch(session, torch.tensor(perceptron.entering(codes)), torch.zeros(1)).outputs
    assert outputs.requires_grad
    expected = network.infer(codes) * step(network.layers[-1].output_frac)
    assert np.array_equal(outputs.detach(), expected)


def test_digits_at_4_bit_weights_come_within_a_point(digits, digits_mlp):
    train, test = digits
    tuned = fthw.finetune(fthw.quantize(digits_mlp, train.x, weight_bits=4), train.x, train.y)
    assert widths(tuned) == [8, 4, 8, 4]
    assert tuned.score(test.x, test.y) >= digits_mlp.source.score(test.x, test.y) - 0.01


def test_it_wins_back_what_2_bit_weights_lose(digits, digits_mlp):
    train, test = digits
    rough = fthw.quantize(digits_mlp, train.x, weight_bits=2, compensate=False)
    tuned = fthw.finetune(rough, train.x, train.y, steps=500)
    assert tuned.score(test.x, test.y) > max(rough.score(test.x, test.y) + 0.02, 0.94)


def test_a_digit_limit_is_imposed_or_kept(digits, digits_mlp):
    train, test = digits
    imposed = fthw.finetune(digits_mlp, train.x, train.y, digits=1, steps=300)
    kept = fthw.finetune(imposed, train.x, steps=50)
    for network in imposed, kept:
        assert [signed_digits(layer.weights).max() for layer in network.layers] == [1, 1]
        assert network.score(test.x, test.y) > 0.95


@pytest.mark.parametrize("seed", [3, 5, 15, 25])
def test_without_targets_it_approaches_the_float_model(seed):
    source = any_network(seed)
    x, new = samples(0, source.sizes[0]), samples(1, source.sizes[0])
    rough = fthw.quantize(source, x, weight_bits=3, compensate=False)
    tuned = fthw.finetune(rough, x, steps=150)
    before, after = (np.mean((q.forward(new) - source.forward(new)) ** 2) for q in (rough, tuned))
    assert after < before
    assert model_bytes(tuned) == model_bytes(fthw.finetune(rough, x, steps=150))


def test_missing_biases_and_pruned_weights_stay_so():
    layers = [
        replace(x, weights=x.weights * (abs(x.weights) > 0.3), bias=None) for x in mlp().layers
    ]
    source, x = Network.unscaled(layers, "regression"), samples(0, 6)
    rough = fthw.quantize(source, x, bits=4, compensate=False)
    tuned = fthw.finetune(rough, x, steps=150)
    assert error(tuned, source, x) < error(rough, source, x)
    for layer, pruned in zip(tuned.layers, layers, strict=True):
        assert layer.bias is None and not layer.weights[pruned.weights == 0].any()


def test_a_fault_tolerant_network_stays_so(digits):
    train, test = digits
    source = fthw.train(train, objective="certified", hidden=[32], steps=600)
    rough = fthw.quantize(source, train.x, weight_bits=3)
    own, plain = (
        fthw.certify(
            fthw.finetune(rough, train.x, train.y, objective=name, steps=300),
            test.x,
            test.y,
            neurons=4,
        ).share
        for name in (None, "plain")
    )
    assert own > plain


@pytest.mark.parametrize("objective", [n for n, cls in OBJECTIVES.items() if "mlp" in cls.kinds])
def test_every_mlp_objective_can_go_on(digits, objective):
    train = digits[0].take(slice(150))
    rough = fthw.quantize(fthw.train(train, objective=objective, steps=100), train.x, weight_bits=4)
    tuned = fthw.finetune(rough, train.x, train.y, steps=30)
    assert tuned.score(train.x, train.y) >= rough.score(train.x, train.y) - 0.05


@pytest.mark.parametrize(
    ("options", "words"),
    [({"digits": 0}, "digits"), ({"steps": 0}, "steps"), ({"objective": "plain"}, "targets")],
)
def test_bad_options_are_named(digits, digits_mlp, options, words):
    with pytest.raises(fthw.InputError, match=words):
        fthw.finetune(digits_mlp, digits[0].x, **options)


def test_a_float_network_is_refused():
    with pytest.raises(fthw.InputError, match="needs a quantized network"):
        fthw.finetune(mlp(), samples(0, 6))


@pytest.mark.parametrize("labelled", [False, True])
def test_a_rare_class_counts_as_much_as_a_common_one(labelled):
    x, source = samples(0, 6, 8000), mlp(1, (6, 16, 1), "classification")
    first, last = source.layers
    last = replace(last, bias=last.bias - np.quantile(source.forward(x), 0.98))
    source = replace(source, layers=[first, last])
    source = replace(source, schema=replace(source.schema, training={"settings": {"plain": {}}}))
    rough, y = fthw.quantize(source, x, weight_bits=3, compensate=False), source.predict(x)
    tuned = fthw.finetune(rough, x[:4000], y[:4000] if labelled else None, steps=300)
    found, y = tuned.predict(x[4000:]), y[4000:]
    assert found[y == 1].mean() > 0.9 and found[y == 0].mean() < 0.05
