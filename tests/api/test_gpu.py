"""Every solver gives the CPU's answers on a GPU. Without CuPy these tests are skipped."""

import numpy as np
import pandas as pd
import pytest

import justright as jr
from justright.table.reading import read_table
from justright.validation import input_checks

pytest.importorskip("cupy")

CLASSES = pytest.mark.parametrize("n_classes", [0, 2, 5])
TALL = (6000, 4)


def table(rows, columns, n_classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=rows)
    return X, pd.qcut(y, n_classes, labels=False) if n_classes else y


def task_of(n_classes):
    return "classification" if n_classes else "regression"


def on_both(analysis, *arguments, **options):
    return [analysis(*arguments, device=device, **options) for device in ("cuda", "cpu")]


def assert_agree(gpu, cpu, X):
    assert gpu.description == cpu.description
    np.testing.assert_allclose(gpu.results["cv_loss"], cpu.results["cv_loss"], rtol=1e-4)
    assert gpu.test_loss.value == pytest.approx(cpu.test_loss.value, rel=1e-6)
    method = "predict" if gpu.task == "regression" else "predict_proba"
    predictions = (getattr(each.final_model, method)(X) for each in (gpu, cpu))
    np.testing.assert_allclose(*predictions, atol=1e-6)


@CLASSES
@pytest.mark.parametrize(
    ("shape", "options"),
    [
        (TALL, {}),
        (TALL, {"degrees": [1, 2], "lambdas": [0, 1, 100]}),
        (TALL, {"degrees": [2], "basis": "bounded"}),
        (TALL, {"degrees": [2], "sample_weight": np.linspace(1, 3, TALL[0])}),
        (TALL, {"degrees": [2], "groups": np.arange(TALL[0]) // 7}),
        (TALL, {"degrees": [2], "time": np.arange(TALL[0])}),
        ((150, 600), {"degrees": [1], "lambdas": [1, 100]}),
        ((5000, 60), {"degrees": [2], "lambdas": [100]}),
    ],
    ids=["default", "given", "bounded", "weights", "groups", "time", "wide", "many terms"],
)
def test_selection(shape, options, n_classes):
    X, y = table(*shape, n_classes)
    assert_agree(*on_both(jr.select, X, y, task=task_of(n_classes), **options), X)


@pytest.mark.parametrize(
    ("metric", "n_classes"), [("mae", 0), ("r2", 0), ("brier", 2), ("roc_auc", 2), ("accuracy", 5)]
)
def test_other_metrics(metric, n_classes):
    X, y = table(*TALL, n_classes)
    assert_agree(*on_both(jr.select, X, y, degrees=[1, 2], metric=metric), X)


@CLASSES
def test_a_stream(n_classes, tmp_path, monkeypatch):
    monkeypatch.setattr(input_checks, "MEMORY_ROWS", 2000)
    X, y = table(*TALL, n_classes)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(y=y)
    frame.to_parquet(tmp_path / "table.parquet")
    stream = read_table(tmp_path / "table.parquet", stream=True).table
    assert_agree(*on_both(jr.select, stream, "y", degrees=[1, 2], task=task_of(n_classes)), frame)


@CLASSES
def test_a_diagnosis(n_classes):
    gpu, cpu = on_both(jr.diagnose, *table(*TALL, n_classes), degrees=1, task=task_of(n_classes))
    assert gpu.verdict == cpu.verdict == "high_bias"
    np.testing.assert_allclose(gpu.curve.cv_losses, cpu.curve.cv_losses, rtol=1e-4)
    assert gpu.next_step.description == cpu.next_step.description
