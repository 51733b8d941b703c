"""The pool of workers, and the warnings of other threads."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge

import justright as jr
from justright.workers import Workers


def test_one_worker_is_the_calling_thread():
    assert set(Workers(1).run([threading.get_ident] * 5)) == {threading.get_ident()}


def test_tasks_that_cannot_be_pickled_fall_back_on_threads():
    lock = threading.Lock()
    assert list(Workers(2, "loky").run([lock.locked] * 4)) == [False] * 4


def test_worker_processes_give_the_same_diagnosis_as_one_thread(curved):
    model = RandomForestRegressor(3)
    alone, shared = (jr.diagnose(*curved(300), model=model, n_jobs=count) for count in (1, 2))
    assert shared.floor.value == pytest.approx(alone.floor.value)
    gains = [{each.kind: each.gain.value for each in found.remedies} for found in (shared, alone)]
    assert gains[0] == pytest.approx(gains[1])


def test_overlapping_analyses_leave_the_warning_filters_as_they_were():
    before = list(warnings.filters), warnings.showwarning
    first, second = (Workers(1).run([lambda: "done"]) for _ in range(2))
    # The first to begin is the first to end, as may happen in two threads.
    assert [next(first), next(second), *first, *second] == ["done", "done"]
    assert (warnings.filters, warnings.showwarning) == before


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_models_warning_becomes_a_note_and_other_threads_keep_theirs(curved, n_jobs):
    fitting, warned = threading.Event(), threading.Event()

    class Complaining(Ridge):
        def fit(self, X, y):
            warnings.warn("from the model", stacklevel=1)
            fitting.set()
            warned.wait(60)
            return super().fit(X, y)

    with (
        warnings.catch_warnings(record=True, action="always") as shown,
        ThreadPoolExecutor() as pool,
    ):
        selection = pool.submit(jr.select, *curved(), models=[Complaining()], n_jobs=n_jobs)
        fitting.wait(60)
        warnings.warn("from elsewhere", stacklevel=1)
        warned.set()
        assert "The model warned: from the model" in selection.result().notes
    assert [str(each.message) for each in shown] == ["from elsewhere"]


def test_tasks_begun_earlier_wait_for_later_ones_and_are_dropped_on_an_error():
    workers, order, gate = Workers(2), [], threading.Event()
    # One thread is held, so the other takes the tasks one by one.
    held, release = threading.Barrier(3), threading.Event()

    def hold(until):
        held.wait(60)
        until.wait(60)

    earlier = [partial(hold, release), partial(hold, gate), *[partial(order.append, "earlier")] * 2]
    with workers.started(earlier):
        held.wait(60)
        with suppress(ZeroDivisionError), workers.started([partial(order.append, "dropped")]):
            raise ZeroDivisionError
        with workers.started([partial(order.append, "later")] * 2) as later:
            gate.set()
            assert len(list(later)) == 2
        release.set()
    assert order[:2] == ["later", "later"]
    assert "dropped" not in order
