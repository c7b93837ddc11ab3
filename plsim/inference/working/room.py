"""How many columns the rows afford."""

import numpy as np

from plsim import constants
from plsim.data.dependence import MAX_LEVERAGE
from plsim.fitting.solution import Solution
from plsim.support.types import Mask


def usable_columns(solution: Solution) -> Mask:
    """The columns that may be freed. A copy of the pivot would free alpha's length."""
    problem = solution.problem
    usable = problem.scale > 0
    if len(problem.aliased):
        usable[problem.aliased[problem.aliased < problem.p]] = False
    return usable | solution.estimate.active


def room(solution: Solution) -> float:
    """The most columns that least squares can take, at whatever cost in length."""
    return (
        MAX_LEVERAGE * solution.informative_share * solution.problem.free_rows
        - solution.estimate.link_df
    )


def afforded(solution: Solution, usable: Mask) -> Mask:
    """The selected columns and a narrow index; then every linear column, or else whole terms."""
    problem, free = solution.problem, solution.estimate.active.copy()
    p, size = problem.p, problem.effective_size * solution.informative_share
    width = np.count_nonzero(usable[:p])
    free[:p] |= width <= min(
        constants.INDEX_FREE * problem.effective_size, constants.ALL_FREE * size
    )
    free &= usable
    if np.count_nonzero(free[:p]) + np.count_nonzero(usable[p:]) <= constants.ALL_FREE * size:
        free[p:] = usable[p:]
        if np.count_nonzero(free[:p]) == width:
            return free
    terms = sorted((list(term) for term in problem.names.factors.values()), key=len, reverse=True)
    are_few = len({j for term in terms for j in term}) <= problem.n / 4
    most = room(solution) if terms else 0
    for term in terms:
        is_wanted = are_few or solution.estimate.active[term].any() or len(term) ** 2 > problem.n
        if is_wanted and np.count_nonzero(free) + np.count_nonzero(~free[term]) <= most:
            free[term] = True
    return free & usable
