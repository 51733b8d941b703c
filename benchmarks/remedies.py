"""What the first remedy gains on unseen rows of real tables, beside an oracle.

python -m benchmarks.remedies [--tables FOLDER] [--seed N]

Each table gives 800 rows to a diagnosis and up to 4,000 others to the test. The oracle picks, on
those unseen rows, the best of tuned ridge, quadratic, spline, forest and boosting models.
"""

import argparse
import warnings

import numpy as np
from sklearn import ensemble, linear_model, neighbors, tree
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer, StandardScaler

import justright as jr
from benchmarks.tables import add_tables_option, chosen_tables

ROWS, UNSEEN = 800, 4000


def scaled(*steps):
    return make_pipeline(StandardScaler(), *steps)


def oracle_models(classifies, width):
    linear = linear_model.RidgeCV(np.logspace(-2, 5, 15))
    forest, boosting = ensemble.RandomForestRegressor, ensemble.HistGradientBoostingRegressor
    if classifies:
        linear = linear_model.LogisticRegressionCV(
            Cs=np.logspace(-3, 2, 6), cv=3, scoring="neg_log_loss", max_iter=200
        )
        forest, boosting = ensemble.RandomForestClassifier, ensemble.HistGradientBoostingClassifier
    yield scaled(linear)
    if width <= 25:
        yield scaled(PolynomialFeatures(2, include_bias=False), StandardScaler(), linear)
    yield make_pipeline(SplineTransformer(), linear)
    yield from (forest(100, min_samples_leaf=leaf, random_state=0) for leaf in (1, 5))
    yield from (boosting(max_depth=depth, learning_rate=0.06) for depth in (3, None))


def users_models(classifies):
    """Sensible and badly set ones. Each table gets three of them, in turn."""
    if classifies:
        logistic = linear_model.LogisticRegression
        return {
            "linear": scaled(logistic(max_iter=500)),
            "stiff linear": scaled(logistic(C=0.0005)),
            "deep tree": tree.DecisionTreeClassifier(min_samples_leaf=3),
            "forest": ensemble.RandomForestClassifier(50, min_samples_leaf=3),
            "three neighbours": scaled(neighbors.KNeighborsClassifier(3)),
            "boosting": ensemble.HistGradientBoostingClassifier(max_depth=3, max_iter=40),
            "selected": None,
        }
    return {
        "linear": scaled(linear_model.Ridge()),
        "stiff linear": scaled(linear_model.Ridge(3000)),
        "deep tree": tree.DecisionTreeRegressor(),
        "forest": ensemble.RandomForestRegressor(50, max_features=0.5),
        "three neighbours": scaled(neighbors.KNeighborsRegressor(3)),
        "boosting": ensemble.HistGradientBoostingRegressor(max_depth=3, max_iter=40),
        "selected": None,
    }


def unseen_loss(model, X, y, classifies):
    fitted = clone(model).fit(X[:ROWS], y[:ROWS])
    if not classifies:
        return np.mean((fitted.predict(X[ROWS:]) - y[ROWS:]) ** 2)
    chances = np.sum(fitted.predict_proba(X[ROWS:]) * (fitted.classes_ == y[ROWS:, None]), axis=1)
    return -np.log(np.where(chances == 0, 1e-3, chances.clip(1e-15))).mean()


def cases(options):
    for number, table in enumerate(t for t in chosen_tables(options) if len(t.y) >= 2 * ROWS):
        rows = np.random.default_rng(options.seed).permutation(len(table.y))[: ROWS + UNSEEN]
        X, y, classifies = table.numbers()[rows], table.y[rows], table.task != "regression"
        if X.shape[1] > 150 or (classifies and y.max() > 10):
            continue
        best = min(unseen_loss(m, X, y, classifies) for m in oracle_models(classifies, X.shape[1]))
        models = list(users_models(classifies).items())
        for turn in range(3 * number, 3 * number + 3):
            name, model = models[turn % len(models)]
            found = jr.diagnose(X[:ROWS], y[:ROWS], model=model, task=table.task)
            remedy = next(each for each in found.remedies if each.estimator is not None)
            before, after = (
                unseen_loss(m, X, y, classifies) for m in (found.model, remedy.estimator)
            )
            gain, oracle = 1 - after / before, max(1 - best / before, 0)
            told = remedy.gain
            print(
                f"{table.name:20}{name:18}{found.verdict:24}{remedy.kind:20}{told.value:6.1%} "
                f"({told.low:.1%} to {told.high:.1%}), truly {gain:.1%}, oracle {oracle:.1%}",
                flush=True,
            )
            yield gain, oracle, told.low <= gain <= told.high, remedy.helps


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_tables_option(parser)
    parser.add_argument("--seed", type=int, default=0)
    with warnings.catch_warnings(action="ignore"):
        gain, oracle, covered, helps = np.array(list(cases(parser.parse_args()))).T
    print(
        f"{len(gain)} cases. The first remedy wins {gain.sum() / oracle.sum():.0%} of the oracle's "
        f"gain, and is more than 2% worse in {np.mean(gain < -0.02):.1%} of cases "
        f"({np.mean((gain < -0.02) * helps):.1%} where it was said to help). "
        f"Its interval holds the true gain in {covered.mean():.0%}."
    )


if __name__ == "__main__":
    main()
