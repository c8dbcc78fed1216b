from pathlib import Path

import polars as pl
import pytest
from scipy import stats

import fthw

QUICK = ("--seeds", 2, "--trials", 20)


def test_it_tabulates_and_plots_every_seed(command):
    objectives = ("--objective", "plain", "--objective", "multi-node:rate=0.2")
    done = command(
        "compare", "sinc", "--kind", "rbf", *objectives, *QUICK, "-o", "c.csv", "--plot", "c.svg"
    )
    assert all(words in done.out for words in ("±", "node fault rate", "noise variance"))
    assert "multi-node:rate=0.2 less plain" in done.out
    drawn = Path("c.svg").read_text()
    assert all(words in drawn for words in ("multi-node:rate=0.2", "95% interval", ">none<"))
    rows = pl.read_csv("c.csv").filter(faults="dead-nodes", level=0.2)
    plain, tolerant = rows["error"].to_numpy().reshape(2, 2)
    assert tolerant.max() < plain.min()


def test_its_figures_are_those_of_the_quantized_network_on_that_seeds_split():
    options = {"steps": 50, "bits": 4, "seeds": 2, "trials": 20, "faults": {"dead-nodes": [0.3]}}
    entry = fthw.compare(fthw.load_data("digits"), ["weight-decay"], **options)["weight-decay"]
    train, test = fthw.load_data("digits").split(seed=1)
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
        (["--protect", "luck"], "luck"),
        (["-o", "mine.csv"], "left as it is"),
    ],
)
def test_bad_options_are_refused_before_any_training(command, monkeypatch, options, words):
    monkeypatch.delattr("fthw.training.trainer.Training.carry_out")
    Path("mine.csv").write_text("mine")
    done = command("compare", "sinc", *options)
    assert (done.status, words in done.err.splitlines()[-1]) == (2, True)
    assert Path("mine.csv").read_text() == "mine"


def test_intervals_and_differences_are_students(tmp_path):
    options = {"kind": "rbf", "hidden": 8, "seeds": 4, "trials": 20, "faults": ["dead-nodes"]}
    result = fthw.compare(fthw.load_data("sinc"), ["plain", "multi-node"], **options)
    plain, tolerant = (entry.errors["dead-nodes"][:, 3] for entry in result.entries)
    [row] = result.table().filter(objective="multi-node", level=0.2).to_dicts()
    alone, paired = stats.ttest_1samp(tolerant, 0), stats.ttest_rel(tolerant, plain)
    assert (row["error_low"], row["error_high"]) == pytest.approx(alone.confidence_interval())
    assert (row["difference_low"], row["difference_high"]) == pytest.approx(
        paired.confidence_interval()
    )
    [back] = result.table(against="multi-node").filter(objective="plain", level=0.2).to_dicts()
    assert back["difference"] == -row["difference"]
    splits = [[x.schema.split.held_out.tobytes() for x in each.networks] for each in result.entries]
    assert splits[0] == splits[1] and len(set(splits[0])) == 4

    curve = result.plot().axes[0].get_lines()[0]
    assert (curve.get_xdata()[0], curve.get_ydata()[0]) == (0, result["plain"].clean.mean())
    result.save(tmp_path / "c.csv")
    assert pl.read_csv(tmp_path / "c.csv").to_dicts() == result.rows()
    assert len(str(result).splitlines()) == 3 and "multi-node less plain" in result._repr_html_()


def test_hardware_options_and_your_own_fault_model():
    class FirstWeight(fthw.FaultModel):
        levels = (1,)

        def faults(self, design, level, random):
            return "L1.weight.0.0.b7:flip"

    options = {"kind": "rbf", "hidden": 4, "seeds": 1, "trials": 20, "faults": [FirstWeight()]}
    bare, coded = (
        fthw.compare(fthw.load_data("sinc"), "plain", protection=protection, **options)["plain"]
        for protection in ("none", "weights")
    )
    assert bare.errors["FirstWeight"][0, 0] > 1.05 * bare.clean[0]
    assert coded.errors["FirstWeight"][0, 0] == pytest.approx(coded.clean[0])
    with pytest.raises(fthw.InputError, match="no keyword 'hiden'; did you mean 'hidden'"):
        fthw.compare(fthw.load_data("sinc"), hiden=4)
