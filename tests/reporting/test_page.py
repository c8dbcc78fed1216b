import hashlib
import io
import json
import os
import re
import shlex
import shutil
import subprocess
from contextlib import chdir, redirect_stdout
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from matplotlib.image import imread

import fthw
from fthw.cli.main import main
from fthw.core.numbers import percent
from tests.networks import random_inputs, random_network

LABELS = ["<script>document.title=1</script>", '"><img src=//x>', "$a & b$"]
FOLDER = "my <b>'s $project"
QUICK = {"trials": 20, "seconds": 0}


class Page(HTMLParser):
    """A page's text, tags, links and lines to run."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.links, self.lines, self._parts, self._line = [], [], [], [], False
        self.feed(source)
        self.text = " ".join("".join(self._parts).split())

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.append(tag)
        self.links += [attributes[name] for name in ("src", "href") if name in attributes]
        self._line = "replay" in attributes.get("class", "")
        self._parts.append(" " * (tag in ("td", "dd", "strong", "small")))

    def handle_data(self, data):
        self._parts.append(data)
        self.lines += [data] * self._line
        self._line = False


def fthw_json(*words):
    with redirect_stdout(io.StringIO()) as out:
        status = main([*map(str, words), "--json"])
    return status, json.loads(out.getvalue())


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder with a classifier of awkward labels, its table, its export and its report."""
    home, random = tmp_path_factory.mktemp("report"), np.random.default_rng(0)
    classes = random.integers(3, size=90)
    x = (random.normal(size=(90, 3)) + 2 * np.eye(3)[classes]).round(3)
    cells = ['"' + label.replace('"', '""') + '"' for label in LABELS]
    rows = [
        f"{cells[c]},{n},{a},{b},{d}"
        for n, (c, (a, b, d)) in enumerate(zip(classes, x, strict=True))
    ]
    (home / "a table.csv").write_text("\n".join(["<i>kind,id,a,b,c", *rows]))
    data = fthw.load_data(home / "a table.csv", target="<i>kind", ignore=["id"])
    network = fthw.quantize(fthw.train(data, hidden=[4]), data.x, bits=6)
    fthw.export(fthw.Design(network, lanes=2), home / FOLDER)
    with chdir(home):
        options = ["--target", "<i>kind", "--samples", 60, "--trials", 20, "--seconds", 1]
        assert fthw_json("report", FOLDER, "--data", "a table.csv", *options)[0] == 0
    return home


@pytest.fixture(scope="module")
def page(home):
    return Page((home / "report.html").read_text("utf-8"))


@pytest.fixture(scope="module")
def samples(home):
    data = fthw.load_data(home / "a table.csv", target="<i>kind", ignore=["id"]).take(slice(60))
    return data.x, data.y


def test_the_verdict_comes_first_and_has_the_campaigns_figures(home, page, samples):
    result, network = (
        fthw.campaign(home / FOLDER, *samples),
        fthw.load_design(home / FOLDER).network,
    )
    verdict = page.text[: page.text.index("Quantization noise")]
    assert f"can fail {percent(result.worst_share.max())} of class" in verdict
    assert f"({percent(result.failed[result.worst] / 60)} of all rows)" in verdict
    assert f"Of {len(result):,} single faults, {np.count_nonzero(result.failed):,} (" in verdict
    assert f"Float {network.source.score(*samples):.2%}" in verdict
    assert f"Quantized {network.score(*samples):.2%}" in verdict
    assert f"Under one fault {result.score.mean():.2%}" in verdict
    assert f"Under the worst {result.score.min():.2%}" in verdict
    assert f"failure_sum {result.failure_sum:.4g}" in verdict
    assert "equals the integer model bit for bit" in verdict
    assert re.search(r"[1-9]\d* faults? confirmed in RTL", verdict)
    assert result.leaves_out in verdict


def test_it_names_the_hashes_of_the_export(home, page):
    for name in ("model.fthw", "fthw_top.v"):
        assert hashlib.sha256((home / FOLDER / name).read_bytes()).hexdigest() in page.text


def test_it_is_small_and_offline_and_the_users_text_stays_text(home, page):
    assert (home / "report.html").stat().st_size < 400_000
    assert all(link.startswith(("#", "data:image/svg+xml")) for link in page.links)
    assert "script" not in page.tags
    assert all(text in page.text for text in (*LABELS, FOLDER, "<i>kind"))
    assert str(home) not in page.text


def test_every_replay_runs_and_shows_the_answer_in_its_row(home, page):
    assert len(page.lines) > 10
    for at, line in enumerate(page.lines):
        program, *words = shlex.split(line)
        assert (program, words[-2]) == ("fthw", "--on") and words[-1] != "emulator"
        with chdir(home):  # a simulator takes a while to start, so it runs the two ends
            status, facts = fthw_json(*words[: None if at in (0, len(page.lines) - 1) else -2])
        assert (status, facts["changed"]) == (0, 1)
        assert f"→ {facts['predictions'][0]} {line}" in page.text


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_draws_the_figures_and_runs_nothing(home, tmp_path):
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    flags += "disable-component-update disable-sync dump-dom window-size=1080,2400"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    places = [f"--user-data-dir={tmp_path / 'profile'}", f"--screenshot={tmp_path / 'page.png'}"]
    words = [*(f"--{flag}" for flag in flags.split()), *places, (home / "report.html").as_uri()]
    shown = subprocess.run(["chromium", *words], capture_output=True, check=True, timeout=300)
    document = Page(shown.stdout.decode())
    assert document.text.startswith(f"Fault report: {FOLDER}")
    assert (document.tags.count("img"), document.tags.count("script")) == (4, 0)
    pixels = imread(tmp_path / "page.png")[..., :3] * 255
    hottest = np.abs(pixels - [128, 0, 38]).max(axis=-1) < 4  # found only in heat maps
    assert hottest.sum() > 300


