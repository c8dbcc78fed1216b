"""Arrays, frames, targets and time series."""

import gzip
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from sklearn.datasets import load_digits

import fthw
from fthw.core.network import Dense
from fthw.data import sources

X = np.arange(24.0).reshape(8, 3) ** 1.5
Y = np.arange(8) % 2
FRAME = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": X[:, 2], "y": Y})


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def model_of(data=None, inputs=3, outputs=2, task="classification"):
    model = fthw.Network.unscaled([Dense(np.ones((outputs, inputs)))], task)
    return model if data is None else model.for_data(data)


def assert_read(data, x=X, y=Y):
    assert np.array_equal(data.x, x)
    assert data.y is None if y is None else np.array_equal(data.y, y)


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


def test_digits_are_scikit_learns_without_importing_it():
    assert_read(fthw.load_data("digits"), *load_digits(return_X_y=True))
    code = (
        "import sys, fthw; fthw.load_data('digits'); print({'sklearn', 'polars'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_arrays_tensors_and_frames():
    assert_read(fthw.load_data(X, Y))
    assert_read(fthw.load_data(torch.tensor(X, requires_grad=True), torch.tensor(Y)))
    assert_read(fthw.load_data(X.tolist()), y=None)
    assert_read(fthw.load_data(FRAME))
    assert_read(fthw.load_data(FRAME[["a", "b", "c"]], FRAME["y"]))
    assert_read(fthw.load_data(pl.DataFrame(FRAME.to_dict("list"))[list("yabc")], target="y"))
    assert_read(fthw.load_data(X, np.eye(2)[Y]))
    with pytest.raises(fthw.InputError, match=r"row 3, column 2 \('b'\)"):
        fthw.load_data(FRAME.assign(b=[1, 2, None, 4, 5, 6, 7, 8]))
    with pytest.raises(fthw.InputError, match="no label"):
        fthw.load_data(FRAME.assign(y=["p", None, *"pqpqpq"]))
    with pytest.raises(fthw.InputError, match="every sample needs a label"):
        fthw.load_data(X, np.array(["p", None, *"pqpqpq"]))


def test_numpy_files():
    np.savez_compressed("both.npz", X=X, y=Y.astype(float))
    np.savez("samples.npz", X)
    np.save("x.npy", X)
    np.save("y.npy", Y)
    np.save("table.npy", np.c_[X, Y])
    assert_read(fthw.load_data("both.npz"))
    assert_read(fthw.load_data("samples.npz"), y=None)
    assert_read(fthw.load_data("x.npy", "y.npy"))
    assert_read(fthw.load_data("table.npy", target=-1))
    assert_read(fthw.load_data("table.npy", model=model_of()))
    assert_read(fthw.load_data("x.npy", model=model_of()), y=None)


@pytest.mark.parametrize("header", ["", "animal\n"])
def test_labels_in_a_text_file(tmp_path, header):
    labels = np.array(["sea cow", "dog"])[Y]
    (tmp_path / "y.txt").write_text(header + "\n".join(labels))
    assert_read(fthw.load_data(X, "y.txt"), y=labels)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_idx_finds_its_labels(tmp_path, pack):
    images = np.arange(96, dtype=np.uint8).reshape(8, 3, 4)
    (tmp_path / "t-images-idx3-ubyte").write_bytes(pack(idx(images)))
    assert fthw.load_data("t-images-idx3-ubyte").y is None
    (tmp_path / "t-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx(np.uint8(Y))))
    assert_read(fthw.load_data("t-images-idx3-ubyte"), images.reshape(8, 12))
    (tmp_path / "cut").write_bytes(pack(idx(images))[:-9])
    with pytest.raises(fthw.InputError, match="truncated"):
        fthw.load_data("cut")


def test_bad_files_are_refused(tmp_path):
    np.save("pickled.npy", np.array([{}], object))
    np.save("complex.npy", X * 1j)
    np.savez("names.npz", p=X, q=Y)
    np.savez("short.npz", x=X, y=Y[1:])
    np.savez("nan.npz", x=np.where(X > 50, np.nan, X), y=Y)
    (tmp_path / "cut.npz").write_bytes((tmp_path / "nan.npz").read_bytes()[:200])
    (tmp_path / "huge.idx").write_bytes(b"\0\0\x08\x02" + np.array([1 << 30, 9], ">u4").tobytes())
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(sources.MAX_BYTES + 1)
    for name, message in {
        "pickled.npy": "Object arrays cannot be loaded",
        "complex.npy": "array of complex",
        "names.npz": "x and y, not 'p', 'q'",
        "short.npz": "8 samples, but y has 7",
        "nan.npz": r"\[4, 2\] is NaN",
        "cut.npz": "truncated",
        "huge.idx": "the limit is",
        "huge.csv": "limit of 1 GiB",
        "absent.csv": "no data file",
    }.items():
        with pytest.raises(fthw.InputError, match=message):
            fthw.load_data(name)


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (["a", "b"], "classification"),
        ([-1.0, 1.0], "classification"),
        (range(10), "classification"),
        ([1, 2, 3, 5, 6, 7], "classification"),
        (range(3, 9), "regression"),
        (range(0, 200, 10), "regression"),
        ([0.5, 1.5], "regression"),
    ],
)
def test_the_task_is_told_by_the_targets(values, task):
    y = np.resize(values, 60)
    assert fthw.load_data(np.ones((60, 1)), y).task == task
    assert fthw.load_data(np.ones((60, 1)), y, task="classification").task == "classification"


