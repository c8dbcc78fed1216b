from pathlib import Path

import polars as pl
import pytest

import fthw

QUICK = ("--seeds", 2, "--trials", 20)


def test_it_tabulates_and_plots_every_seed(command):
    objectives = ("--objective", "plain", "--objective", "multi-node:rate=0.2")
    done = command(
        "compare", "sinc", "--kind", "rbf", *objectives, *QUICK, "-o", "c.csv", "--plot", "c.svg"
    )
    assert all(words in done.out for words in ("±", "node fault rate", "noise variance"))
    assert "multi-node:rate=0.2" in Path("c.svg").read_text()
    rows = pl.read_csv("c.csv").filter(faults="dead-nodes", level=0.2)
    plain, tolerant = rows["error"].to_numpy().reshape(2, 2)
    assert tolerant.max() < plain.min()


def test_its_figures_are_those_of_the_quantized_network(digits):
    options = {"steps": 50, "bits": 4, "seeds": 2, "trials": 20, "faults": {"dead-nodes": [0.3]}}
    entry = fthw.compare(fthw.load_data("digits"), ["weight-decay"], **options)["weight-decay"]
    train, test = digits
    network = fthw.train(train, objective="weight-decay", hidden=64, steps=50, seed=1)
    quantized = fthw.quantize(network, train.x, bits=4)
    swept = fthw.sweep(
        quantized, test.x, test.y, model="dead-nodes", levels=[0.3], trials=20, seed=1
    )
    assert entry.clean[1] == pytest.approx(1 - quantized.score(test.x, test.y))
    assert entry.errors["dead-nodes"][1] == pytest.approx(1 - swept.score.mean)


def test_all_leaves_out_what_does_not_apply(command):
    options = ("--steps", 2, "--seeds", 1, "--trials", 20, "--faults", "stuck-bits=2", "--json")
    done = command("compare", "sinc", "--objective", "all", *options)
    assert {"plain", "chiu", "certified"} <= set(done.json["objectives"])
    assert "ftl" not in done.json["objectives"]
    assert "Left out: ftl" in done.err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--objective", "plain", "--objective", "ftl"], "ftl trains classifiers"),
        (["--faults", "dead-nodes=often"], "--faults takes"),
        (["--faults", "dead-nodes=2"], "from 0 to 1"),
        (["--faults", "rust=0.1"], "must be one of"),
        (["--plot", "c.doc"], ".png"),
        (["-o", "mine.csv"], "left as it is"),
    ],
)
def test_bad_options_are_refused_before_any_training(command, monkeypatch, options, words):
    monkeypatch.delattr("fthw.training.trainer.Training.carry_out")
    Path("mine.csv").write_text("mine")
    done = command("compare", "sinc", *options)
    assert (done.status, words in done.err.splitlines()[-1]) == (2, True)
    assert Path("mine.csv").read_text() == "mine"
