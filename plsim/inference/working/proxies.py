"""Linear columns that can stand in for a link that is faint or was missed.

Such a column takes over part of the link, and its coefficient is then biased. But it depends on Z
too, and far more clearly than y does. Adjusting it for its own fitted value removes the bias
whether or not y's index is right: the double robustness of Ma and Zhu (2013).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from plsim._core import bindings
from plsim.data.options import family_named
from plsim.data.outcome import Outcome
from plsim.fitting.options import Options
from plsim.fitting.solution import Solution
from plsim.fitting.solve import run_core
from plsim.inference.index.identification import LEVEL, link_evidence
from plsim.inference.linearization import Linearization
from plsim.inference.variance import orthonormalize
from plsim.support.types import Floats, Ints

#: Limits on the cost: each suspect takes a fit of its own.
MAX_SUSPECTS, MAX_FEATURES = 10, 500


class Proxies(NamedTuple):
    columns: list[int]  # those that Z explains
    controls: Floats  # their fitted values, in the data's order


def find_proxies(solution: Solution, control: bindings.Control) -> Proxies | None:
    problem, p = solution.problem, solution.problem.p
    if problem.d == p:
        return None
    Z = np.ascontiguousarray(problem.data[:, :p])
    roles = np.where(problem.scale[:p] > 0, bindings.PENALIZED, bindings.EXCLUDED).astype(np.int8)
    index_only = replace(
        problem, data=Z, scale=problem.scale[:p], roles=roles, aliased=problem.aliased[:0]
    )
    columns, controls = [], []
    for j in _suspects(solution, Z):
        y = np.ascontiguousarray(problem.data[:, j])
        own = replace(index_only, y=y, outcome=Outcome(family_named("gaussian"), y))
        model = Linearization(run_core(own, Options(), Options().settings(), None, -1, control))
        if link_evidence(model).is_identified:
            fitted = np.empty((problem.n, 1))
            fitted[model.order, 0] = model.partial_residual - model.residual
            columns.append(int(j))
            controls.append(fitted)
    return Proxies(columns, np.hstack(controls)) if controls else None


def _suspects(solution: Solution, Z: Floats) -> Ints:
    """The linear columns that a quadratic in Z explains, since a fit for every one would be dear.

    A selected column needs less evidence, and none if Z is too wide for a whole quadratic.
    """
    problem, n, p = solution.problem, len(Z), Z.shape[1]
    is_selected = (solution.estimate.active | solution.flat.active)[p:]
    clipped, strength, is_suspect = np.clip(Z, -4, 4), np.abs(solution.flat.coef[p:]), is_selected
    if p * (p + 3) <= min(n, MAX_FEATURES):
        left, right = np.triu_indices(p)
        features = np.hstack([clipped, clipped[:, left] * clipped[:, right]])
        basis = orthonormalize(features - features.mean(axis=0))[0]
        strength, rank = np.square(basis.T @ problem.data[:, p:]).sum(axis=0) / n, basis.shape[1]
        tails = LEVEL / np.array([1, len(strength)])
        is_suspect = strength > np.where(
            is_selected, *(1 - betaincinv((n - 1 - rank) / 2, rank / 2, tails))
        )
    suspects = np.flatnonzero(is_suspect[: problem.shown - p])
    return p + np.sort(suspects[np.argsort(-strength[suspects])[:MAX_SUSPECTS]])
