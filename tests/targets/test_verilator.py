import dataclasses
import os
import re
import tempfile

import numpy as np
import pytest

import fthw
from fthw.core.formats import Word
from fthw.core.quantized import QuantizedLayer
from fthw.design.emulator import emulate
from fthw.hdl.verilog import verilog
from fthw.targets import verilator_build
from fthw.targets.base import Job
from fthw.targets.registry import open_target, target_class
from tests.networks import random_fault_sets, random_inputs, random_network, wrap_layers


def slow(*values):
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]


def assert_equals_emulator(design, on="verilator"):
    codes = random_inputs(design.network, 6)
    jobs = [Job(codes, design.masks(faults)) for faults in random_fault_sets(design)]
    with open_target(on, design) as target:
        outputs = target.run(jobs)
    for job, got in zip(jobs, outputs, strict=True):
        np.testing.assert_equal(got, emulate(design, *job))
    assert any((got.codes != outputs[0].codes).any() for got in outputs)


@pytest.fixture(scope="module")
def design(digits_mlp):
    return fthw.Design(digits_mlp)


@pytest.fixture(scope="module")
def codes(digits, digits_mlp):
    return digits_mlp.encode(digits[1].x)


def run_edited(design, codes, edit):
    text = edit(verilog(design))
    assert text != verilog(design)
    with open_target("verilator", design, text) as target:
        return target.run([Job(codes, {})])[0].codes


@pytest.mark.parametrize("seed", [1, *slow(*range(2, 14))])
def test_random_networks_under_faults(seed):
    options = [{}, {"lanes": 3}, {"arch": "unrolled"}, {"protection": "weights lanes=1"}][seed % 4]
    assert_equals_emulator(fthw.Design(random_network(seed), fault_slots=1 + seed % 3, **options))


def test_digits_under_faults(design):
    assert_equals_emulator(design)


@pytest.mark.parametrize("on", ["verilator", *slow("cocotb-verilator")])
def test_the_top_byte_of_a_6272_bit_port_arrives(on):
    if on != "verilator" and not target_class(on).available():
        pytest.skip("cocotb needs Verilator 5.036 or later")
    weights, zeros = np.zeros((100, 784), np.int64), np.zeros(100, np.int64)
    weights[[0, 99], [0, 783]] = 1  # and the output port is wider than 2,048 bits too
    network = wrap_layers(
        [QuantizedLayer(weights, None, Word(False, 8), Word(True, 2), zeros, zeros)]
    )
    design = fthw.Design(network, arch="unrolled", fault_slots=0, name="wide__port")
    assert design.input_stream.data_bits == 6272 and design.output_stream.data_bits > 2048
    codes = random_inputs(network, 5)
    codes[:, 783] = [1, 128, 255, 0, 77]
    outputs = fthw.run(design, codes=codes, on=on)
    np.testing.assert_array_equal(outputs[:, [0, 99]], codes[:, [0, 783]])


def test_an_edited_weight_is_what_runs_and_needs_no_compiler(design, codes, monkeypatch):
    fthw.run(design, codes=codes[:1], on="verilator")
    monkeypatch.setattr(verilator_build.Compilation, "_compile", lambda *_: pytest.fail("compiled"))
    outputs = run_edited(
        design, codes, lambda text: re.sub(r"(\[21\] = 32'd)\d+", r"\g<1>2139062143", text)
    )
    assert (outputs != design.network.infer(codes)).any()


@pytest.mark.parametrize(
    ("port", "message"),
    [
        ("m_axis_tvalid", "no output came within"),
        pytest.param("m_axis_tlast", "m_axis_tlast is 0 on beat 10", marks=pytest.mark.slow),
    ],
)
def test_a_broken_stream_fails(design, codes, port, message):
    def tie_low(text):
        tied = f'assign {port} = 0; initial $display("chatter");'
        return re.sub(f"assign {port} = .*", tied, text, count=1)

    with pytest.raises(fthw.CheckError, match=message):
        run_edited(design, codes[:2], tie_low)


def test_a_syntax_error_names_the_line_of_the_users_file(design, codes):
    line = verilog(design).count("\n") + 1
    with pytest.raises(fthw.ToolError, match=rf"could not compile.*:{line}:"):
        run_edited(design, codes[:1], lambda text: text + "module ;\n")


def test_a_time_limit_cuts_the_run_short(design, codes):
    with open_target("verilator", design) as target:
        outputs = target.run([Job(codes, {})] * 500, seconds=0.05)
        [one] = target.run([Job(codes, {})] * 2, seconds=1e-9)
    assert len(one.codes) == 1 and len(outputs) < 500
    np.testing.assert_array_equal(
        outputs[-1].codes, design.network.infer(codes[: len(outputs[-1].codes)])
    )


@pytest.mark.slow
def test_a_waveform_and_a_cold_cache_in_folders_with_spaces(tmp_path, monkeypatch):
    folder = tmp_path / "my project"
    folder.mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    design = fthw.Design(random_network(1))
    x = random_inputs(design.network, 3)
    assert fthw.verify(design, x, on="verilator", waveform=folder / "run.vcd").passed
    assert "m_axis_tdata" in (folder / "run.vcd").read_text()
    assert any(folder.glob("fthw/simulators/*")) and not any(folder.glob("fthw-*"))


def test_a_damaged_program_in_the_cache_is_compiled_again(design, codes):
    with open_target("verilator", design) as target:
        target.run([Job(codes[:1], {})])
        path = target.build()._cached.path
    path.write_bytes(path.read_bytes()[:1000])
    outputs = fthw.run(design, codes=codes[:2], on="verilator")
    np.testing.assert_array_equal(outputs, design.network.infer(codes[:2]))


def test_missing_verilator_says_what_to_install(design, codes, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(fthw.ToolError, match="apt-get install verilator"):
        fthw.run(design, codes=codes[:1], on="verilator")


def test_cocotb_says_that_verilator_is_too_old(design, codes, monkeypatch, tmp_path):
    old = tmp_path / "verilator"
    old.write_text("#!/bin/sh\necho Verilator 5.006 2023-01-22\n")
    old.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    with pytest.raises(fthw.ToolError, match=r"^cocotb needs Verilator 5\.036 .* this is 5\.006"):
        fthw.run(design, codes=codes[:1], on="cocotb-verilator")


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["folded", "unrolled"])
def test_cocotb_on_a_new_verilator(arch):
    if not target_class("cocotb-verilator").available():
        pytest.skip("cocotb needs Verilator 5.036 or later")
    design = dataclasses.replace(fthw.Design(random_network(1)), arch=arch)
    assert_equals_emulator(design, "cocotb-verilator")
