"""Parquet, Excel and ARFF read as their CSV would."""

import datetime
import gzip
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import fthw

FRAME = pl.DataFrame(
    {
        "day": [datetime.date(2024, 1, day) for day in (4, 3, 2, 1)],
        "wing span": [0.123456789012345, 1.5e-12, -3, 1234.567],
        "legs": [2, 4, 4, 6],
        "kind": ["u", "v w", "u", "v w"],
    }
)
ARFF = """% a note
@RELATION t
@attribute day date "yyyy-MM-dd"
@attribute 'wing span' real
@attribute legs {2,4,6}
@attribute kind {u,'v w'}
@data
"""


def excel(frame, path):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy"}) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "A title")
        for at, row in enumerate([frame.columns, *frame.rows()]):
            sheet.write_row(at + 2, 1, row)


def arff(frame, path):
    rows = frame.write_csv(include_header=False, null_value="?").replace("v w", "'v w'")
    Path(path).write_text(ARFF + rows)


WRITERS = {"parquet": pl.DataFrame.write_parquet, "excel": excel, "arff": arff}


@pytest.fixture(params=WRITERS)
def write(request, tmp_path):
    def write(frame):
        WRITERS[request.param](frame, tmp_path / "table")
        return tmp_path / "table"

    return write


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_it_reads_as_its_csv(write, pack):
    path = write(FRAME)
    path.write_bytes(pack(path.read_bytes()))
    data = fthw.load_data(path, ignore="day")
    assert (data.features, data.targets) == (("wing span", "legs"), ("kind",))
    assert np.array_equal(data.x, FRAME[:, 1:3].to_numpy())
    assert data.y.tolist() == FRAME["kind"].to_list()
    assert fthw.load_data(path, lags=1).y.tolist() == [4, 4, 2]


def test_a_missing_value_is_named(write):
    path = write(FRAME.with_columns(pl.Series("wing span", [1.5, None, 2, 3])))
    with pytest.raises(fthw.InputError, match=r"row \d, column \d \('wing span'\)"):
        fthw.load_data(path, ignore="day")


def test_a_cut_file_is_refused(write):
    path = write(FRAME)
    path.write_bytes(path.read_bytes()[:60])
    with pytest.raises(fthw.InputError, match="truncated, damaged or not supported"):
        fthw.load_data(path)


def test_parquet_has_labels_true_and_false_and_no_pandas_index(tmp_path):
    frame = pl.DataFrame({"a": [1.5, 2], "on": [True, False], "__index_level_0__": [7, 9]})
    frame.write_parquet(tmp_path / "t")
    data = fthw.load_data(tmp_path / "t")
    assert (data.features, data.y.tolist()) == (("a",), ["true", "false"])
