"""Pass or fail, the worst fault in words, the remedy and the rates."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import fthw
from fthw.reporting.fault_words import in_words
from fthw.studies.reliability import between
from tests.networks import random_inputs, random_network
from tests.reporting.pages import Page

NETWORK = random_network(5, sizes=[4, 5, 3], bits=6, task="classification", radial=False)
X = random_inputs(NETWORK, 20)
REPORT = ("report", "out", "--data", "x.npy", "--trials", 20, "--seconds", 0, "--json")


@pytest.fixture
def design(command):
    fthw.export(design := fthw.Design(NETWORK, lanes=2), "out")
    np.save("x.npy", X)
    return design


def verdict():
    return Page(Path("report.html").read_text("utf-8")).section("verdict")


@pytest.mark.parametrize("option", ["--max-failure-sum", "--max-silent-sum", "--max-worst"])
def test_a_limit_is_kept_at_the_figure_and_broken_below_it(design, command, option):
    result = fthw.campaign(design, X)
    figure = result.worst_share.max() if option == "--max-worst" else result.failure_sum
    kept = command(*REPORT, option, figure)
    assert (kept.status, kept.json["broken_limits"]) == (0, [])
    assert verdict().text.startswith("Verdict PASS") and "✗" not in verdict().text

    broken = command(*REPORT, option, 0.999 * figure)
    gate = command("faults", *REPORT[1:4], "--no-replay", "--json", option, 0.999 * figure)
    [reason] = gate.json["broken_limits"]
    assert (broken.status, broken.json["broken_limits"]) == (1, [f"on words, {reason}"])
    assert verdict().text.startswith(f"Verdict FAIL On words, {reason}.")
    assert verdict().text.count("✗") == 1


def test_limits_hold_for_every_saved_campaign(design, command):
    gates = fthw.campaign("out", X, on="gates", output="gates.csv")
    done = command(*REPORT, "--results", "gates.csv", "--max-failure-sum", gates.failure_sum - 1)
    [reason] = done.json["broken_limits"]
    assert done.status == 1 and reason.startswith("on gates, failure_sum")
    assert "On gates, the largest part of the harm" in verdict().text


def test_bad_limits_and_rates_are_refused(design, command):
    fthw.campaign("out", X, margin=0.5, output="some.csv")
    assert command(*REPORT, "--max-worst", 2).refused("--max-worst")
    assert command(*REPORT, "--max-worst", 1, "--results", "some.csv").refused("every fault")
    assert command(*REPORT, "--upset-rate", "1e-7").refused("unit")
    assert command(*REPORT, "--scrub", "60s").refused("--upset-rate")
    assert command(*REPORT, "--upset-rate", "1e-7/day").refused("--no-configuration")
    assert not Path("report.html").exists()


def test_rates_follow_the_verdict_and_the_page_can_be_made_again(design, command):
    options = ("--upset-rate", "75FIT/Mbit", "--scrub", "1h", "--no-configuration")
    done = command(*REPORT, *options)
    due = fthw.reliability("out", X, upset_rate="75FIT/Mbit", scrub="1h", configuration=False)
    page = Page(Path("report.html").read_text("utf-8"))
    assert (
        done.json["fit"] == list(due.fit)
        and re.findall('section id="(.*)"', page.source)[1] == "rates"
    )
    assert f"FIT {between(due.fit)} all failures" in page.text
    assert all(text in page.text for text in due.assumptions)
    line = re.search("Command (.*) Settings", page.text)[1]
    assert command(*shlex.split(line)[1:], "--json").json == done.json


def test_a_fault_is_put_in_words():
    design = fthw.Design(NETWORK, lanes=2, protection="lanes")
    rows = {row["fault"]: row for row in fthw.campaign(design, X[:2]).table().to_dicts()}
    for fault, words in {
        "L1.weight.2.4.b3:sa1": "bit 3 of the weight of neuron 2 for its input 4 in layer 1 "
        "is stuck at 1",
        "input.3.b0:sa0": "bit 0 of input 3 is stuck at 0",
        "lane.1.acc.copy2.b4:sa0": "bit 4 of the accumulator of lane 1 (copy 2) is stuck at 0",
    }.items():
        assert in_words(design, rows[fault]) == words


def protections(page):
    return re.findall("protection='(.*?)'", " ".join(page.remedy))


@pytest.mark.parametrize(
    ("hardware", "limits", "due"),
    [
        ({}, {}, ["checksum control activation", "detect"]),
        ({}, {"max_silent_sum": 0}, ["detect", "checksum control activation"]),
        ({}, {"max_silent_sum": 0, "max_worst": 0}, ["checksum control activation", "detect"]),
        ({"protection": "lanes memories"}, {}, ["lanes=2 memories control activation"]),
        ({"protection": "lanes control activation"}, {}, ["triple"]),
        ({"protection": "triple"}, {}, []),
    ],
)
def test_the_remedy_follows_the_harm_and_the_protection(tmp_path, hardware, limits, due):
    page = Page.of(tmp_path, fthw.Design(NETWORK, lanes=2, **hardware), X, **limits)
    assert protections(page) == due
    assert page.remedy[-1].startswith(
        "fthw.harden(" if due else "fthw.campaign(design, x, on='gates'"
    )


def test_an_unrolled_design_is_folded_and_a_lane_trained_one_may_vote(tmp_path):
    page = Page.of(tmp_path, fthw.Design(NETWORK, arch="unrolled", pipeline=2), X)
    assert page.remedy[1:] == ["fthw.Design(design.network, protection='detect')"]
    trained = NETWORK.with_schema(
        replace(NETWORK.schema, training={"settings": {"lane-faults": {"lanes": 4}}})
    )
    assert protections(Page.of(tmp_path, fthw.Design(trained), X))[-1] == "outputs"


@pytest.mark.parametrize(
    ("protection", "limit"),
    [
        ("lanes control activation", "--max-failure-sum"),
        ("none", "--max-failure-sum"),
        ("none", "--max-silent-sum"),
    ],
)
def test_the_remedys_command_keeps_the_hardware_and_removes_the_harm(command, protection, limit):
    options = {"lanes": 2, "fault_slots": 0, "name": "pump"}
    fthw.export(fthw.Design(NETWORK, protection=protection, **options), "out")
    np.save("x.npy", X)
    done = command(*REPORT, limit, 0)
    assert done.status == 1 and done.json["remedy"] == verdict().remedy
    assert command(*shlex.split(done.json["remedy"][0])[1:]).status == 0
    assert fthw.load_design("out-protected").options.items() >= options.items()
    assert command("report", "out-protected", *REPORT[2:], limit, 0).status == 0
