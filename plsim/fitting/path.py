"""The penalty path at a fit's linearisation."""

import numpy as np

from plsim._core import bindings
from plsim.fitting.solution import PenaltyPath, Solution
from plsim.support.types import Floats


def penalty_path(solution: Solution, control: bindings.Control) -> PenaltyPath:
    options, estimate, view = solution.options, solution.estimate, solution.problem.view()
    lams, scores, coef, _ = view.penalty_path(options.settings(), estimate, control)
    return PenaltyPath(lams, scores, options.criterion, at_fixed_pivot(coef, solution))


def at_fixed_pivot(coef: Floats, solution: Solution) -> Floats:
    """In place. alpha's length is arbitrary, so each row is shown with the fit's largest entry."""
    pivot = solution.estimate.pivot
    if pivot >= 0 and abs(held := solution.estimate.coef[pivot]) > 1e-100:
        coef[:, : solution.problem.p] /= np.where(coef[:, pivot] == 0, 1, coef[:, pivot] / held)[
            :, None
        ]
        coef[:, pivot] = held
    return coef
