import json
import shutil

import numpy as np
import polars as pl
import pytest

import fthw
from fthw.campaigns.levels import unpack
from fthw.campaigns.running import open_injector
from fthw.fpga.ice40_bitstream import parse, unpacked
from fthw.fpga.ice40_database import BANK_COLUMNS, BANK_ROWS, BITS
from fthw.hdl import frames


@pytest.fixture(scope="module")
def result(small_chip):
    return fthw.campaign(*small_chip, on="bitstream", upsets=200)


def test_every_bit_is_listed_once_with_its_class_and_block(result):
    rows = result.table()
    configuration = rows.filter(memory="configuration")
    assert configuration["address"].sort().to_list() == list(range(708_608))
    assert configuration["fault"].n_unique() == 708_608
    idle = configuration.filter(pl.col("site").is_in(["unused", "undocumented"]))
    assert not idle["changed"].sum() and idle["block"].is_null().all()
    blocks = set(rows.filter(pl.col("changed") > 0).select("part", "block").rows())
    assert {("core", "lane 0"), ("core", "control"), ("link", "serial link")} <= blocks

    found = fthw.critical_bits(result)
    assert found.simulated + found.not_simulated == found.bits == 708_608
    assert (
        0 < found.silent[0] < found.critical[0] < found.critical[1] < len(configuration) - len(idle)
    )
    assert found.by("part")["critical_high"].sum() == found.critical[1]


def test_what_cannot_be_simulated_counts_only_in_the_upper_figure(result):
    unknown = result.table().filter(pl.col("site").is_in(["setting", "timing"]))
    assert not unknown["least_changed"].sum() and (unknown["changed"] > 0).mean() > 0.8


def test_the_links_checksum_flags_failures_and_the_plain_core_flags_none(result):
    rows = result.table()
    lane = rows.filter(block="lane 0", site="table")
    assert lane["failed"].sum() and lane["silent"].equals(lane["failed"], check_names=False)
    caught = rows.filter(pl.col("bad checksum") == result.samples, site="table")
    assert len(caught) > 100 and not caught["silent"].sum()
    assert 0 < result.silent_sum < result.failure_sum


def test_stored_bits_do_what_the_emulator_says_of_the_weights(small_chip, result):
    """The order of the bits in a block RAM is Yosys's affair, so the counts are compared sorted."""
    words = fthw.campaign(*small_chip, sites="weight", kinds="flip").table().filter(layer=0)
    stored = result.table().filter(site="stored", block="weights 0")

    def effects(rows):
        return sorted(rows.filter(pl.col("changed") > 0).select("changed", "failed").rows())

    assert len(effects(words)) > 100 and effects(stored) == effects(words)


def test_addresses_are_places_in_the_bitstreams_own_bytes(small_chip):
    content = (small_chip[0] / "icebreaker.bin").read_bytes()
    banks = [
        np.frombuffer(
            content,
            np.uint8,
            BANK_COLUMNS * rows // 8,
            content.index(bytes([0x11, bank, 1, 1])) + 4,
        )
        for bank, rows in enumerate(BANK_ROWS)
    ]
    bits = parse(unpacked(content)).bits
    assert len(bits) == BITS and np.array_equal(np.unpackbits(np.concatenate(banks)), bits)


def test_results_and_the_list_for_a_scrubber_are_saved(result, tmp_path):
    result.save(tmp_path / "bits.parquet")
    loaded, found = fthw.load_results(tmp_path / "bits.parquet"), fthw.critical_bits(result)
    assert loaded.table().equals(result.table()) and loaded.silent_sum == result.silent_sum
    fthw.critical_bits(loaded).save(tmp_path / "critical.csv")
    listed = pl.read_csv(tmp_path / "critical.csv")
    assert (listed["certain"].sum(), len(listed)) == found.critical


@pytest.mark.slow
def test_a_worker_rebuilds_the_job_from_its_bytes(small_chip, result):
    injector = unpack(open_injector(*small_chip, on="bitstream", upsets=200).pack())
    cut = list(injector.cuts(slice(None), len(result)))[5]
    assert np.array_equal(injector.counter(injector.judge)(cut).tally.changed, result.changed[cut])


