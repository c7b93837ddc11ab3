"""Call the core, with the design effect and any cross-validated penalty level settled first."""

from dataclasses import replace

import numpy as np

from plsim._core.bindings import Control
from plsim.data.problem import Problem
from plsim.fitting.options import Options, Settings
from plsim.fitting.solution import Estimate, Solution
from plsim.fitting.validation import cross_validate, one_step
from plsim.support.types import Floats

#: A design effect that has grown by less than this factor does not repay another fit.
SETTLED, MAX_REFITS = 1.25, 4
#: It leaves the index at least this many rows, so that a straight link has a finite score.
FEWEST_ROWS = 8
#: The largest share of it that the search for alpha is taken to have hidden.
MOST_HIDDEN = 0.75


def solve(problem: Problem, options: Options, control: Control) -> Solution:
    settings = options.settings()
    _check_capacity(problem, settings)
    anchor, start = _anchor(problem, options), _start(problem, options)
    if options.lam != "cv":
        return _at_design_effect(problem, options, start, anchor, control)
    plain = replace(options, lam=Options.lam, refit=True)
    first = _at_design_effect(problem, plain, start, anchor, control)
    found = cross_validate(first, options, control)
    if found.way.is_one_step:
        solution = one_step(first, found)
    else:
        settings = found.way.options.settings()._replace(lam=found.path.best_lam)
        start = first.coef[: problem.p] if problem.p else None
        solution = run_core(first.problem, found.way.options, settings, start, anchor, control)
    return replace(solution, validation=found.path, before_validation=first)


def _at_design_effect(
    problem: Problem, options: Options, start: Floats | None, anchor: int, control: Control
) -> Solution:
    """If the index is shared within clusters, a fit that counts rows follows the clusters' noise.

    That hides some of the design effect, so it is found again under each stiffer fit.
    """
    solution = run_core(problem, options, options.settings(), start, anchor, control)
    for _ in range(MAX_REFITS if problem.p and problem.dependence.labels is not None else 0):
        if (found := _design_effect(solution)) < SETTLED * problem.design_effect:
            break
        problem = replace(problem, design_effect=found)
        solution = run_core(problem, options, options.settings(), start, anchor, control)
    return solution


def _design_effect(solution: Solution) -> float:
    """Each turn of alpha was sought where it hides most, so it counts as two clusters."""
    problem = solution.problem
    turns = np.count_nonzero(solution.estimate.active[: problem.p]) - 1
    hidden = min(2 * turns * solution.shared_index / problem.dependence.units, MOST_HIDDEN)
    found = solution.profile().design_effect() / (1 - hidden)
    return float(min(found, problem.effective_size / FEWEST_ROWS))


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
