"""The references stop early only where further folds could not change the answer."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

import justright as jr
from justright.analysis.references import fit_references
from justright.api.setup import set_up
from justright.validation.incumbent import Incumbent
from justright.validation.user_model import make_candidate

ROWS = 3600  # one of three folds holds enough rows to stop at


def share_predicted(X, y, model, **options):
    """The share of the model's validation rows that the references predicted too."""
    evaluator = set_up(X, y, {"n_jobs": 1, "cv": 3, **options}, [model]).evaluator
    own = evaluator.evaluate(make_candidate(evaluator, model))
    references = fit_references(evaluator, Incumbent.of(evaluator, own, evaluator.scorer.constant))
    return len(references.ensemble.result.predictions.ids) / len(own.predictions.ids)


def test_a_clear_lead_is_settled_on_one_fold(curved):
    assert share_predicted(*curved(ROWS), Ridge()) == pytest.approx(1 / 3, abs=0.01)


@pytest.mark.parametrize("n_groups", [3, 9])
def test_few_groups_meet_every_fold(curved, n_groups):
    assert share_predicted(*curved(ROWS), Ridge(), groups=np.arange(ROWS) % n_groups) == 1


def test_rows_in_time_order_meet_every_fold(curved):
    assert share_predicted(*curved(ROWS), Ridge(), time=np.arange(ROWS)) == 1


@pytest.mark.parametrize("model", [Ridge(), DecisionTreeRegressor()], ids=["stiff", "loose"])
def test_a_faint_signal_meets_every_fold(model):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (ROWS, 3))
    assert share_predicted(X, 0.04 * X[:, 0] + rng.normal(size=ROWS), model) == 1


def test_losses_from_some_folds_can_be_read_beside_the_validation_loss():
    rng = np.random.default_rng(0)
    x, groups = rng.uniform(-2, 2, ROWS), np.arange(ROWS) // 10
    # Whichever fold the references stop at, its rows are made three times as hard as the rest.
    last = set_up(x, x, {"cv": 3, "groups": groups}).evaluator.splits.plan[0]
    size = np.ones(ROWS)
    size[last.rows(last.valid[-1])] = 3
    X, y = np.column_stack([x, size]), size * (np.sign(np.sin(4 * x)) + 0.5 * rng.normal(size=ROWS))
    d = jr.diagnose(X, y, model=Ridge(), cv=3, groups=groups, test_size=0, n_jobs=1)
    assert d.next_step.kind == "other_model"
    left = d.improvement.cv_loss.value / d.cv_loss.value
    # The gain is for all the rows, so it is a little larger. The hard fold alone would exceed 1.
    assert 1 - d.next_step.gain.value <= left < 0.7
