"""Threads of our own, with the numerical libraries' threads held back so that none compete."""

import os
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from justright.errors import InputError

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


class _ProcessWide:
    """A setting that the first thread to enter makes, and the last to leave undoes."""

    def __init__(self, setting: Callable[[], AbstractContextManager[Any]]) -> None:
        self._setting, self._held = setting, ExitStack()
        self._lock, self._inside = threading.Lock(), 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._inside == 0:
                self._held.enter_context(self._setting())
            self._inside += 1
        try:
            yield
        finally:
            with self._lock:
                self._inside -= 1
                if self._inside == 0:
                    self._held.close()


single_threaded_blas = _ProcessWide(lambda: _blas().limit(limits=1))
no_warnings = _ProcessWide(lambda: warnings.catch_warnings(action="ignore"))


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
