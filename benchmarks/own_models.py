"""A diagnosis of a default LightGBM or random forest, beside the curves that users draw by hand.

python -m benchmarks.own_models [--models lightgbm forest] [--tables Computers ...] [--rows N]

The script is scikit-learn's `learning_curve`, and a `validation_curve` of five values for each of
three parameters. Each side is a fresh process with `n_jobs=-1`, timed from start to end. In the
script LightGBM is held to one thread a fit, since its own threads would compete with the workers.
"""

import argparse
import compileall
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import justright
from benchmarks.tables import R_TABLES, REGRESSION, r_table

ROWS = {"Computers": 5000, "mlc_churn": 5000, "HI": 20_000, "CPSSW8": 30_000}
CLASSES = {"lightgbm": ("lightgbm", "LGBM"), "forest": ("sklearn.ensemble", "RandomForest")}
GRIDS = {
    "lightgbm": {
        "num_leaves": [8, 16, 31, 63, 127],
        "n_estimators": [25, 50, 100, 200, 400],
        "min_child_samples": [5, 10, 20, 50, 100],
    },
    "forest": {
        "min_samples_leaf": [1, 2, 5, 10, 20],
        "max_features": [0.2, 0.4, 0.6, 0.8, 1.0],
        "max_depth": [4, 8, 12, 16, None],
    },
}

START = """
import numpy as np
from {module} import {kind}
X, y = np.load({path!r}).values()
model = {kind}()
"""
OURS = """
import justright as jr
print(jr.diagnose(X, y, model=model, n_jobs=-1).verdict)
"""
THEIRS = """
from sklearn.model_selection import learning_curve, validation_curve
model.set_params(n_jobs=1)
options = dict(scoring={scoring!r}, n_jobs=-1)
learning_curve(model, X, y, **options)
for name, values in {grid!r}.items():
    validation_curve(model, X, y, param_name=name, param_range=values, **options)
"""


def run(code):
    """Seconds on the clock and of the processor, and what was printed."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    seconds, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    return seconds, sum(after[:2]) - sum(before[:2]), done.stdout.strip()


def compare(model, task, path):
    module, stem = CLASSES[model]
    kind = stem + ("Regressor" if task == REGRESSION else "Classifier")
    scoring = "neg_mean_squared_error" if task == REGRESSION else "neg_log_loss"
    start = START.format(module=module, kind=kind, path=str(path))
    return run(start + OURS), run(start + THEIRS.format(scoring=scoring, grid=GRIDS[model]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=CLASSES, default=list(CLASSES))
    parser.add_argument("--tables", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--rows", type=int, help="in place of each table's own number")
    options = parser.parse_args()
    compileall.compile_dir(justright.__path__[0], quiet=1)  # as pip has for the other libraries
    sources, ratios = {entry[0].partition("/")[2]: entry for entry in R_TABLES}, []
    print("Seconds on the clock (and of the processor): ours, the script's, and the ratio")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.tables:
            table, path = r_table(*sources[name]), Path(folder) / "table.npz"
            rows = np.random.default_rng(0).permutation(len(table.y))[: options.rows or ROWS[name]]
            np.savez(path, table.numbers()[rows], table.y[rows])
            for model in options.models:
                (ours, our_cpu, verdict), (theirs, their_cpu, _) = compare(model, table.task, path)
                ratios.append(theirs / ours)
                print(
                    f"{name:10}{len(rows):7,} {model:9}{ours:6.1f} ({our_cpu:5.1f}){theirs:7.1f} "
                    f"({their_cpu:5.1f}){ratios[-1]:5.1f}× ({their_cpu / our_cpu:.1f}×)  {verdict}",
                    flush=True,
                )
    print(f"Geometric mean: {np.exp(np.log(ratios).mean()):.1f}×. The least: {min(ratios):.1f}×")


if __name__ == "__main__":
    main()
