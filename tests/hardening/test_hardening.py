import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import fthw
from fthw.core.balance import in_turns
from fthw.fpga.synthesis import synthesize
from fthw.hardening.assessment import assess, size_of
from fthw.hdl.verilog import verilog
from tests.networks import random_inputs, random_network


@pytest.fixture(scope="module")
def design():
    network = random_network(4, sizes=[12, 6, 3], bits=4, task="classification", radial=False)
    return fthw.Design(network, lanes=2, fault_slots=0)


@pytest.fixture(scope="module")
def x(design):
    drawn = random_inputs(design.network, 400)
    return drawn[in_turns(design.network.predict(drawn))[:32]]


@pytest.mark.parametrize(
    ("protection", "addresses"), [("triple", set()), ("all", {"control_row", "control_turn3"})]
)
def test_only_last_voters_ports_clock_and_reset_can_change_an_output(
    design, x, protection, addresses
):
    assessed = assess(replace(design, protection=protection), x)
    assert not assessed.stored.changed.any()
    table = assessed.gates.table()
    harmful = table.filter(table["changed"] > 0)
    assert set(harmful["site"]) <= {"voter", "port", "clock", "reset"}
    outputs = {"control_s_axis_tready", "control_m_axis_tvalid", "control_m_axis_tlast"}
    voters = {name.removeprefix("voter_") for name in harmful["instance"] if "voter" in name}
    assert voters == outputs | {"activation_m_axis_tdata"} | addresses
    assert (table.filter(table["site"] == "lane")["flagged"] > 0).mean() > 0.5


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
    top = text[: text.index("endmodule")]
    instances = {name: module for module, name in re.findall(r"^  (\w+) (\w+) \($", top, re.M)}
    marked = {name for name, module in instances.items() if module in kept}
    assert marked == instances.keys() - {"alarm"}
    assert marked >= {"lane1_copy2", "control_copy1", "weights0", "voter_control_row"}


def test_the_choice_keeps_to_its_budget_and_pays(design, x):
    result = fthw.harden(replace(design, protection="weights"), x, budget=1.2)
    assert not result.before.design.protection
    assert 0.6 < size_of(result.design).area / size_of(design).area - 1 <= 1.2
    assert result.failure_sum_after < 0.75 * result.failure_sum_before
    unseen = np.sort(np.argsort(design.network.predict(x), kind="stable")[1::2])
    assert result.failure_sum_before == assess(design, x[unseen]).failure_sum
    assert not fthw.harden(design, x, budget=0).design.protection


def test_the_command_meets_a_limit_or_fails(command, design, x):
    fthw.export(replace(design, fault_slots=1), "plain")
    np.save("x.npy", x)
    arguments = ("harden", "plain", "--data", "x.npy", "-o", "my project")
    limit = assess(design, x).failure_sum / 3
    done = command(*arguments, "--limit", limit, "--json")
    assert done.status == 0
    assert done.json["failure_sum_after"] <= limit < done.json["failure_sum_before"]
    assert str(fthw.load_design("my project").protection) == done.json["protection"]
    assert Path("my project/trade-off.svg").exists()
    assert command("verify", "my project", "--data", "x.npy", "--samples", 2).status == 0

    done = command(*arguments, "--limit", 0)
    assert done.status == 1 and "above the limit" in done.out
    assert command(*arguments, "--limit", 1, "--budget", 1).refused("not both")
    assert command(*arguments, "--budget", -1).refused("budget")
    assert command(*arguments[:-1], "plain").refused("also an input")
