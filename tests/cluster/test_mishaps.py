"""Lazy predictions, and what happens when input is refused or a fit goes wrong."""

import _thread
import os
import subprocess
import sys
import threading
import time

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from cut_up import array, frame, named, problem
from distributed import Event, system
from optimality import kkt_gap
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import margrave
from margrave import IGEPSVM, SVC, SVR, LocalSVC, OneClassSVM, ReducedSVC, SearchCV
from margrave.cluster import tasks
from margrave.reduce import CURE
from margrave.runtime import job

X, y = problem(3000)
DISTRIBUTED = pytest.mark.parametrize(
    "model",
    [SVC(), LocalSVC(cell_size=1000), IGEPSVM(n_landmarks=40)],
    ids=lambda model: type(model).__name__,
)


def through(function, rows=X):
    """The rows, with `function` called whenever a partition is read."""
    return array(rows).map_blocks(lambda block: (function(block), block)[1], meta=rows[:0])


def unreadable():
    return through(lambda _: pytest.fail("the rows were read"))


@pytest.mark.parametrize(
    ("model", "methods"),
    [
        (SVC(probability=True), "predict decision_function predict_proba predict_log_proba"),
        (LocalSVC(cell_size=300), "predict decision_function apply"),
        (ReducedSVC(), "predict"),
        (margrave.TwinSVM(n_landmarks=20), "predict decision_function"),
        (OneClassSVM(), "predict score_samples"),
    ],
    ids=lambda each: type(each).__name__,
)
def test_predictions_are_lazy(client, model, methods):
    rows, labels = problem(600, 3)
    model = clone(model).fit(rows, np.array(["a", "b", "c"])[labels])
    for method in (getattr(model, name) for name in methods.split()):
        lazy, expected = method(unreadable()), method(X)
        assert isinstance(lazy, da.Array)
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_array_equal(method(array(X, columns=3)).compute(), expected)


def test_predictions_for_a_frame_check_its_names_and_outlast_a_refit(client):
    model, lazy = SVR().fit(named(X[::5]), X[::5, 0]), frame(named(X))
    expected, found = model.predict(named(X)), model.predict(X=lazy)
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(lazy[list("badc")])
    model.fit(named(X[::5]), X[::5, 1])
    np.testing.assert_array_equal(found.compute(), expected)


@pytest.mark.parametrize(("model", "target"), [(SVC(), y), (SVR(), X[:, 0] ** 2 + 1e6)])
def test_scores(client, model, target):
    model, weights = clone(model).fit(named(X[::9]), target[::9]), np.arange(3000) // 1600 * 0.3
    found = model.score(frame(named(X)), array(target, (1000, 2000)), sample_weight=weights)
    assert found == pytest.approx(model.score(named(X), target, weights), rel=1e-9)


