"""Linear columns that can stand in for a link that is faint or was missed.

Such a column takes over part of the link, and its coefficient is then biased. But it depends on Z
too, and far more clearly than y does. Adjusting it for its own fitted value removes the bias
whether or not y's index is right: the double robustness of Ma and Zhu (2013).
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv

from plsim._core import bindings
from plsim.data.options import family_named
from plsim.data.outcome import Outcome
from plsim.data.problem import Problem
from plsim.fitting.options import Options
from plsim.fitting.solution import Solution
from plsim.fitting.solve import run_core
from plsim.inference.index.identification import LEVEL, link_evidence
from plsim.inference.linearization import Linearization
from plsim.inference.variance import orthonormalize
from plsim.support.types import Floats

#: Limits on the cost: each suspect takes a fit of its own.
MAX_SUSPECTS, ALWAYS_TRIED, MAX_FEATURES = 10, 2, 500


class Proxies(NamedTuple):
    columns: list[int]  # those that Z explains
    controls: Floats  # their fitted values, in the data's order


def find_proxies(solution: Solution, control: bindings.Control) -> Proxies | None:
    problem = solution.problem
    if problem.d == problem.p:
        return None
    found = fitted_by_index(problem, _suspects(solution), control)
    return Proxies(list(found), np.column_stack(list(found.values()))) if found else None


def fitted_by_index(
    problem: Problem, columns: list[int], control: bindings.Control
) -> dict[int, Floats]:
    """The first columns' own single-index fits on Z, where those have a link."""
    knots = tuple(len(curve.knots) for curve in problem.curves)  # which the bends depend on
    tried = sorted(columns[:MAX_SUSPECTS])
    fits = {j: _shared(problem, (j, knots), _own_fit, j, control) for j in tried}
    return {j: fitted for j, fitted in fits.items() if fitted is not None}


def _shared[Result](
    problem: Problem, key: object, find: Callable[..., Result], *arguments: Any
) -> Result:
    """find(problem, *arguments) does not look at y, so many responses need it only once."""
    if key not in problem.shared:
        problem.shared[key] = find(problem, *arguments)
    found: Result = problem.shared[key]
    return found


def _own_fit(problem: Problem, column: int, control: bindings.Control) -> Floats | None:
    data, y = problem.data.leading(problem.p), problem.data.column(column)
    own = replace(
        problem,
        data=data,
        roles=np.where(data.scale > 0, bindings.PENALIZED, bindings.EXCLUDED).astype(np.int8),
        aliased=problem.aliased[:0],
        y=y,
        design_effect=1,
        outcome=Outcome(family_named("gaussian"), y),
    )
    model = Linearization(run_core(own, Options(), Options().settings(), None, -1, control))
    if not link_evidence(model, model.solution).is_identified:
        return None
    return model.in_data_order(model.partial_residual - model.residual)


def _suspects(solution: Solution) -> list[int]:
    """The linear columns that Z may explain, likeliest first, since a fit for all would be dear.

    A column that has taken over the link is selected. The largest of those are always tried, as no
    quadratic in Z shows a link that oscillates; the others need less evidence than the rest.
    """
    problem, p = solution.problem, solution.problem.p
    sizes = (np.abs(solution.estimate.coef) + np.abs(solution.flat.coef))[p : problem.shown]
    strength, is_suspect = sizes, sizes > 0
    if p * (p + 3) <= min(problem.n, MAX_FEATURES):
        strength, limits = _shared(problem, "quadratic", _explained_by_quadratic)
        is_suspect = strength > np.where(sizes > 0, *limits)
    largest = np.argsort(-sizes)[: min(ALWAYS_TRIED, np.count_nonzero(sizes))]
    others = np.lexsort([-strength, sizes == 0, ~is_suspect])[: np.count_nonzero(is_suspect)]
    return list(dict.fromkeys((p + np.append(largest, others)).tolist()))


def _explained_by_quadratic(problem: Problem) -> tuple[Floats, Floats]:
    """Each linear column's R-squared; and what is significant for one column, and among all."""
    n, clipped, (left, right) = problem.n, np.clip(problem.Z, -4, 4), np.triu_indices(problem.p)
    features = np.hstack([clipped, clipped[:, left] * clipped[:, right]])
    basis = orthonormalize(features - features.mean(axis=0))[0]
    products, rank = problem.data.products(basis.T)[:, problem.p : problem.shown], basis.shape[1]
    tails = LEVEL / np.array([1, products.shape[1]])
    limits = 1 - betaincinv((n - 1 - rank) / 2, rank / 2, tails)
    return np.einsum("ij,ij->j", products, products) / n, limits
