from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import fthw
from fthw.fpga.fitting import Usage
from fthw.fpga.occupancy import Occupancy, Resources
from fthw.hardening.assessment import Assessment
from fthw.hardening.candidates import with_protection

BOARD = {"board": "icebreaker", "gate_samples": 6}


def test_lanes_are_the_fewest_that_keep_the_speed(design):
    same = with_protection(design, "triple", design.interval)
    checked = with_protection(design, "checksum", design.interval)
    assert (same.lanes, checked.lanes) == (2, 3) and checked.interval <= design.interval
    assert with_protection(design, "triple", 2 * design.interval).lanes == 1
    assert with_protection(design, "outputs", 1).lanes == 3


def test_a_design_is_beaten_only_on_every_count_by_one_that_fits(design):
    def plan(luts, failure_sum, silent_sum, available=1000):
        used = Occupancy(Resources(luts, 1, 1, 1), {"logic cells": Usage(luts, available)})
        return Assessment(design, used, failure_sum, silent_sum)

    assert plan(100, 5, 5).beats(plan(100, 6, 5)) and not plan(100, 5, 5).beats(plan(100, 5, 5))
    assert not plan(100, 5, 5).beats(plan(200, 50, 1))
    assert not plan(100, 5, 5, available=110).beats(plan(200, 6, 6))
    assert plan(100, 50, 1).harm < plan(100, 10, 10).harm


def test_the_command_picks_what_fits_and_fails_least(command, design, x):
    fthw.export(replace(design, protection="weights"), "plain")
    np.save("x.npy", x)
    arguments = ("harden", "plain", "--data", "x.npy", "-o", "my project")
    done = command(*arguments, "--board", "icebreaker", "--gate-samples", 6, "--json")
    found, hardened = done.json, fthw.load_design("my project")
    assert (done.status, found["protection"]) == (0, str(hardened.protection))
    assert found["fits"] and hardened.interval <= design.interval
    assert found["before"]["protection"] == "none"
    assert found["failure_sum_after"] < found["failure_sum_before"] / 10
    assert found["resources"]["luts"] > 2 * found["before"]["resources"]["luts"]
    assert any("memories" in plan["protection"] for plan in found["plans"])
    assert Path("my project/trade-off.svg").exists()
    assert command("verify", "my project", "--data", "x.npy", "--samples", 2).status == 0


@pytest.mark.slow
def test_budgets_limits_and_the_build_agree(design, x, tmp_path):
    best = fthw.harden(design, x, **BOARD)
    built = fthw.build(best.design, tmp_path, board="icebreaker")
    assert best.after.occupancy.resources == tuple(getattr(built, n) for n in Resources._fields)
    assert "chosen" in best._repr_html_() and "triple" in best._repr_html_()

    budget = best.after.cost * 0.9
    cheaper = fthw.harden(design, x, budget=budget, **BOARD)
    assert cheaper.after.cost <= budget and best.after.harm < cheaper.after.harm < best.before.harm
    assert not fthw.harden(design, x, budget=0, **BOARD).design.protection
    assert not fthw.harden(design, x, limit=best.failure_sum_before, **BOARD).design.protection
    assert fthw.harden(design, x, limit=best.failure_sum_after, **BOARD).passed
    assert not fthw.harden(design, x, limit=0, **BOARD).passed
    slow = fthw.harden(design, x, max_cycles=2 * design.interval, **BOARD)
    assert slow.design.lanes == 1


def test_bad_requests_are_refused_before_any_synthesis(command, design, x):
    fthw.export(design, "plain")
    np.save("x.npy", x)
    arguments = ("harden", "plain", "--data", "x.npy", "-o", "hard")
    assert command(*arguments, "--limit", 1, "--budget", 1).refused("not both")
    assert command(*arguments, "--budget", -1).refused("budget")
    assert command(*arguments, "--max-cycles", 3).refused("down to 3 cycles")
    assert command(*arguments, "--board", "de10").refused("invalid choice")
    assert command(*arguments[:-1], "plain").refused("also an input")


def test_voted_outputs_keep_to_the_lanes_that_the_network_was_trained_for(design):
    schema = replace(design.network.schema, training={"settings": {"lane-faults": {"lanes": 4}}})
    trained = replace(design, network=design.network.with_schema(schema))
    assert with_protection(design, "outputs", 999).lanes == 3
    assert with_protection(trained, "outputs", 999).lanes == 4
