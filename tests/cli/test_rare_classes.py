"""With 2% anomalies, no figure may be met by ignoring them."""

import numpy as np
import pytest

import fthw
from fthw.core.network import Dense, Network
from fthw.hardening.assessment import failures
from tests.detector import detector, readings, write_readings


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("detector")
    fthw.export(fthw.Design(detector(), lanes=2), folder / "design")
    write_readings(folder / "log.csv", 500, seed=1)
    return folder


def test_misses_and_false_alarms_equal_campaigns_on_each_class_alone(home, tmp_path):
    x, _ = readings(300, seed=1)
    design = fthw.load_design(home / "design")
    alarms = design.network.predict(x) == "leak"
    fthw.campaign(design, x, output=tmp_path / "all.csv")
    result = fthw.load_results(tmp_path / "all.csv")
    missed, false = (fthw.campaign(design, x[rows]) for rows in (alarms, ~alarms))
    assert result.table()["misses"].to_list() == missed.failed.tolist()
    assert result.table()["false_alarms"].to_list() == false.failed.tolist()
    assert result.failure_sum_by_class == pytest.approx([missed.failure_sum, false.failure_sum])
    assert result.failure_sum == pytest.approx((missed.failed + false.failed).sum() / 300)
    shares = np.maximum(missed.failed / alarms.sum(), false.failed / (~alarms).sum())
    assert (np.diff(shares[result.ranking()]) <= 0).all()


def test_a_fault_that_silences_one_sensor_breaks_the_limit(home, command):
    arguments = ("faults", home / "design", "--data", home / "log.csv", "--no-replay", "--json")
    done = command(*arguments, "--sites", "neuron", "--kinds", "sa0", "--max-worst", 0.1)
    assert done.status == 1 and "of class" in done.json["broken_limits"][0]
    assert done.json["misses"] == done.json["failure_sum_by_class"]["leak"] > 0
    assert any(row["failed"] / 500 < 0.1 < row["worst_share"] for row in done.json["ranked"])


def test_scores_show_recall(home, command):
    data = ("--data", home / "log.csv", "--json")
    assert command("eval", home / "design/model.fthw", *data).json["recall"]["leak"] == 1
    blinded = command("run", home / "design", *data, "--fault", "L1.neuron.0:=1").json
    assert blinded["accuracy"] == 0.98 and blinded["recall"] == {"leak": 0, "quiet": 1}
    swept = command("sweep", home / "design", *data, "--model", "dead-nodes", "--levels", 1).json
    assert swept["sweeps"]["dead-nodes"]["recall_leak"] == [pytest.approx(0, abs=0.01)]
    verified = command("verify", home / "design", *data, "--seconds", 0.2, "--on", "amaranth").json
    assert verified["samples"] < 49 and verified["recall"].keys() == {"leak", "quiet"}


def test_a_constant_is_called_one_and_is_not_certified(home, command):
    layers = [Dense(np.ones((9, 6))), Dense(np.zeros((1, 9)), np.ones(1))]
    Network.unscaled(layers, "classification", classes=("leak", "quiet")).save("never.fthw")
    data = ("--data", home / "log.csv")
    assert "than a constant" in command("quantize", "never.fthw", *data, "-o", "q.fthw").out
    proof = command("certify", "q.fthw", *data, "--require", 0.4, "--json")
    assert (proof.status, proof.json["share"], proof.json["balanced_share"]) == (1, 0.98, 0.5)
    np.save("x.npy", readings(100)[0])
    assert command("certify", "q.fthw", "--data", "x.npy", "--require", 0.4).status == 1
    noise = np.random.default_rng(0).normal(size=(400, 4))
    np.savetxt("noise.csv", np.c_[noise[:, 1:], noise[:, 0] > 0], delimiter=",")
    assert command("train", "noise.csv", "-o", "m.fthw", "--steps", 100, "--json").json["constant"]
    assert not command("eval", home / "design/model.fthw", *data, "--json").json["constant"]


@pytest.mark.parametrize(
    "options",
    [
        {"objective": "certified:neurons=1", "steps": 600},
        {"objective": "multi-node", "kind": "rbf"},
    ],
    ids=["mlp", "rbf"],
)
def test_robust_objectives_learn_the_rare_class(options):
    network, (x, y) = fthw.train(readings(3000), **options), readings(3000, seed=1)
    right = network.predict(x) == y
    assert right[y == "leak"].mean() > 0.9 and right[y == "quiet"].mean() > 0.9


def test_hardening_judges_gates_on_every_class(home):
    found = failures(fthw.load_design(home / "design"), readings(400)[0], gate_samples=8)
    assert found.gates.class_sizes.tolist() == [4, 4]
    due = found.gates.failure_sum + found.stored.failure_sum_by_class.mean()
    assert found.failure_sum == pytest.approx(due)