def test_edited_verilog_fails_the_report(home, tmp_path):
    folder = shutil.copytree(home / FOLDER, tmp_path / "edited")
    verilog = (folder / "fthw_top.v").read_text()
    word = re.search(r"\[0\] = \d+'h[0-9a-f]*([0-9a-f]);", verilog)
    digit = f"{int(word[1], 16) ^ 1:x}"
    (folder / "fthw_top.v").write_text(verilog[: word.start(1)] + digit + verilog[word.end(1) :])
    words = ["--data", home / "a table.csv", "--trials", 20, "--seconds", 0.2]
    status, facts = fthw_json("report", folder, *words, "-o", tmp_path / "r.html")
    assert (status, facts["passed"]) == (1, False)
    assert "Do not rely" in Page((tmp_path / "r.html").read_text("utf-8")).text


def test_a_saved_campaign_gives_the_same_page_as_a_fresh_one(home, samples, tmp_path):
    design, output = fthw.load_design(home / FOLDER), tmp_path / "r.html"
    fthw.campaign(design, *samples, output=tmp_path / "faults.csv")
    fresh = fthw.report(design, *samples, output=output, **QUICK).path.read_text("utf-8")
    fthw.report(design, *samples, output=output, results=tmp_path / "faults.csv", **QUICK)
    assert output.read_text("utf-8") == fresh
    assert "No fault was replayed in RTL" in fresh


def test_a_campaign_of_anything_else_is_refused(home, samples, tmp_path):
    design, (x, y) = fthw.load_design(home / FOLDER), samples
    other = fthw.Design(fthw.quantize(design.network.source, x, bits=5), lanes=2)
    for words, arguments in {
        "another model": (other, x, y),
        "other hardware": (replace(design, lanes=1), x, y),
        "other samples": (design, x[::-1], y[::-1]),
        "other labels": (design, x, y[::-1]),
    }.items():
        with pytest.raises(fthw.InputError, match=words):
            fthw.report(design, x, y, output=tmp_path / "r.html", results=fthw.campaign(*arguments))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("shape", "hardware", "margin", "words"),
    [
        ({"sizes": [2, 5, 2], "radial": True, "task": "regression"}, {}, None, "RBF regression"),
        ({"sizes": [1, 1], "task": "classification"}, {"arch": "unrolled"}, None, "unrolled"),
        ({"sizes": [9, 8, 7, 5, 3]}, {"protection": "weights=2 lanes=1"}, 0.3, "95% interval"),
        ({"sizes": [2, 2, 2]}, {"protection": "triple"}, None, "None of the"),
    ],
)
def test_any_design_reports_without_labels(tmp_path, shape, hardware, margin, words):
    design = fthw.Design(random_network(5, bits=8, **shape), **hardware)
    x = random_inputs(design.network, 40)
    result = fthw.campaign(design, x, margin=margin)
    made = fthw.report(design, x, output=tmp_path / "r.html", results=result, **QUICK)
    page = Page(made.path.read_text("utf-8"))
    assert words in page.text
    assert not re.search(r"\bnan\b", page.text)
    assert bool(page.lines) == bool(result.changed.any())
    for line in page.lines:
        sound = re.sub("faults='.*?', ", "", line)
        names = {"fthw": fthw, "design": design, "x": x}
        assert (eval(line, names) != eval(sound, names)).any()


def test_a_campaign_on_gates_gets_a_section_whose_replays_run(home, samples, tmp_path, monkeypatch):
    monkeypatch.chdir(home)
    x, y = samples
    fthw.campaign(FOLDER, x[:4], y[:4], on="gates", output=tmp_path / "gates.parquet")
    options = {"data_options": ["--data", "a table.csv"], "results": tmp_path / "gates.parquet"}
    made = fthw.report(FOLDER, x, y, output=tmp_path / "r.html", **options, **QUICK)
    page = Page(made.path.read_text("utf-8"))
    assert all(
        words in page.text
        for words in ("Campaign on gates", "end in a hang", "the first 4 samples")
    )
    with redirect_stdout(io.StringIO()) as out:
        status = main([*shlex.split(page.lines[-1])[1:], "--json"])
    assert status == 1 or json.loads(out.getvalue())["changed"]  # 1 is a hang or a broken stream


def test_the_users_files_are_not_overwritten(home, command, tmp_path):
    (tmp_path / "notes.html").write_text("mine")
    words = ["report", home / FOLDER, "--data", home / "a table.csv", "-o"]
    assert command(*words, "notes.html").refused("notes.html", "left as it is")
    assert command(*words, "notes.txt").refused(".html")
    assert (tmp_path / "notes.html").read_text() == "mine"
