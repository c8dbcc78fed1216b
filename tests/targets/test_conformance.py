"""Every target gives the emulator's codes and flags, and refuses hardware that breaks the rules."""

import re

import numpy as np
import pytest

import fthw
from fthw.design.emulator import emulate
from fthw.hdl.verilog import verilog
from fthw.targets.base import Job
from fthw.targets.registry import TARGETS, open_target, target_class
from tests.board import SimulatedBoard
from tests.networks import random_fault_sets, random_inputs, random_network

SIMULATORS = ["cocotb", "cocotb-verilator", "verilator", "gates"]


@pytest.fixture(scope="module")
def design():
    network = random_network(5, sizes=[3, 3, 2], bits=4, task="classification", radial=False)
    return fthw.Design(network, lanes=2, fault_slots=1, protection="activation lanes=1 weights=2")


@pytest.fixture
def name(request):
    if not target_class(request.param).available():
        pytest.skip(f"{request.param} is not installed")
    return request.param


@pytest.mark.parametrize("name", TARGETS, indirect=True)
def test_codes_and_flags_equal_the_emulators(name, design, request):
    options = request.getfixturevalue("board") if name == "serial" else {}
    sets = [*random_fault_sets(design, several=0)[:: 3 if name in ("serial", "netlist") else 1], []]
    jobs = [Job(random_inputs(design.network, 3, at), design.masks(x)) for at, x in enumerate(sets)]
    with open_target(name, design, **options) as target:
        found = target.run(jobs)
        [first] = target.run(jobs[:1] * 2, seconds=1e-9)[:1]
    for job, outputs in zip(jobs, found, strict=True):
        np.testing.assert_equal(outputs, emulate(design, *job))
    assert {each.error for each in found} == {False, True} and not found[-1].error
    np.testing.assert_array_equal(first.codes, found[0].codes[: len(first.codes)])


@pytest.fixture
def board(design, tmp_path):
    with SimulatedBoard(design, tmp_path) as board:
        yield {"port": board.port, "baud": board.baud, "timeout": 60}


@pytest.mark.parametrize("name", SIMULATORS, indirect=True)
@pytest.mark.parametrize(
    ("port", "value"),
    [("m_axis_tvalid", "1'b0"), ("m_axis_tlast", "1'b1"), ("s_axis_tready", "1'b0")],
)
def test_a_hang_or_a_wrong_tlast_is_a_failure(name, design, port, value):
    text, count = re.subn(rf"assign {port} = .*", f"assign {port} = {value};", verilog(design))
    with open_target(name, design, text) as target, pytest.raises(fthw.CheckError):
        target.run([Job(random_inputs(design.network, 2), {})])
    assert count == 1


@pytest.mark.parametrize("name", SIMULATORS, indirect=True)
@pytest.mark.parametrize("port", ["m_axis_tready", "s_axis_tvalid"])
def test_a_design_that_ignores_a_handshake_is_found_out(name, design, port):
    text, count = re.subn(rf"(\.\w+puts_\w+)\({port}\)", r"\1(1'b1)", verilog(design))
    job = Job(random_inputs(design.network, 30), {})
    with (
        open_target(name, design, text) as target,
        pytest.raises((fthw.CheckError, AssertionError)),
    ):
        np.testing.assert_array_equal(target.run([job])[0].codes, emulate(design, *job).codes)
    assert count == 1


def test_run_gives_the_flags_on_request(design):
    x = random_inputs(design.network, 4)
    outputs = fthw.run(design, x, faults="L0.weight.0.0.b3:flip", on="cocotb", flags=True)
    assert outputs.corrected.all() and outputs.error and not outputs.untrusted.any()
    np.testing.assert_array_equal(outputs.codes, fthw.run(design, x))
