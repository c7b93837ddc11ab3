"""A fit again by least squares: on other columns, or under other weights."""

from dataclasses import replace

import numpy as np

from plsim._core import bindings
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
    start = replace(solution.estimate, active=free)
    refitted = solution.problem.view().refit(solution.options.settings(), start, control)
    return replace(solution, estimate=Estimate(**refitted))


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
    problem, settings = fit.problem, fit.options.settings()
    for _ in range(MAX_REWEIGHTINGS):
        weights = (1 if problem.weights is None else problem.weights) / levels
        bindings.normalize_weights(weights)
        refitted = replace(problem, weights=weights).view().refit(settings, fit.estimate, control)
        turn = refitted["coef"][: problem.p] - fit.estimate.coef[: problem.p]
        fit = replace(fit, estimate=Estimate(**refitted))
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
