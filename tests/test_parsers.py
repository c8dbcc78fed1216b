"""Whatever text fthw's own parsers get, they give a value or one clear line."""

import json
import random

import pytest

import fthw
from fthw.training.catalogue import parse_objectives
from tests.networks import random_inputs, random_network

PIECES = [*".,:=+-/_ \n\t@'\"\\%{}0179", "", "²", "٣", "é", "\0", "nan", "inf", "1e999", "9" * 5000]
VALUES = [None, True, -1, 0, 2.5, 10**30, "", "x", [], [[]], {}, {"a": 1}]


def mutations(seeds, count):
    draw = random.Random(0)
    words = [word for seed in seeds for word in seed.replace(".", " ").split()]
    for _ in range(count):
        text = draw.choice(seeds)
        for _ in range(draw.randint(1, 3)):
            at = draw.randrange(len(text) + 1)
            text = text[:at] + draw.choice(PIECES + words) + text[at + draw.choice([0, 1, 4]) :]
        yield text


def replacements(tree):
    """The tree with each of its entries missing, or replaced by a value of another kind."""
    for key in list(tree) if isinstance(tree, dict) else range(min(len(tree), 1)):
        if isinstance(tree, dict):
            yield {name: value for name, value in tree.items() if name != key}
        inner = replacements(tree[key]) if isinstance(tree[key], dict | list) else ()
        for value in (*VALUES, *inner):
            changed = tree.copy()
            changed[key] = value
            yield changed


def outcomes(parse, texts):
    refused = 0
    for text in texts:
        try:
            parse(text)
        except fthw.InputError as error:
            assert "\n" not in str(error), text
            refused += 1
    return refused


@pytest.fixture(scope="module")
def design():
    return fthw.Design(random_network(1, sizes=[3, 4, 2], task="classification", radial=False))


def test_faults(design):
    seeds = ["L0.weight.3.1.b1:sa1", "lane.0.acc:=-5", "input.2:flip"]
    assert 0 < outcomes(design.masks, mutations(seeds, 3000)) < 3000


def test_formats():
    texts = mutations(["fxp-s8/5", "Q3.5", "UQ0.8", "fxp-u16/-2"], 3000)
    assert 0 < outcomes(fthw.Format.parse, texts) < 3000


def test_objectives():
    seeds = ["node-faults:rate=0.1+weight-decay", "ftl:n_tm=2,loss=hinge", "certified:neurons=3"]
    assert 0 < outcomes(lambda text: parse_objectives(text, "mlp"), mutations(seeds, 3000)) < 3000


def test_protections(design):
    texts = mutations(["control lanes=2 weights=4,all", "triple biases=3", "all"], 3000)
    assert 0 < outcomes(lambda text: fthw.Design(design.network, protection=text), texts) < 3000


def test_manifests(design, tmp_path):
    fthw.export(design, tmp_path / "out")
    path = tmp_path / "out/manifest.json"
    whole = path.read_text()

    def load(text):
        path.write_text(text)
        assert fthw.load_design(path.parent).options == design.options

    texts = [*map(json.dumps, replacements(json.loads(whole))), *mutations([whole], 200)]
    assert 0 < outcomes(load, texts) < len(texts)


def test_results_files(design, tmp_path):
    import polars as pl

    path, x = tmp_path / "results.csv", random_inputs(design.network, 5)
    fthw.campaign(design, x, sites=["neuron"], margin=0.9, output=path)
    whole, rows = path.read_text(), pl.read_csv(path, infer_schema=False)

    def load(text):
        path.write_text(text)
        result = fthw.load_results(path)
        return repr(result), result.summary(), result.interval

    trees = random.Random(0).sample([*replacements(json.loads(rows["about"][0]))], 300)
    texts = [rows.with_columns(about=pl.lit(json.dumps(tree))).write_csv() for tree in trees]
    assert 0 < outcomes(load, [*texts, *mutations([whole], 200)]) < 500
