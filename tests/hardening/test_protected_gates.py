"""What is left of each protection, on the gates and through synthesis."""

import re
from dataclasses import replace

import numpy as np
import pytest

import fthw
from fthw.design.streams import RESET_CYCLES
from fthw.fpga.synthesis import synthesize
from fthw.hardening.assessment import failures
from fthw.hdl.verilog import verilog
from fthw.logicsim.faults import UPSET, NetFaults
from fthw.logicsim.program import Compiled
from fthw.targets.gates import decoded, gate_simulator

OUTSIDE = {"port", "clock", "reset"}
LAST_VOTERS = {
    f"voter_port_{port}"
    for port in ("s_axis_tready", "m_axis_tvalid", "m_axis_tlast", "m_axis_tdata")
}


def harmful(design, x, protection, column):
    found = failures(replace(design, protection=protection), x, gate_samples=12)
    table = found.gates.table()
    return found, table.filter((table[column] > 0) & ~table["site"].is_in(OUTSIDE))


def test_with_triple_only_the_last_voters_ports_clock_and_reset_can_change_an_output(design, x):
    found, left = harmful(design, x, "triple", "changed")
    assert not found.stored.changed.any()
    assert set(left["instance"]) == LAST_VOTERS


def test_with_checksum_what_else_cannot_be_corrected_is_a_voter_and_is_flagged(design, x):
    found, left = harmful(design, x, "checksum control activation", "changed")
    assert not found.stored.changed.any() and set(left["site"]) == {"voter"}
    # A wrong address spoils several lanes at once, and by chance that can look like one.
    addresses = left.filter(left["instance"].cast(str).str.contains("weights|biases"))
    assert addresses["silent"].sum() < 0.02 * addresses["failed"].sum()
    assert (
        set(left.filter(left["silent"] > 0)["instance"]) - {*addresses["instance"]} == LAST_VOTERS
    )


@pytest.mark.parametrize("protection", ["triple", "checksum control activation"])
def test_skipping_the_gates_of_copies_changes_no_sum(design, x, protection):
    design = replace(design, protection=protection)
    whole, part = (failures(design, x, gate_samples=4, copies=each) for each in (True, False))
    assert len(part.gates) < len(whole.gates) / 2
    assert (part.failure_sum, part.silent_sum) == pytest.approx(
        (whole.failure_sum, whole.silent_sum)
    )


def test_detect_leaves_no_silent_failure_inside(design, x):
    found, left = harmful(design, x, "detect", "silent")
    assert left.is_empty() and not found.stored.silent.any()
    assert found.failure_sum > 50 * found.silent_sum > 0


def test_upsets_in_one_copy_of_the_control_after_another_never_add_up(design, x):
    design = replace(design, protection="triple")
    netlist, codes = fthw.gate_netlist(design), design.network.encode(x[:8])
    copies = [
        [net for net in netlist.flip_flops if netlist.scopes[net].partition(".")[0] == name]
        for name in ("control", "control_copy1", "control_copy2")
    ]
    random, machines = np.random.default_rng(0), 400
    nets = np.stack([random.choice(copy, machines) for copy in copies], axis=1)
    cycles = RESET_CYCLES + random.integers(design.interval, size=nets.shape)
    cycles += 3 * design.interval * np.arange(3)
    patches = NetFaults(nets.ravel(), np.full(nets.size, UPSET), cycles.ravel()).patches()
    patches = patches._replace(machine=np.arange(machines).repeat(3))
    run = gate_simulator(design, Compiled(netlist), codes).under(patches)
    assert (decoded(design, run)[0] == design.network.infer(codes)).all()
    assert not run.ending.any() and run.error.any(axis=1).mean() > 0.5


@pytest.mark.parametrize(
    "family", ["ice40", *(pytest.param(f, marks=pytest.mark.slow) for f in ("ecp5", "gowin"))]
)
def test_redundancy_survives_synthesis(design, family):
    def flip_flops(text):
        return synthesize(text, design.name, family, dsp=False).flip_flops

    plain, tripled = verilog(design), verilog(replace(design, protection="triple"))
    assert flip_flops(tripled) >= 3 * flip_flops(plain)
    # Lanes that are fed alike are where Yosys merges copies if it is allowed to.
    lanes = verilog(replace(design, protection="lanes"))
    assert flip_flops(lanes.replace("keep_hierarchy", "unheeded")) < flip_flops(lanes) - 30


def test_every_copy_voter_and_coded_memory_is_marked(design):
    text = verilog(replace(design, protection="all"))
    kept = set(
        re.findall(r'keep_hierarchy = "yes".*\n.*preserve.*\n.*syn_preserve.*\nmodule (\w+)', text)
    )
    top = re.search(r"module fthw_top_core .*?endmodule", text, re.DOTALL)[0]
    instances = {name: module for module, name in re.findall(r"^  (\w+) (\w+) \($", top, re.M)}
    marked = {name for name, module in instances.items() if module in kept}
    assert marked == instances.keys() - {"alarm"}
    assert marked >= {"lane1_copy2", "control_copy1", "weights0", "voter_control_row"}
