"""fit_many equals a loop over fit, wherever it runs."""

import os
import threading
import time
import warnings

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

import plsim
from plsim._core.bindings import Stopped
from plsim.api import many
from plsim.support.parallel import map_batches
from plsim.support.threads import LARGE_JOB, run_job

rng = np.random.default_rng(4)
Z, X = rng.normal(size=(100, 3)), rng.normal(size=(100, 24))
Y = 2 * np.sin(Z[:, :1] - Z[:, 1:2]) + X + 0.3 * rng.normal(size=(100, 24))


def assert_rows_equal(table, response, expected):
    rows = table[table.response == response]
    assert rows.error.isna().all()
    assert (
        rows[["term", "part"]].to_numpy().tolist() == expected[["term", "part"]].to_numpy().tolist()
    )
    assert_allclose(rows[expected.columns[2:]], expected.iloc[:, 2:], rtol=1e-6, atol=1e-9)


def test_the_table_is_a_loop_over_fit():
    options = {"penalty": "mcp", "unpenalized": "x9", "cluster": np.arange(100) // 2}
    options["weights"] = np.arange(100) % 9
    inference = {"terms": ["x9", "z0", 3], "scale": "standardized"}
    table = plsim.fit_many(Y[:, :3], Z, X, level=0.9, progress=True, **inference, **options)
    for k in range(3):
        expected = plsim.fit(Y[:, k], Z, X, **options).infer(**inference).to_frame(0.9)
        assert_rows_equal(table, f"y{k}", expected)
    assert table.columns.tolist() == [
        "response",
        *expected.columns,
        "notes",
        "error",
        "r_squared",
        "flat_link_p_value",
    ]
    assert table.notes.str.contains("12 of 100 rows with zero weight").all()


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, sparse.csr_array, np.ndarray.tolist])
def test_every_form_of_y(form):
    assert_frame_equal(plsim.fit_many(form(Y[:, :3]), Z, X), plsim.fit_many(Y[:, :3], Z, X))


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_a_bad_response_loses_no_other(make):
    columns = {"flat": np.ones(100), "good": Y[:, 0], "gap": np.append(np.nan, Y[1:, 1])}
    columns |= {"text": ["?", *Y[1:, 2].astype(str)], "x0": X[:, 0], "last": Y[:, 3]}
    with pytest.warns(UserWarning, match="4 of 6 responses could not be fitted") as caught:
        table = plsim.fit_many(make(columns), Z, X, n_jobs=2)
    assert len(caught) == 1
    for name in ("good", "last"):
        assert_rows_equal(table, name, plsim.fit(columns[name], Z, X).infer().to_frame())
    causes = {"flat": "constant", "gap": "missing=", "text": "'?' in row 0", "x0": "also among"}
    for name, cause in causes.items():
        rows = table[table.response == name]
        assert len(rows) == 27 and rows.p_value.isna().all()
        assert cause in rows.error.iloc[0]


def test_each_response_drops_its_own_rows():
    responses, linear, weights = Y[:, :3].copy(), X.copy(), np.linspace(1, 2, 100)
    responses[[4, 5, 9], [0, 0, 1]] = linear[5, 7] = np.nan
    options = {"missing": "drop", "unpenalized": "x9", "weights": weights}
    table = plsim.fit_many(responses, Z, linear, **options)
    for k, y in enumerate(responses.T):
        assert_rows_equal(table, f"y{k}", plsim.fit(y, Z, linear, **options).infer().to_frame())


