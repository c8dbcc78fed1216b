from dataclasses import replace

import numpy as np
import pytest

import fthw
from fthw import Dataset
from fthw.core.network import Dense

X = np.arange(20.0)[:, None]


def test_a_split_is_seeded():
    data = Dataset(X, X[:, 0] / 2)
    train, test = data.split(test=0.25, seed=3)
    assert test.x[:, 0].tolist() == np.random.default_rng(3).permutation(20)[:5].tolist()
    assert sorted([*train.x, *test.x]) == list(X)
    assert np.array_equal(test.y, test.x[:, 0] / 2)


def test_a_time_series_holds_out_its_end():
    train, test = Dataset(X, X[:, 0], lags=1).split(test=0.25, seed=3)
    assert np.array_equal(train.x, X[:15])
    assert np.array_equal(test.x, X[15:])


@pytest.mark.parametrize("dtype", [str, object])
def test_a_rare_class_stays_in_training(dtype):
    data = Dataset(X, np.array(["rare", *["usual"] * 19], dtype))
    assert all("rare" in data.split(test=0.5, seed=seed)[0].y for seed in range(10))


def shared(train, test):
    return {*map(bytes, train.x)} & {*map(bytes, test.x)}


@pytest.mark.parametrize("seed", range(5))
def test_equal_rows_stay_on_one_side(seed):
    random = np.random.default_rng(seed)
    x = np.repeat(random.normal(size=(400, 3)), random.integers(1, 5, 400), axis=0)
    x = np.r_[x, np.zeros((300, 3)), -np.zeros((300, 3))]
    train, test = Dataset(x).split(seed=seed)
    assert not shared(train, test) and test.x.all()
    assert len(train) + len(test) == len(x)
    assert 0.2 < len(test) / (len(x) - 600) < 0.4


def test_a_truth_table_is_split_row_by_row():
    x = np.tile([[0.0, 0], [0, 1], [1, 0], [1, 1]], (25, 1))
    train, test = Dataset(x, x[:, 0] != x[:, 1]).split(seed=1)
    assert np.array_equal(test.x, x[np.random.default_rng(1).permutation(100)[:30]])
    assert len(shared(train, test)) == 4


def test_a_class_of_equal_rows_stays_in_training_whole():
    data = Dataset(np.r_[X, [[99.0]] * 3], [0] * 20 + [1] * 3)
    assert all(data.split(test=0.5, seed=seed)[0].y.sum() == 3 for seed in range(20))


def test_dated_rows_hold_out_the_latest_but_for_a_class_that_training_lacks():
    times = np.random.default_rng(0).permutation(20)
    train, test = Dataset(X, times >= 18, times=times).split(test=0.25)
    assert test.times.tolist() == [15, 16, 17, 19]
    assert np.array_equal(times[test.x[:, 0].astype(int)], test.times)
    assert train.times[train.y == 1].tolist() == [18]


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (np.arange(500, 520), "regression"),
        (np.arange(20) % 3 * 1.0, "classification"),
        (np.eye(4)[np.arange(20) % 4], "classification"),
        (np.arange(20) % 2 + 0.5, "regression"),
        (np.c_[X, X], "regression"),
    ],
)
def test_one_rule_reads_the_task_by_every_way_in(y, task):
    outputs = 1 if y.ndim == 1 and task == "regression" else len(np.unique(y, axis=0))
    outputs = y.shape[1] if y.ndim == 2 else outputs
    imported = fthw.Network.unscaled([Dense(np.ones((outputs, 1)))], "regression")
    imported = imported.with_schema(replace(imported.schema, task_guessed=True))
    assert Dataset(X, y).task == fthw.load_data(X, y).task == task
    assert fthw.train((X, y), steps=1).schema.task == imported.for_targets(y).schema.task == task


def test_one_output_with_two_labels_is_a_classifier_whatever_they_are():
    schema = fthw.Network.unscaled([Dense(np.ones((1, 1)))], "regression").schema
    assert schema.task_of([-1, 1] * 5) == schema.task_of([0]) == "classification"
    assert schema.task_of([10, 20]) == schema.task_of([0, 1, 2] * 5) == "regression"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Dataset([]), "no samples"),
        (lambda: Dataset(X, [1, 2]), "20 samples, but y has 2"),
        (lambda: Dataset([[1, np.nan]]), r"x\[0, 1\] is NaN"),
        (lambda: Dataset(X).split(test=1), "between 0 and 1"),
        (lambda: Dataset(X).split(test=0.99), "none to train on"),
        (lambda: Dataset(X, X, "ranking"), "classification, regression or multi-label"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(fthw.InputError, match=message):
        make()
