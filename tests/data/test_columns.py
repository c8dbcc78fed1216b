"""The features and targets are the columns that the user meant."""

import numpy as np
import pytest

import fthw
from fthw.core.network import Dense

X = np.random.default_rng(0).normal(size=(30, 4)).round(3)
Y, COUNT = np.arange(30) % 2, np.arange(30)


@pytest.fixture
def read(tmp_path):
    def read(header, *columns, **options):
        np.savetxt(
            tmp_path / "t.csv", np.column_stack(columns), "%g", ",", header=header, comments=""
        )
        return fthw.load_data(tmp_path / "t.csv", **options)

    return read


def model_of(data):
    return fthw.train(data, hidden=[2], steps=1)


@pytest.mark.parametrize("odd", ["", "r"])
def test_a_blank_or_repeated_name_leaves_the_others_matched(read, odd):
    model = model_of(read(f"p,q,r,{odd},kind", X, Y))
    assert np.array_equal(read(f"q,r,{odd},kind,p", X[:, 1:], Y, X[:, 0], model=model).x, X)
    with pytest.raises(fthw.InputError, match=r"no column ''|named 'r'"):
        read("q,p,r,s,kind", X, Y, model=model)
    model = model_of(read("p,q,r,s,kind", X, Y))
    with pytest.raises(fthw.InputError, match=r"no column 's'|named 'r'"):
        read(f"q,p,r,{odd},kind", X, Y, model=model)
    data = read(f"q,p,r,s,{odd},kind", X[:, [1, 0, 2, 3]], -Y, Y, model=model, ignore=4)
    assert np.array_equal(data.x, X)


@pytest.mark.parametrize("again", [{}, {"ignore": 1}, {"target": 0}, {"target": 0, "ignore": 1}])
def test_a_file_with_no_header_remembers_what_is_not_repeated(read, again):
    model = model_of(read("", Y, -Y, X, target=0, ignore=1))
    for data in read("", Y, -Y, X, model=model, **again), read("", Y, X, model=model):
        assert np.array_equal(data.x, X) and np.array_equal(data.y, Y)


def test_a_file_with_no_header_remembers_the_order_of_its_targets(read):
    model = model_of(read("", X, target=[3, 0]))
    assert np.array_equal(read("", X, model=model).y, X[:, [3, 0]])


@pytest.mark.parametrize(
    ("name", "values", "counts"),
    [
        ("n", COUNT, True),
        ("n", np.random.default_rng(0).permutation(40)[:30] + 100, True),
        ("PatientId", COUNT * 37, True),
        ("hertz", COUNT * 100, False),
        ("n", COUNT // 2, False),
        ("n", COUNT + 0.5, False),
    ],
)
def test_a_column_that_counts_the_rows_is_no_feature(read, name, values, counts):
    table = f"{name},p,q,r,s,kind", values, X, Y
    data = read(*table)
    assert np.array_equal(data.x, X if counts else np.c_[values, X])
    assert np.array_equal(read("", *table[1:], model=model_of(data)).x, data.x)
    assert read(*table, keep=name).features[0] == name


def test_a_count_stays_as_the_only_feature_or_as_the_target(read):
    assert np.array_equal(read("n,y", COUNT, X[:, 0]).x[:, 0], COUNT)
    assert np.array_equal(read("", X, COUNT).y, COUNT)


def test_a_model_that_knows_no_columns_asks_about_a_count(read):
    model = fthw.Network.unscaled([Dense(np.ones((1, 4)))], "regression")
    with pytest.raises(fthw.InputError, match="only counts the rows; give --ignore or --keep"):
        read("", COUNT, X, model=model)
    assert np.array_equal(read("", COUNT, X, model=model, ignore=0).x, X)
    assert np.array_equal(read("", COUNT, X, model=model, keep=0).y, X[:, 3])
