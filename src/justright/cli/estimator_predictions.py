"""Predict rows from a file with any fitted estimator."""

from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.pipeline import Pipeline

from justright.cli.predictions import prediction_table
from justright.cli.process import stdout_to_stderr
from justright.errors import InputError
from justright.table.names import locate_columns, numbered_names
from justright.table.rows import column_names
from justright.table.transformer import KeepColumns, PrepareColumns


@stdout_to_stderr()
def predicted_by(model: Any, columns: list[str], frame: Any) -> pa.Table:
    """`columns` are those of the table that `model` was fitted on."""
    X = frame if _finds_its_columns(model) else _in_training_order(model, columns, frame)
    try:
        if type(model) is Pipeline and len(model) > 1:
            # Prepared once, for both the classes and their probabilities. A subclass may hold
            # steps that cannot transform, such as samplers.
            X, model = model[:-1].transform(X), model[-1]
        guesses = np.asarray(model.predict(X)).reshape(-1)
        shares = np.asarray(model.predict_proba(X)) if hasattr(model, "predict_proba") else None
    except (InputError, MemoryError):
        raise
    except Exception as error:  # A user's estimator can raise anything.
        reason = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"The model cannot predict these rows: {reason}.") from error
    return prediction_table(guesses, shares, getattr(model, "classes_", None))


def _finds_its_columns(model: Any) -> bool:
    if isinstance(model, Pipeline):
        return _finds_its_columns(model[0])
    return isinstance(model, PrepareColumns | KeepColumns)


def _in_training_order(model: Any, columns: list[str], frame: Any) -> Any:
    positions = locate_columns(column_names(frame), columns, columns)
    frame = frame.iloc[:, positions].set_axis(columns, axis=1)
    fitted_on_array = columns == numbered_names("x", len(columns))
    return (
        frame.to_numpy() if fitted_on_array and not hasattr(model, "feature_names_in_") else frame
    )
