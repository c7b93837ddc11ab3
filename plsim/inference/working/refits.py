"""A fit again by least squares: on other columns, or under other weights."""

from dataclasses import replace

import numpy as np

from plsim import constants
from plsim._core import bindings
from plsim.data.problem import Problem
from plsim.fitting.solution import Estimate, Solution
from plsim.inference.linearization import Linearization
from plsim.inference.working.noise_level import relative_variance
from plsim.inference.working.room import room
from plsim.support.types import Floats, Mask

#: The reweighting ends once a pass turns alpha by less than this many radians.
SETTLED, MAX_REWEIGHTINGS = 0.01, 10


def refit(solution: Solution, free: Mask, control: bindings.Control) -> Solution:
    if np.array_equal(free, solution.estimate.active):
        return solution
    if solution.widest is not None and free.all():
        return replace(solution, estimate=solution.widest)
    return replace(solution, estimate=_least_squares(solution, solution.problem, free, control))


def _least_squares(
    start: Solution, problem: Problem, free: Mask, control: bindings.Control
) -> Estimate:
    """If many free index columns are at zero they stay there, for the correction to move.

    Fitted, they would shift each row's index to where the link suits its noise. The link would then
    look steeper, and the noise smaller, than they are.
    """
    moved, p = free.copy(), problem.p
    at_zero = free[:p] & (start.estimate.coef[:p] == 0)
    if np.count_nonzero(at_zero) > constants.MOST_TURNED:
        moved[:p] &= ~at_zero
    estimate = replace(start.estimate, active=moved)
    found = polished(replace(start, problem=problem, estimate=estimate), control).estimate
    held = int(np.count_nonzero(free != moved))
    return replace(found, active=free, free_size=found.free_size + held) if held else found


def polished(fit: Solution, control: bindings.Control) -> Solution:
    """With every free column fitted, however many they are."""
    found = fit.problem.view().refit(fit.options.settings(), fit.estimate, control)
    return replace(fit, estimate=Estimate(**found))


def refit_with(fit: Solution, columns: tuple[int, ...], control: bindings.Control) -> Solution:
    """With as many of these columns too as there is room for."""
    free = fit.estimate.active.copy()
    if more := [column for column in dict.fromkeys(columns) if not free[column]]:
        free[more[: max(int(room(fit) - free.sum()), 0)]] = True
    return refit(fit, free, control)


def reweighted(fit: Solution, levels: Floats, control: bindings.Control) -> tuple[Solution, Floats]:
    """Weighted least squares, in which the noisiest rows cannot steer alpha.

    The weights are a function of the index, so the two are found in turn until alpha stays.
    """
    problem = fit.problem
    for _ in range(MAX_REWEIGHTINGS):
        weights = (1 if problem.weights is None else problem.weights) / levels
        bindings.normalize_weights(weights)
        found = _least_squares(fit, replace(problem, weights=weights), fit.estimate.active, control)
        turn = found.coef[: problem.p] - fit.estimate.coef[: problem.p]
        fit = replace(fit, estimate=found)
        if turn @ turn < SETTLED**2:
            break
        if (next_levels := relative_variance(Linearization(fit))) is None:
            break
        levels = next_levels
    return fit, levels


def mirrored(fit: Solution) -> Solution:
    coef = fit.estimate.coef.copy()
    coef[: fit.problem.p] *= -1
    return replace(fit, estimate=replace(fit.estimate, coef=coef))
