"""Public files as their owners saved them, against their manifest."""

import json

import numpy as np
import pytest

from justright.api.setup import set_up
from justright.errors import InputError
from justright.table.files.options import ReadOptions
from justright.table.reading import read_table
from justright.table.rows import take_rows


def load(public_data, index, **how):
    entry = json.loads((public_data / "wild" / "manifest.json").read_text(encoding="utf-8"))[index]
    encoding = entry.get("encoding", "utf-8")
    options = ReadOptions(encoding=None if encoding.startswith("utf-8") else encoding)
    path = public_data / "wild" / entry["file"]
    if options.encoding:
        with pytest.raises(InputError, match="--encoding"):
            read_table(path)
    return entry, read_table(path, options, **how).table


@pytest.mark.parametrize("index", range(16))
def test_file_matches_its_manifest(public_data, index):
    entry, frame = load(public_data, index)
    assert list(frame.columns) == entry["columns"]
    assert len(frame) == entry["rows"]
    assert list(frame.select_dtypes("number")) == entry["numeric_columns"]
    for name, expected in entry["numeric_checks"].items():
        assert frame[name].isna().sum() == expected["missing"]
        assert frame[name].sum() == pytest.approx(expected["sum"], rel=1e-7)
    assert take_rows(load(public_data, index, stream=True)[1], np.arange(len(frame))).equals(frame)


@pytest.mark.parametrize("index", range(16))
def test_only_the_known_leaks_are_named(public_data, index):
    entry, frame = load(public_data, index)
    setup = set_up(frame, entry["target"], {})
    data = setup.evaluator.data
    found = setup.find_leaks(tuple(setup.evaluator.prepared(data.columns).preparation.inputs))
    leaks = {
        "financial_currency.csv": ["Sales", "COGS"],
        "facebook_cp1252.csv": ["comment", "like", "compartir"],
    }.get(entry["file"], [])
    assert [name for leak in found for name in leak.columns] == leaks
