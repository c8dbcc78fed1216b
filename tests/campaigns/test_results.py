"""Tables, summaries and files."""

import csv
import subprocess
import sys
from collections import Counter, defaultdict

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fthw
from fthw.campaigns import result_files, results
from fthw.campaigns.injector import Counts, Injector
from fthw.campaigns.running import Execution
from fthw.design.judge import Judge
from tests.networks import random_inputs, random_network
from tests.results import assert_same


def small_campaign(*, task="classification", labels=True, **options):
    network = random_network(3, sizes=[40, 5, 3], bits=6, task=task)
    x = random_inputs(network, 25)
    y = network.predict(x[::-1]) if labels else None
    return fthw.campaign(fthw.Design(network, lanes=2), x, y, **options)


@pytest.fixture(scope="module")
def result():
    return small_campaign()


def test_the_ranking_is_by_failed_then_changed_then_place(result):
    due = sorted(range(len(result)), key=lambda at: (-result.failed[at], -result.changed[at]))
    assert result.ranking().tolist() == due and result.worst == due[0]
    for top in (0, 1, 17, len(due) - 1, len(due) + 5):
        assert result.ranking(top).tolist() == due[:top]


def test_rows_name_and_class_each_fault(result):
    table = result.table()
    assert table["fault"].to_list() == list(map(str, result.faults))
    [row] = table.filter(fault="L1.weight.2.4.b3:sa1").to_dicts()
    described = [row[name] for name in result.group_columns]
    assert described == ["weight", "L1.weight", 1, 2, 4, None, 3, "sa1"]
    outcome = table["outcome"].to_numpy()
    np.testing.assert_array_equal(outcome == "decision changed", result.failed > 0)
    np.testing.assert_array_equal(np.isin(outcome, result.outcomes[:2]), result.changed == 0)
    assert set(outcome) == {"never excited", "masked", "output changed", "decision changed"}


@pytest.mark.parametrize(
    ("by", "keys"),
    [
        (["site"], ["site"]),
        (["layer"], ["layer"]),
        (["neuron"], ["layer", "neuron"]),
        (["lane"], ["lane"]),
        (["bank", "bit"], ["bank", "bit"]),
    ],
)
def test_summaries(result, by, keys):
    groups = defaultdict(list)
    for row in result.table().to_dicts():
        if None not in (key := tuple(row[name] for name in keys)):
            groups[key].append(row)
    summary = result.summary(*by).to_dicts()
    assert len(summary) == len(groups)
    for row in summary:
        members = groups[tuple(row[name] for name in keys)]
        worst = max(members, key=lambda member: (member["failed"], member["changed"]))
        assert (row["worst"], row["worst_failed"]) == (worst["fault"], worst["failed"])
        assert row["faults"] == len(members)
        assert row["failure_sum"] == pytest.approx(sum(m["failed"] for m in members) / 25)
        outcomes = Counter(member["outcome"] for member in members)
        assert [row[name] for name in result.outcomes] == [outcomes[n] for n in result.outcomes]


@pytest.mark.parametrize("name", ["my results [1].csv", "results.parquet"])
@pytest.mark.parametrize("options", [{}, {"labels": False}, {"task": "regression", "margin": 0.3}])
def test_results_load_as_they_were_saved(name, options, tmp_path):
    result = small_campaign(**options, output=tmp_path / name)
    loaded = fthw.load_results(tmp_path / name)
    assert_same(loaded, result)
    assert loaded.table().equals(result.table())
    assert loaded.summary("neuron").equals(result.summary("neuron"))
    assert (loaded.failure_sum, loaded.interval) == (result.failure_sum, result.interval)
    assert repr(loaded) == repr(result)
    assert list(loaded.faults) == list(map(str, result.faults))
    first = (tmp_path / name).read_bytes()
    loaded.save(tmp_path / name)
    assert (tmp_path / name).read_bytes() == first


def test_the_csv_is_plain_ranked_and_survives_a_spreadsheet(result, tmp_path):
    result.save(path := tmp_path / "results.csv")
    header, *rows = csv.reader(path.read_text().splitlines())
    assert [row[0] for row in rows] == [str(result.faults[at]) for at in result.ranking()]
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([header, *sorted(rows)])
    assert_same(fthw.load_results(path), result)