def test_dummies_are_not_estimable_for_a_response_that_lacks_the_baseline():
    site = pd.Series(list("abcd") * 25, name="site")
    y = np.where(site == "a", np.nan, Y[:, 0] - X[:, 0])
    assert np.isinf(plsim.fit_many(y, Z, site, terms="site", missing="drop").std_error).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"Y": Y[1:]}, r"Y has shape \(99, 24\)"),
        ({"Y": Y[:, :0]}, "Y has no columns"),
        ({"Y": pd.DataFrame(Y)[::-1], "X": pd.DataFrame(X)}, "row index"),
        ({"terms": "w"}, "unknown term 'w'"),
        ({"anchor": "x1"}, "anchor must be one column of the index"),
        ({"method": "plain"}, "unknown method"),
        ({"lamb": 1}, "unknown option 'lamb'"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_a_mistake_that_concerns_every_response_is_raised(change, message):
    with pytest.raises(ValueError, match=message):
        plsim.fit_many(**{"Y": Y, "Z": Z, "X": X} | change)


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_workers_give_identical_numbers(backend):
    # With max_nbytes=0, processes get the design as a read-only map, as they do a large one.
    with joblib.parallel_config(backend, max_nbytes=0):
        table = plsim.fit_many(Y, Z, X, n_jobs=2, lam="cv", weights=np.linspace(1, 2, 100))
    expected = plsim.fit_many(Y, Z, X, n_jobs=1, lam="cv", weights=np.linspace(1, 2, 100))
    assert_frame_equal(table, expected, check_exact=True)


def assert_fitted_on_threads(count, monkeypatch, **keywords):
    """Each thread waits for the others before its first fit, so too few would break the barrier."""
    analyse, together, seen = many._analyse, threading.Barrier(count, timeout=60), set()

    def recorded(*arguments):
        if threading.get_ident() not in seen:
            seen.add(threading.get_ident())
            together.wait()
        return analyse(*arguments)

    monkeypatch.setattr(many, "_analyse", recorded)
    plsim.fit_many(Y, Z, X, **keywords)
    assert len(seen) == count


@pytest.mark.parametrize("limit", [1, 2])
def test_by_default_there_are_as_many_workers_as_blas_threads(limit, monkeypatch):
    with threadpool_limits(limit, "blas"):
        if {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"} != {
            limit
        }:
            pytest.skip("BLAS does not take this limit here")
        assert_fitted_on_threads(limit, monkeypatch)


@pytest.mark.parametrize(
    "config", [{}, {"backend": "threading"}, {"prefer": "threads"}, {"require": "sharedmem"}]
)
@pytest.mark.parametrize(("configured", "given", "count"), [(3, None, 3), (1, None, 1), (3, 2, 2)])
def test_joblibs_configuration_sets_the_workers(config, configured, given, count, monkeypatch):
    if config:  # which then also overrides a choice of processes
        monkeypatch.setattr(many, "MANY_RESPONSES", 1)
    with joblib.parallel_config(n_jobs=configured, **config):
        assert_fitted_on_threads(count, monkeypatch, n_jobs=given)


def test_many_workers_all_get_responses(monkeypatch):
    assert_fitted_on_threads(12, monkeypatch, n_jobs=12)


@pytest.mark.parametrize("threads", [True, False])
def test_stopping_early_neither_warns_nor_touches_the_filters(threads, monkeypatch):
    results = map_batches(pow, 2, range(1000), 2, threads=threads)
    assert next(results) == 1
    with warnings.catch_warnings(action="error"), monkeypatch.context() as patch:
        patch.delattr(warnings, "catch_warnings")  # it is not safe among threads
        results.close()


def test_stopping_early_stops_the_jobs_on_threads_and_waits_for_them():
    began, stopped = threading.Event(), []

    def until_stopped(control):
        began.set()
        try:
            for _ in range(6000):
                control.raise_if_stopped()
                time.sleep(0.01)
        except Stopped:
            stopped.append(True)

    def visit(shared, item):
        return run_job(until_stopped, LARGE_JOB, 1) if item else began.wait(60)

    results = map_batches(visit, None, range(2), 2, threads=True)
    assert next(results)
    results.close()
    assert stopped == [True]


def test_items_are_drawn_as_they_are_needed():
    items = iter(range(10_000))
    results = map_batches(pow, 2, items, 1, count=10_000)
    assert [next(results) for _ in range(4)] == [1, 2, 4, 8]
    assert next(items) < 500


def test_a_dask_cluster_gives_identical_numbers_and_gets_the_design_once():
    def visit(shared, item):
        # A copy that was sent afresh would not remember the earlier visits.
        shared["visits"].append(item)
        return item, os.getpid(), len(shared["visits"])

    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, processes=True, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster), joblib.parallel_config("dask"):
        table = plsim.fit_many(Y, Z, X)
        items, workers, counts = zip(
            *map_batches(visit, {"visits": []}, range(64), None), strict=True
        )
    assert_frame_equal(table, plsim.fit_many(Y, Z, X, n_jobs=1), check_exact=True)
    assert items == tuple(range(64))
    assert os.getpid() not in workers
    assert len(set(zip(workers, counts, strict=True))) == 64
