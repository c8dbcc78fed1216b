"""Which rows a command takes, and what it calls them."""

from argparse import Namespace

import numpy as np
import pytest

import fthw
from fthw.cli.data_options import choose_rows
from fthw.core.seen import find_parts

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(300, 6))
ROWS = np.c_[X, RANDOM.integers(3, size=300)]  # only memory can beat chance


@pytest.fixture(scope="module")
def parts():
    return fthw.Dataset(X[:200], ROWS[:200, -1]).split()


@pytest.fixture(scope="module")
def model(parts):
    return fthw.train(parts[0], steps=300, validation=0)


@pytest.fixture
def given(command, model):
    """Runs a command on a file of these rows, saved with 6 digits."""
    model.save("m.fthw")

    def run(rows, *words, name="eval"):
        np.savetxt("d.csv", rows, "%.6g", ",")
        output = ["-o", "q.fthw"] if name == "quantize" else []
        return command(name, "m.fthw", "--data", "d.csv", "--json", *output, *words)

    return run


def taken(finished):
    return finished.json["samples"], finished.json["rows"]


def table(data):
    return np.c_[data.x, data.y]


def test_a_sorted_copy_gives_the_held_out_score(given, model, parts):
    done = given(ROWS[ROWS[:200, -1].argsort()])
    assert taken(done) == (60, "held-out rows")
    assert done.json["accuracy"] == model.score(parts[1].x, parts[1].y)
    assert done.json["accuracy"] < model.score(parts[0].x, parts[0].y) - 0.2


def test_the_words_say_what_the_rows_are(given, parts):
    train, test = map(table, parts)
    assert taken(given(ROWS)) == (160, "unseen rows")
    assert "left out 140 training rows" in given(ROWS).err
    assert taken(given(ROWS, "--split", "train")) == (140, "training rows")
    assert taken(given(ROWS, "--split", "all")) == (300, "rows, training ones included")
    assert taken(given(ROWS[200:])) == (100, "rows")
    assert taken(given(train[:50])) == (50, "training rows")
    assert given(train, "--split", "test").refused("no held-out or new rows")
    assert given(test, "--split", "train").refused("no training rows")
    assert given(ROWS[200:], "--split", "test").refused("drop --split")


def test_a_model_trained_on_arrays_knows_them(given):
    fthw.train((X[:200], ROWS[:200, -1]), steps=1).save("m.fthw")
    assert taken(given(ROWS[::-1])) == (100, "unseen rows")
    assert taken(given(ROWS[:200])) == (200, "training rows")


def test_a_truth_table_is_scored_on_every_pattern(given):
    x = RANDOM.integers(2, size=(200, 3))
    rows = np.c_[x, x.sum(axis=1) % 2]
    fthw.train(fthw.Dataset(x, rows[:, -1]).split()[0], steps=1).save("m.fthw")
    assert taken(given(rows[::-1])) == (60, "held-out rows")
    assert taken(given(np.unique(rows, axis=0))) == (8, "rows of a truth table")


def test_fine_tuning_takes_no_held_out_row(given, parts):
    assert taken(given(ROWS, "--finetune", name="quantize")) == (160, "unseen rows")
    assert len(find_parts(fthw.load("q.fthw").schema.split, X).training) == 140
    assert given(table(parts[1]), "--finetune", name="quantize").refused("held out")
    assert taken(given(ROWS[200:], "--finetune", name="quantize")) == (100, "training rows")


def test_one_training_row_in_a_new_file_is_not_all_that_is_calibrated_on(given, parts):
    done = given(np.r_[table(parts[0])[:1], ROWS[200:]], name="quantize")
    assert taken(done) == (101, "rows, training ones included")


@pytest.mark.parametrize("labelled", [True, False])
def test_a_few_samples_cover_every_class(model, labelled):
    y = ROWS[200:, -1] if labelled else model.predict(X[200:])
    x, y = X[200:][y.argsort()], np.sort(y)
    data = fthw.Dataset(x, y if labelled else None)
    chosen, _ = choose_rows(Namespace(split=None, samples=5), model, data)
    assert np.array_equal(chosen.x, x[[0, 1, 2, *np.searchsorted(y, [1, 2])]])