def test_columns_are_matched_to_the_model():
    model = model_of(fthw.load_data(FRAME))
    FRAME.assign(note="fine")[["y", "c", "note", "a", "b"]].rename(columns=str.upper).to_csv(
        "f.csv"
    )
    assert_read(fthw.load_data("f.csv", model=model))
    assert_read(fthw.load_data(FRAME[["c", "b", "a"]], model=model), y=None)
    with pytest.raises(fthw.InputError, match="no column 'b'"):
        fthw.load_data(FRAME.rename(columns={"b": "d"}), model=model)
    with pytest.raises(fthw.InputError, match=r"takes 5 features, but .* has 4"):
        fthw.load_data(FRAME, model=model_of(inputs=5))


def test_a_file_with_no_header_is_laid_out_like_the_first():
    first = FRAME.assign(id=range(8))[["id", "y", "a", "b", "c"]]
    model = model_of(fthw.load_data(first, target="y", ignore="id"))
    first.to_csv("bare.csv", header=False, index=False)
    assert_read(fthw.load_data("bare.csv", model=model))


def test_several_targets():
    data = fthw.load_data(FRAME, target=["c", "a"], ignore=-1)
    assert_read(data, X[:, [1]], X[:, [2, 0]])
    two = model_of(inputs=2, task="regression")
    assert_read(fthw.load_data(FRAME, model=two), X[:, :2], np.c_[X[:, 2], Y])


def test_a_time_series_becomes_windows():
    series = pd.DataFrame({"day": [f"2024-01-0{day}" for day in range(1, 7)], "v": np.arange(6.0)})
    windows, following = [[0, 1], [1, 2], [2, 3], [3, 4]], [2, 3, 4, 5]
    data = fthw.load_data(series, lags=2)
    assert_read(data, windows, following)
    assert_read(fthw.load_data(series[::-1][["v", "day"]], lags=2), windows, following)
    model = model_of(data, inputs=2, outputs=1, task="regression")
    assert_read(fthw.load_data(series.assign(other=9), model=model), windows, following)
    with pytest.raises(fthw.InputError, match=r"row 3, .* out of order"):
        fthw.load_data(series.iloc[[0, 2, 1, 3]], lags=2)
    with pytest.raises(fthw.InputError, match="6 lags need more than the 6 values"):
        fthw.load_data(series, lags=6)
