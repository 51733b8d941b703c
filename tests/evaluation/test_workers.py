import threading
import warnings

from justright.evaluation.workers import Workers


def test_overlapping_analyses_leave_the_warning_filters_as_they_were():
    before = list(warnings.filters)
    first, second = (Workers(1).run([lambda: "done"]) for _ in range(2))
    # The first to begin is the first to end, as may happen in two threads.
    assert [next(first), next(second), *first, *second] == ["done", "done"]
    assert warnings.filters == before


def test_one_worker_is_the_calling_thread():
    assert set(Workers(1).run([threading.get_ident] * 5)) == {threading.get_ident()}


def test_tasks_that_cannot_be_pickled_fall_back_on_threads(monkeypatch):
    monkeypatch.setattr("justright.evaluation.workers._processes_are_running", lambda: True)
    lock = threading.Lock()
    assert list(Workers(2, is_brief=True).run([lock.locked] * 4)) == [False] * 4
