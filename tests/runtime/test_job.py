"""Manners in a process: threads, forks, interrupts and silence."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from threadpoolctl import threadpool_info, threadpool_limits

from margrave import SVC
from margrave.kernels.computed import Computed
from margrave.runtime.blas import serial_blas
from margrave.runtime.job import available_cores, both, in_slices, running, side_by_side


def problem(classes=2):
    X = np.random.default_rng(0).normal(size=(9000, 5))
    return X, (np.abs(X).sum(axis=1) * 1.5).astype(int) % classes


def fitted_values(classes=3):
    X, y = problem(classes)
    return SVC(n_jobs=2).fit(X, y).decision_function(X[:50])


@pytest.mark.parametrize("n_jobs", [1, 5])
def test_nested_work_covers_everything_in_order(n_jobs):
    def cover(count):
        return np.concatenate(in_slices(lambda part: np.arange(count)[part], count, 1e5, step=7))

    with running(n_jobs):
        nested = side_by_side(lambda count: side_by_side(cover, [count] * 3), [1, 50, 999] * 3)
    for count, results in zip([1, 50, 999] * 3, nested, strict=True):
        np.testing.assert_array_equal(results, [np.arange(count)] * 3)


def test_a_waiting_thread_helps_with_the_slices_of_anothers_task():
    taken, meeting = threading.Event(), threading.Barrier(2, timeout=60)

    def needs_two_threads():
        taken.set()
        return in_slices(lambda _: meeting.wait(), 2, 1e7)

    with running(2):
        assert sorted(both(taken.wait, needs_two_threads)[1]) == [0, 1]


@pytest.mark.parametrize(("n_jobs", "at_most"), [(3, 9), (8, 3)])
def test_no_more_tasks_run_at_once_than_allowed(n_jobs, at_most):
    meeting, inside = threading.Barrier(3, timeout=60), []

    def count_company(item):
        inside.append(item)
        meeting.wait()
        company = len(inside)
        meeting.wait()
        inside.remove(item)
        return company

    with running(n_jobs):
        assert side_by_side(count_company, range(30), at_most) == [3] * 30


def test_a_workers_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError), running(3):
        in_slices(lambda part: 1 / (part.stop - 100), 100, 1e6)


@pytest.mark.parametrize("classes", [2, 3])
def test_an_interrupt_leaves_no_thread_and_no_model(classes, monkeypatch):
    calls, square, once = [], Computed.square, threading.Lock()

    def interrupting(*args):
        calls.append(None)
        if len(calls) > 5 and once.acquire(blocking=False):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return square(*args)

    model = SVC(n_jobs=2, C=100)
    monkeypatch.setattr(Computed, "square", interrupting)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*problem(classes))
    assert not [thread for thread in threading.enumerate() if "margrave" in thread.name]
    assert vars(model) == model.get_params()
    with pytest.raises(NotFittedError):
        model.predict([[0] * 5])


def test_fits_on_several_threads_at_once():
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(fitted_values, [3] * 3))
    np.testing.assert_array_equal(results, [fitted_values()] * 3)


def test_fits_on_a_thread_that_outlives_the_main_one():
    code = """import threading, numpy, margrave
X, model = numpy.random.default_rng(0).random((9000, 3)), margrave.SVC(n_jobs=2)
def fit():
    threading.main_thread().join()
    print(model.fit(X, X[:, 0] > 0.5).fit_status_)
threading.Thread(target=fit).start()
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["0"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fits_after_a_fork():
    expected = fitted_values()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(fitted_values).get(120), expected)


def test_joblib_workers_share_the_cores():
    workers = max(2, joblib.cpu_count())
    assert set(joblib.Parallel(workers)([joblib.delayed(available_cores)()] * 2)) == {1}


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_affinity_limits_the_cores():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert available_cores() == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_overlapping_blas_limits_are_restored_by_the_last():
    def limits():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        before, first, second = limits(), serial_blas(), serial_blas()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert 1 in limits()
        second.__exit__(None, None, None)
        assert limits() == before


def test_silent_unless_verbose(capsys):
    SVC().fit(*problem())
    assert capsys.readouterr() == ("", "")
    SVC(verbose=True).fit(*problem())
    out, err = capsys.readouterr()
    assert not out
    assert all(word in err for word in ("[00:", "gap", "support vectors"))


def test_a_thread_whose_partner_was_interrupted_unwinds():
    """The main thread takes over part of a helper's task, and meets the Ctrl-C there."""
    main_is_in, helper_is_in, ends = threading.Event(), threading.Event(), []

    def inner(_):
        if threading.current_thread() is threading.main_thread():
            main_is_in.set()
            raise KeyboardInterrupt
        helper_is_in.set()
        main_is_in.wait(30)

    def outer(_):
        if threading.current_thread() is threading.main_thread():
            helper_is_in.wait(30)
            return
        try:
            side_by_side(inner, range(2))
        except BaseException as error:
            ends.append(error)
            raise

    with pytest.raises(KeyboardInterrupt), running(2):
        side_by_side(outer, range(2))
    assert main_is_in.is_set() and len(ends) == 1
    assert not [thread for thread in threading.enumerate() if "margrave" in thread.name]
