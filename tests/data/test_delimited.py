"""Text tables as people save them."""

import gzip

import numpy as np
import pytest

import fthw

NAMES = ["length", "mass", "count", "kind"]
X = [[-3.5, 1708.25, 1234], [0.125, 20000.5, 7], [4, 950, 56789], [1e-3, 1.5, 0]]
Y = ["café", "tea leaf", "café", "tea leaf"]
ROWS = [[*map(repr, x), y] for x, y in zip(X, Y, strict=True)]


def text(rows=(NAMES, *ROWS), separator=",", cell=str):
    return "".join(separator.join(map(cell, row)) + "\n" for row in rows)


def grouped(cell):
    return f"{float(cell):,}".removesuffix(".0") if cell[-1].isdigit() else cell


def german(cell):
    return grouped(cell).translate(str.maketrans(".,", ",."))


CLEAN = text()
SAME = {
    "clean": CLEAN,
    "no header": text(ROWS),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "utf-16 tabs": text(separator="\t").encode("utf-16"),
    "gzipped": gzip.compress(CLEAN.encode()),
    "no last newline": CLEAN.strip(),
    "semicolons": text(separator=";"),
    "bars": text(separator="|"),
    "padded": text(separator=" , "),
    "quoted": text(separator=", ", cell='"{}"'.format),
    "aligned": text(separator="   ", cell=lambda c: f'"{c}"' if " " in c else c.rjust(9)),
    "decimal commas": text(separator=";").replace(".", ","),
    "decimal commas, no header": text(ROWS, ";").replace(".", ","),
    "quoted decimal commas": text(cell=lambda c: f'"{c.replace(".", ",")}"'),
    "thousands": text(cell=lambda c: f'"{grouped(c)}"'),
    "german thousands": text(separator=";", cell=german),
    "true minus": CLEAN.replace("-3", "−3"),
    "title": 'Samples from the "north" field, 2024\n' + CLEAN,
    "padded title": "Samples,,,\nExported:,2024-01-05,,\n,,,\n" + CLEAN,
    "title, no header": "Samples\n\n" + text(ROWS),
    "separator line": "sep=;\n" + text(separator=";"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "comments": "# " + text([NAMES, ROWS[0]]) + "# a remark, with a comma\n" + text(ROWS[1:]),
    "notes below": CLEAN + "\nSource: the north field\n",
    "two files joined": text([NAMES, *ROWS[:2], NAMES, *ROWS[2:]]),
    "margins": text([["", *row, "", ""] for row in (NAMES, *ROWS)]),
    "index": text([[at - 1 if at else "", *row] for at, row in enumerate([NAMES, *ROWS])]),
    "units": text([NAMES, ["cm", "kg", "-", ""], *ROWS]),
    "units in words": text([NAMES, ["furlongs", "stone", "heads", ""], *ROWS]),
    "units in brackets": "Samples\n" + text([NAMES, ["[m]", "[1/s]", "[]", "[text]"], *ROWS], ";"),
    "title with a stray quote": 'On a 5" disk\n' + CLEAN,
    "notes below semicolons": text(separator=";") + "Source: north, and south\n",
    "comments among spaces": "# run 2\n"
    + text(separator=" ").replace("tea leaf", '"tea leaf"')
    + "# 1 2 3 4\n",
    "numbered columns": text([[0, 1, 2, "target"], *ROWS]),
}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "my data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return fthw.load_data(path, **options)

    return read


@pytest.mark.parametrize("form", SAME)
def test_reads_like_the_clean_file(read, form):
    data = read(SAME[form])
    assert (data.x.tolist(), data.y.tolist()) == (X, Y)
    named = "no header" not in form and form != "numbered columns"
    assert data.features == (tuple(NAMES[:3]) if named else None)


@pytest.mark.parametrize("row", [0, 2])
@pytest.mark.parametrize("cell", ["", " ", "NaN", "inf", "1e999", "n/a", "?", "#DIV/0!", "about 3"])
def test_a_bad_cell_is_named(read, cell, row):
    rows = [list(row) for row in ROWS]
    rows[row][1] = cell
    with pytest.raises(fthw.InputError, match=rf"row {row + 4}, column 2 \('mass'\)"):
        read("Title\n\n" + text([NAMES, *rows]))
    with pytest.raises(fthw.InputError, match=f"row {row + 1}, column 2 "):
        read(text(rows))


@pytest.mark.parametrize("cell", ["NA", "about 58", "missing"])
@pytest.mark.parametrize("date", ["", "2020-01,"])
def test_a_bad_first_value_is_not_taken_for_the_header(read, cell, date):
    content = ("month," if date else "") + f"level\n{date}{cell}\n" + f"{date}1.5\n" * 4
    with pytest.raises(fthw.InputError, match=f"row 2, .*{cell}"):
        read(content, lags=1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "header but no rows"),
        ("a,b\n1,2\n3\n5,6\n", "row 3, column 2 .* is empty"),
        ("a,b\n1,2\n3,4,5\n5,6\n", "row 3 has more cells"),
        ("1,2\n" * 200 + "3,4,5,6\n", "row 201 has more cells"),
        ("a,b\n1,x\n2,\n3,y\n", "row 3, column 2 .* no label"),
        ("a,b\n1,Yes\n2,no\n3,yes\n", "row 4, .*'Yes'"),
        ("a,b\n1,2\n2,oops\n3,4\n", "row 3, .*'oops'"),
        ("a,b\nM,1\nF,2\n", "--target 'a' .* --ignore 'a'"),
        ("day,b\n2020-01-01,1\n2020-01-02,2\n", "--lags"),
        ("label,a,b\n1,2,3\n", "'label' or the last column"),
        ("a;b\n1.234;1\n5.678;2\n", "'1.234', whose decimal mark is unclear"),
        ('a,b\n"1,234",1\n5,2\n', "'1,234', whose decimal mark is unclear"),
        ("a;b\n1.5;1,5\n1.234;2,5\n", "'1.234', whose decimal mark is unclear"),
        ("level\n3,14\n2,5\n", "one with decimal commas"),
        ("0,1,2\n5,6,1\n7,8,0\n", "--header or --no-header"),
        ("a,b\n1,2\n3,4\nTotal,6\n", "row 4 sums up"),
        ('a,b\n1,"x\n2,y\n3,z\n', "quotes"),
        ("a;b\n1;2\n3;4\n5;6\n7;8\n1\n3;4\n5;6\n", "row 6, column 2 .* is empty"),
        ("a,b\n(1.3),1\n(2),0\n3,1\n", r"row 2, .*'\(1.3\)'.* write it like -1.3"),
        ("a,b\n1,(1.3)\n2,(2.5)\n3,1\n", r"row 2, .*'\(1.3\)'.* write it like -1.3"),
        ("(1.3),(2)\n3,1\n4,1\n", "row 1, .* write it like -1.3"),
        ("a,b\n1,5%\n2,7%\n", "'5%', which is not a plain number"),
        ("a,b\nerr,fail\n1,2\n3,4\n", "row 2, .*'err'"),
        ("a,b,c\n-,-,x\n1,2,x\n3,4,y\n", "row 2, .*'-'"),
        ("a,b\nA,-\nB,2\nC,3\n", "row 2, column 1"),
        ('[{"a": 1}]', "JSON"),
        (bytes(range(256)), "is not CSV"),
        ("1," * 70_000, "the limit is 65,536"),
    ],
    ids=range(29),
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(fthw.InputError, match=message):
        read(content)


