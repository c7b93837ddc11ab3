"""Jobs that are too large are refused at once, and long ones can be interrupted."""

import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from scipy import sparse

import plsim

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads the process's size from /proc")
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits and signals")

CAPPED = """
import resource
import numpy as np, plsim
rng = np.random.default_rng(0)
y, Z = rng.normal(size=20_000), rng.normal(size=(20_000, 2))
X = rng.integers(0, 3, size=(20_000, 2_000), dtype=np.int32)
plsim.fit(y[:100], Z[:100]).infer()
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 500_000_000, resource.RLIM_INFINITY))
try:
    plsim.fit(y, Z, X)
except ValueError as error:
    print(error)
print(plsim.fit(y[:200], Z[:200], X[:200, :50]).n)
"""

INTERRUPTED = """
import signal
import numpy as np, plsim
signal.signal(signal.SIGINT, signal.default_int_handler)
rng = np.random.default_rng(0)
Z, X = rng.normal(size=(1500, 200)), rng.normal(size=(1500, 2500))
y = np.sin(Z[:, :4].sum(axis=1) / 2) + X[:, :20].sum(axis=1) + rng.normal(size=1500)
small = lambda: plsim.fit(y[:300], Z[:300], X[:300, :600], n_jobs=2).infer(range(9)).p_value
before, fit = small(), plsim.fit(y, Z[:, :4], X, lam=0.05)
plsim.fit_many(y, Z[:, :4], n_jobs=2)  # so that no signal lands in an import
jobs = [
    lambda: plsim.fit(y, Z, X, lam="cv", n_jobs=2),
    lambda: plsim.fit(y, Z, X, lam=1e-5, penalty="lasso", n_jobs=1),
    fit.infer,
    lambda: plsim.fit_many(np.tile(y, (2000, 1)).T, Z[:, :4], X[:, :30], n_jobs=2),
]
for job in jobs:
    try:
        print("started", flush=True)
        while True:
            job()
    except KeyboardInterrupt:
        print("stopped", np.array_equal(small(), before), flush=True)
"""


@linux
def test_a_job_beyond_the_memory_cap_is_refused_and_the_next_one_runs():
    run = subprocess.run([sys.executable, "-P", "-c", CAPPED], capture_output=True, timeout=60)
    refusal, rows = run.stdout.decode().splitlines()
    assert "20,000 rows and 2,002 columns needs 0.64 GB" in refusal
    assert "terms=" in refusal
    assert rows == "200"


@posix
def test_a_huge_sparse_matrix_is_refused_before_it_is_expanded():
    with pytest.raises(ValueError, match=r"needs 1,600\.16 GB"):
        plsim.fit(np.arange(10**5), X=sparse.csr_array((10**5, 10**9)))
    with pytest.raises(ValueError, match="product must be at most"):
        plsim.fit(np.arange(2 * 10**5), X=sparse.csr_array((2 * 10**5, 2 * 10**5)))


@pytest.mark.parametrize("shape", [(2**31, 1), (10, 2**31)])
def test_rows_and_columns_must_fit_in_32_bits(shape):
    X = np.broadcast_to(1.0, shape)
    with pytest.raises(ValueError, match=r"below 2\^31"):
        plsim.fit(X[:, 0], X=X)


@posix
def test_a_table_too_large_for_memory_asks_for_terms():
    Y, X = np.broadcast_to(1.0, (10, 300_000)), np.random.default_rng(0).normal(size=(10, 300_000))
    with pytest.raises(ValueError, match=r"90,000,000,000 rows.*terms="):
        plsim.fit_many(Y, X=X)


@posix
def test_ctrl_c_stops_long_work_and_the_next_fit_is_right():
    command = [sys.executable, "-P", "-c", INTERRUPTED]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        watchdog = threading.Timer(120, child.kill)
        watchdog.start()
        try:
            for _ in range(4):
                assert child.stdout.readline() == "started\n"
                time.sleep(0.3)
                child.send_signal(signal.SIGINT)
                assert child.stdout.readline() == "stopped True\n"
            assert child.wait() == 0
        finally:
            watchdog.cancel()
            child.kill()
