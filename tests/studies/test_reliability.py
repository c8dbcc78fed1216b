import math

import numpy as np
import polars as pl
import pytest

import fthw
from fthw.core.formats import Word
from fthw.core.quantized import QuantizedLayer
from fthw.design.emulator import emulate
from fthw.studies.rates import scrub_hours, upsets_per_hour
from fthw.studies.survival import Hazard
from tests.networks import random_inputs, random_network, wrap_layers


@pytest.mark.parametrize(
    ("text", "per_hour"),
    [("2.4e-7/day", 1e-8), ("1e-8/hour", 1e-8), ("1E-8 /bit/h", 1e-8), ("75 FIT/Mbit", 7.5e-14)],
)
def test_rates_have_units(text, per_hour):
    assert upsets_per_hour(text) == pytest.approx(per_hour)


@pytest.mark.parametrize("text", ["1e-7", "0/day", "-1/day", "1e999/day", "1/year", "nan/day"])
def test_other_rates_are_refused(text):
    with pytest.raises(fthw.InputError, match="upset rate"):
        upsets_per_hour(text)


def test_scrub_intervals():
    times = ["90s", "1.5 min", 90, "90000ms", "0.025h", "2days", None]
    assert list(map(scrub_hours, times)) == pytest.approx([0.025] * 5 + [48, math.inf])
    with pytest.raises(fthw.InputError, match="60s"):
        scrub_hours("60")


def test_with_no_redundancy_a_scrub_shortens_failures_but_does_not_prevent_them():
    hazard = Hazard(1e-3)
    assert [hazard.mean_life(hours) for hours in (1e-6, 1, 1e4, math.inf)] == pytest.approx(
        [1000] * 4
    )
    assert hazard.share_failed(1e-6) == pytest.approx(0.5e-9)
    assert hazard.share_failed(1000) == pytest.approx(1 / math.e)


def test_three_copies_with_frequent_scrubs_match_the_markov_model():
    """Its repair comes at the rate mu; a fixed interval T has the same mean wait if mu = 2 / T."""
    copy, common, scrub = 1e-3, 1e-7, 0.1
    repair = 2 / scrub
    markov = (5 * copy + common + repair) / (
        6 * copy**2 + 5 * copy * common + common**2 + repair * common
    )
    assert Hazard(common, 3 * copy, 2 / 3).mean_life(scrub) == pytest.approx(markov, rel=1e-3)


def test_rates_equal_a_hand_calculation():
    """y = 5 a + 0 b with 4-bit weights, on a = 1 and b = 0, may be off by 2.

    Of the first weight's bits, those worth 4 and 8 fail it. The second weight never matters.
    """
    zero, word = np.zeros(1, np.int64), Word(True, 4)
    network = wrap_layers(
        [QuantizedLayer(np.array([[5, 0]]), None, word, word, zero, zero)], "regression"
    )
    found = fthw.reliability(
        fthw.Design(network), [[1, 0]], tolerance=2, upset_rate="2.4e-8/day", configuration=False
    )
    rows = found.table()
    [weights] = rows.filter(block="L0.weight").to_dicts()
    assert (weights["bits"], weights["total_fit"]) == (8, pytest.approx(8))
    assert [
        weights[f"{kind}_fit_high"] for kind in ("safe", "detected", "undetected")
    ] == pytest.approx([6, 0, 2])
    flip_flops = rows.filter(memory="flip-flop")
    assert flip_flops["total_fit"].sum() == pytest.approx(
        fthw.gate_netlist(fthw.Design(network)).size.flip_flops
    )
    assert found.fit[0] == pytest.approx(2 + flip_flops["undetected_fit_low"].sum())
    assert found.mttf_hours[1] == pytest.approx(1e9 / found.fit[0])
    assert found.silent_fit == found.fit and found.coverage == (0, 0)
    assert found.safe_fraction[1] == pytest.approx(1 - found.fit[0] / rows["total_fit"].sum())
    [hourly] = found.by_scrub().filter(scrub_hours=1)["wrong_low"]
    assert hourly == pytest.approx(2e-9 / 2)


def test_the_mean_time_to_failure_agrees_with_upsets_and_scrubs_played_out():
    network = random_network(5, sizes=[3, 2, 2], bits=4, radial=False, task="classification")
    design, codes = fthw.Design(network, lanes=1, protection="triple"), random_inputs(network, 24)
    found = fthw.reliability(
        design, codes, upset_rate="0.002/hour", scrub="1h", configuration=False
    )
    assert (
        found.pairs.failed > 50
        and not found.table().filter(memory="memory")["undetected_fit_high"].sum()
    )

    stored = found.exposure.rows.filter("lasting")["fault"].to_list()
    clean, random = network.schema.decide(network.infer(codes)), np.random.default_rng(0)
    hours, failures = 0.0, 0
    while failures < 400:
        flipped, lasted = set(), 1.0
        for time in np.sort(random.random(random.poisson(0.002 * len(stored)))):
            flipped ^= {stored[random.integers(len(stored))]}
            outputs = emulate(design, codes, design.masks(flipped)).codes
            if (network.schema.decide(outputs) != clean).any():
                lasted, failures = time, failures + 1
                break
        hours += lasted
    low, high = found.mttf_hours
    assert high < 1.5 * low and 0.85 * low < hours / failures < 1.15 * high
    lives = found.by_scrub()["mttf_hours_low"]
    assert lives.is_sorted(descending=True) and lives[0] > 100 * lives[-1]


def test_the_command(command, digits_mlp, tmp_path):
    fthw.export(fthw.Design(digits_mlp), tmp_path / "rtl")
    given = "reliability", "rtl", "--data", "digits", "--no-configuration", "--upsets", 100
    assert command(*given).refused("--upset-rate")
    done = command(
        *given, "--upset-rate", "1e-7/day", "--scrub", "60s", "-o", "fmeda.csv", "--json"
    )
    assert done.json["fit"][1] == pytest.approx(
        pl.read_csv("fmeda.csv")["undetected_fit_high"].sum()
    )
    assert done.json["mttf_hours"][0] == pytest.approx(1e9 / done.json["fit"][1])
    assert "not a certification" in done.json["assumptions"][-1]
