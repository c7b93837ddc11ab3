"""Call the core, with the penalty level settled first if it is cross-validated."""

from dataclasses import replace

import numpy as np

from plsim._core.bindings import Control
from plsim.data.problem import Problem
from plsim.fitting.options import Options, Settings
from plsim.fitting.solution import Estimate, Solution
from plsim.fitting.validation import cross_validate, one_step
from plsim.support.types import Floats


def solve(problem: Problem, options: Options, control: Control) -> Solution:
    settings = options.settings()
    _check_capacity(problem, settings)
    anchor, start = _anchor(problem, options), _start(problem, options)
    if options.lam != "cv":
        return run_core(problem, options, settings, start, anchor, control)
    plain = replace(options, lam=Options.lam, refit=True)
    first = run_core(problem, plain, plain.settings(), start, anchor, control)
    found = cross_validate(first, options, control)
    if found.way.is_one_step:
        solution = one_step(first, found)
    else:
        settings = found.way.options.settings()._replace(lam=found.path.best_lam)
        start = first.coef[: problem.p] if problem.p else None
        solution = run_core(problem, found.way.options, settings, start, anchor, control)
    return replace(solution, validation=found.path, before_validation=first)


def run_core(
    problem: Problem,
    options: Options,
    settings: Settings,
    start: Floats | None,
    anchor: int,
    control: Control,
) -> Solution:
    estimate, flat, found = problem.view().fit(settings, start, anchor, control)
    widest = None if found is None else Estimate(**found)
    return Solution(problem, options, Estimate(**estimate), Estimate(**flat), anchor, widest)


def _check_capacity(problem: Problem, settings: Settings) -> None:
    view = problem.view()
    if not view.has_room_for(free := view.count_unpenalized(settings.lam)):
        cause = "lam=0" if settings.lam == 0 else "unpenalized="
        raise ValueError(
            f"{cause} leaves {free} columns unpenalised, too many for {problem.n} rows"
        )


def _anchor(problem: Problem, options: Options) -> int:
    if options.anchor is None:
        return -1
    found = problem.names.positions(options.anchor)
    if len(found) != 1 or found[0] >= problem.p:
        raise ValueError(f"anchor must be one column of the index; got {options.anchor!r}")
    return int(found[0])


def _start(problem: Problem, options: Options) -> Floats | None:
    if options.start is None:
        return None
    start = np.array(options.start, dtype=float)
    if start.shape != (problem.p,):
        raise ValueError(
            f"start must hold one number for each of the {problem.p} index columns; "
            f"got shape {start.shape}"
        )
    if not problem.view().start_is_usable(start):
        raise ValueError("start must be finite, and non-zero for a column that is not constant")
    return start
