"""How many knots each smooth term gets.

A curve starts with enough for an ordinary bend. It gets more if the residuals show that they pay,
as a seasonal pattern's do, and never fewer: a curve that is too stiff biases the other terms.
"""

import numpy as np

from plsim._core.bindings import Control
from plsim.data.problem import Problem
from plsim.fitting.options import Options
from plsim.fitting.solution import Solution
from plsim.fitting.solve import solve
from plsim.support.splines import NaturalSplines
from plsim.support.types import Floats

MAX_KNOTS, MAX_REFITS, GROWTH = 160, 3, 1.5
#: What a knot must take off the chi-square. Twice AIC's price, so that chance seldom pays it.
PRICE = 4
#: Knots are compared on the means of at most this many runs of rows.
BINS = 2000


def solve_with_curves(problem: Problem, options: Options, control: Control) -> Solution:
    if problem.curves or not problem.smooth:  # a refit keeps its knots
        return solve(problem, options, control)
    most = min(MAX_KNOTS, max(3, problem.free_rows // (5 * len(problem.smooth) + 5)))
    counts = (min(round(1.7 * problem.effective_size**0.2), most),) * len(problem.smooth)
    solution = solve(problem.with_curves(counts), options, control)
    for _ in range(MAX_REFITS):
        if (wanted := _wanted_knots(solution, counts, most)) == counts:
            break
        counts, solution = wanted, solve(problem.with_curves(wanted), options, control)
    return solution


def _wanted_knots(solution: Solution, counts: tuple[int, ...], most: int) -> tuple[int, ...]:
    problem, coef, profile = solution.problem, solution.estimate.coef, solution.profile()
    order, residual, weights = profile.order(), profile.residual(), profile.weights()
    weights = np.ones(problem.n) if weights is None else weights
    noise = (weights @ residual**2 + 1e-28) / problem.effective_size
    wanted = []
    for j, count in zip(problem.smooth, counts, strict=True):
        bends = problem.bends_of(j)
        partial = residual + (problem.data.take(bends) @ coef[bends])[order]
        wanted.append(
            _best_count(
                problem.data.column(j)[order], partial, residual, weights / noise, count, most
            )
        )
    return tuple(wanted)


def _best_count(
    x: Floats, partial: Floats, residual: Floats, precision: Floats, present: int, most: int
) -> int:
    """If more knots pay, one step beyond the best number, so that little bias is left.

    A knot among noisy rows gains more by chance, so the sandwich sets its price.
    """
    ascending = np.sort(x)
    bins = np.unique(ascending[:: max(len(x) // BINS, 1)]).searchsorted(x, "right") - 1
    mass, scatter = np.bincount(bins, precision), np.bincount(bins, (precision * residual) ** 2)
    at, target = (np.bincount(bins, precision * v) / mass for v in (x, partial))
    ladder, scores = [present], []
    while ladder[-1] < min(most, len(mass)):
        ladder.append(min(round(GROWTH * ladder[-1]), most))
    for count in ladder:
        basis = NaturalSplines.over(ascending, count, by_tails=True).values(at)
        weighted = basis.T * mass
        gram = weighted @ basis + 1e-10 * mass.mean() * np.eye(len(weighted))
        error = target - basis @ np.linalg.solve(gram, weighted @ target)
        chance = np.linalg.solve(gram, (basis.T * scatter) @ basis).trace()
        scores.append(mass @ error**2 + PRICE * max(len(weighted), chance))
    best = int(np.argmin(scores))
    return ladder[min(best + 1, len(ladder) - 1)] if best else present
