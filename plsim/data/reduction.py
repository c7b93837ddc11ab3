"""The same model, without the columns of a term that add nothing to it."""

from dataclasses import replace

import numpy as np
from scipy.linalg import lstsq, qr

from plsim._core import bindings
from plsim.data.checks.aliasing import TOLERANCE, find_aliased
from plsim.data.problem import Problem
from plsim.support.types import Ints


def without_redundant(problem: Problem, term: Ints) -> Problem | None:
    """Blank the term's columns that the others explain, or give None if none or all are such.

    An empty cell in an interaction's baseline ties its other cells to a main effect.
    """
    tied = problem.aliased[problem.scale[problem.aliased] > 0]
    own, others = np.intersect1d(tied, term), problem.data.take(np.setdiff1d(tied, term))
    if not len(own):
        return None
    residual = problem.data.take(own)
    if others.size:
        residual -= others @ lstsq(others, residual, cond=TOLERANCE**0.5)[0]
    triangle, order = qr(residual, mode="r", pivoting=True)
    rank = np.count_nonzero(np.square(triangle.diagonal()) > TOLERANCE * problem.n)
    redundant = own[order[rank:]]
    if len(redundant) in (0, np.count_nonzero(problem.scale[term])):
        return None
    data, roles = problem.data.without(redundant), problem.roles.copy()
    roles[redundant] = bindings.EXCLUDED
    return replace(problem, data=data, roles=roles, aliased=find_aliased(data), shared={})
