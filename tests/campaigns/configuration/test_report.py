"""A campaign on a bitstream in the report."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import fthw
from fthw.campaigns.configuration.critical import span
from fthw.reporting.heat_maps import floor_plans
from fthw.studies.reliability import between
from tests.reporting.pages import QUICK, Page


@pytest.fixture(scope="module")
def saved(small_chip, tmp_path_factory):
    path = tmp_path_factory.mktemp("bits") / "bits.parquet"
    fthw.campaign(*small_chip, on="bitstream", margin=0.3, output=path)
    return fthw.load_results(path)


def test_the_page_has_the_core_and_the_link_apart_and_the_rates(small_chip, saved, tmp_path):
    options = {"results": saved, "upset_rate": "1e-7/day", "max_failure_sum": saved.failure_sum / 2}
    made = fthw.report(*small_chip, output=tmp_path / "r.html", **options, **QUICK)
    page, found = Page(made.path.read_text("utf-8")), fthw.critical_bits(saved)
    verdict, chip = page.section("verdict").text, page.section("campaign-1")
    assert not made.passed and verdict.startswith("Verdict FAIL On the bitstream, failure_sum")
    assert f"{saved.faults[saved.worst]}, which means that in the" in verdict
    assert "no chip has confirmed it" in verdict and "of the harm is in the serial link" in verdict
    for part, bits, low, high, *_ in found.by("part").rows():
        assert f"{part}, in all {bits:,} {span((low, high))}" in chip.text
    assert chip.tags.count("figure") == 2 and not chip.lines
    assert made.evidence.rates.exposure.campaigns[0].failure_sum == saved.failure_sum
    assert between(made.evidence.rates.fit) in page.section("rates").text


def test_a_critical_bit_lights_its_own_tile_in_its_own_part(saved):
    rows = saved.table().with_row_index().filter(part="link", site="table")
    place, x, y = rows.select("index", "x", "y").row(0)
    lone = replace(saved, changed=(np.arange(len(saved)) == place).astype(np.int32))
    lit = {
        p.title: np.argwhere(p.shades > 0).tolist() for p in floor_plans(fthw.critical_bits(lone))
    }
    assert lit == {"core": [], "link": [[31 - y, x]]}


def test_a_campaign_on_another_bitstream_is_refused(small_chip, saved, tmp_path):
    folder, x = small_chip
    origin = saved.catalogue.provenance() | {"bitstream_sha256": "0" * 64}
    other = replace(saved, catalogue=replace(saved.catalogue, origin=origin))
    with pytest.raises(fthw.InputError, match="another bitstream"):
        Page.of(tmp_path, folder, x, results=other)
    unbuilt = shutil.copytree(folder, tmp_path / "c", ignore=shutil.ignore_patterns("icebreaker*"))
    with pytest.raises(fthw.InputError, match="has no bitstream"):
        Page.of(tmp_path, unbuilt, x, results=saved)
