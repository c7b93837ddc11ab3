"""The penalty path at a fit's linearisation, and its cross-validation."""

from dataclasses import replace

import numpy as np

from plsim._core import bindings
from plsim.fitting.solution import PenaltyPath, Solution
from plsim.support.threads import map_threads
from plsim.support.types import Floats

FOLDS = 10


def penalty_path(solution: Solution, control: bindings.Control) -> PenaltyPath:
    options, estimate, view = solution.options, solution.estimate, solution.problem.view()
    lams, scores, coef, _ = view.penalty_path(options.settings(), estimate, control)
    if (pivot := estimate.pivot) >= 0:
        # alpha's length is arbitrary, so each solution is shown with the fit's largest entry.
        lengths = np.where(coef[:, pivot] == 0, 1, coef[:, pivot] / estimate.coef[pivot])
        coef[:, : solution.problem.p] /= lengths[:, None]
        coef[:, pivot] = estimate.coef[pivot]
    return PenaltyPath(lams, scores, options.criterion, coef)


def cross_validate(solution: Solution, control: bindings.Control) -> PenaltyPath:
    """Score each level by its prediction error on held-out rows of the linearised problem."""
    problem, options, profile = solution.problem, solution.options, solution.profile()
    path = penalty_path(solution, control)
    design, response = profile.working_problem(not options.refit or problem.p == 1)
    folds = problem.dependence.reordered(profile.order()).folds(FOLDS, options.random_state)

    roles = problem.roles.copy()
    if solution.estimate.pivot >= 0:
        roles[solution.estimate.pivot] = bindings.FORCED

    def held_out_error(fold: int) -> Floats:
        held = folds == fold
        rest = bindings.ProblemView(design[~held], response[~held], None, problem.scale, roles, 0)
        lams, _, shrunken, refitted = rest.penalty_path(options.settings(), None, control)
        coef = refitted if options.refit else shrunken
        errors = np.square(response[held] - coef @ design[held].T).sum(axis=1)
        # All paths share one grid of levels; past a fold's ends, its nearest solution stands in.
        return errors[np.minimum(np.searchsorted(-lams, -1.01 * path.lams), len(lams) - 1)]

    errors = map_threads(held_out_error, np.unique(folds).tolist(), control.workers)
    return replace(path, criterion=np.sum(errors, axis=0) / problem.n, rule="cv")
