"""A figure is about the files and the task that it names, and no file of the user's is lost."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from torch import nn

import fthw
from tests.networks import random_inputs, random_network

DATA = ("--data", "x.npy")
QUICK_REPORT = ("report", "out", *DATA, "--trials", 20, "--neurons", 0, "--json")


@pytest.fixture
def design(command):
    network = random_network(5, sizes=[4, 5, 3], bits=6, task="classification", radial=False)
    fthw.export(design := fthw.Design(network, lanes=2), "out")
    np.save("x.npy", random_inputs(network, 20))
    return design


def edit(path, change):
    Path(path).write_text(change(Path(path).read_text()))


@pytest.mark.parametrize(
    "line",
    [
        ("faults", "out", *DATA, "--no-replay"),
        ("sweep", "out", *DATA),
        ("worst", "out", *DATA),
        ("vectors", "out", *DATA),
        ("certify", "out", *DATA),
        ("harden", "out", *DATA, "-o", "hard"),
        (*QUICK_REPORT, "--seconds", 0),
    ],
    ids=lambda line: line[0],
)
def test_work_that_runs_no_verilog_refuses_an_edited_file(design, command, line):
    edit("out/fthw_top.v", lambda text: text[:2000])
    assert command(*line).refused("fthw_top.v has changed")


@pytest.mark.parametrize("hashed", [True, False], ids=["current", "version 1"])
@pytest.mark.parametrize("option", [{"lanes": 1}, {"fault_slots": 1}, {"protection": "control"}])
def test_an_edited_manifest_is_refused(design, command, option, hashed):
    manifest = json.loads(Path("out/manifest.json").read_text())
    manifest["design"] |= option
    if not hashed:
        del manifest["sha256"]["design"]
    Path("out/manifest.json").write_text(json.dumps(manifest))
    assert command("run", "out", *DATA).refused("manifest.json was edited")


def test_a_truncated_manifest_is_named(design, command):
    edit("out/manifest.json", lambda text: text[:300])
    assert command("run", "out", *DATA).refused("manifest.json is truncated")
    assert command("export", "out/model.fthw", "-o", "out").refused("manifest.json is truncated")


def test_results_vouch_only_for_their_own_verilog(design, command):
    command("faults", "out", *DATA, "--replay", 0.1, "-o", "all.csv")
    edit("out/fthw_top.v", lambda text: text + "// changed\n")
    assert command(*QUICK_REPORT, "--results", "all.csv").refused("other Verilog")


@pytest.mark.parametrize("part", [("--sites", "bias"), ("--kinds", "sa0,flip")])
def test_a_partial_campaign_is_not_the_verdict(design, command, part):
    command("faults", "out", *DATA, "--no-replay", *part, "-o", "part.csv")
    done = command(*QUICK_REPORT, "--results", "part.csv", "--seconds", 0)
    assert done.json["failure_sum"] == fthw.campaign(design, np.load("x.npy")).failure_sum


def test_upsets_are_kept_out_of_the_sum(design, command):
    options = {"on": "gates", "sites": ["control"]}
    stuck = fthw.campaign(design, np.load("x.npy")[:4], **options)
    fthw.campaign(design, np.load("x.npy")[:4], **options, upsets=300, output="both.csv")
    both = fthw.load_results("both.csv")
    assert both.failure_sum == stuck.failure_sum == both.summary("site")["failure_sum"].sum()
    assert stuck.upset_failures is None and both.upset_failures > 0


def test_exporting_another_design_removes_the_old_bitstream(design, command):
    from fthw.hdl.frames import identity

    built = identity(Path("out/fthw_top.v").read_text()).hex()
    facts = {"fthw": "0.1.0", "bitstream": "icebreaker.bin", "identity": built}
    Path("out/icebreaker.json").write_text(json.dumps(facts))
    for name in ("icebreaker.bin", "icebreaker.log", "mine.bin"):
        Path("out", name).touch()
    fthw.export(design, "out")
    assert Path("out/icebreaker.bin").exists()
    fthw.export(fthw.Design(design.network, lanes=1), "out")
    assert not list(Path("out").glob("icebreaker*")) and Path("out/mine.bin").exists()


def test_files_with_the_users_work_in_them_are_kept(design, command):
    faults = ("faults", "out", *DATA, "--no-replay", "-o", "all.csv")
    assert command(*faults).status == command(*faults).status == 0
    pl.read_csv("all.csv").with_columns(reviewed=True).write_csv("all.csv")
    assert command(*faults).refused("left as it is")
    verify = ("verify", "out", *DATA, "--samples", 1, "--on", "amaranth", "--waveform", "w.vcd")
    assert command(*verify).status == command(*verify).status == 0
    Path("w.vcd").write_text("$date today $end\n")
    assert command(*verify).refused("left as it is")


def test_a_failed_parquet_write_is_one_line(design, command, monkeypatch):
    write = Path.write_bytes
    full = {".parquet": Path("/dev/full")}
    monkeypatch.setattr(Path, "write_bytes", lambda at, data: write(full.get(at.suffix, at), data))
    done = command("faults", "out", *DATA, "--no-replay", "-o", "all.parquet")
    assert done.refused("all.parquet", "No space") and not Path("all.parquet").exists()


def test_a_port_is_no_name_for_a_module(design, command):
    assert command("export", "out/model.fthw", "-o", "other", "--name", "clk").refused("ports")


def test_output_survives_a_legacy_code_page(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    done = subprocess.run([sys.executable, "-m", "fthw", "noise"], capture_output=True)
    assert done.returncode == 0 and b"S_b" in done.stdout


def test_a_controller_is_never_judged_as_a_classifier(command):
    module = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2))
    np.save("x.npy", x := np.random.default_rng(0).uniform(-1, 1, (40, 4)))
    unsaid, said = (
        fthw.quantize(fthw.from_torch(module, task=task), x, bits=8)
        for task in (None, "regression")
    )
    fthw.export(fthw.Design(unsaid), "out")
    for name in ("faults", "run", "sweep", "worst", "certify", "report"):
        assert command(name, "out", *DATA).refused("--task"), name
    done = command("faults", "out", *DATA, "--no-replay", "--task", "regression", "--json")
    right = fthw.campaign(fthw.Design(said), x).failure_sum
    assert done.json["metric"] == "mse" and done.json["failure_sum"] == pytest.approx(right, 0.1)
    assert fthw.campaign("out", x, tolerance=0.1).metric == "mse"
    verified = command("verify", "out", *DATA, "--samples", 1, "--on", "amaranth", "--json")
    assert verified.status == 0 and verified.json["agreement"] is None


def test_two_settings_of_an_objective_are_both_compared_and_the_seed_counts():
    class Shrink(fthw.Objective):
        def __init__(self, factor):
            self.factor = factor

        def hidden(self, values, layer, batch):
            return values * self.factor

    data = fthw.load_data("sinc")
    small = {"seeds": 1, "hidden": [4], "steps": 25, "trials": 20, "faults": {"dead-nodes": [0.1]}}
    both = fthw.compare(data, [Shrink(1), Shrink(0.5)], **small)
    assert [entry.objective for entry in both.entries] == ["Shrink:factor=1", "Shrink:factor=0.5"]
    later = fthw.compare(data, [Shrink(1)], seed=5, **small)
    assert later.rows()[0]["seed"] == 5 and later.entries[0].clean != both.entries[0].clean


RELEASED = Path(__file__).parents[1] / "released/v1"


def test_files_of_format_1_give_the_answers_that_they_gave(command):
    """They were written, with expected.json, by the release of format version 1."""
    shutil.copytree(RELEASED, ".", dirs_exist_ok=True)
    expected, data = json.loads(Path("expected.json").read_text()), fthw.load_data("sinc")
    for name, outputs in expected["forward"].items():
        np.testing.assert_allclose(fthw.load(name).forward(data.x[:8]), outputs, rtol=1e-12)
    assert command("eval", "float.fthw", "--data", "sinc", "--json").json["mse"] == pytest.approx(
        expected["held_out_mse"]
    )
    result = fthw.load_results("faults.parquet")
    assert (len(result), result.failure_sum) == (expected["faults"], expected["failure_sum"])
    again = fthw.campaign("design", data.x[:8], data.y[:8], replay=0.2)
    assert again.failed.tolist() == result.failed.tolist() and again.confirmation.passed
    for on in ("emulator", "cocotb", "verilator"):
        codes = fthw.run("design", data.x[:8], faults=expected["fault"], on=on)
        assert codes.tolist() == expected["codes"]
    assert command("vectors", "design", "--check", "vectors.csv", "--on", "cocotb").status == 0
    assert command("export", "design/model.fthw", "-o", "design").status == 0
