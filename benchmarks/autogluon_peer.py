"""Fit AutoGluon to one sample. `real_truth.py --autogluon PYTHON` runs this with that Python.

    python -m venv ENV && ENV/bin/pip install "autogluon.tabular[lightgbm,catboost]" xgboost-cpu

It reads X, y, unseen and classifies from FOLDER/in.npz, and writes FOLDER/out.npz.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from autogluon.tabular import TabularPredictor

# Its default trees and its linear model, each bagged over five folds, and their weighted average.
MODELS = ("GBM", "CAT", "XGB", "RF", "XT", "LR")


def main(folder: Path) -> None:
    given = np.load(folder / "in.npz")
    train, unseen = (pd.DataFrame(given[name]).add_prefix("x") for name in ("X", "unseen"))
    classifies = bool(given["classifies"])
    started = time.process_time()
    predictor = TabularPredictor(
        "y",
        problem_type=None if classifies else "regression",
        eval_metric="log_loss" if classifies else "mean_squared_error",
        path=str(folder / "models"),
        verbosity=0,
    ).fit(
        train.assign(y=given["y"]),
        hyperparameters={name: {} for name in MODELS},
        num_bag_folds=5,
        num_cpus=1,
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
    )
    seconds = time.process_time() - started
    predictions = (predictor.predict_proba if classifies else predictor.predict)(unseen)
    np.savez(folder / "out.npz", predictions=predictions.to_numpy(float), seconds=seconds)
    print("AutoGluon fitted", *predictor.model_names(), file=sys.stderr)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
