"""Comparisons between trials stay paired."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from justright.diagnosis.gains import compare
from justright.evaluation.opening import open_problem
from justright.evaluation.refit import run
from justright.evaluation.subject import subject_of


@pytest.mark.parametrize("groups", [None, np.arange(5000) // 2])
@pytest.mark.parametrize("rows", [300, 5000])
def test_a_model_on_one_fold_ties_with_itself_on_all(curved, rows, groups):
    options = {"n_jobs": 1, "groups": None if groups is None else groups[:rows]}
    problem = open_problem(*curved(rows), options, 0.2, [Ridge()])
    whole, partial = subject_of(problem, Ridge()), subject_of(problem, Ridge())
    run(partial.workers, [partial.main], "One fold", problem.splits.fold_numbers[:1])
    assert compare(partial.main.trial(), whole.trial(), 1e-12) == pytest.approx((0, 0), abs=1e-12)


def test_each_shuffle_pools_the_same_rows(curved):
    splits = open_problem(*curved(1400), {"n_jobs": 1}, 0.2).splits
    np.testing.assert_array_equal(splits.again(1).unit, splits.unit)
