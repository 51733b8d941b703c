"""Work side by side, with the numerical libraries' own threads held back so that none compete."""

import os
import pickle
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from numbers import Integral
from typing import Any, Literal, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from justright.errors import InputError
from justright.thread_warnings import routed_warnings

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
_worker = threading.local()


@cache
def _cores() -> int:
    return int(joblib.cpu_count())


def thread_count(n_jobs: int | None) -> int:
    """joblib's convention, except that None means all cores."""
    if n_jobs is None:
        return _cores()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be a number of cores, or -1 for all, not {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(_cores() + 1 + int(n_jobs), 1)


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 - SciPy's own BLAS must be loaded to be found

    return ThreadpoolController().select(user_api="blas")


@lru_cache(maxsize=1)
def _openmp(modules_loaded: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, and only an import can bring a new one."""
    return ThreadpoolController().select(user_api="openmp")


_blas_lock = threading.Lock()
_blas_limits: list[Any] = []


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """BLAS has one setting for the process: the first to enter makes it, and the last undoes it."""
    with _blas_lock:
        _blas_limits.append(None if _blas_limits else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _blas_lock:
            if limit := _blas_limits.pop():
                limit.restore_original_limits()


def _start_worker() -> None:
    _worker.busy = True


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """One pool for each process: a forked child inherits a pool, but not its threads."""
    return ThreadPoolExecutor(threads, "justright", _start_worker)


def thread_map(
    function: Callable[[Item], Outcome], items: Iterable[Item], threads: int
) -> Iterator[Outcome]:
    """Like `map`, in order. Few items are under way at once, so an interrupt ends it promptly."""
    if (
        threads == 1
        or (isinstance(items, Sized) and len(items) <= 1)
        or getattr(_worker, "busy", False)
    ):
        yield from map(function, items)
        return
    pool = _pool(threads, os.getpid())
    running: deque[Future[Outcome]] = deque()
    try:
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()


@dataclass
class Workers:
    """The joblib pool of one analysis."""

    n_jobs: int
    backend: Literal["threading", "loky", "dask"] = "threading"

    def run(self, tasks: Sequence[Callable[[], Outcome]]) -> Iterator[Outcome]:
        """The outcome of each task, in order."""
        done = 0
        try:
            for outcome in self._run(tasks):
                done += 1
                yield outcome
        except (pickle.PicklingError, BrokenExecutor):
            # A model that cannot reach another process is fitted in this one.
            self.backend = "threading"
            yield from self._run(tasks[done:])

    def _run(self, tasks: Sequence[Callable[[], Outcome]]) -> Iterator[Outcome]:
        from sklearn import get_config

        if not tasks:
            return
        n_jobs = -1 if self.backend == "dask" else self.n_jobs
        with joblib.parallel_config(self.backend):
            parallel = joblib.Parallel(n_jobs, return_as="generator", batch_size=1)
        config = get_config()
        with single_threaded_blas(), routed_warnings():
            yield from parallel(joblib.delayed(_on_one_core)(task, config) for task in tasks)


def _on_one_core(task: Callable[[], Outcome], config: dict[str, Any]) -> Outcome:
    from sklearn import config_context

    # OpenMP's limit and scikit-learn's configuration are kept for each thread.
    with (
        _openmp(len(sys.modules)).limit(limits=1),
        single_threaded_blas(),
        config_context(**config),
    ):
        return task()