def test_options_settle_what_is_ambiguous(read):
    assert read("a;b\n1.234;1\n", decimal=".").x.item() == 1.234
    assert read("a;b\n1.234;1\n", decimal=",").x.item() == 1234
    assert read("level\n3,14\n2,5\n", separator=";").x.ravel().tolist() == [3.14, 2.5]
    assert len(read("0,1,2\n5,6,1\n", header=False)) == 2
    assert read("400,410,7\n5,6,1\n", header=True).features == ("400", "410")


def test_numbers_are_read_to_the_last_bit(read):
    x = np.random.default_rng(0).normal(size=(50, 3)) * [1e-30, 1, 1e30]
    for separator in ",;":
        assert np.array_equal(read(text(x.tolist(), separator, repr), target=False).x, x)


def test_a_title_above_one_column(read):
    assert read("Water level\nmetres\n1.5\n2.5\n").x.ravel().tolist() == [1.5, 2.5]


def test_units_do_not_replace_names_that_have_spaces(read):
    data = read("wind speed,air mass\nm/s,kg\n1.5,2\n2.5,3.5\n")
    assert (data.features, data.targets, len(data)) == (("wind speed",), ("air mass",), 2)


@pytest.mark.parametrize("separator", ",; ")
@pytest.mark.parametrize("keys", ["#AB", "12#345"])
@pytest.mark.parametrize("header", [[], [["key", "low", "high"]]])
def test_a_label_may_be_a_hash(read, separator, keys, header):
    rows = [[key, at / 2, -at] for at, key in enumerate(keys)]
    data = read(text(header + rows, separator) + "#\n# the end\n", target=0)
    assert (data.y.tolist(), data.x.tolist()) == (list(keys), [row[1:] for row in rows])


def test_outside_tables(outside):
    wine = fthw.load_data(outside / "data/winequality-red.csv")
    table = np.loadtxt(outside / "data/winequality-red.csv", delimiter=";", skiprows=1)
    assert np.array_equal(np.c_[wine.x, wine.y], table)
    assert (wine.task, wine.targets) == ("regression", ("quality",))
    sonar = fthw.load_data(outside / "data/sonar.csv")
    assert (sonar.x.shape, set(sonar.y)) == ((208, 60), {"M", "R"})
    spots = fthw.load_data(outside / "data/monthly-sunspots.csv", lags=2)
    assert (spots.x[0].tolist(), spots.y[0], len(spots)) == ([58, 62.6], 70, 2818)
    series = fthw.load_data(outside / "data/MackeyGlass_t17.txt", lags=1)
    assert np.array_equal(series.y, np.loadtxt(outside / "data/MackeyGlass_t17.txt")[1:])