@pytest.mark.parametrize("name", ["r.csv", "r.parquet"])
@pytest.mark.parametrize("margin", [None, 0.3])
def test_reading_and_summing_in_blocks_changes_nothing(name, margin, tmp_path, monkeypatch):
    result = small_campaign(margin=margin, output=(path := tmp_path / name))
    due = result.summary("bank", "bit")
    if name == "r.csv":  # a user's notes, with line breaks at which no block may end
        notes = pl.read_csv(path, infer_schema=False).with_columns(pl.lit('a\n"b"\n').alias("n\no"))
        notes.reverse().write_csv(path)
    monkeypatch.setattr(result_files, "_BLOCK_BYTES", 9000)
    monkeypatch.setattr(result_files, "_BLOCK_ROWS", 100)
    monkeypatch.setattr(results, "_BLOCK_FAULTS", 100)
    loaded = fthw.load_results(path)
    assert loaded.table().equals(result.table())
    assert_frame_equal(loaded.summary("bank", "bit"), due)


@pytest.mark.slow
def test_a_large_file_is_not_held_several_times(tmp_path):
    network = random_network(3, sizes=[784, 200, 10], bits=8, task="classification", radial=False)
    fthw.campaign(fthw.Design(network), random_inputs(network, 20), output=tmp_path / "r.csv")
    program = (
        "import re, fthw.campaigns.loading as loading; loading.load_results('r.csv').summary(); "
        "print(re.search(r'VmHWM:\\s+(\\d+)', open('/proc/self/status').read())[1])"
    )
    peak = 1024 * int(subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path))
    assert peak < 2.5 * (tmp_path / "r.csv").stat().st_size


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("r.csv", lambda data: data[: data.rindex(b"\n", 0, -500) + 1], "of its .* rows"),
        ("r.csv", lambda data: data.replace(b'""version"": 2', b'""version"": 9'), "upgrade"),
        ("r.csv", lambda data: data.replace(b"masked,0", b"masked,x"), "damaged"),
        ("r.csv", lambda data: b"", "not a file of results"),
        ("r.parquet", lambda data: data[:-100], "truncated"),
    ],
)
def test_a_damaged_file_is_refused(result, tmp_path, name, damage, message):
    result.save(path := tmp_path / name)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(fthw.InputError, match=message):
        fthw.load_results(path)


@pytest.mark.parametrize("name", ["mine.csv", "mine.parquet"])
def test_another_file_is_never_replaced(result, tmp_path, name):
    (path := tmp_path / name).write_bytes(b"fault,cost\n\xe9,2\n")
    with pytest.raises(fthw.InputError, match="left as it is"):
        result.save(path)
    assert path.read_bytes() == b"fault,cost\n\xe9,2\n"


class Wires(Injector):
    """Another kind of campaign: fault i fails i samples, and the last one hangs."""

    target, leaves_out, mishaps, signals = "wires", "Everything.", ("hang",), ("flagged",)
    faults, block_samples, piece_faults = pl.Series(["a", "b", "c"]), 1, 2

    def arguments(self):
        return {}

    def describe(self, places):
        return pl.DataFrame({"fault": self.faults, "site": ["x", "x", "y"]})[places].lazy()

    def counter(self, judge):
        def count(places):
            which = np.arange(3)[places]
            counts = Counts.empty(len(which), judge.class_count, 2)
            counts.tally.failed_by_class[:, judge.classes[0]] = which > 0
            counts.tally.changed[:] = counts.tally.failed[:] = which > 0
            counts.mishaps[0][:], counts.mishaps[1][:] = which == 2, which == 0
            return counts

        return count


def test_another_kind_of_campaign_brings_its_own_outcomes(tmp_path):
    network = random_network(3)
    injector = Wires(fthw.Design(network), Judge.of(network, random_inputs(network, 4)))
    Execution(output=tmp_path / "wires.csv").run(injector)
    result = fthw.load_results(tmp_path / "wires.csv")
    assert result.table()["outcome"].to_list() == ["masked", "decision changed", "hang"]
    assert result.outcomes == ("masked", "output changed", "decision changed", "hang")
    assert result.mishaps["hang"].tolist() == [0, 0, 4] and result.signals["flagged"][0] == 4
    assert result.summary().select("site", "failure_sum", "hang").rows() == [
        ("x", 1, 0),
        ("y", 1, 1),
    ]