@pytest.mark.slow
def test_a_sample_of_the_bits_estimates_the_whole(small_chip, result):
    sampled = fthw.campaign(*small_chip, on="bitstream", margin=0.1, upsets=200)
    assert len(sampled) < 20_000 and sampled.failure_sum == pytest.approx(
        result.failure_sum, rel=0.15
    )
    estimate, exact = (fthw.critical_bits(each) for each in (sampled, result))
    assert estimate.bits == exact.bits and estimate.critical == pytest.approx(
        exact.critical, rel=0.1
    )


def test_the_command(small_chip, command, tmp_path):
    folder, x = small_chip
    np.save(tmp_path / "x.npy", x)
    done = command(
        "faults", folder, "--data", "x.npy", "--on", "bitstream", "--sites", "mode", "--json"
    )
    low, high = done.json["critical"]
    assert 0 < low <= high <= done.json["simulated"] == done.json["bits"]
    assert {row["part"] for row in done.json["parts"]} == {"core", "link"}
    assert "no chip has confirmed" in done.json["leaves_out"]


def test_rates_come_from_the_critical_bits(small_chip, result):
    found = fthw.reliability(*small_chip, upset_rate="1000 FIT/Mbit", results=result, upsets=200)
    by_memory = {row["memory"]: row for row in found.table("memory").to_dicts()}
    critical, silent = (
        getattr(fthw.critical_bits(result), name) for name in ("critical", "silent")
    )
    configuration = by_memory["configuration"]
    assert configuration["undetected_fit_high"] == pytest.approx(silent[1] / 1000)
    assert configuration["total_fit"] - configuration["safe_fit_high"] == pytest.approx(
        critical[0] / 1000
    )
    harmful = sum(row["total_fit"] - row["safe_fit_low"] for row in by_memory.values())
    assert found.fit[1] == pytest.approx(harmful) and len(by_memory) == 3
    facts = json.loads((small_chip[0] / "icebreaker.json").read_text())
    assert by_memory["flip-flop"]["bits"] == pytest.approx(facts["flip_flops"], rel=0.15)


def test_other_bitstreams_are_refused(small_chip, command, tmp_path):
    folder, x = small_chip
    np.save(tmp_path / "x.npy", x)

    def attempt(name, *more):
        return command(name, "copy", "--data", "x.npy", *more)

    copy = shutil.copytree(folder, tmp_path / "copy")
    facts = json.loads((copy / "icebreaker.json").read_text())
    (copy / "icebreaker.bin").write_bytes(b"another")
    assert attempt("faults", "--on", "bitstream").refused("not this folder's own")
    (copy / "icebreaker.json").write_text(json.dumps(facts | {"board": "ulx3s"}))
    assert attempt("faults", "--on", "bitstream").refused("ulx3s", "iCE40")
    (copy / "icebreaker.json").unlink()
    assert attempt("reliability", "--upset-rate", "1e-7/day").refused(
        "no bitstream", "--no-configuration"
    )


def test_a_build_by_version_1_has_no_names_or_hash_and_is_asked_who_it_is(small_chip, tmp_path):
    folder, x = small_chip
    copy = shutil.copytree(folder, tmp_path / "copy")
    facts = json.loads((copy / "icebreaker.json").read_text())
    del facts["cells"], facts["sha256"]
    (copy / "icebreaker.json").write_text(json.dumps(facts))
    rows = fthw.campaign(copy, x, on="bitstream", sites="column buffer").table()
    assert set(rows["block"]) == {"unknown"} and rows["changed"].sum()

    verilog = copy / "fthw_top.v"
    verilog.write_text(verilog.read_text() + "// another\n")
    identity = frames.identity(verilog.read_text()).hex()
    (copy / "icebreaker.json").write_text(json.dumps(facts | {"identity": identity}))
    with pytest.raises(fthw.InputError, match="not this folder's own"):
        fthw.campaign(copy, x, on="bitstream")
