import logging

import numpy as np
import polars as pl
import pytest

import fthw
from fthw.campaigns.injector import Counts
from fthw.design.judge import Judge
from tests.logicsim.designs import design_of
from tests.networks import random_inputs
from tests.results import assert_same

SAMPLES = 40  # a whole run, and a short one


def job(name):
    design = design_of(name)
    x = random_inputs(design.network, SAMPLES)
    return {"design": design, "x": x, "y": design.network.predict(x[::-1]), "on": "gates"}


def row(result, fault):
    return result.table().row(by_predicate=pl.col("fault") == fault, named=True)


@pytest.fixture(scope="module")
def mlp():
    return fthw.campaign(**job("mlp"), upsets=100)


def test_every_net_is_listed_stuck_at_both_values(mlp):
    names = fthw.gate_netlist(design_of("mlp")).names
    stuck = [fault for fault in mlp.faults if "@" not in fault]
    assert sorted(stuck) == sorted(f"{name}:sa{value}" for name in names for value in (0, 1))
    assert len(set(mlp.faults)) == len(stuck) + 100
    assert {"control", "lane 0", "lane 1", "activation"} <= set(mlp.summary("block")["block"])


@pytest.mark.parametrize("name", ["mlp", "rbf", "unrolled"])
def test_rows_equal_each_fault_run_by_itself(name):
    options, seen = job(name), set()
    design, result = options["design"], fthw.campaign(**options, upsets=200)
    judge = Judge.of(design.network, options["x"], options["y"])
    for found in result.table().sample(60, seed=0).iter_rows(named=True):
        seen.add(found["outcome"])
        try:
            outputs = fthw.run(design, options["x"], on="gates", net_fault=found["fault"])
        except fthw.CheckError as error:
            assert found["hang" if "hang" in str(error) else "broken stream"] > 0
            assert found["witness"] <= int(str(error).split()[-1])
            continue
        changed, failed, _, witness, _ = (column[0] for column in judge.tally(outputs[None]))
        assert (found["changed"], found["failed"], found["witness"]) == (changed, failed, witness)
        assert found["score"] == pytest.approx(judge.scores(outputs).mean())
    assert {"masked", "decision changed"} <= seen


def test_a_lane_register_stuck_in_gates_is_the_word_fault():
    options = job("rbf")
    gates, words = fthw.campaign(**options), fthw.campaign(**options | {"on": "emulator"})
    for fault in ("b1:sa0", "b1:sa1", "b4:sa1"):
        got, due = row(gates, f"lane0.acc.{fault}"), row(words, f"lane.0.acc.{fault}")
        assert due["changed"] and got["score"] == pytest.approx(due["score"])
        assert all(got[name] == due[name] for name in ("changed", "failed", "witness"))


def test_lost_samples_fail(mlp):
    for fault, outcome in [
        ("clk:sa1", "hang"),
        ("rst:sa1", "hang"),
        ("control.m_axis_tlast:sa1", "broken stream"),
    ]:
        found = row(mlp, fault)
        assert found["outcome"] == outcome and found["witness"] == 0
        assert found[outcome] == found["failed"] == found["changed"] == SAMPLES
        assert found["score"] == pytest.approx(0)
    assert row(mlp, "rst:sa0")["outcome"] == "masked"


def test_faults_that_spare_the_first_sample_are_found(mlp):
    late = mlp.table().filter(pl.col("hang") > 0, pl.col("witness") > 0, pl.col("kind") != "flip")
    assert len(late) and (late["failed"] < SAMPLES).all()


def test_protection_masks_and_flags_the_faults_of_its_copies(mlp):
    result = fthw.campaign(**job("protected"), sites=["lane", "control", "activation"])
    assert not result.changed.any()
    assert row(result, "lane0_copy1.acc.b0:sa1")["flagged"] > SAMPLES // 2
    assert set(result.table()["site"]) == {"lane", "control", "activation"}
    assert not mlp.signals


def test_kinds_and_seeds_choose_faults(mlp):
    ones = fthw.campaign(**job("mlp"), kinds=["sa1"], sites="control")
    due = mlp.table().filter(kind="sa1", site="control")
    assert ones.table().sort("fault").equals(due.sort("fault"))

    same, other = (fthw.campaign(**job("mlp"), kinds=[], upsets=100, seed=seed) for seed in (0, 1))
    assert set(same.faults) <= set(mlp.faults) and not set(other.faults) <= set(mlp.faults)


def test_sampled_faults_have_the_same_rows(mlp):
    part = fthw.campaign(**job("mlp"), upsets=100, margin=0.2)
    assert len(part) < len(mlp)
    assert np.array_equal(part.failed, mlp.failed[part.sampling.places])


def test_a_campaign_cut_short_resumes(mlp, tmp_path, monkeypatch, caplog):
    options = job("mlp") | {"upsets": 100, "checkpoints": tmp_path, "workers": 1}
    calls = iter(range(100))

    def interrupted(arrays, of=Counts.of):
        if next(calls) == 3:
            raise KeyboardInterrupt
        return of(arrays)

    monkeypatch.setattr(Counts, "of", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fthw.campaign(**options)
    with caplog.at_level(logging.INFO, "fthw"):
        assert_same(fthw.campaign(**options), mlp)
    assert "Resuming" in caplog.text


def test_dask_workers_need_no_yosys(mlp, monkeypatch):
    from distributed import LocalCluster

    from fthw.campaigns.gates import injector as gates

    calls, synthesize = [], gates.synthesize_shipped
    monkeypatch.setattr(gates, "synthesize_shipped", lambda *a: calls.append(a) or synthesize(*a))
    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, processes=False, **loopback) as local:
        result = fthw.campaign(**job("mlp"), upsets=100, scheduler=local.scheduler_address)
    assert_same(result, mlp)
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sites": ["weight"]}, "one of .*control.*not 'weight'"),
        ({"kinds": ["flip"]}, "sa0, sa1"),
        ({"upsets": -1}, "upsets must be"),
        ({"kinds": []}, "no such faults"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(fthw.InputError, match=message):
        fthw.campaign(**job("mlp"), **options)


def test_the_command_writes_the_same_results(command, mlp):
    options = job("mlp")
    fthw.export(options["design"], "my project")
    np.savez("data.npz", x=options["x"], y=options["y"])
    arguments = ["--data", "data.npz", "--on", "gates", "--upsets", 100, "-o", "gates.csv"]
    facts = command("faults", "my project", *arguments, "--json").json
    assert facts["failure_sum"] == mlp.failure_sum and facts["outcomes"]["hang"]
    assert "generic gates" in facts["leaves_out"]
    assert_same(fthw.load_results("gates.csv"), mlp)
