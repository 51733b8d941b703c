"""The workers that refit models: threads, processes or a Dask cluster."""

import pickle
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, Literal, TypeVar

import joblib
from sklearn import config_context, get_config
from threadpoolctl import ThreadpoolController

from justright.parallel import single_threaded_blas
from justright.thread_warnings import routed_warnings

Outcome = TypeVar("Outcome")


class _Threads:
    """A pool that takes the latest batch first, so that earlier ones only fill idle time.

    Its threads end when there is no work, and an interrupted program does not wait for them.
    """

    def __init__(self) -> None:
        self._waiting: list[tuple[Callable[[], Any], Future[Any]]] = []  # the next one last
        self._n_running = 0
        self._lock = threading.Lock()

    def submit(self, tasks: Sequence[Callable[[], Outcome]], n_jobs: int) -> list[Future[Outcome]]:
        futures: list[Future[Outcome]] = [Future() for _ in tasks]
        with self._lock:
            self._waiting += reversed(list(zip(tasks, futures, strict=True)))
            for _ in range(min(n_jobs - self._n_running, len(tasks))):
                threading.Thread(target=self._work, name="justright", daemon=True).start()
                self._n_running += 1
        return futures

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self._n_running -= 1
                    return
                task, future = self._waiting.pop()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(task())
                except BaseException as error:
                    future.set_exception(error)


@dataclass
class Workers:
    """Those of one analysis."""

    n_jobs: int
    backend: Literal["threading", "loky", "dask"] = "threading"
    _threads: _Threads = field(default_factory=_Threads, init=False, repr=False)

    @property
    def are_threads(self) -> bool:
        return self.backend == "threading" and self.n_jobs > 1

    def threads_for(self, n_tasks: int) -> list[int]:
        """For each task. The last ones may use the cores that they would leave idle."""
        last = n_tasks % self.n_jobs if self.are_threads else 0
        return [1] * (n_tasks - last) + [self.n_jobs // max(last, 1)] * last

    def run(self, tasks: Sequence[Callable[[], Outcome]]) -> Iterator[Outcome]:
        """The outcome of each task, in order."""
        done = 0
        try:
            with self.started(tasks) as outcomes:
                for outcome in outcomes:
                    done += 1
                    yield outcome
        except (pickle.PicklingError, BrokenExecutor):
            # A model that cannot reach another process is fitted in this one.
            self.backend = "threading"
            with self.started(tasks[done:]) as outcomes:
                yield from outcomes

    @contextmanager
    def started(self, tasks: Sequence[Callable[[], Outcome]]) -> Iterator[Iterator[Outcome]]:
        """The outcomes, in order. Threads work on the tasks whenever they have no later ones."""
        tasks = [partial(_on_one_core, task, get_config()) for task in tasks]
        futures: list[Future[Outcome]] = []
        with single_threaded_blas(), routed_warnings():
            try:
                if self.are_threads:
                    futures = self._threads.submit(tasks, self.n_jobs)
                    yield (future.result() for future in futures)
                else:
                    yield self._by_joblib(tasks)
            finally:
                for future in futures:
                    future.cancel()

    def _by_joblib(self, tasks: Sequence[Callable[[], Outcome]]) -> Iterator[Outcome]:
        if tasks:
            n_jobs = -1 if self.backend == "dask" else self.n_jobs
            with joblib.parallel_config(self.backend):
                parallel = joblib.Parallel(n_jobs, return_as="generator", batch_size=1)
            yield from parallel(joblib.delayed(task)() for task in tasks)


@lru_cache(maxsize=1)
def _openmp(modules_loaded: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, and only an import can bring a new one."""
    return ThreadpoolController().select(user_api="openmp")


def _on_one_core(task: Callable[[], Outcome], config: dict[str, Any]) -> Outcome:
    # OpenMP's limit and scikit-learn's configuration are kept for each thread.
    with (
        _openmp(len(sys.modules)).limit(limits=1),
        single_threaded_blas(),
        config_context(**config),
    ):
        return task()
