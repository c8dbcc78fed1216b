"""The page as Chromium lays it out."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from matplotlib.image import imread

import fthw
from tests.detector import detector, readings
from tests.networks import random_inputs, random_network
from tests.reporting.pages import Page

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")

# The page may run no script, so this measures it in a frame. Columns break as printed pages do.
MEASURE = """
const frame = document.querySelector("iframe"), page = frame.contentDocument, flaws = [];
const all = query => [...page.querySelectorAll(query)], box = each => each.getBoundingClientRect();
const note = (what, each) => flaws.push(`${what}: ${each.textContent.trim().slice(0, 40)}`);
all("details").forEach(each => each.open = true);
for (const width of [390, 1280]) {
  frame.style.width = `${width}px`;
  for (const each of all("body *").filter(each => box(each).width && each.textContent.trim())) {
    if (box(each).left < 0 || box(each).right > width) note(`outside ${width}`, each);
    const scale = each.getScreenCTM ? each.getScreenCTM().a : 1;
    if (parseFloat(getComputedStyle(each).fontSize) * scale < 11) note("small", each);
  }
  for (const figure of all("figure")) {
    const labels = [...figure.querySelectorAll("text")];
    labels.forEach((one, at) => labels.slice(0, at).forEach(other => {
      const [a, b] = [box(one), box(other)];
      if (a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom)
        note(`overlap at ${width}`, one);
    }));
  }
}
frame.style.width = "690px";
for (const rule of page.styleSheets[0].cssRules)
  if (rule.media && /print|screen/.test(rule.conditionText))
    rule.media.mediaText = rule.conditionText == "print" ? "all" : "not all";
all("table").filter(each => box(each).right > 691).forEach(each => note("off the paper", each));
const sheet = each => Math.floor((each.getClientRects()[0].left + 1) / 690);
for (let height = 900; height < 1100; height += 20) {
  page.body.style = `columns: 690px; column-gap: 0; column-fill: auto; height: ${height}px`;
  all("h2, h3").filter(each => sheet(each) != sheet(each.nextElementSibling))
    .forEach(each => note("stranded", each));
}
document.body.textContent = JSON.stringify({flaws, sheets: sheet(all("h2").pop())});
"""


def chromium(path, *options):
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    flags += "disable-component-update disable-sync dump-dom window-size=1080,2400"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    words = [f"--{flag}" for flag in (*flags.split(), f"user-data-dir={path}.profile", *options)]
    done = subprocess.run(
        ["chromium", *words, path.as_uri()], capture_output=True, check=True, timeout=300
    )
    return done.stdout.decode()


def flaws(page, folder):
    frame = f'<meta charset="utf-8"><iframe srcdoc="{html.escape(page.source)}"></iframe>'
    script = f"<script>onload = () => {{{MEASURE}}}</script>"
    (folder / "frame.html").write_text(frame + script, "utf-8")
    found = json.loads(
        html.unescape(re.search("<body>(.*)</body>", chromium(folder / "frame.html"))[1])
    )
    assert found["sheets"] > 2
    return found["flaws"]


def test_a_detectors_page_is_legible_and_runs_nothing(tmp_path):
    title, design = "<script>document.title=1</script>", fthw.Design(detector())
    page = Page.of(tmp_path, design, *readings(200), title=title, max_worst=0.5)
    assert flaws(page, tmp_path) == []
    shown = chromium(tmp_path / "r.html", f"screenshot={tmp_path / 'page.png'}")
    assert f"<title>Fault report: {html.escape(title)}</title>" in shown
    pixels = imread(tmp_path / "page.png")[..., :3] * 255
    hottest = np.abs(pixels - [128, 0, 38]).max(axis=-1) < 4  # found only in heat maps
    assert hottest.sum() > 300


def test_a_protected_controllers_page_is_legible(tmp_path):
    network = random_network(2, sizes=[300, 6, 2], bits=16, task="regression", radial=False)
    x = random_inputs(network, 30)
    page = Page.of(tmp_path, fthw.Design(network, protection="lanes"), x, network.predict(x[::-1]))
    assert flaws(page, tmp_path) == []
