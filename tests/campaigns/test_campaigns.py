"""`fthw.campaign` on the emulator and in RTL."""

import dataclasses
import re

import numpy as np
import pytest

import fthw
from fthw.campaigns.words import on_emulator as emulated
from fthw.campaigns.words import replay
from fthw.campaigns.words.on_emulator import EmulatedInjector
from fthw.design.emulator import emulate
from fthw.design.judge import Judge
from tests.networks import random_inputs, random_network
from tests.results import assert_same


def job(seed, samples, **options):
    network = random_network(seed, **options)
    x = random_inputs(network, samples, seed)
    return network, x, network.predict(x[::-1])


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_chunks_add_up_to_the_emulator_whatever_the_workers(task, monkeypatch):
    monkeypatch.setattr(EmulatedInjector, "block_samples", 7)
    monkeypatch.setattr(emulated, "_LEAST_WORK", 20_000)
    network, x, y = job(3, 30, sizes=[4, 3, 2], bits=5, task=task)
    design, judge = fthw.Design(network, lanes=2), Judge.of(network, x, y)
    result = fthw.campaign(design, x, y, workers=1)
    assert_same(result, fthw.campaign(design, x, y, workers=3))

    outputs = np.array([emulate(design, judge.codes, design.masks(f)).codes for f in result.faults])
    due = judge.tally(outputs)
    for name in ("changed", "failed", "witness"):
        np.testing.assert_array_equal(getattr(result, name), getattr(due, name))
    np.testing.assert_allclose(result.score, judge.scores(outputs).mean(axis=1), atol=1e-9)
    assert result.witness.max() >= 7
    assert result.failure_sum == pytest.approx(due.failed.sum() / 30)


def test_sites_and_kinds_choose_the_faults():
    network, x, _ = job(3, 5, sizes=[4, 3, 2], bits=5)
    result = fthw.campaign(fthw.Design(network), x, sites="input", kinds=["flip"])
    assert list(map(str, result.faults)) == [
        f"input.{at}.b{bit}:flip" for at in range(4) for bit in range(5)
    ]
    assert np.isnan(result.score).all() and "by request the weight" in result.leaves_out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sites": ["wieght"]}, "wieght"),
        ({"kinds": ["sa2"]}, "sa2"),
        ({"on": "spice"}, "spice"),
        ({"margin": 5}, "between 0 and 1"),
        ({"workers": 0}, "at least 1"),
        ({"workers": 2, "scheduler": "unused"}, "not both"),
        ({"replay": -1}, "replay"),
        ({"scheduler": "nonsense://"}, "cannot reach"),
        ({"on": "serial"}, "no fault port"),
        ({"upsets": 3}, "takes no upsets"),
        ({"upsets": 3, "on": "verilator"}, "takes no upsets"),
        ({"output": "results.xlsx"}, ".csv or .parquet"),
    ],
)
def test_bad_options_are_refused(options, message):
    network, x, _ = job(3, 5)
    with pytest.raises(fthw.FthwError, match=message) as refusal:
        fthw.campaign(fthw.Design(network, fault_slots=0), x, **options)
    assert refusal.value.exit_status == 2


@pytest.mark.parametrize(
    ("on", "options"),
    [
        ("verilator", {"fault_slots": 0}),
        ("cocotb", {"arch": "unrolled"}),
        pytest.param("cocotb", {}, marks=pytest.mark.slow),
        pytest.param("amaranth", {}, marks=pytest.mark.slow),
        pytest.param("verilator", {"protection": "all"}, marks=pytest.mark.slow),
    ],
)
def test_rtl_gives_the_same_table(on, options):
    network, x, y = job(4, 6, sizes=[3, 3, 2], bits=4, task="regression")
    design = fthw.Design(network, lanes=2, **options)
    result, due = fthw.campaign(design, x, y, on=on, replay=True), fthw.campaign(design, x, y)
    assert_same(result, due, exact=False)
    assert result.table().drop("score").equals(due.table().drop("score"))
    check = result.confirmation
    assert result.target == on and check.whole and check.confirmed == len(due)
    assert check.twin == ("fault_slots" in options)


@pytest.mark.slow
def test_every_fault_of_the_digits_mlp_in_verilator(digits):
    train, test = digits
    network = fthw.train(train, hidden=[32], objective="node-faults", seed=0)
    design, x, y = fthw.Design(fthw.quantize(network, train.x)), test.x[:20], test.y[:20]
    assert_same(fthw.campaign(design, x, y, on="verilator"), fthw.campaign(design, x, y))


class TestReplay:
    @pytest.fixture
    def x(self, digits):
        return digits[1].x[:40]

    @pytest.fixture
    def folder(self, digits_mlp, tmp_path):
        return fthw.export(fthw.Design(digits_mlp), tmp_path).parent

    def test_confirms_the_worst_and_a_random_sample(self, folder, x):
        assert fthw.campaign(folder, x).confirmation is None
        check = fthw.campaign(folder, x, replay=60).confirmation
        assert (check.target, check.confirmed, check.worst) == ("verilator", 1000, 500)

    def test_edited_verilog_disagrees(self, folder, x):
        path = folder / "fthw_top.v"
        path.write_text(re.sub(r"(\[21\] = 32'd)\d+", r"\g<1>2139062143", path.read_text()))
        check = fthw.campaign(folder, x, replay=True).confirmation
        assert not check.passed and "in the RTL" in check.first_disagreement
        with pytest.raises(fthw.CheckError, match="with no fault at all"):
            fthw.campaign(folder, x, on="verilator")

    def test_a_wrong_row_is_caught_even_if_rtl_and_emulator_agree(self, folder, x):
        result = fthw.campaign(folder, x)
        wrong = dataclasses.replace(result, failed=np.zeros_like(result.failed))
        assert not result.catalogue.confirm(wrong, 3, 0).passed

    def test_a_campaign_in_rtl_is_held_against_the_emulator(self, folder, x):
        result = fthw.campaign(folder, x[:2], sites=["lane"], on="verilator")
        result.changed[5] += 1
        check = result.catalogue.confirm(result, 3, 0)
        assert check.disagreements == 1 and str(result.faults[5]) in check.first_disagreement

    def test_without_verilator_it_keeps_its_budget_on_icarus(self, folder, x, monkeypatch):
        monkeypatch.setattr(replay.Verilator, "available", lambda: False)
        check = fthw.campaign(folder, x, replay=0.3).confirmation
        assert check.target == "cocotb" and check.passed and 0 < check.checked < 1000
