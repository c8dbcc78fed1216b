"""`fthw export`, `verify` and `run`."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fthw

FEW = ("--data", "digits", "--samples", 3)


@pytest.fixture(scope="module")
def exported(digits_mlp, tmp_path_factory):
    return fthw.export(fthw.Design(digits_mlp), tmp_path_factory.mktemp("export")).parent


@pytest.fixture
def out(exported, command):
    return shutil.copytree(exported, Path("my project/out"))


def edit(folder, pattern, replacement):
    text, count = re.subn(pattern, replacement, (folder / "fthw_top.v").read_text(), count=1)
    assert count
    (folder / "fthw_top.v").write_text(text)


def test_export_then_verify_under_faults_with_a_waveform(command, digits_mlp):
    digits_mlp.save("q.fthw")
    assert (
        command("export", "q.fthw", "-o", "my project", "--lanes", 8, "--name", "net").status == 0
    )
    faults = ("--fault", "lane.7.acc.b14:sa1", "--fault", "L0.neuron.3:sa0")
    done = command("verify", "my project", *FEW, *faults, "--waveform", "w.vcd", "--json")
    assert done.status == 0 and done.json["max_error"] > 1
    assert [done.json[key] for key in ("target", "samples", "mismatches")] == ["cocotb", 3, 0]
    assert "m_axis_tdata" in Path("w.vcd").read_text()


def test_it_takes_the_held_out_rows_that_fit_in_the_time(command, out):
    done = command("verify", out, "--data", "digits", "--seconds", 0.3)
    assert done.status == 0
    assert 1 <= int(re.search(r"in (\d+) of 540 held-out rows", done.out)[1]) < 540


def test_without_icarus_it_runs_on_amaranth_and_says_so(command, out, monkeypatch):
    monkeypatch.setenv("PATH", "")
    one = ("verify", out, "--data", "digits", "--samples", 1)
    done = command(*one, "--json", "--waveform", "w.vcd")
    assert done.status == 0 and done.json["target"] == "amaranth" and Path("w.vcd").exists()
    assert command(*one, "--on", "cocotb").refused("Icarus")
    edit(out, r"\) \* \$signed\(", ") + $signed(")
    assert command(*one).status == 1


def test_an_edited_weight_fails_even_where_no_sample_shows_it(command, out):
    # The first pixel is 0 in every image.
    edit(out, r"(rows\[0\] = 32'd)(\d+);", lambda m: f"{m[1]}{int(m[2]) ^ 1};")
    done = command("verify", out, *FEW)
    assert done.status == 1 and "Edited: line" in done.out


def test_wrong_logic_names_the_first_mismatch(command, out):
    edit(out, r"\) \* \$signed\(", ") + $signed(")
    done = command("verify", out, *FEW)
    assert done.status == 1 and "First mismatch: sample 0, output 0" in done.out


@pytest.mark.parametrize(
    ("pattern", "replacement", "status", "words"),
    [
        (r"assign m_axis_tdata = .*;", "assign m_axis_tdata = 'bx;", 1, "m_axis_tdata is X"),
        (r"(rows\[3\] = 32')d\d+;", r"\1hxxxxxxxx;", 1, "m_axis_tdata is"),
        (r"assign m_axis_tvalid = .*;", "", 1, "m_axis_tvalid is Z"),
        (r"\(s_axis_tvalid\)", "(1'b0)", 1, "no output came"),
        (r"assign m_axis_tlast = .*;", "", 1, "m_axis_tlast"),
        (r"endmodule", "", 2, "could not"),
    ],
)
def test_broken_verilog_never_passes(command, out, pattern, replacement, status, words):
    edit(out, pattern, replacement)
    done = command("verify", out, *FEW)
    assert done.status == status and words in done.err.splitlines()[-1]


def test_bad_input_is_one_line(command, out):
    three = [f"--fault=L0.neuron.{number}:sa0" for number in range(3)]
    assert command("verify", out, *FEW, *three).refused("3 word", "2 fault slots")
    assert command("verify", out, *FEW, "--fault", "L0.neuron.32:sa0").refused("no site")
    assert command("verify", "nowhere", *FEW).refused("nowhere")
    assert command("verify", out).refused("--data")
    np.savez("narrow.npz", x=np.zeros((4, 7)), y=np.zeros(4, int))
    assert command("verify", out, "--data", "narrow.npz").refused("64", "7")
    np.savez("nan.npz", x=np.full((4, 64), np.nan), y=np.zeros(4, int))
    assert command("run", out, "--data", "nan.npz").refused("NaN")
    Path("cut.fthw").write_bytes((out / "model.fthw").read_bytes()[:-100])
    assert command("export", "cut.fthw", "-o", "new").refused("truncated")
    assert not Path("new").exists()


def test_run_replays_a_fault_on_its_witness(command, out, digits):
    result = fthw.campaign(out, digits[1].x, sites=["bias"])
    worst = int(result.failed.argmax())
    fault = ("--data", "digits", "--fault", result.faults[worst], "--json")
    assert command("run", out, *fault).json["failed"] == result.failed[worst] > 0
    done = command("run", out, *fault, "--sample", result.witness[worst], "--on", "cocotb")
    assert (done.json["samples"], done.json["failed"]) == (1, 1)


def test_help_loads_nothing_heavy():
    script = "from fthw.cli.main import main\ntry: main(['--help'])\nfinally: print(*sys.modules)"
    shown = subprocess.run(
        [sys.executable, "-c", f"import sys\n{script}"], capture_output=True, text=True
    )
    assert "verify" in shown.stdout
    assert not {"numpy", "torch", "numba", "amaranth"} & set(shown.stdout.split())
