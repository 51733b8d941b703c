"""What is assumed of scikit-learn's estimators, and of those that users write."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier, StackingRegressor, VotingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    KFold,
    cross_val_predict,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler, TargetEncoder
from sklearn.svm import SVR
from sklearn.tree import ExtraTreeRegressor
from xgboost import XGBRegressor

import justright as jr
from justright.models.fitting import fresh, ran_out_of_steps
from justright.models.parameters import hyperparameters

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
        scored(Plain(), y=counts, task="classification")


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


def test_named_models_suit_sparse_and_tiny_tables():
    assert scored("boosting", sparse.csr_matrix(X), cv=KFold(2)).cv_loss.value < 2 * y.var()
    assert np.isfinite(jr.select(X[:12], y[:12], models="neighbours").cv_loss.value)


def test_a_category_that_only_the_test_rows_have_is_named():
    frame = pd.DataFrame({"city": ["a", "b"] * 59 + ["a", "Oslo"]})
    split = ["train"] * 70 + ["cv"] * 30 + ["test"] * 20
    with pytest.raises(jr.InputError, match=r"cannot predict the test rows.*Oslo"):
        scored(make_pipeline(OneHotEncoder(), Ridge()), frame, split=split)


@pytest.mark.parametrize("rare", [1, 2, 3])
def test_the_named_svm_allows_a_rare_class(rare):
    labels = np.where(np.arange(120) < rare, "rare", np.where(X[:, 0] > 0, "up", "down"))
    found = scored("svm", y=labels)
    assert not [note for note in found.notes if "failed" in note]
    assert found.scores["cv"]["accuracy"] > 0.85


def test_a_frozen_model_is_refused_and_a_frozen_step_is_left_alone():
    with pytest.raises(jr.InputError, match=r"Give the model that it holds.*predictions="):
        jr.diagnose(X, y, model=FrozenEstimator(Ridge().fit(X, y)))
    model = make_pipeline(FrozenEstimator(PolynomialFeatures().fit(X)), Ridge())
    assert [each.name for each in hyperparameters(model)] == ["ridge__alpha"]


def test_a_search_that_shuffles_without_a_seed_repeats_itself():
    search = GridSearchCV(Ridge(), {"alpha": [1, 10]}, cv=KFold(3, shuffle=True))
    assert fresh(search, 0).fit(X, y).best_score_ == fresh(search, 0).fit(X, y).best_score_
    assert search.cv.random_state is None


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("wrapper", [OneVsRestClassifier, RFE])
def test_a_wrapped_model_can_run_out_of_steps(wrapper):
    assert ran_out_of_steps(wrapper(LogisticRegression(max_iter=1)).fit(X, counts))
    assert not ran_out_of_steps(wrapper(LogisticRegression()).fit(X, counts))


def test_a_splitter_gets_its_groups_argument_as_from_scikit_learn():
    class Thirds:
        def split(self, X, y, groups):
            return KFold(3).split(X)

    assert scored(Ridge(), cv=Thirds()).cv_loss == scored(Ridge(), cv=KFold(3)).cv_loss


@pytest.mark.parametrize("name", ["tree", "svm"])
def test_named_models_take_a_sparse_array_with_long_indices(name):
    rows, columns = np.nonzero(X > 0)
    long = sparse.csr_array((X[X > 0], (rows.astype(np.int64), columns.astype(np.int64))))
    assert long.indices.dtype == np.int64
    assert scored(name, long).cv_loss == scored(name, sparse.csr_matrix(long.toarray())).cv_loss


def test_boosting_fits_a_long_table_with_a_class_of_two_rows():
    x = np.random.default_rng(0).normal(size=(21_000, 1))
    labels = np.where(x[:, 0] > 0, "high", "low")
    labels[:2] = "odd"
    curve = jr.validation_curve(x, labels, model="boosting", param="max_iter", values=[1, 2], cv=2)
    assert np.isfinite(curve.cv_losses).all()


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_a_threshold_of_the_model_decides_its_errors(in_pipeline):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(300, 3))
    y = X[:, 0] + rng.normal(size=300) > 1
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.05)
    model = make_pipeline(StandardScaler(), model) if in_pipeline else model
    found = jr.select(X, y, models=[model], cv=KFold(5), test_size=0, metric="error_rate")
    errors = cross_val_predict(model, X, y, cv=KFold(5)) != y
    assert found.cv_loss.value == pytest.approx(errors.mean())


def test_calibration_overrules_a_threshold():
    X = np.random.default_rng(1).normal(size=(200, 3))
    model = CalibratedClassifierCV(FixedThresholdClassifier(LogisticRegression(), threshold=0.05))
    assert jr.select(X, X[:, 0] > 0, models=[model]).metric == "log_loss"


def test_the_members_of_an_ensemble_get_seeds_of_their_own():
    vote = VotingRegressor([(f"tree{at}", ExtraTreeRegressor()) for at in range(10)])
    assert scored(vote).cv_loss.value < 0.8 * scored(ExtraTreeRegressor()).cv_loss.value


def test_a_lone_estimator_gets_the_seed_of_the_analysis():
    found = (scored(ExtraTreeRegressor(random_state=each), random_state=7) for each in (None, 7))
    assert len({each.cv_loss.value for each in found}) == 1


@pytest.mark.parametrize("target", [y, y > 0], ids=["numbers", "classes"])
def test_a_target_encoder_repeats_itself(target):
    model = make_pipeline(TargetEncoder(), Ridge() if target is y else LogisticRegression())
    assert len({scored(model, X.round(), target).cv_loss.value for _ in range(2)}) == 1


def test_estimators_in_a_grid_repeat_themselves():
    trees = [ExtraTreeRegressor(), ExtraTreeRegressor(max_depth=9)]
    search = GridSearchCV(make_pipeline(Ridge()), {"ridge": trees}, cv=2)
    assert scored(search, cv=2).cv_loss == scored(search, cv=2).cv_loss
    assert trees[0].random_state is None


def test_weights_reach_a_calibrated_pipeline():
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    model = CalibratedClassifierCV(pipeline, ensemble=False)
    found = scored(model, y=y > 0, sample_weight=weight, test_size=0).model
    pipeline.fit(X, y > 0, logisticregression__sample_weight=weight)
    inner = found.calibrated_classifiers_[0].estimator
    np.testing.assert_allclose(inner[-1].coef_, pipeline[-1].coef_)


def test_weights_that_stop_at_a_wrapper_are_noted():
    found = scored(CalibratedClassifierCV(KNeighborsClassifier()), y=y > 0, sample_weight=weight)
    assert any("takes no sample weights" in note for note in found.notes)


def test_a_precomputed_kernel_is_cut_both_ways():
    kernel, model = rbf_kernel(X), SVR(kernel="precomputed")
    d = jr.diagnose(kernel, y, model=model, cv=KFold(3), test_size=0, n_jobs=1)
    errors = cross_val_predict(model, kernel, y, cv=KFold(3)) - y
    assert d.cv_loss.value == pytest.approx(np.mean(errors**2))
    assert not [note for note in d.notes if "failed" in note]
    assert "other_model" not in [remedy.kind for remedy in d.remedies]
    assert scored(model, kernel).model.predict(kernel).shape == y.shape
    with pytest.raises(jr.InputError, match="120 rows and 3 columns"):
        scored(model)


TEXTS = ["good fine", "bad poor", "fine bad", "good poor"] * 30
REVERSED_SERIES = pd.Series(TEXTS, index=range(120, 0, -1))


@pytest.mark.parametrize(
    ("given", "plain", "steps"),
    [
        (REVERSED_SERIES, np.array(TEXTS), [TfidfVectorizer()]),
        (TEXTS, np.array(TEXTS), [TfidfVectorizer()]),
        (X.tolist(), X, []),
        (sparse.coo_array(X), sparse.csr_array(X), []),
    ],
    ids=["series of texts", "list of texts", "lists", "coo"],
)
def test_our_wrappers_take_what_the_model_inside_takes(given, plain, steps):
    booster = XGBRegressor(n_estimators=3, early_stopping_rounds=2, n_jobs=1)
    for model, target in [
        (jr.LogTargetRegressor(make_pipeline(*steps, SVR())), np.exp(y)),
        (jr.Adapter(make_pipeline(*steps, booster)), y),
        (jr.AdjustedClassifier(make_pipeline(*steps, LogisticRegression()), True), y > 0),
    ]:
        expected = model.fit(plain, target).predict(plain)
        np.testing.assert_array_equal(model.fit(given, target).predict(plain), expected)
