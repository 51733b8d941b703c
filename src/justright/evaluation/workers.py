"""Run refits side by side: in threads, in processes once threads prove idle, or on a cluster."""

import multiprocessing
import pickle
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any

import joblib
import sklearn
from threadpoolctl import ThreadpoolController

from justright.models.polynomial.terms.cluster import active_client
from justright.parallel import no_warnings, single_threaded_blas, thread_map

# Starting worker processes takes about this many seconds. Threads that wait on each other for
# the interpreter are given as long before processes take over.
STARTING_SECONDS = 2.0
# Threads that are idle for less than this share of their time are left to it: they copy no data.
TOLERATED_IDLENESS = 0.33


def _processes_are_running() -> bool:
    """joblib keeps its workers for some minutes after any code of this process has used them."""
    return any(each.name.startswith("LokyProcess") for each in multiprocessing.active_children())


@lru_cache(maxsize=1)
def _openmp(modules_loaded: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, and only an import can bring a new one."""
    return ThreadpoolController().select(user_api="openmp")


def _quietly(task: Callable[[], Any], config: dict[str, Any]) -> Any:
    with no_warnings(), sklearn.config_context(**config):
        return task()


class Workers:
    """The workers of one analysis.

    One that `is_brief` has short fits on few rows: it gains from processes that are running, but
    would end before new ones paid off.
    """

    # Over all analyses since processes were last used, so that a series of short ones gets them.
    _idle_in_all = 0.0

    def __init__(self, count: int, is_brief: bool = False) -> None:
        self.count, self.is_brief = count, is_brief
        self._seconds = self._idle_seconds = 0.0
        self._processes_work = True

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
            # Threads stop early once processes are wanted, and processes if they break.
            left = tasks[done:]
            way = self._in_processes if self._wants_processes(len(left)) else self._in_threads
            for outcome in way(left, config):
                done += 1
                yield outcome

    def begin(self, tasks: Sequence[Callable[[], Any]], deadline: float) -> Callable[[], list[Any]]:
        """Start the tasks now, if processes are at hand. The function waits for any outcomes."""
        if active_client() is not None or not self._wants_processes(len(tasks)):
            return list
        tasks = [partial(_before, deadline, task) for task in tasks]
        # A thread collects them, so that joblib tidies up even if the analysis ends in an error.
        collector = ThreadPoolExecutor(1)
        outcomes = collector.submit(list, self._in_processes(tasks, sklearn.get_config()))
        collector.shutdown(wait=False)
        return outcomes.result

    def _wants_processes(self, left: int) -> bool:
        if not self._processes_work or min(left, self.count) < 2:
            return False
        is_idle = self._idle_seconds > TOLERATED_IDLENESS * self._seconds
        if _processes_are_running():
            return is_idle or self.is_brief
        # A brief analysis does not count its own waiting towards the cost of starting them.
        waited = Workers._idle_in_all - (self._idle_seconds if self.is_brief else 0.0)
        return is_idle and waited > STARTING_SECONDS

    def _record(self, seconds: float, idle_seconds: float) -> None:
        self._seconds += seconds
        self._idle_seconds += idle_seconds
        Workers._idle_in_all += idle_seconds

    def _in_threads(self, tasks: Sequence[Callable[[], Any]], config: Any) -> Iterator[Any]:
        threads = min(self.count, len(tasks))
        limit = _openmp(len(sys.modules)).limit

        def limited(task: Callable[[], Any]) -> Any:
            # OpenMP's limit is per thread, so each task sets its own.
            with limit(limits=1), sklearn.config_context(**config):
                return task()

        if threads == 1 and self.count > 1:
            # A lone task may have all the cores.
            yield _quietly(tasks[0], config)
            return
        stop = False
        begun = (task for task in tasks if not stop)
        wall, busy = time.perf_counter(), time.process_time()
        with no_warnings(), single_threaded_blas():
            for done, outcome in enumerate(thread_map(limited, begun, threads), 1):
                yield outcome
                now, used = time.perf_counter(), time.process_time()
                # Near the end threads are idle for want of tasks, which does not count.
                if threads > 1 and len(tasks) - done >= threads:
                    self._record(now - wall, now - wall - (used - busy) / threads)
                wall, busy = now, used
                stop = stop or self._wants_processes(len(tasks) - done)

    def _in_processes(self, tasks: Sequence[Callable[[], Any]], config: Any) -> Iterator[Any]:
        Workers._idle_in_all = 0.0
        with joblib.parallel_config(backend="loky", inner_max_num_threads=1):
            parallel = joblib.Parallel(self.count, return_as="generator", batch_size=1)
        try:
            yield from parallel(joblib.delayed(_quietly)(task, config) for task in tasks)
        except (pickle.PicklingError, BrokenExecutor):
            self._processes_work = False


def _before(deadline: float, task: Callable[[], Any]) -> Any:
    return task() if time.time() < deadline else None
