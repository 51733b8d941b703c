"""What is assumed of other libraries' estimators, and of those that users write."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.metrics import get_scorer
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import justright as jr
from justright.evaluation.families import family_of

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 3))
y = X[:, 0] + rng.normal(size=120)
counts = np.clip(y.round() + 2, 0, 4).astype(int)
weight = rng.uniform(0.1, 3, 120)


def scored(model, X=X, y=y, **options):
    return jr.select(X, y, models=[model], n_jobs=1, **options)


class Plain:
    def get_params(self, deep=True):
        return {}

    def fit(self, X, y):
        self.ridge_ = Ridge().fit(X, y)
        return self

    def predict(self, X):
        return self.ridge_.predict(X)


class MixinOnly(RegressorMixin, Plain):
    pass


class MixinLast(BaseEstimator, RegressorMixin, Plain):
    pass


@pytest.mark.parametrize("kind", [MixinOnly, MixinLast])
def test_a_mixin_tells_the_task_wherever_it_stands(kind):
    found, expected = (scored(model, y=counts, ignore=2) for model in (kind(), Ridge()))
    assert (found.task, found.cv_loss) == ("regression", expected.cv_loss)


def test_numbers_are_not_scored_as_classes():
    with pytest.raises(jr.InputError, match='task="regression"'):
        scored(Plain(), y=counts)


def test_a_stack_with_its_default_final_estimator():
    assert scored(StackingRegressor([("ridge", Ridge())])).cv_loss.value < y.var()
    stack = StackingClassifier([("logistic", LogisticRegression())])
    assert scored(stack, y=y > 0).metric == "log_loss"


def test_a_model_that_cannot_be_cloned_is_named():
    class Copying(Ridge):
        def __init__(self, columns):
            self.columns = list(columns)

    with pytest.raises(jr.InputError, match=r"survive sklearn\.clone"):
        scored(Copying([0]))


def test_a_model_that_ignores_columns_still_cannot_read_the_target():
    frame = pd.DataFrame(X, columns=["a", "b", "id"]).assign(price=y)
    model = make_pipeline(jr.PrepareColumns(ignore=pd.Index(["id", "b"])), jr.PolynomialRegressor())
    assert scored(model, frame, "price").model[-1].input_names_ == ["a"]


def test_a_wrapper_that_refuses_weights_is_fitted_without_them():
    model = OneVsRestClassifier(LogisticRegression())
    found = scored(model, y=counts, sample_weight=weight, test_size=0)
    np.testing.assert_allclose(found.model.predict_proba(X), model.fit(X, counts).predict_proba(X))
    assert any("takes no sample weights" in note for note in found.notes)


@pytest.mark.parametrize("requests", [(True, True), (False, True), (None, True), (None, None)])
def test_weights_reach_a_pipeline_under_metadata_routing(requests):
    with sklearn.config_context(enable_metadata_routing=True):
        steps = StandardScaler(), Ridge(100)
        for step, request in zip(steps, requests, strict=True):
            step.set_fit_request(sample_weight=request)
        found = scored(make_pipeline(*steps), sample_weight=weight, test_size=0)
    scaled = StandardScaler().fit(X, sample_weight=weight if requests[0] else None).transform(X)
    np.testing.assert_allclose(found.model[-1].coef_, Ridge(100).fit(scaled, y, weight).coef_)


def test_groups_reach_an_inner_splitter_under_metadata_routing():
    groups, model = np.arange(120) // 4, RidgeCV((1, 30), cv=GroupKFold(3))
    with sklearn.config_context(enable_metadata_routing=True):
        found = scored(model, groups=groups, cv=GroupKFold(3), test_size=0)
        expected = cross_val_predict(model, X, y, cv=GroupKFold(3), params={"groups": groups})
    assert found.cv_loss.value == pytest.approx(np.mean((y - expected) ** 2))


@pytest.mark.filterwarnings("ignore:Found")
def test_each_lightgbm_alias_overrides_the_names_after_it():
    def predictions(**settings):
        model = LGBMRegressor(**{"n_estimators": 4, "n_jobs": 1, "verbose": -1, **settings})
        return model.fit(X, y).predict(X)

    unlimited = LGBMRegressor(max_depth=None)
    for knob in family_of(unlimited).knobs:
        assert knob.applies is None or not knob.applies(unlimited)
        names = [*knob.aliases, knob.param]
        for at, alias in enumerate(knob.aliases):
            alone = predictions(**{knob.param: 3})
            together = predictions(**dict.fromkeys(names[at:], 9) | {alias: 3})
            np.testing.assert_allclose(together, alone, err_msg=alias)


def test_named_models_suit_sparse_and_tiny_tables():
    assert scored("boosting", sparse.csr_matrix(X), cv=KFold(2)).cv_loss.value < 2 * y.var()
    assert np.isfinite(jr.select(X[:12], y[:12], models="neighbours").cv_loss.value)


def test_a_scorer_is_no_metric():
    with pytest.raises(jr.InputError, match="scorer"):
        jr.select(X, y, metric=get_scorer("r2"))
