"""Dask clusters that have no workers yet."""

import numpy as np
import pytest
from distributed import Client, LocalCluster

import justright as jr
from justright.models.polynomial.terms import cluster as runner

X = np.random.default_rng(0).normal(size=(200, 3))
y = X[:, 0] * X[:, 1] + np.random.default_rng(1).normal(size=200)
GRID = {"degrees": [1, 2], "lambdas": [0.1, 10]}


@pytest.fixture
def empty_cluster():
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with LocalCluster(n_workers=0, processes=False, threads_per_worker=1, **options) as cluster:
        yield cluster


def test_an_adaptive_cluster_scales_up_from_nothing(empty_cluster):
    expected = jr.select(X, y, **GRID)
    empty_cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=50)
    with Client(empty_cluster) as client:
        found = jr.select(X, y, **GRID)
        (tasks,) = client.run(lambda dask_worker: dask_worker.state.executed_count).values()
    assert tasks > 3
    np.testing.assert_allclose(found.results["cv_loss"], expected.results["cv_loss"])


def test_a_scheduler_that_never_gets_a_worker_is_an_error(empty_cluster, monkeypatch):
    monkeypatch.setattr(runner, "WORKER_SECONDS", 0.2)
    with Client(empty_cluster), pytest.raises(jr.InputError, match="no workers"):
        jr.select(X, y, **GRID)
