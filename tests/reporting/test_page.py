import datetime
import hashlib
import re
import shlex
import shutil
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import fthw
from fthw.core.numbers import percent
from tests.detector import detector, readings, write_readings
from tests.networks import random_inputs, random_network
from tests.reporting.pages import QUICK, Page, fthw_json

LABELS = ["<script>document.title=1</script>", '"><img src=//x>', "$a & b$"]
FOLDER = "my <b>'s $project"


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
    verdict, figures = page.section("verdict").text, page.section("campaign-0").text
    assert page.text.index(verdict) < page.text.index(figures)
    assert "No limit was given" in verdict and "PASS" not in verdict
    assert f"{result.faults[result.worst]}, which means that bit" in verdict
    assert f"fails {percent(result.worst_share.max())} of class" in verdict
    assert f"({percent(result.failed[result.worst] / 60)} of all rows)" in verdict
    assert f"Of {len(result):,} single faults, {np.count_nonzero(result.failed):,} (" in figures
    assert f"Float {network.source.score(*samples):.2%}" in figures
    assert f"Quantized {network.score(*samples):.2%}" in figures
    assert f"Under one fault {result.score.mean():.2%}" in figures
    assert f"At worst {result.score.min():.2%}" in figures
    assert f"failure_sum {result.failure_sum:.4g}" in figures
    assert "equals the integer model bit for bit" in verdict
    assert re.search(r"[1-9]\d* faults? confirmed in RTL", verdict)
    assert result.leaves_out in verdict


def test_it_has_its_date_and_the_hashes_of_the_export(home, page):
    written = datetime.date.fromtimestamp((home / "report.html").stat().st_mtime)
    date = datetime.date.fromisoformat(re.search("<time>(.*)</time>", page.source)[1])
    assert 0 <= (written - date).days <= 1
    for name in ("model.fthw", "fthw_top.v"):
        assert hashlib.sha256((home / FOLDER / name).read_bytes()).hexdigest() in page.text


def test_it_is_small_and_offline_and_the_users_text_stays_text(home, page):
    assert (home / "report.html").stat().st_size < 400_000
    assert all(f'id="{link[1:]}"' in page.source for link in page.links)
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


def test_a_term_is_explained_where_it_first_appears(page):
    """A table counts with the paragraph under it."""
    body = re.sub("<nav>.*</nav>|<h.>.*?</h.>", "", page.source.split("<body>")[1], flags=re.S)
    paragraphs = body.split("</p>")
    terms = ("lanes", "failure_sum", "silent_sum", "words", "RTL", "site", "bank", "S_b", "SNR")
    for term in terms:
        uses = [at for at, text in enumerate(paragraphs) if re.search(rf"\b{term}\b", text, re.I)]
        assert f"<dfn>{term.lower()}</dfn>" in paragraphs[uses[0]].lower(), term


@pytest.mark.parametrize("noisy", [0, 1])
def test_the_noisiest_layer_is_named(noisy, tmp_path):
    network = random_network(1, sizes=[6, 8, 3], bits=12, task="regression", radial=False)
    x = random_inputs(network, 60)
    design = fthw.Design(fthw.quantize(network.source, x, bits=12, formats={f"L{noisy}.weight": 3}))
    assert f"The noisiest layer is L{noisy}:" in Page.of(tmp_path, design, x).text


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
    design, output = fthw.load_design(home / FOLDER), tmp_path / "faults.csv"
    fthw.campaign(design, *samples, output=output)
    fresh, saved = (Page.of(tmp_path, design, *samples, results=x) for x in ((), output))
    assert saved.source.split("</time>")[1] == fresh.source.split("</time>")[1]
    assert "No fault was replayed in RTL" in fresh.text


def test_results_of_format_1_go_into_a_report(tmp_path):
    released, data = Path(__file__).parents[1] / "released/v1", fthw.load_data("sinc")
    saved = released / "faults.parquet"
    page = Page.of(tmp_path, released / "design", data.x[:8], data.y[:8], results=saved)
    assert f"failure_sum {fthw.load_results(saved).failure_sum:.4g} over" in page.text
    assert page.tags.count("section") == 6  # it is the campaign on words, not a further one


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


@pytest.mark.parametrize("options", [{"on": "gates"}, {"sites": "neuron", "kinds": "sa0"}])
def test_replays_find_the_rare_row_that_a_short_campaign_took(options, command, tmp_path):
    """Of the first four rows, the last gives way to row 49, which is the first leak."""
    fthw.export(fthw.Design(detector(), lanes=2), "out")
    data = ["--data", write_readings(tmp_path / "rows.csv", 60).name]
    x, y = (each[[0, 1, 2, 49]] for each in readings(60))
    fthw.campaign("out", x.round(4), y, output="part.csv", **options)
    words = ["--results", "part.csv", "--trials", 20, "--seconds", 0]
    assert command("report", "out", *data, *words).status == 0
    section = Page((tmp_path / "report.html").read_text("utf-8")).section("campaign-1")
    assert ("end in a hang" in section.text) == ("on" in options)
    line, *_ = (line for line in section.lines if re.search("--samples 4|--sample 49", line))
    assert command(*shlex.split(line)[1:], "--json").json["changed"]


def test_the_users_files_are_not_overwritten(home, command, tmp_path):
    (tmp_path / "notes.html").write_text("mine")
    words = ["report", home / FOLDER, "--data", home / "a table.csv", "-o"]
    assert command(*words, "notes.html").refused("notes.html", "left as it is")
    assert command(*words, "notes.txt").refused(".html")
    assert (tmp_path / "notes.html").read_text() == "mine"
