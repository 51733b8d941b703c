"""Run refits side by side: in threads, in processes once threads prove idle, or on a cluster."""

import pickle
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from functools import lru_cache, partial
from typing import Any

import joblib
import sklearn
from threadpoolctl import ThreadpoolController

from justright.linear.cluster import active_client
from justright.linear.threads import single_threaded_blas, thread_map

# Starting worker processes takes about this many seconds. Threads that wait on each other for
# the interpreter are given as long before processes take over.
STARTING_SECONDS = 2.0


@lru_cache(maxsize=1)
def _openmp(modules_loaded: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, and only an import can bring a new one."""
    return ThreadpoolController().select(user_api="openmp")


def _quietly(task: Callable[[], Any], config: dict[str, Any]) -> Any:
    with warnings.catch_warnings(action="ignore"), sklearn.config_context(**config):
        return task()


class Workers:
    def __init__(self, count: int, processes: bool = True) -> None:
        self.count = count
        self._idle_seconds = 0.0
        self._may_start_processes = processes

    def run(
        self, tasks: Sequence[Callable[[], Any]], deadline: float = float("inf")
    ) -> Iterator[Any]:
        """The outcome of each task, in order, or None for those not begun by the deadline."""
        config = sklearn.get_config()
        tasks = [partial(_before, deadline, task) for task in tasks]
        if active_client() is not None:
            with joblib.parallel_config(backend="dask"):
                yield from joblib.Parallel(-1)(joblib.delayed(_quietly)(t, config) for t in tasks)
            return
        done = 0
        while done < len(tasks):
            way = (
                self._in_processes if self._wants_processes(len(tasks) - done) else self._in_threads
            )
            for outcome in way(tasks[done:], config):
                done += 1
                yield outcome

    def _wants_processes(self, left: int) -> bool:
        return self._may_start_processes and self._idle_seconds > STARTING_SECONDS and left > 1

    def _in_threads(self, tasks: Sequence[Callable[[], Any]], config: Any) -> Iterator[Any]:
        threads = min(self.count, len(tasks))
        limit = _openmp(len(sys.modules)).limit

        def limited(task: Callable[[], Any]) -> Any:
            # OpenMP's limit is per thread, so each task sets its own.
            with limit(limits=1), sklearn.config_context(**config):
                return task()

        if threads == 1 and self.count > 1:
            yield _quietly(tasks[0], config)
            return
        stop = False
        begun = (task for task in tasks if not stop)
        wall, busy = time.perf_counter(), time.process_time()
        # Warning filters are process-wide, so they are set once, around all the threads.
        with warnings.catch_warnings(action="ignore"), single_threaded_blas():
            for done, outcome in enumerate(thread_map(limited, begun, threads), 1):
                yield outcome
                now, used = time.perf_counter(), time.process_time()
                if threads > 1 and len(tasks) - done >= threads:
                    self._idle_seconds += now - wall - (used - busy) / threads
                wall, busy = now, used
                stop = stop or self._wants_processes(len(tasks) - done)

    def _in_processes(self, tasks: Sequence[Callable[[], Any]], config: Any) -> Iterator[Any]:
        with joblib.parallel_config(backend="loky", inner_max_num_threads=1):
            parallel = joblib.Parallel(self.count, return_as="generator", batch_size=1)
        try:
            yield from parallel(joblib.delayed(_quietly)(task, config) for task in tasks)
        except (pickle.PicklingError, BrokenExecutor):
            self._may_start_processes = False


def _before(deadline: float, task: Callable[[], Any]) -> Any:
    return task() if time.time() < deadline else None
