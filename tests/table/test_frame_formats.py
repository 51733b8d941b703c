import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import justright as jr
from justright.table.parsing.formats import with_formats
from justright.table.rows import take_columns, take_rows
from justright.table.transformer import PrepareColumns

N = 60
random = np.random.default_rng(0)
day, month = np.r_[13, random.integers(1, 13, N - 1)], random.integers(1, 13, N)
size = np.r_[3.5, random.integers(1, 9, N - 1) + 0.125]
y = month + size + random.normal(0, 0.1, N)
# Only the first row shows that the day comes first and that the comma is a decimal mark.
CELLS = {
    "day": [f"{d:02}/{m:02}/2020" for d, m in zip(day, month, strict=True)],
    "size": [str(one).replace(".", ",") for one in size],
}
TYPED = pd.DataFrame({"day": pd.to_datetime(CELLS["day"], format="%d/%m/%Y"), "size": size})
any_frame = pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])


@any_frame
@pytest.mark.parametrize("own_model", [False, True])
def test_every_fold_is_read_as_the_whole_table_is(make, own_model):
    models = [make_pipeline(PrepareColumns(), Ridge())] if own_model else None
    found, expected = (jr.select(X, y, models=models, test_size=0) for X in (make(CELLS), TYPED))
    assert found.cv_loss.value == pytest.approx(expected.cv_loss.value, rel=1e-9)


@any_frame
def test_formats_reach_a_worker_in_the_same_kind_of_frame(make):
    frame = make(CELLS)
    sent = pickle.loads(pickle.dumps(take_rows(with_formats(frame), slice(1, None))))
    fold = take_columns(take_rows(sent, slice(30)), ["day", "size"])
    assert type(fold) is type(frame)
    np.testing.assert_array_equal(
        PrepareColumns().fit_transform(fold), PrepareColumns().fit_transform(TYPED[1:31])
    )
    with pytest.raises(jr.InputError, match="--date-order"):  # the user's frame is untouched
        PrepareColumns().fit(take_rows(frame, slice(1, 31)))
