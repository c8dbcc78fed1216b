"""rtl/ and sim/."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cocotb_tools.check_results import get_results

import fthw
from scripts.regenerate_rtl import RTL, regenerate


def test_rtl_is_current(tmp_path):
    regenerate(tmp_path)
    fresh = sorted(tmp_path.glob("*/*"))
    assert len(fresh) == 8
    for path in fresh:
        assert path.read_bytes() == (RTL / path.relative_to(tmp_path)).read_bytes(), (
            "run `make rtl`"
        )


@pytest.mark.parametrize(
    ("name", "data", "low", "high"),
    [("digits_mlp", "digits", 0.95, 1), ("sinc_rbf", "sinc", 0, 0.02)],
)
def test_saved_models_of_format_1_open_whole(name, data, low, high):
    model, (_, test) = fthw.load(RTL / name / "model.fthw"), fthw.load_data(data).split()
    assert low < model.score(test.x, test.y) < high
    assert low < model.source.score(test.x, test.y) < high


def test_the_example_bench_passes(tmp_path):
    for folder in ("rtl", "sim"):
        shutil.copytree(
            RTL.parent / folder, tmp_path / folder, ignore=shutil.ignore_patterns("sim_build")
        )
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    subprocess.run(["make", "-C", tmp_path / "sim"], env=os.environ | {"PATH": path}, check=True)
    assert get_results(tmp_path / "sim" / "results.xml") == (3, 0)


@pytest.mark.slow
def test_the_firmware_example_finds_the_leaks_before_and_after_new_weights():
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    script = RTL.parent / "sim" / "firmware" / "run.sh"
    printed = subprocess.check_output([script], env=os.environ | {"PATH": path}, text=True)
    assert printed.splitlines()[-4:] == [
        "new pump: leak in 10 of 200 samples",
        "refused a damaged update",
        "worn pump, old weights: leak in 200 of 200 samples",
        "worn pump, new weights: leak in 10 of 200 samples",
    ]
