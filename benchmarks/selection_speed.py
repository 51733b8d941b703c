"""Time `select` beside its peers: 5 folds × 12 λ × all degrees, on all cores.

python -m benchmarks.selection_speed [WORD ...]   runs the cases whose names hold a WORD.
"""

import sys
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegressionCV, Ridge, RidgeCV
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import justright as jr
from benchmarks.timing import best_time, peak_megabytes

LAMBDAS = 0.01 * 2.0 ** np.arange(12)


def table(rows, columns, classifies):
    """Correlated columns, some of them skewed, and a target that bends."""
    rng = np.random.default_rng(rows + columns)
    z = rng.normal(size=(rows, columns)) + 0.6 * rng.normal(size=(rows, 1))
    X = np.where(np.arange(columns) % 3 == 0, np.exp(z / 3), z)
    signal = z[:, 0] - z[:, 1] * z[:, 2] / 2 + np.sin(z[:, 3]) + z[:, 4] ** 2 / 4
    if classifies:
        return X, (signal + rng.logistic(size=rows) > 0).astype(int)
    return X, signal + rng.normal(size=rows)


def expansion(degree=1):
    terms = PolynomialFeatures(degree, include_bias=False)
    return StandardScaler(), terms, StandardScaler()


def expanded(X, degrees):
    return (make_pipeline(*expansion(degree)).fit_transform(X) for degree in degrees)


# Each peer gives its lowest validation loss.
def ridge_cv(X, y, degrees):
    return min(-RidgeCV(LAMBDAS).fit(terms, y).best_score_ for terms in expanded(X, degrees))


def grid_search(X, y, degrees):
    grid = {"polynomialfeatures__degree": degrees, "ridge__alpha": LAMBDAS}
    model = make_pipeline(*expansion(), Ridge())
    search = GridSearchCV(model, grid, scoring="neg_mean_squared_error", cv=KFold(5), n_jobs=-1)
    return -search.fit(X, y).best_score_


def logistic_cv(X, y, degrees, solver, n_jobs):
    model = LogisticRegressionCV(
        Cs=1 / LAMBDAS[::-1],
        cv=KFold(5),
        solver=solver,
        scoring="neg_log_loss",
        max_iter=1000,
        n_jobs=n_jobs,
        l1_ratios=(0,),
        use_legacy_attributes=False,
    )
    return min(-model.fit(terms, y).scores_.mean(axis=0).max() for terms in expanded(X, degrees))


def glum_path(X, y, degrees):
    from glum import GeneralizedLinearRegressor

    losses = np.zeros((len(degrees), len(LAMBDAS)))
    for at, terms in enumerate(expanded(X, degrees)):
        for train, valid in KFold(5).split(terms):
            alphas = LAMBDAS[::-1] / len(train)
            model = GeneralizedLinearRegressor(
                family="binomial", l1_ratio=0, alpha=alphas, alpha_search=True
            ).fit(terms[train], y[train])
            found = model.predict(terms[valid], alpha_index=list(range(len(alphas))))
            losses[at] += [log_loss(y[valid], column) / 5 for column in found.T]
    return losses.min()


LOGISTIC_PEERS = {
    f"LogisticRegressionCV({solver}, n_jobs={n_jobs})": partial(
        logistic_cv, solver=solver, n_jobs=n_jobs
    )
    for solver in ("lbfgs", "newton-cholesky")
    for n_jobs in (1, -1)
} | {"glum": glum_path}
# Name, rows, columns, highest degree, peers, the ratio aimed at.
CASES = [
    ("ridge, tall", 60_000, 10, 3, {"RidgeCV": ridge_cv}, 20),
    ("ridge, wide", 4_000, 36, 2, {"RidgeCV": ridge_cv}, 4),
    ("ridge, small", 500, 5, 4, {"RidgeCV": ridge_cv}, 2),
    ("ridge, grid", 15_000, 8, 3, {"GridSearchCV": grid_search}, 80),
    ("logistic, tall", 70_000, 9, 2, LOGISTIC_PEERS, 4),
    ("logistic, many terms", 15_000, 8, 3, LOGISTIC_PEERS, 4),
    ("logistic, small", 1_000, 5, 3, LOGISTIC_PEERS, 8),
]


def ours(X, y, degrees):
    options = {"basis": "plain", "cv": KFold(5), "test_size": 0}
    return jr.select(X, y, degrees=degrees, lambdas=LAMBDAS, **options).cv_loss.value


def main(words):
    print("| Case | Quickest peer | Its time | Ours | Ratio | Aim | Losses differ | Peak MB |")
    print("| --- | --- | --- | --- | --- | --- | --- | --- |")
    for name, rows, columns, degree, peers, aim in CASES:
        if words and not any(word in name for word in words):
            continue
        problem = (*table(rows, columns, peers is LOGISTIC_PEERS), list(range(1, degree + 1)))
        seconds, loss = best_time(partial(ours, *problem))
        timed = {peer: best_time(partial(work, *problem)) for peer, work in peers.items()}
        peer = min(timed, key=lambda each: timed[each][0])
        theirs, their_loss = timed[peer]
        # RidgeCV leaves out one row at a time, so it trains on a quarter more rows than we do.
        difference, allowed = abs(loss / their_loss - 1), 0.08 if peer == "RidgeCV" else 0.002
        if difference > allowed:
            sys.exit(f"{name}: our loss is {loss:.6g}, but that of {peer} is {their_loss:.6g}")
        memory = "–"
        if name.endswith("tall"):
            works = (ours, next(iter(peers.values())))
            memory = " against ".join(f"{peak_megabytes(partial(w, *problem)):.0f}" for w in works)
        print(
            f"| {name}: {rows:,} × {columns}, degree ≤ {degree} | {peer} | {theirs:.3g} s "
            f"| {seconds:.3g} s | {theirs / seconds:.1f}× | {aim}× | {difference:.2%} | {memory} |",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:])
