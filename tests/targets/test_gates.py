import re
from dataclasses import replace

import numpy as np
import pytest

import fthw
from tests.logicsim.designs import design_of
from tests.networks import random_fault_sets, random_inputs


@pytest.mark.parametrize("name", ["mlp", pytest.param("unrolled", marks=pytest.mark.slow)])
def test_the_fault_port_works_in_gates(name):
    design = replace(design_of(name), fault_slots=2)
    codes, results = random_inputs(design.network, 40), []
    for faults in random_fault_sets(design):
        results.append(fthw.run(design, codes=codes, faults=faults, on="gates"))
        assert np.array_equal(results[-1], fthw.run(design, codes=codes, faults=faults)), faults
    assert (np.array(results) != results[0]).any()


def test_the_verilog_in_the_folder_is_what_runs(tmp_path):
    design = design_of("mlp")
    x, path = random_inputs(design.network, 40), fthw.export(design, tmp_path)
    assert fthw.verify(tmp_path, x, on="gates").passed

    path.write_text(re.sub(r"(rows\[1\] = \d+'h)\w+", r"\g<1>77", path.read_text()))
    assert fthw.verify(tmp_path, x, on="gates").mismatches
    with pytest.raises(fthw.CheckError, match="no fault at all"):
        fthw.campaign(tmp_path, x, on="gates")


def test_verification_stops_when_its_time_is_up():
    design = design_of("mlp")
    checked = fthw.verify(design, random_inputs(design.network, 200), on="gates", seconds=1e-9)
    assert checked.passed and 0 < checked.samples < 200


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"net_fault": "s_axis_tvalid:sa0"}, fthw.CheckError, "hang at sample 0"),
        ({"net_fault": "control.m_axis_tlast:sa1"}, fthw.CheckError, "break the output stream"),
        ({"net_fault": "lane9.gate0:sa0"}, fthw.InputError, "no net lane9.gate0"),
        ({"net_fault": "lane0.gate0"}, fthw.InputError, "not a fault on a net"),
        ({"net_fault": "lane0.gate0:flip@5"}, fthw.InputError, "only a flip-flop"),
        ({"net_fault": "rst:sa0", "faults": ["input.0:sa0"]}, fthw.InputError, "not both"),
        ({"faults": ["input.0:sa0"]}, fthw.InputError, "0 fault slots"),
    ],
)
def test_what_cannot_run_is_named(options, error, message):
    design = design_of("mlp")
    with pytest.raises(error, match=message):
        fthw.run(design, codes=random_inputs(design.network, 2), on="gates", **options)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("m_axis_tlast", "last", "no port m_axis_tlast"),
        ("posedge clk", "negedge clk", "timed by clk"),
        ("endmodule", "", "yosys failed"),
    ],
)
def test_verilog_that_was_edited_beyond_use_is_refused(tmp_path, old, new, message):
    design = design_of("mlp")
    path = fthw.export(design, tmp_path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(fthw.ToolError, match=message):
        fthw.verify(tmp_path, random_inputs(design.network, 2), on="gates")
