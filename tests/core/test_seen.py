"""A model knows its training rows, and its held-out ones, in any file."""

import json
from dataclasses import replace

import numpy as np
import pytest
import safetensors

import fthw
from fthw.core.row_hashes import hash_rows
from fthw.core.saving import model_bytes
from fthw.core.seen import Split, find_parts, fingerprint
from fthw.training.preparation import describe
from scripts.regenerate_rtl import RTL


def rounded(x, count):
    return np.char.mod(f"%.{count}g", x).astype(float)


KINDS = {
    "wide": lambda random, n: random.normal(size=(n, 300)),
    "narrow": lambda random, n: random.normal(size=(n, 2)),
    "far from zero": lambda random, n: random.normal(1000, 1, (n, 8)),
    "every size": lambda random, n: random.lognormal(0, 8, (n, 5)) * [1e-30, -1, 1, 1e20, 0],
    "sparse": lambda random, n: (random.random((n, 200)) < 0.05) / 3,
}
SAVED = {
    "as it was": lambda x: x,
    "6 digits": lambda x: rounded(x, 6),
    "7 digits": lambda x: rounded(x, 7),
    "float32, then 6 digits": lambda x: rounded(np.float32(x), 6),
}


def memory(x):
    train, test = fthw.Dataset(x, np.arange(len(x)) + 0.5).split()
    return describe(train).split, train, test


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("kind", KINDS)
def test_rows_are_known_after_shuffling_cutting_adding_and_rounding(kind, saved):
    random = np.random.default_rng(0)
    x = KINDS[kind](random, 600)
    seen, train, test = memory(x[:400])
    order = random.permutation(600)[:500]
    parts = find_parts(seen, SAVED[saved](x[order]))
    assert order[parts.held_out].tolist() == [at for at in test.y - 0.5 if at in order]
    assert {*order[parts.training]} == {*(train.y - 0.5)} & {*order}
    assert {*order[parts.new]} == {*range(400, 600)} & {*order}


def test_a_row_that_differs_in_one_value_is_new():
    x = np.random.default_rng(0).normal(size=(200, 30))
    assert len(find_parts(memory(x)[0], x + np.eye(30)[3] * 0.1).new) == 200


def test_hashes_do_not_change_between_versions():
    assert hash_rows(np.array([[1.5, -2, 0]]), np.ones(3)).tolist() == [1332258685407657662]


def test_the_fingerprint_follows_values_and_order():
    x = np.arange(6.0)[:, None]
    assert fingerprint(x) == fingerprint(np.where(x, x, -0.0)) != fingerprint(x[::-1])


def test_a_second_split_keeps_the_first_ones_held_out_rows():
    x = np.random.default_rng(0).normal(size=(100, 3))
    train = memory(x)[1].split()[0]
    parts = find_parts(describe(train).split, x)
    assert (len(parts.training), len(parts.held_out)) == (49, 51)


def test_rows_that_are_mostly_equal_are_held_out_as_often_as_before():
    def mostly_idle():
        return random.normal(size=(2000, 3)) * (random.random((2000, 1)) < 0.05)

    random = np.random.default_rng(0)
    x = mostly_idle()
    seen, train, test = memory(x)
    copy = np.float32(x[::-1]).astype(float)
    assert np.array_equal(copy[find_parts(seen, copy).held_out], np.float32(test.x))
    assert len(find_parts(seen, mostly_idle()).new) == 2000
    assert not len(find_parts(seen, train.x).held_out)


def test_the_memory_is_small_and_saved_once(digits_mlp, tmp_path):
    digits_mlp.save(tmp_path / "q.fthw")
    with safetensors.safe_open(tmp_path / "q.fthw", "numpy") as file:
        assert json.loads(file.metadata()["fthw"])["version"] == 2
        sizes = [file.get_tensor(name).nbytes for name in file.keys() if "seen" in name]  # noqa: SIM118
    assert sum(sizes) == 8 * (1797 + 540 + 64)
    loaded = fthw.load(tmp_path / "q.fthw")
    assert model_bytes(loaded) == model_bytes(digits_mlp)
    x = fthw.load_data("digits").x[::-1]
    assert len(find_parts(loaded.source.schema.split, x).held_out) == 540


def test_a_model_of_format_1_keeps_its_bytes_and_its_rows():
    path, data = RTL / "digits_mlp" / "model.fthw", fthw.load_data("digits")
    model = fthw.load(path)
    assert isinstance(model.schema.split, Split) and model_bytes(model) == path.read_bytes()
    held_out = find_parts(model.schema.split, data.x).held_out
    assert np.array_equal(held_out, np.random.default_rng(0).permutation(1797)[:540])


class TestFineTuning:
    @pytest.fixture
    def whole(self):
        return fthw.load_data("digits").take(slice(None, None, -1))

    def test_it_leaves_out_held_out_rows(self, digits_mlp, whole):
        kept = whole.take(find_parts(digits_mlp.schema.split, whole.x).training)
        tuned, right = (fthw.finetune(digits_mlp, d.x, d.y, steps=20) for d in (whole, kept))
        assert len(kept) == 1257 and model_bytes(tuned) == model_bytes(right)

    def test_it_refuses_held_out_rows_alone(self, digits_mlp, whole):
        test = whole.take(find_parts(digits_mlp.schema.split, whole.x).held_out)
        with pytest.raises(fthw.InputError, match="held out"):
            fthw.finetune(digits_mlp, test.x, test.y)

    @pytest.mark.parametrize("imported", [False, True])
    def test_its_rows_become_training_rows(self, digits_mlp, whole, imported):
        schema = replace(digits_mlp.schema, split=None) if imported else digits_mlp.schema
        tuned = fthw.finetune(digits_mlp.with_schema(schema), whole.x[:50] + 1, steps=1)
        parts = find_parts(tuned.schema.split, np.r_[whole.x[:60] + 1, whole.x])
        assert len(parts.training) == 50 + (0 if imported else 1257)
        assert parts.new[:10].tolist() == list(range(50, 60))

    def test_a_model_of_format_1_stops_calling_tuned_rows_held_out(self, whole):
        model, data = fthw.load(RTL / "digits_mlp" / "model.fthw"), fthw.load_data("digits")
        for x, left in (data.x, 540), (whole.x, 0):
            tuned = fthw.finetune(model, x, steps=1)
            assert len(find_parts(tuned.schema.split, data.x).held_out) == left
