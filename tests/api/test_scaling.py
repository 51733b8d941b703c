"""Streams, a cluster and another array library run the same solvers to the same answers."""

import os
import signal
import socket
import sys

import array_api_strict
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

import justright as jr
from justright import progress
from justright.api import setup
from justright.models.polynomial.terms.cluster import connected
from justright.table.reading import read_table
from justright.validation import input_checks

GRID = {"degrees": [1, 2], "lambdas": [0, 1, 100]}
TARGETS = pytest.mark.parametrize("target", ["amount", "grade"])


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(6000, 3)).round(6), columns=["a", "b", "c"])
    frame["kind"] = rng.choice(["red", "green", "blue"], 6000)
    signal = frame.a * frame.b + (frame.kind == "red") + rng.normal(size=6000)
    frame["amount"] = signal.round(6).mask(rng.random(6000) < 0.01)
    frame["grade"] = pd.cut(signal, [-99, 0, 1, 99], labels=["low", "mid", "top"]).astype(str)
    frame["c"] = frame.c.mask(rng.random(6000) < 0.05)
    return frame


@pytest.fixture(scope="module")
def folder(frame, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    for number, (start, stop) in enumerate([(0, 7), (7, 2500), (2500, 2501), (2501, 6000)]):
        frame[start:stop].to_parquet(folder / f"part-{number}.parquet", index=False)
    return folder


@pytest.fixture(scope="module")
def cluster():
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster:
        yield cluster


def selected(X, target, **options):
    return jr.select(X, target, ignore=["amount", "grade"], **options)


def assert_agree(found, expected, frame):
    assert found.description == expected.description
    for name in ("train_loss", "cv_loss"):
        np.testing.assert_allclose(found.results[name], expected.results[name], rtol=1e-8)
    assert found.test_loss.value == pytest.approx(expected.test_loss.value, rel=1e-8)
    assert found.cv_loss.high == pytest.approx(expected.cv_loss.high, rel=1e-8)
    method = "predict" if found.task == "regression" else "predict_proba"
    predictions = (getattr(each.final_model, method)(frame) for each in (found, expected))
    np.testing.assert_allclose(*predictions, atol=1e-8)


@TARGETS
@pytest.mark.parametrize("grid", [GRID, {"degrees": [2]}], ids=["given", "default"])
def test_a_stream_agrees_with_memory(frame, folder, target, grid, monkeypatch):
    monkeypatch.setattr(input_checks, "MEMORY_ROWS", 2000)
    stream = read_table(folder, stream=True).table
    assert_agree(selected(stream, target, **grid), selected(frame, target, **grid), frame)


def test_a_streamed_diagnosis_says_that_its_references_saw_a_sample(frame, tmp_path, monkeypatch):
    monkeypatch.setattr(input_checks, "MEMORY_ROWS", 1000)
    frame.to_csv(tmp_path / "table.csv", index=False)
    stream = read_table(tmp_path / "table.csv", stream=True).table
    found = jr.diagnose(stream, "amount", ignore=["grade"], degrees=1)
    assert found.verdict == "high_bias"
    assert found.rows == frame.amount.count()
    assert any("sample of" in note for note in found.notes)
    known = frame.dropna()
    assert found.best_model.score(known, known.amount) > 0.5


@pytest.mark.parametrize("target", ["amount", "grade", "binary"])
@pytest.mark.parametrize("metric", [None, "other"])
def test_the_block_functions_keep_to_the_array_api(frame, target, metric, monkeypatch):
    frame = frame.assign(grade=frame.grade == "top") if target == "binary" else frame
    target = "grade" if target == "binary" else target
    options = {**GRID, "metric": metric and ("mae" if target == "amount" else "brier")}
    options["sample_weight"] = np.linspace(1, 2, len(frame)) if metric else None
    expected = selected(frame, target, **options)
    monkeypatch.setattr(setup, "device_namespace", lambda device: array_api_strict)
    assert_agree(selected(frame, target, device="cuda", **options), expected, frame)


def test_a_sparse_matrix_stays_on_the_cpu(curved, monkeypatch):
    X, y = curved()
    X = sparse.csr_array(X * (X > 1))
    expected = jr.select(X, y, degrees=1)
    monkeypatch.setattr(setup, "device_namespace", lambda device: array_api_strict)
    found = jr.select(X, y, degrees=1, device="cuda")
    assert found.cv_loss == expected.cv_loss
    assert any("GPU was not used" in note for note in found.notes)


def test_asking_for_a_gpu_where_there_is_none(frame, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(jr.InputError, match="needs an NVIDIA GPU"):
        selected(frame, "amount", device="cuda")


@pytest.mark.xdist_group("cluster")
class TestCluster:
    @pytest.mark.parametrize(
        ("source", "target"), [("files", "grade"), ("dask", "amount"), ("memory", "amount")]
    )
    def test_it_agrees_with_memory(self, cluster, frame, folder, source, target):
        import dask.dataframe

        expected = selected(frame, target, **GRID)
        assert expected.final_model is not None
        X = {
            "files": read_table(folder, stream=True).table,
            "dask": dask.dataframe.from_pandas(frame, npartitions=3),
            "memory": frame,
        }[source]
        with cluster.get_client() as client:
            ran = client.run(lambda dask_worker: dask_worker.state.executed_count)
            assert_agree(selected(X, target, **GRID), expected, frame)
            now = client.run(lambda dask_worker: dask_worker.state.executed_count)
        assert sum(now.values()) > sum(ran.values()) + 20

    def test_a_merged_frame_keeps_each_row_with_its_target(self, cluster):
        import dask.dataframe as dd

        x = np.random.default_rng(0).normal(size=4000)
        left = dd.from_pandas(pd.DataFrame({"key": range(4000), "x": x}), npartitions=6)
        right = dd.from_pandas(pd.DataFrame({"key": range(4000), "y": 2 * x}), npartitions=6)
        with cluster.get_client():
            merged = left.merge(right, on="key")[["x", "y"]]
            found = jr.select(merged, "y", degrees=1, lambdas=0)
        assert found.test_loss.value < 1e-6

    def test_refits_run_on_its_workers(self, cluster, frame):
        from distributed import get_worker

        class Remote(Ridge):
            def fit(self, X, y):
                get_worker()
                return super().fit(X, y)

        known = frame.dropna()
        expected = jr.learning_curve(known[["a", "b"]], known.amount, model=Ridge())
        with cluster.get_client():
            found = jr.learning_curve(known[["a", "b"]], known.amount, model=Remote())
        np.testing.assert_allclose(found.cv_losses, expected.cv_losses)

    def test_a_worker_may_be_killed_midway(self, cluster, frame, folder):
        expected = selected(frame, "amount", **GRID)
        assert expected.final_model is not None
        with cluster.get_client() as client:
            victims = [next(iter(client.run(os.getpid).values()))]

            def kill(stage, done, total):
                if done == 1 and victims:
                    os.kill(victims.pop(), signal.SIGKILL)

            with progress.listening(kill):
                found = selected(read_table(folder, stream=True).table, "amount", **GRID)
            assert not victims
            assert_agree(found, expected, frame)


def test_an_unreachable_scheduler_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with (
            pytest.raises(jr.InputError, match="Cannot reach a Dask scheduler"),
            connected(address),
        ):
            pass
