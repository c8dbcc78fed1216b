"""A multi-label classifier through every stage."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, recall_score

import fthw
from fthw.core.balance import row_classes
from fthw.design.judge import Judge
from tests.campaigns.test_fast import assert_equals_emulator
from tests.exchange.graphs import Builder, run_onnx
from tests.networks import random_inputs, random_network
from tests.studies.test_certificates import brute_force

X = np.random.default_rng(0).normal(size=(900, 4))
Y = np.c_[X[:, 0] > 0, X[:, 1] + X[:, 2] > 0.5, X[:, 3] > 1.6] * 1
NAMES = ["hot", "wet", "leak"]


@pytest.fixture(scope="module")
def quantized():
    data = fthw.Dataset(X, Y, targets=tuple(NAMES))
    return fthw.quantize(fthw.train(data, hidden=8, steps=400), X, Y)


def test_the_commands(command):
    np.savetxt("d.csv", np.c_[X, Y], "%g", ",", header="a,b,c,d,hot,wet,leak", comments="")
    targets = [word for name in NAMES for word in ("--target", name)]
    trained = command("train", "d.csv", "-o", "m.fthw", *targets, "--hidden", 8, "--json").json
    assert trained["task"] == "multi-label" and trained["accuracy"] > 0.93
    data = ("--data", "d.csv", "--samples", 60)
    assert command("quantize", "m.fthw", "--data", "d.csv", "-o", "q.fthw").status == 0
    assert list(command("eval", "q.fthw", *data, "--json").json["recall"]) == NAMES
    assert command("export", "q.fthw", "-o", "out").status == 0
    output = json.loads(Path("out/manifest.json").read_text())["output"]
    assert output["classes"] == NAMES and "each class" in output["decision"]
    assert command("verify", "out", *data, "--on", "emulator", "--json").json["agreement"] > 0.9
    assert "keep the right labels" in command("certify", "out", *data).out
    assert "'no label'" in command("faults", "out", *data, "--no-replay").out
    for words in ["run"], ["worst", "--sites", "input"], ["vectors", "--count", 1]:
        assert command(words[0], "out", *data, *words[1:]).status == 0


@pytest.mark.slow
def test_the_report(quantized, tmp_path):
    fthw.report(fthw.Design(quantized), X[:100], Y[:100], output=tmp_path / "r.html")
    assert "any of its labels differs" in (tmp_path / "r.html").read_text()


def test_scores_are_scikit_learns(quantized):
    y = np.where(np.random.default_rng(1).random(Y.shape) < 0.1, 1 - Y, Y)
    found, scores = quantized.predict(X), Judge.of(quantized, X, y).scores_without_faults
    assert scores.value == accuracy_score(y, found) == quantized.score(X, y)
    assert [*scores.recall.values()] == recall_score(y, found, average=None).tolist()
    assert not scores.constant
    assert Judge.of(quantized, X, Y[::-1]).scores_without_faults.constant
    curve = fthw.sweep(quantized, X, y, model="dead-nodes", levels=[0, 1], trials=20)
    assert [each.mean[0] for each in curve.recall.values()] == pytest.approx(
        [*scores.recall.values()]
    )
    dead = 1.0 * (quantized.layers[-1].bias > 0)
    assert [each.mean[1] for each in curve.recall.values()] == pytest.approx(dead, abs=0.05)


def test_losing_a_rare_label_fails_its_whole_class(quantized):
    assert row_classes(np.array([[1, 0], [1, 1], [1, 0], [0, 0]])).tolist() == [0, 1, 0, 2]
    result = fthw.campaign(fthw.Design(quantized), X, Y, sites=["neuron"])
    sign = quantized.output_word.bits - 1
    place = list(map(str, result.faults)).index(f"L1.neuron.2.b{sign}:sa1")
    assert result.class_shares()[place].tolist() == [0, 0, 1, 0]
    assert result.failed[place] == quantized.predict(X)[:, 2].sum() < 0.1 * len(X)


@pytest.mark.parametrize("seed", range(4))
def test_fast_campaigns_and_certificates_equal_the_emulator(seed):
    network = random_network(seed, sizes=[9, 3, 3], bits=[3, 8][seed % 2], task="multi-label")
    x = random_inputs(network, 300 if seed else 30, seed)
    y = network.predict(x)
    y[::7, 0] = 1
    judge = Judge.of(network, x, y if seed else None)
    assert_equals_emulator(fthw.Design(network), judge, checked=30)
    proof = fthw.certify(network, x, y, neurons=1)
    right = ((brute_force(network, x, 1, 0) > 0) == y).all(axis=(0, 2))
    assert proof.exact and np.array_equal(proof.proven, right)
    for row in np.flatnonzero(~right)[:5]:
        outputs = fthw.run(fthw.Design(network), x[row], faults=proof.attack(row))
        assert ((outputs > 0) != y[row]).any()


@pytest.mark.parametrize(
    "options",
    [
        {"kind": "rbf", "hidden": 64},
        {"objective": "single-node", "steps": 150},
        {"objective": "certified:neurons=1,noise=0", "steps": 300},
        {"objective": "ftl:n_tm=1,loss=hinge", "hidden": 16, "steps": 200},
    ],
    ids=str,
)
def test_objectives(options):
    network = fthw.train((X, Y), **options)
    assert network.score(X, Y) > 0.8
    assert fthw.finetune(fthw.quantize(network, X, Y, bits=8), X, Y, steps=25).score(X, Y) > 0.8


def test_imported_sigmoids_are_settled_by_flags(tmp_path):
    g = Builder()
    path = g.save(tmp_path / "m.onnx", g.Sigmoid(g.dense("x", 4, 3)))
    y = (run_onnx(path, X)[0] > 0.5) * 1
    assert fthw.load(path).score(X, y) == 1
    named = fthw.load(path, task="multi-label", classes=NAMES)
    assert np.array_equal(named.predict(X), y) and list(named.schema.classes) == NAMES
    with pytest.raises(fthw.InputError, match="quantize it again as multi-label"):
        fthw.quantize(fthw.load(path), X).score(X, y)
    with pytest.raises(fthw.InputError, match="columns of 0 and 1"):
        named.score(X, 2 * y)
