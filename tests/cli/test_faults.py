import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import fthw
from fthw.campaigns.running import Execution
from tests.results import assert_same

SOME = ("faults", "my project", "--data", "digits", "--samples", 50)
QUICK = (*SOME, "--no-replay")

# The command, with chunks slow enough to be caught between.
SLOWED = """
import signal, sys, time
from fthw.campaigns import checkpoints
from fthw.campaigns.words.fast.engine import Engine
from fthw.cli.main import main

signal.signal(signal.SIGINT, signal.default_int_handler)
checkpoints.SAVE_SECONDS, tally = 0, Engine.tally
Engine.tally = lambda *arguments: time.sleep(0.5) or tally(*arguments)
sys.exit(main(sys.argv[1:]))
"""


@pytest.fixture(autouse=True)
def design(command, digits_mlp):
    fthw.export(design := fthw.Design(digits_mlp), "my project")
    return design


@pytest.fixture
def due(design, digits):
    return fthw.campaign(design, digits[1].x[:50], digits[1].y[:50])


def test_the_headline_the_tables_and_the_file(command, due):
    done = command(*SOME, "-o", "all.csv", "--top", 3, "--by", "lane")
    assert done.status == 0
    assert done.out.startswith(f"failure_sum {due.failure_sum:.3f}: {len(due):,} faults on 50 held")
    for site, total, worst in due.summary().select("site", "failure_sum", "worst").rows():
        assert re.search(rf"^{site} .* {total:.3f}  {worst} ", done.out, re.MULTILINE)
    ranked = re.findall(r"^(\S+) +decision changed +\d", done.out, re.MULTILINE)
    assert ranked == [str(due.faults[at]) for at in due.ranking(3)]
    assert re.search(r"Confirmed [\d,]+ faults in RTL on verilator", done.out)
    assert "leave out activation tables" in done.out
    assert_same(fthw.load_results("all.csv"), due)

    worst, witness = due.faults[due.worst], due.witness[due.worst]
    shown = command("run", *SOME[1:], "--fault", worst, "--sample", witness, "--json")
    assert shown.json["failed"] == 1


def test_json(command, due):
    facts = command(*QUICK, "--by", "layer,bit", "--json").json
    assert (facts["faults"], facts["samples"]) == (len(due), 50)
    assert facts["failure_sum"] == due.failure_sum and facts["confirmation"] is None
    assert facts["worst"]["fault"] == str(due.faults[due.worst])
    assert sum(facts["outcomes"].values()) == len(due)
    assert facts["by"]["layer,bit"] == due.summary("layer", "bit").to_dicts()


def test_limits_are_a_gate(command, due):
    worst = due.failed.max() / 50
    assert command(*QUICK, "--max-failure-sum", due.failure_sum, "--max-worst", worst).status == 0
    done = command(*QUICK, "--max-failure-sum", due.failure_sum - 0.01, "-o", "kept.parquet")
    assert done.status == 1 and "FAIL: failure_sum is" in done.out and Path("kept.parquet").exists()
    done = command(*QUICK, "--max-worst", worst - 0.01)
    assert done.status == 1 and f"FAIL: {due.faults[due.worst]} fails" in done.out


def test_a_sampled_sum_must_keep_the_limit_with_its_whole_interval(command):
    facts = command(*QUICK, "--margin", 0.1, "--json").json
    assert facts["faults"] < facts["population"]
    done = command(*QUICK, "--margin", 0.1, "--max-failure-sum", facts["failure_sum"])
    assert done.status == 1 and "95% interval" in done.out


def test_a_disagreement_is_exit_1(command):
    path = Path("my project/fthw_top.v")
    path.write_text(re.sub(r"(\[21\] = 32'd)\d+", r"\g<1>2139062143", path.read_text()))
    done = command(*SOME)
    assert done.status == 1 and "disagree in RTL on verilator" in done.out


@pytest.mark.slow
def test_a_design_to_ship_is_confirmed_in_a_twin(command, digits_mlp):
    fthw.export(fthw.Design(digits_mlp, fault_slots=0), "my project")
    done = command(*SOME)
    assert done.status == 0 and "in a twin with a fault port" in done.out


@pytest.mark.parametrize(
    ("options", "word"),
    [
        (["-o", "mine.csv"], "left as it is"),
        (["-o", "mine.csv/results.csv"], "not a folder"),
        (["-o", "results.txt"], ".parquet"),
        (["--by", "colour"], "colour"),
        (["--sites", "weights"], "weights"),
        (["--tolerance", "0.1"], "regression"),
        (["--margin", "5"], "between 0 and 1"),
        (["--margin", "0.1", "--max-worst", "0.5"], "every fault"),
        (["--max-worst", "50"], "share"),
        (["--max-failure-sum", "nan"], "0 or more"),
    ],
)
def test_bad_input_is_refused_before_any_work(command, monkeypatch, options, word):
    monkeypatch.setattr(Execution, "run", lambda *_: pytest.fail("it started"))
    Path("mine.csv").write_text("a,b\n1,2\n")
    done = command(*SOME, *options)
    assert done.status == 2 and word in done.err.splitlines()[-1]
    assert Path("mine.csv").read_text() == "a,b\n1,2\n"


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_by_default_a_stopped_run_resumes(command, due, tmp_path, monkeypatch, stop, status):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    folder, arguments = tmp_path / "cache/fthw/checkpoints", [*map(str, QUICK), "-o", "all.csv"]
    with subprocess.Popen([sys.executable, "-c", SLOWED, *arguments, "--workers", "1"]) as process:
        while process.poll() is None and not any(folder.glob("[!.]*")):
            time.sleep(0.02)
        process.send_signal(stop)
    assert process.returncode == status and not Path("all.csv").exists()

    done = command(*arguments)
    assert done.status == 0 and "Resuming" in done.err and not any(folder.iterdir())
    assert_same(fthw.load_results("all.csv"), due)
