"""Arrow parses a large clean file by what its top shows. Later cells must not be misread for it."""

import gzip

import pandas as pd
import pytest

from justright.errors import InputError
from justright.table import reading
from justright.table.files import csv

N = 600
NAMES = "city,count,size,day,name"


@pytest.fixture(autouse=True)
def short_top(monkeypatch):
    monkeypatch.setattr(reading, "_SMALL_BYTES", 0)
    monkeypatch.setattr(csv, "_HEAD", 3000)


def lines():
    cities = ["Oslo", '"Rome, IT"', ""]
    rows = (f"{cities[n % 3]},{n * 7},{n / 8},2020-01-{n % 28 + 1:02},n{n}" for n in range(N))
    return [NAMES, *rows]


def outcome(read, content, **how):
    try:
        loaded = read(content, **how)
    except InputError as error:
        return pd.DataFrame(), str(error)
    return loaded.table, (loaded.notes, loaded.formats, loaded.table.attrs)


def assert_as_line_by_line(read, text, **how):
    """A compressed file is always read as text."""
    table, details = outcome(read, text, **how)
    expected, expected_details = outcome(read, gzip.compress(text.encode()), **how)
    pd.testing.assert_frame_equal(table, expected, check_exact=True)
    assert details == expected_details


def test_a_clean_file_is_not_split_into_text(read, monkeypatch):
    split, sizes = csv.TextFile._split, []
    monkeypatch.setattr(csv.TextFile, "_split", lambda *a: sizes.append(len(a[1])) or split(*a))
    table = read("\n".join(lines())).table
    assert table["count"].tolist() == list(range(0, 7 * N, 7))
    assert table["day"][30] == pd.Timestamp(2020, 1, 3)
    assert sum(sizes) < 4000


@pytest.mark.parametrize("at", [500, N])
@pytest.mark.parametrize(
    "line",
    [
        *(f"Oslo,{count},1.5,2020-01-01,x" for count in ("0123", " 0123", "007", "0x1F", "1.395")),
        *(f"Oslo,{count},1.5,2020-01-01,x" for count in (10**17 + 1, "NA", "-", "oops", "+5")),
        *(f"Oslo,5,{size},2020-01-01,x" for size in ('"1,395"', "-nan", "inf", " ? ", "2 kg")),
        *(f"Oslo,5,1.5,{day},x" for day in ("13/01/2020", "2020-01-01 10:00+02:00", "", "43831")),
        *(f"{city},5,1.5,2020-01-01,x" for city in (" Oslo ", "NA", ' "Bern"', '"a\nb"', '"open')),
        *("", ",,,,", "Remark,,,,", "Total,1,2.5,,", NAMES, "Oslo,5", "Oslo,5,1.5,2020-01-01,x,y"),
    ],
)
def test_a_late_line_is_read_as_in_a_small_file(read, line, at):
    rows = lines()
    rows[at] = line
    assert_as_line_by_line(read, "\n".join(rows) + "\n")


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: "\ufeff" + "\r\n".join(rows[1:]),
        lambda rows: "\r".join(rows),
        lambda rows: 'Sales, "new"\n\n\n' + "\n".join(rows),
        lambda rows: "sep=;\n" + "\n".join(rows).replace(",", ";"),
        lambda rows: "\n".join(f"{n or ''},{row}," for n, row in enumerate(rows)),
    ],
)
def test_layouts_and_prediction(read, change):
    assert_as_line_by_line(read, change(lines()))
    assert_as_line_by_line(read, change(lines()), like=read("\n".join(lines())).formats)
