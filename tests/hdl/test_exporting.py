import json
import re
import subprocess
import sys

import numpy as np
import pytest

import fthw
from tests.networks import random_inputs, random_network


@pytest.fixture(scope="module")
def design():
    return fthw.Design(random_network(2, sizes=[6, 5, 3], bits=8), lanes=3, protection="weights=2")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_another_process_exports_the_same_bytes(design, tmp_path):
    fthw.export(design, tmp_path / "first")
    script = "import fthw; fthw.export(fthw.load_design('first'), 'second')"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert contents(tmp_path / "first") == contents(tmp_path / "second")
    assert not re.search(r"\.py|site-packages", (tmp_path / "first/fthw_top.v").read_text())


def test_the_bench_runs_without_fthw_and_fails_wrong_verilog(design, tmp_path):
    folder = tmp_path / "my project"
    path = fthw.export(design, folder)
    assert "import fthw" not in (folder / "bench.py").read_text()

    def bench():
        return subprocess.run([sys.executable, folder / "bench.py"], capture_output=True).returncode

    assert bench() == 0
    path.write_text(path.read_text().replace(") * $signed(", ") + $signed("))
    assert bench() == 1


def test_the_manifest_is_enough_to_encode_inputs_and_address_sites(digits, digits_mlp, tmp_path):
    design, x = fthw.Design(digits_mlp, lanes=3), digits[1].x
    fthw.export(design, tmp_path)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    offset, scale, frac = (np.array(manifest["input"][key]) for key in ("offset", "scale", "frac"))
    word = digits_mlp.input_word
    codes = np.clip(np.floor((x - offset) / scale * 2.0**frac + 0.5), word.min, word.max)
    np.testing.assert_array_equal(codes, digits_mlp.encode(x))

    faults = manifest["faults"]
    bank = next(each["bank"] for each in faults["banks"] if each["site"] == "L0.weight.{}.{}")
    fields = {"bank": bank, "turn": 29 // 3, "lane": 29 % 3, "index": 17}
    address = sum(value << faults["fields"][name]["lsb"] for name, value in fields.items())
    assert address == design.address(design.sites.find("L0.weight.29.17"))
    header = re.search(r"module fthw_top \((.*?)\n\);", (tmp_path / "fthw_top.v").read_text(), re.S)
    assert set(re.findall(r"put +wire (?:\S+ )?(\w+)", header[1])) == set(manifest["ports"])


def test_the_design_to_ship_has_no_fault_logic(design, tmp_path):
    text = fthw.export(fthw.Design(design.network, fault_slots=0), tmp_path).read_text()
    assert not re.search("fault_|faulted|slot|_hit", text)


@pytest.mark.parametrize("name", ["input", "do", "module"])
def test_a_keyword_is_refused_as_a_name(design, name, tmp_path):
    with pytest.raises(fthw.InputError, match="keyword"):
        fthw.export(fthw.Design(design.network, name=name), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_only_an_earlier_export_is_replaced(design, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    fthw.export(design, tmp_path)
    fthw.export(fthw.Design(design.network, lanes=2), tmp_path)
    assert fthw.load_design(tmp_path).lanes == 2 and (tmp_path / "notes.txt").read_text() == "mine"

    (tmp_path / "bench.py").write_text("# my own checks")
    with pytest.raises(fthw.InputError, match="as an earlier export wrote it"):
        fthw.export(design, tmp_path)
    assert fthw.load_design(tmp_path).lanes == 2

    for name in ("bench.py", "manifest.json", "model.fthw"):
        folder = tmp_path / f"with {name}"
        folder.mkdir()
        (folder / name).write_text("{}")
        with pytest.raises(fthw.InputError, match=name):
            fthw.export(design, folder)
        assert contents(folder) == {name: b"{}"}


def test_a_new_name_takes_the_old_verilog_away_unless_it_was_edited(design, tmp_path):
    first = fthw.export(design, tmp_path)
    (tmp_path / "my copy.v").write_bytes(first.read_bytes())
    second = fthw.export(fthw.Design(design.network, name="second"), tmp_path)
    assert {path.name for path in tmp_path.glob("*.v")} == {"my copy.v", "second.v"}
    assert not list(tmp_path.glob("fthw_top.*"))

    second.write_text("// mine now")
    fthw.export(design, tmp_path)
    assert first.exists() and second.read_text() == "// mine now"


def test_a_folder_runs_like_its_design_and_refuses_a_swapped_model(design, tmp_path):
    fthw.export(design, tmp_path)
    codes = random_inputs(design.network, 3)
    np.testing.assert_array_equal(fthw.run(tmp_path, codes=codes), fthw.run(design, codes=codes))
    random_network(3).save(tmp_path / "model.fthw")
    with pytest.raises(fthw.InputError, match="changed since the export"):
        fthw.load_design(tmp_path)


@pytest.mark.parametrize("target", ["cocotb", "verilator"])
def test_a_long_memory_comes_in_short_blocks_and_holds_the_same(target, tmp_path):
    design = fthw.Design(random_network(0, sizes=[130, 8], bits=8), lanes=1, fault_slots=0)
    assert fthw.export(design, tmp_path).read_text().count("initial begin") > 130 * 8 / 32
    codes = random_inputs(design.network, 2)
    outputs = fthw.run(tmp_path, codes=codes, on=target)
    np.testing.assert_array_equal(outputs, fthw.run(design, codes=codes))
