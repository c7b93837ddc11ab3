"""Threads do all their work under one BLAS thread, and leave the process as they found it."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import ThreadpoolController, threadpool_limits

import plsim
from plsim.simulation import Design
from plsim.support.blas import single_threaded_blas
from plsim.support.threads import LARGE_JOB, SMALL_JOB, map_threads, run_job

BLAS = ThreadpoolController().select(user_api="blas")
PATIENCE = 300  # seconds, after which a test fails rather than hangs
SMALL, LARGE = (Design(200, 5, q, "sine")(0)[:3] for q in (20, SMALL_JOB // 200))


def blas_threads():
    return {library["num_threads"] for library in BLAS.info()}


def on_another_thread(call):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(call).result()


def python(script, folder):
    run = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    return run.stdout.strip()


@pytest.fixture
def two_blas_threads():
    with threadpool_limits(2, "blas"):
        if blas_threads() != {2}:
            pytest.skip("BLAS cannot be given two threads here")
        yield


def test_blas_is_found():
    if "accelerate" in str(np.show_config("dicts")).lower():
        pytest.skip("Apple's BLAS has no limit to set")
    assert blas_threads()


def test_every_thread_that_works_has_one_blas_thread(two_blas_threads):
    together = threading.Barrier(2, timeout=PATIENCE)

    def look(_):
        together.wait()
        return blas_threads()

    def job(control):
        return [blas_threads(), *map_threads(look, range(2), control.workers)]

    assert run_job(job, LARGE_JOB, None) == [{1}] * 3
    assert on_another_thread(lambda: run_job(job, LARGE_JOB, 2)) == [{1}] * 3
    assert blas_threads() == {2}


def test_the_default_workers_follow_the_users_limit(two_blas_threads):
    with threadpool_limits(1, "blas"):
        assert run_job(lambda control: control.workers, LARGE_JOB, None) == 1
        assert blas_threads() == {1}


def test_the_users_limit_works_on_any_thread_after_a_fit(tmp_path):
    script = """
import threading, plsim, plsim.simulation
from threadpoolctl import threadpool_info, threadpool_limits
plsim.fit(*plsim.simulation.draw("sine", 0)[:3])
def limited():
    with threadpool_limits(1):
        print(all(library["num_threads"] == 1 for library in threadpool_info()))
thread = threading.Thread(target=limited)
thread.start()
thread.join()
"""
    assert python(script, tmp_path) == "True"


def test_the_last_job_out_need_not_be_the_first_one_in(two_blas_threads):
    with ThreadPoolExecutor(1) as other:
        with single_threaded_blas:
            other.submit(single_threaded_blas.__enter__).result()
        during = other.submit(blas_threads).result()
        other.submit(single_threaded_blas.__exit__).result()
    assert (during, blas_threads()) == ({1}, {2})


def test_a_limit_that_ends_during_a_job_is_not_brought_back():
    before = blas_threads()
    if before == {1} or any(library["threading_layer"] != "pthreads" for library in BLAS.info()):
        pytest.skip("it needs several BLAS threads, under one limit for the whole process")
    with ThreadPoolExecutor(1) as other:
        with threadpool_limits(max(before) + 1, "blas"):
            other.submit(single_threaded_blas.__enter__).result()
        other.submit(single_threaded_blas.__exit__).result()
    assert blas_threads() == before


def test_fits_from_many_threads_leave_the_limits_alone(two_blas_threads):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: plsim.fit(*SMALL).infer(), range(24)))
    assert blas_threads() == {2}


@pytest.mark.parametrize("caller_fails", [True, False])
def test_a_failure_is_raised_only_when_no_call_is_running(caller_fails):
    together, caller = threading.Barrier(2, timeout=PATIENCE), threading.current_thread()
    never, finished = threading.Event(), []

    def call(item):
        together.wait()
        if (threading.current_thread() is caller) == caller_fails:
            raise KeyError(item)
        never.wait(0.1)
        finished.append(item)

    with pytest.raises(KeyError):
        map_threads(call, range(2), 2)
    assert len(finished) == 1


def test_without_new_threads_the_caller_does_the_work(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    expected = plsim.fit(*LARGE, n_jobs=1).infer().std_error
    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert_array_equal(plsim.fit(*LARGE, n_jobs=2).infer().std_error, expected)


def test_a_fit_may_outlive_the_main_thread(tmp_path):
    script = """
import threading, numpy as np, plsim
rng = np.random.default_rng(0)
Z, X = rng.normal(size=(200, 3)), rng.normal(size=(200, 1100))
y = np.sin(Z[:, 0] - Z[:, 1]) + X[:, 0] + 0.3 * rng.normal(size=200)
def work():
    threading.main_thread().join()
    two, one = (plsim.fit(y, Z, X, n_jobs=k).infer().conf_int() for k in (2, 1))
    print(np.isfinite(two).all() and np.array_equal(one, two))
threading.Thread(target=work).start()
"""
    assert python(script, tmp_path) == "True"
