"""Work that was not done, or not finished, never passes for a result."""

import numpy as np
import pytest

import plsim
from plsim._core import bindings
from plsim.data.assembly import prepare
from plsim.fitting.options import Options
from plsim.fitting.solution import Estimate
from plsim.fitting.solve import solve
from plsim.inference.working import refits
from plsim.simulation import draw


def failing(workers_that_run):
    def fan_out(task, workers):
        for worker in range(workers_that_run):
            task(worker)
        raise RuntimeError("no more threads")

    return bindings.Control(2, fan_out)


@pytest.mark.parametrize("workers_that_run", [0, 1])
def test_a_failed_worker_ends_the_fit(workers_that_run):
    problem = prepare(*draw("sine", 0)[:3])
    with pytest.raises(RuntimeError, match="no more threads"):
        solve(problem, Options(), failing(workers_that_run))


@pytest.mark.parametrize("workers_that_run", [0, 1])
@pytest.mark.parametrize("columns", [100, 1100], ids=["nodes", "gram"])
def test_a_failed_worker_ends_the_nodewise_regressions(columns, workers_that_run):
    W, nodes = (
        np.random.default_rng(0).normal(size=(30, columns)),
        np.arange(columns, dtype=np.intc),
    )
    with pytest.raises(RuntimeError, match="no more threads"):
        bindings.Regressor(W, nodes[:0]).regress(nodes, 0.6, True, False, failing(workers_that_run))


def test_workers_that_never_ran_give_no_result():
    W, nodes = np.random.default_rng(0).normal(size=(30, 100)), np.arange(100, dtype=np.intc)
    idle = bindings.Control(2, lambda task, workers: None)
    with pytest.raises(bindings.Stopped):
        bindings.Regressor(W, nodes[:0]).regress(nodes, 0.6, True, False, idle)
    with pytest.raises(bindings.Stopped):
        solve(prepare(*draw("sine", 0)[:3]), Options(), idle)


def test_a_nodewise_regression_that_does_not_converge_is_named(monkeypatch):
    class OneUnfinished(bindings.Regressor):
        def regress(self, *arguments):
            found = super().regress(*arguments)
            found[2][-1] = False
            return found

    fit = plsim.fit(*draw("sine", 0)[:3])
    assert fit.infer().notes == []
    monkeypatch.setattr(bindings, "Regressor", OneUnfinished)
    assert "'x399' did not converge" in " ".join(fit.infer().notes)


def test_a_refit_that_does_not_converge_is_reported(monkeypatch):
    fit = plsim.fit(*draw("low", 0)[:3])
    monkeypatch.setattr(
        refits, "Estimate", lambda **found: Estimate(**found | {"converged": False})
    )
    assert "refit behind the intervals did not converge" in " ".join(fit.infer().notes)
