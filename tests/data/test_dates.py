"""Dated rows keep their order in time, however the dates are spelt."""

import numpy as np
import pandas as pd
import pytest

import fthw

DAYS = pd.date_range("2020-11-20 03:00", periods=60, freq="25h")
LEVEL = np.arange(60) + 0.5
SPELLINGS = [
    *("%Y-%m-%d", "%Y-%m-%dT%H:%M:%S+01:00", "%Y%m%d", "%m/%d/%Y", "%d.%m.%Y", "%d/%m/%y"),
    *("%m/%d/%y %I:%M %p", "%d %b %Y", "%B %d, %Y", "%d-%b-%y"),
]


@pytest.fixture
def read(tmp_path):
    def read(dates, /, rows=slice(None), name="when", index=False, **options):
        level = np.arange(len(dates)) + 0.5
        frame = pd.DataFrame({name: dates, "other": np.sin(level), "level": level}).iloc[rows]
        frame = frame.set_index(name).rename_axis(None) if index else frame
        frame.to_csv(tmp_path / "t.csv", index=index)
        return fthw.load_data(tmp_path / "t.csv", **options)

    return read


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_series_runs_forwards(read, spelling, step):
    assert np.array_equal(
        read(DAYS.strftime(spelling), slice(None, None, step), lags=2).y, LEVEL[2:]
    )


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_holds_out_its_latest_rows_in_any_order(read, spelling):
    for rows in slice(None), slice(None, None, -1), np.random.default_rng(0).permutation(60):
        _, test = read(DAYS.strftime(spelling), rows, ignore="when").split()
        assert np.array_equal(test.y, LEVEL[42:])


@pytest.mark.parametrize(
    ("name", "dates"),
    [
        ("timestamp", 1.6e9 + LEVEL * 60),
        ("Time (s)", LEVEL / 100),
        ("year", 1990 + np.arange(60) // 2),
        ("at", pd.date_range("2020", periods=60, freq="min").strftime("%H:%M")),
        ("at", pd.period_range("2000", periods=60, freq="Q").strftime("%Y-Q%q")),
    ],
)
def test_other_kinds_of_time(read, name, dates):
    assert np.array_equal(read(dates, slice(None, None, -1), name, lags=2).y, LEVEL[2:])


def test_dates_may_be_the_index(read):
    backwards = pd.Series(LEVEL, DAYS)[::-1]
    assert np.array_equal(fthw.load_data(backwards, lags=2).y, LEVEL[2:])
    assert np.array_equal(read(DAYS, slice(None, None, -1), index=True).split()[1].y, LEVEL[42:])


def test_a_long_table_is_put_in_order(read):
    dates = pd.date_range("2001", periods=1500, freq="D").strftime("%d/%m/%Y")
    for rows in slice(None, None, -1), np.r_[0:1500:2, 1:1500:2]:
        assert np.array_equal(read(dates, rows, ignore=0).split()[1].y, np.arange(1050, 1500) + 0.5)


def test_it_asks_only_where_day_and_month_change_the_order(read):
    dates = ["03/01/2021", "02/02/2021", "01/03/2021"]
    with pytest.raises(fthw.InputError, match=r"'when'.* --dates day-first or month-first"):
        read(dates, lags=1)
    assert read(dates, lags=1, dates="day-first").y.tolist() == [1.5, 2.5]
    assert read(dates, lags=1, dates="month-first").y.tolist() == [1.5, 0.5]
    assert read(["01/03/2021", "01/02/2021", "01/01/2021"], lags=1).y.tolist() == [1.5, 0.5]


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (DAYS[np.r_[1, 0, 2:60]].strftime("%d.%m.%Y"), "row 3, .* out of order"),
        ([f"{day}. Mär 2021" for day in range(30, 0, -1)], "write dates like"),
        (44000 - LEVEL, "falls in every row"),
    ],
)
def test_a_series_in_doubt_is_refused_until_dates_are_turned_off(read, dates, message):
    with pytest.raises(fthw.InputError, match=message):
        read(dates, lags=2)
    assert read(dates, lags=2, dates="none").y[0] == 2.5


def test_what_is_no_date_leaves_the_split_random(read):
    random = np.random.default_rng(0)
    for name, values in ("time", random.random(60)), ("age", ["10-19", "20-29"] * 30):
        assert read(values, name=name, ignore=0).times is None
    assert read(DAYS, ignore=0, dates="none").times is None
