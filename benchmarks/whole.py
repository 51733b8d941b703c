"""A default diagnosis beside the script that it replaces, and as a whole process.

python -m benchmarks.whole [--tables FOLDER] [--process] [--patience SECONDS]

The script is `GridSearchCV` over the degrees and λ that justright tried, `learning_curve` of the
winner, and cross-validation of the same reference models, all with `n_jobs=-1`. To spare hours,
it is stopped after `--patience` seconds and counted as finished: its ratio is then a lower bound.
"""

import argparse
import contextlib
import signal
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_validate, learning_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import justright as jr
from benchmarks.large import run_justright
from benchmarks.tables import add_tables_option, chosen_tables
from justright.models.reference import reference_models


class Stopped(BaseException):
    """Not an Exception, which scikit-learn would take for a failed fit."""


def stop(number, frame):
    raise Stopped


def terms_of(X, basis):
    return basis.expand(X.T)[1:].T


def script(table, found):
    """It gets the same terms as ours, from our own expansion."""
    classifies, results = table.task != "regression", found.selection.results
    rows = np.random.default_rng(0).permutation(len(table.y))[: int(0.8 * len(table.y))]
    X, y = jr.PrepareColumns().fit_transform(table.X)[rows], table.y[rows]
    options = {"cv": KFold(5), "n_jobs": -1}
    options["scoring"] = "neg_log_loss" if classifies else "neg_mean_squared_error"
    linear = LogisticRegression(max_iter=1000) if classifies else Ridge()
    best = None
    for kind, degree in dict.fromkeys(zip(results["basis"], results["degree"], strict=True)):
        lambdas = results["lam"][(results["basis"] == kind) & (results["degree"] == degree)]
        basis = jr.PolynomialRegressor(degree, basis=kind).fit(X[:2000], y[:2000]).polynomial_.basis
        expand = FunctionTransformer(terms_of, kw_args={"basis": basis})
        grid = {"logisticregression__C": 1 / lambdas} if classifies else {"ridge__alpha": lambdas}
        search = GridSearchCV(make_pipeline(expand, StandardScaler(), linear), grid, **options)
        search.set_params(refit=False).fit(X, y)
        if best is None or search.best_score_ > best.best_score_:
            best = search
    model = best.estimator.set_params(**best.best_params_).fit(X, y)
    learning_curve(model, X, y, train_sizes=np.array([1, 2, 4, 8, 12, 16]) / 16, **options)
    X, y = X[:20_000], y[:20_000]
    for reference in reference_models(table.task, *X.shape, classifies and y.max() + 1, False, 0):
        cross_validate(reference.estimator, X, y, **options)


def start_workers():
    """Neither side is to pay for starting processes, which stopping the script also ends."""
    X = np.random.default_rng(0).normal(size=(300, 2))
    for reference in reference_models("regression", *X.shape, 0, False, 0):
        cross_validate(reference.estimator, X, X[:, 0], n_jobs=-1)


def beside_the_script(tables, patience):
    ratios = []
    for table in tables:
        start_workers()
        started = time.perf_counter()
        found = jr.diagnose(table.X, table.y, task=table.task)
        ours, started = time.perf_counter() - started, time.perf_counter()
        signal.signal(signal.SIGALRM, stop)
        signal.alarm(patience)
        with contextlib.suppress(Stopped):
            script(table, found)
        finished = signal.alarm(0) > 0
        theirs = time.perf_counter() - started
        ratios.append(theirs / ours)
        shown = f"{ours:6.2f} s {theirs:7.2f} s {ratios[-1]:5.1f}×{'' if finished else ' or more'}"
        print(f"{table.name:20}{shown:36}{found.verdict}", flush=True)
    print(f"Geometric mean: {np.exp(np.log(ratios).mean()):.1f}× on {len(ratios)} tables")


def as_a_process(tables):
    times = []
    with tempfile.TemporaryDirectory() as folder:
        for table in tables:
            path = Path(folder) / "table.csv"
            table.X.assign(the_target=table.y).to_csv(path, index=False)
            times.append(
                run_justright("diagnose", path, "--target", "last", "--task", table.task)[0]
            )
            print(f"{table.name:20}{times[-1]:6.1f} s", flush=True)
    print(f"Median {np.median(times):.1f} s, longest {max(times):.0f} s, on {len(times)} tables")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_tables_option(parser)
    parser.add_argument("--process", action="store_true", help="time the command line instead")
    parser.add_argument("--patience", type=int, default=120, help="seconds for the script")
    options = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):
        if options.process:
            as_a_process(chosen_tables(options))
        else:
            beside_the_script(chosen_tables(options), options.patience)


if __name__ == "__main__":
    main()