@pytest.mark.parametrize(
    "fit",
    [
        *(getattr(margrave, name)().fit for name in ("NuSVC", "SVR", "NuSVR", "OneClassSVM")),
        *(getattr(margrave, name)().fit for name in ("TwinSVM", "LagrangianSVM", "RSVM")),
        ReducedSVC().fit,
        CURE().fit_resample,
        IGEPSVM().partial_fit,
        SearchCV(SVR(), {"C": [1]}).fit,
        SearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [1]}).fit,
    ],
)
def test_a_method_without_a_distributed_path_loads_nothing(fit):
    with pytest.raises(TypeError, match="cannot train on Dask input"):
        fit(unreadable(), y)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (SVC(probability=True), "probabilities"),
        (SVC(kernel="precomputed"), "named kernel"),
        (SVC(kernel=np.inner), "named kernel"),
        (SVC(C=-1), "'C' parameter"),
    ],
)
def test_nor_does_an_option_without_one(model, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(unreadable(), y)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ((array(np.where(np.arange(3000)[:, None] == 2999, np.nan, X)), y), "X contains NaN"),
        ((frame(named(X).assign(a="word")), y), "could not convert"),
        ((array(X), y[1:]), "3000 and 2999"),
        ((frame(named(X), (1000, 2000)), array(y[1:], (1000, 1999))), "3000 and 2999"),
        ((array(X), frame(pd.Series(np.where(y, 1, np.nan)))), "y contains NaN"),
        ((array(X), array(X[:, 0])), "continuous"),
        ((array(X), np.arange(3000) // 2), "the limit is 1,000"),
        ((array(X), None), "requires y"),
        ((array(X), 0 * y), "got 1 class"),
        ((array(X), y, y - 1), "Negative values"),
        ((array(X), y, 0 * y), "Every sample weight is zero"),
        ((array(X[:, 0]), y), "two dimensions"),
        ((array(X[:0], (0, 0)), y[:0]), "no rows"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_bad_input_is_named_and_leaves_the_last_model(client, given, cause):
    model = SVC().fit(X[::30, :2], y[::30])
    before = vars(model).copy()
    with pytest.raises(ValueError, match=cause):
        model.fit(*given)
    assert vars(model) == before


def test_rows_that_change_between_passes_are_refused():
    lengths = iter(range(2000, 3000))
    fickle = array(X, (3000,)).map_blocks(lambda block: block[: next(lengths)], meta=X[:0])
    with pytest.raises(ValueError, match="not repeatable"):
        IGEPSVM().fit(fickle, y)


@pytest.mark.parametrize("labels", [y, np.arange(3000) % 2], ids=["clean", "noise"])
def test_support_vectors_that_do_not_fit_are_refused(client, monkeypatch, labels):
    monkeypatch.setattr(system, "MEMORY_LIMIT", 350 * 2 * 8 * 46)
    with pytest.raises(MemoryError, match="room for about 350 rows"):
        SVC().fit(array(X), labels)


def test_svc_out_of_time_says_how_far_it_is(client):
    with pytest.warns(ConvergenceWarning) as caught:
        model = SVC(max_time=1e-9).fit(array(X), y)
    assert "over all rows" in str(caught[-1].message)
    assert model.fit_status_ == 1 and model.kkt_gap_ >= kkt_gap(model, X, y)[0] > model.tol


@pytest.mark.parametrize(
    ("model", "rows", "cause"),
    [
        (LocalSVC(cell_size=1000, max_time=1e-9), array(X), "commonest class"),
        (LocalSVC(SVC(max_iter=3), 1000), array(X), "max_iter=3"),
        (SearchCV(SVC(max_time=1e-9), {"C": [1e3]}, refit=False), X, "ran out of time"),
    ],
)
def test_what_happens_on_the_workers_is_told_to_the_user(client, model, rows, cause):
    with pytest.warns(ConvergenceWarning, match=cause):
        clone(model).fit(rows, np.arange(3000) % 2)


def test_a_task_has_one_thread_even_inside_a_job():
    with job.running(4):
        assert tasks.compute(tasks.remote(lambda: job._current.get().threads)()) == 1


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("is_search", [False, True])
def test_ctrl_c_leaves_no_model_and_no_task(client, cluster, is_search):
    def stall(*_):
        started.set()
        return float(freed.wait(60))

    started, freed = Event(), Event()
    model = SearchCV(SVC(), {"gamma": [1, 2, 3]}, scoring=stall) if is_search else IGEPSVM()
    threading.Thread(
        target=lambda: (started.wait(60), _thread.interrupt_main(), freed.set())
    ).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X if is_search else through(stall), y)
    assert not hasattr(model, "classes_")
    wait_until(lambda: not cluster.scheduler.tasks)


@DISTRIBUTED
def test_a_worker_that_dies_changes_nothing(client, model, tmp_path):
    """It dies in the second pass: while summing, scanning or shuffling."""

    def die_once(block):
        if len(block) == uneven_last:
            reads = len(list(tmp_path.iterdir()))
            (tmp_path / str(reads)).touch()
            if reads == 1:
                os._exit(1)

    uneven_last, workers = array(X).chunks[0][-2], set(client.nthreads())
    expected = clone(model).fit(array(X), y)
    found = clone(model).fit(through(die_once), y)
    client.wait_for_workers(2)
    assert len(workers & set(client.nthreads())) == 1
    np.testing.assert_array_equal(found.decision_function(X), expected.decision_function(X))


def test_the_core_does_not_import_dask():
    code = (
        "import sys, margrave, margrave.cli;"
        "margrave.SearchCV(margrave.SVC(), {'C': [1]}).fit([[0], [1]] * 5, [0, 1] * 5);"
        "assert not {'dask', 'distributed', 'margrave.cluster'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def shuffled_frame():
    table = pd.DataFrame(X).add_prefix("x").assign(y=y, key=np.arange(len(y)) * 7 % 50)
    return dd.from_pandas(table, npartitions=8), list(table.columns[:-2]), table


@pytest.mark.parametrize("step", ["shuffle", "sort_values", "set_index"])
def test_rows_keep_their_labels_through_a_shuffle(step):
    rows, columns, table = shuffled_frame()
    rows = getattr(rows, step)("key")
    here, spread = (SVC().fit(each[columns], each.y) for each in (table, rows))
    expected = here.score(table[columns], y)
    assert spread.score(table[columns], y) == pytest.approx(expected, abs=1e-3)
    assert here.score(rows[columns], rows.y) == pytest.approx(expected)
    searches = (SearchCV(SVC(), {"C": [1]}, cv=2).fit(t[columns], t.y) for t in (table, rows))
    assert np.ptp([search.best_score_ for search in searches]) < 0.03


@pytest.mark.parametrize("as_array", [False, True])
def test_rows_in_no_fixed_order_are_refused(as_array):
    rows, columns, _ = shuffled_frame()
    rows = rows.shuffle("key", shuffle_method="disk")
    features = rows[columns].to_dask_array() if as_array else rows[columns]
    with pytest.raises(ValueError, match="persist"):
        SVC().fit(features, rows.y)


def test_a_local_cluster_takes_no_cores_from_this_process(monkeypatch):
    before = job.available_cores()
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # as starting one does
    assert job.available_cores() == before


def test_a_search_needs_no_extra_just_because_distributed_is_imported():
    code = "import sys, distributed, margrave; sys.modules['dask.dataframe'] = None; "
    code += "margrave.SearchCV(margrave.SVC(), {'C': [1]}, cv=2).fit([[0], [1]] * 4, [0, 1] * 4)"
    subprocess.run([sys.executable, "-c", code], check=True)
