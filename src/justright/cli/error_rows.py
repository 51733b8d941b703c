"""`--errors`: the validation rows, with their lines in the file and out-of-fold predictions."""

import numpy as np
import pandas as pd
import pyarrow as pa

from justright.api.diagnosis import Diagnosis
from justright.cli.predictions import write_table
from justright.cli.process import notify
from justright.cli.tables import TrainingData
from justright.table.names import counted, distinct_names
from justright.table.rows import take_rows


def write_errors(diagnosis: Diagnosis, data: TrainingData, path: str) -> None:
    """`suspect` ranks the rows whose target may be wrong, from 1. Parquet's lines are its rows."""
    predicted, suspects = diagnosis.predictions, diagnosis.suspect_rows
    rows = predicted.index.to_numpy()
    predicted.insert(0, "line", rows + 1 if data.lines is None else data.lines[rows])
    predicted["suspect"] = pd.Series(np.arange(len(suspects)) + 1, suspects, dtype="Int64")
    frames = (predicted, take_rows(data.X, rows))
    names = distinct_names([name for frame in frames for name in frame.columns])
    columns = [pa.array(cells) for frame in frames for _, cells in frame.items()]
    write_table(iter([pa.table(columns, names)]), path)
    notify(f"Wrote {counted(len(rows), 'row')} to {path}, {len(suspects):,} of them suspect.")
