from dataclasses import replace

import numpy as np
import pytest

import fthw
from fthw.core.activations import Activation
from fthw.core.headroom import with_headroom
from fthw.core.network import Dense
from fthw.core.saving import model_bytes
from fthw.core.schema import Scaling
from fthw.quantization.replacing import quantize_like
from tests.detector import readings
from tests.quantization.floats import any_network, error, mlp, samples


def on_the_same_hardware(new, like):
    """`like` with nothing but the codes of `new`: what a chip would compute once it is loaded."""
    pairs = list(zip(like.layers, new.layers, strict=True))
    assert all((a.bias_word, a.acc_word) == (b.bias_word, b.acc_word) for a, b in pairs)
    return replace(like, layers=[replace(a, weights=b.weights, bias=b.bias) for a, b in pairs])


def controller(seed, activation="relu"):
    """Each has its own weights, and its own standardisation on both sides."""
    network, random = mlp(seed, (6, 16, 12, 2), activation=Activation(activation)), np.random
    sides = random.default_rng(seed).uniform([[-0.2], [0.8]], [[0.2], [1.25]], (2, 8))
    inputs, outputs = Scaling(*sides[:, :6]), Scaling(*sides[:, 6:] * 50)
    return replace(network, schema=replace(network.schema, inputs=inputs, outputs=outputs))


@pytest.mark.parametrize("seed", range(6))
def test_headroom_changes_no_code_and_is_added_once(seed, tmp_path):
    network = any_network(seed)
    x = samples(seed, network.sizes[0])
    tight = fthw.quantize(network, x, bits=8)
    with_headroom(tight).save(tmp_path / "q.fthw")
    roomy = fthw.load(tmp_path / "q.fthw")
    np.testing.assert_array_equal(roomy.infer(roomy.encode(x)), tight.infer(tight.encode(x)))
    assert model_bytes(with_headroom(roomy)) == model_bytes(roomy) != model_bytes(tight)


def test_five_retrained_digits_models_fit_one_design(digits_mlp):
    like = with_headroom(digits_mlp)
    for seed in range(1, 6):
        train, test = fthw.load_data("digits").split(test=0.3, seed=seed)
        model = fthw.train(train, hidden=[32], seed=seed, steps=300)
        loaded = on_the_same_hardware(quantize_like(model, like, train.x, train.y), like)
        assert loaded.score(test.x, test.y) >= model.score(test.x, test.y) - 0.005 > 0.9


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_another_controller_fits_with_the_first_ones_scaling(activation):
    """The networks are unrelated, so the first is quantized with precision to spare."""
    x = samples(0, 6)
    like = with_headroom(fthw.quantize(controller(0, activation), x, max_loss=1))
    for seed in (1, 2):
        model = controller(seed, activation)
        loaded = on_the_same_hardware(quantize_like(model, like, x), like)
        assert error(loaded, model, samples(9, 6, 5000)) < 0.02


def test_a_retrained_detector_keeps_raw_inputs_and_the_threshold():
    def counts(rows, seed):
        x, y = readings(rows, seed)
        return np.rint(2048 + 100 * x), y

    first, second = (fthw.train(counts(3000, n), hidden=[16], seed=n, steps=400) for n in (0, 1))
    options = {"raw_inputs": "u12", "threshold": {"leak": 0.2}}
    like = with_headroom(fthw.quantize(first, *counts(3000, 0), **options))
    loaded = on_the_same_hardware(quantize_like(second, like, *counts(3000, 1)), like)
    x, y = counts(20_000, 2)
    wanted = np.diff(second.forward(x))[:, 0] < np.log(0.8 / 0.2)
    alarms = loaded.infer(x.astype(np.int64))[:, 0] > 0
    assert np.mean(alarms == wanted) > 0.999
    assert alarms[y == "leak"].mean() >= wanted[y == "leak"].mean() - 0.01 > 0.5


def test_a_retrained_rbf_fits_the_first_ones_table():
    parts = [fthw.load_data("sinc").split(test=0.3, seed=seed) for seed in (0, 1)]
    first, second = (fthw.train(a, kind="rbf", hidden=16, objective="multi-node") for a, _ in parts)
    like = with_headroom(fthw.quantize(first, parts[0][0].x))
    loaded = on_the_same_hardware(quantize_like(second, like, parts[1][0].x), like)
    assert error(loaded, second, parts[1][1].x) < 0.02


def test_a_refusal_names_the_word():
    model, x = controller(0, "tanh"), samples(0, 6)
    like = with_headroom(fthw.quantize(model, x))
    first, middle, last = model.layers
    steep = replace(model, layers=[first, replace(middle, weights=middle.weights * 40), last])
    with pytest.raises(fthw.CheckError, match=r"largest part from L1\.weight"):
        quantize_like(steep, like, x)
    with pytest.raises(fthw.CheckError, match=r"from input; .* rows saturate"):
        quantize_like(model, like, x * 3)


def test_another_kind_of_model_is_refused():
    model, x = controller(0), samples(0, 6)
    model = replace(model, schema=replace(model.schema, features=tuple("abcdef")))
    *hidden, last = model.layers
    like = with_headroom(fthw.quantize(replace(model, layers=[*hidden, Dense(last.weights)]), x))
    bare = like.source
    for other, words in [
        (mlp(0, (6, 16, 2)), "sizes are 6-16-12-2"),
        (controller(0, "tanh"), "L0.neuron is relu"),
        (model, "no L2.bias"),
        (replace(bare, schema=replace(bare.schema, features=tuple("abcdfe"))), "input 4 is 'e'"),
        (replace(bare, input_limits=np.repeat([[-0.5], [0.5]], 6, axis=1)), "clamp"),
    ]:
        with pytest.raises(fthw.InputError, match=words):
            quantize_like(other, like, x)
