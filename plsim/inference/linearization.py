"""A fit as inference sees it: the linear model r = W (theta - fitted) + (I - S) eps.

Nothing beyond this object needs to know how the link was smoothed or how the columns are stored.
"""

from functools import cached_property

import numpy as np

from plsim.fitting.solution import Solution
from plsim.support.types import Floats, Ints

#: A noisy slope makes alpha's intervals too short, so it is taken from a wider window.
SLOPE_FACTOR = 1.5


class Linearization:
    """Every vector and matrix has its rows in the order of the index."""

    def __init__(self, solution: Solution, slope_factor: float = 1) -> None:
        self.solution, self.problem, self.estimate = solution, solution.problem, solution.estimate
        self._profile = solution.profile(slope_factor if self.problem.p > 1 else 1)
        self.order: Ints = self._profile.order()
        self.residual: Floats = self._profile.residual()
        self.is_weighted = (weights := self.problem.weights) is not None
        self.weights = np.ones(self.problem.n) if weights is None else weights[self.order]
        self.root_weights = np.sqrt(self.weights) if self.is_weighted else self.weights
        self.dependence = self.problem.dependence.reordered(self.order)

    @cached_property
    def index(self) -> Floats:
        return self._profile.index()

    @cached_property
    def partial_residual(self) -> Floats:
        """y - X beta."""
        return self._profile.partial_residual()

    @cached_property
    def slope(self) -> Floats:
        return self._profile.slope()

    @cached_property
    def smoother_leverage(self) -> Floats:
        """The diagonal of S."""
        return self._profile.diagonal()

    @cached_property
    def residual_df(self) -> float:
        """n - (2 tr S - tr S'S) - the number of free coefficients, with weighted traces."""
        link = (2 * self.smoother_leverage - self._profile.squared_row_norms()) @ self.weights
        return max(float(self.problem.n - link) - self.estimate.free_size, 1.0)

    @property
    def noise_variance(self) -> float:
        return self.estimate.mean_square * self.problem.n / self.residual_df

    def columns(self, positions: Ints) -> Floats:
        """Some of the standardised columns."""
        return self.problem.data[np.ix_(self.order, positions)]

    def scores(self) -> Floats:
        """A new copy of the efficient score W = sqrt(w) [eta' (I - S) Z, (I - S) X].

        The pivot is held fixed, so its column is zero.
        """
        problem, fit, scores = self.problem, self.estimate, self._profile.scores()
        if fit.pivot >= 0:
            scores[:, fit.pivot] = 0
        if len(problem.aliased) and fit.pivot in problem.aliased:
            # A copy of the pivot would free alpha's length, and so confound every selected entry.
            copies = problem.aliased[problem.aliased < problem.p]
            scores[:, copies[~fit.active[copies]]] = 0
        return scores

    def trace_to_noise(self, vectors: Floats) -> None:
        """In place, from l to the m for which l' sqrt(w) r = m' eps: m = (I - S)' sqrt(w) l."""
        if self.is_weighted:
            vectors *= self.root_weights[:, None]
        self._profile.residualize_transposed(vectors)
