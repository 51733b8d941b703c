"""What a result records of its model and its data."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import justright as jr

X = np.random.default_rng(0).normal(size=(40, 3))
Y = X.sum(axis=1)


def settings(X, y=Y, model=None):
    model = DummyRegressor() if model is None else model
    return jr.select(X, y, models=[model], cv=2, n_jobs=1).to_dict()["settings"]


def test_the_parameters_rebuild_the_model():
    model = Ridge(alpha=3.5, fit_intercept=False)
    recorded = json.loads(json.dumps(settings(X, model=model)["model"]))
    assert recorded["class"] == "Ridge"
    assert Ridge(**recorded["parameters"]).get_params() == model.get_params()


def test_steps_and_functions_are_named_and_their_parameters_kept():
    model = make_pipeline(FunctionTransformer(np.tanh), Ridge(alpha=2))
    parameters = settings(X, model=model)["model"]["parameters"]
    assert (parameters["functiontransformer__func"], parameters["ridge__alpha"]) == ("tanh", 2)
    assert "0x" not in str(parameters)


def with_text(X):
    return pd.DataFrame(X.astype(str))


def with_lists(X):
    return pd.DataFrame({"cells": X.tolist()})


@pytest.mark.parametrize("table", [np.array, pd.DataFrame, sparse.csr_array, with_text, with_lists])
def test_the_fingerprint_changes_with_any_cell_or_target(table):
    edited = X.copy()
    edited[17, 1] += 1e-6
    same, again, *others = (
        settings(table(cells), y)["data"]["fingerprint"]
        for cells, y in [(X, Y), (X.copy(), Y.copy()), (edited, Y), (X, Y[::-1])]
    )
    assert same == again
    assert same not in others


def test_the_fingerprint_is_of_the_values_and_not_of_their_container():
    tables = [X, np.asfortranarray(X), pd.DataFrame(X), pl.DataFrame(X)]
    assert len({settings(table)["data"]["fingerprint"] for table in tables}) == 1
