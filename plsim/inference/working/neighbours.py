"""How far each omitted column follows some vectors, beside the fitted linear columns."""

import math

import numpy as np

from plsim.data.columns import Columns
from plsim.fitting.solution import Solution
from plsim.inference.linearization import Linearization
from plsim.inference.variance import whitener_of
from plsim.support.types import Floats, Mask


class Neighbours:
    """Of `targets`, whose rows are in the order of the data. More columns can be fitted in turn.

    Each figure has a row for each target, which is taken beside the other targets too.
    """

    sizes: Floats  # correlations as a lasso sees them: smaller where little is left of the column
    is_open: Mask  # the columns that may be chosen

    def __init__(self, fit: Solution, targets: Floats) -> None:
        problem, self._count = fit.problem, targets.shape[1]
        self._columns, targets = _within_effects(fit, targets)
        self._weights, self.is_open = problem.row_weights, ~fit.estimate.active
        linear = problem.p + np.flatnonzero(fit.estimate.active[problem.p :])
        centred = targets - self._weights @ targets / problem.n
        fitted = np.hstack([centred, self._columns.take(linear)])
        weighted = fitted.T * self._weights
        whitener = whitener_of(weighted @ fitted)
        #: Every column in an orthonormal basis of the fitted ones, and its squares beyond that.
        self._coordinates = np.empty((0, problem.d))
        self._left = np.full(problem.d, float(problem.n))
        #: The targets' coefficients in each column's regression, and their unit variances.
        self._slopes, self._variances = np.zeros((self._count, problem.d)), np.zeros(self._count)
        self._extend(whitener.T @ self._columns.products(weighted), whitener[: self._count])

    def above(self, figures: Floats, levels: Floats | float) -> list[int]:
        """The open columns whose figure exceeds some target's level, the largest first."""
        excess = (figures - levels).max(axis=0)
        columns = ((excess > 0) & self.is_open).nonzero()[0]
        return list(columns[(-excess[columns]).argsort()].tolist())

    def choose(self, levels: Floats, most: int) -> tuple[list[int], Floats]:
        """Fit columns until no size exceeds its level. Returns them, and their sizes at the time.

        They come a few at a time, so that one of several similar columns can stand for the rest.
        """
        found, sizes = list[int](), [np.empty((self._count, 0))]
        while len(found) < most and (chosen := self.above(self.sizes, levels)):
            chosen = chosen[: min(max(len(found) // 2, 1), most - len(found))]
            found += chosen
            sizes.append(self.sizes[:, chosen])
            self.fit(chosen)
        return found, np.hstack(sizes)

    def fit(self, columns: list[int]) -> None:
        self.is_open[columns] = False
        products = self._columns.products(self._columns.take(columns).T * self._weights)
        products -= self._coordinates[:, columns].T @ self._coordinates
        whitener = whitener_of(products[:, columns])
        self._extend(whitener.T @ products, -self._slopes[:, columns] @ whitener)

    def _extend(self, coordinates: Floats, of_targets: Floats) -> None:
        """By more orthonormal vectors, which hold these multiples of the targets."""
        n = len(self._weights)
        self._coordinates = np.vstack([self._coordinates, coordinates])
        self._left -= np.einsum("ij,ij->j", coordinates, coordinates)
        self._slopes += of_targets @ coordinates
        self._variances += np.vecdot(of_targets, of_targets)
        # Each column's products with what is left of the targets, scaled to unit length.
        self._along = self._slopes * (self.is_open & (self._left > 1e-9 * n))
        self._along /= np.sqrt(self._variances + 1e-300)[:, None]
        self.sizes = np.abs(self._along) / math.sqrt(n)

    @property
    def correlations(self) -> Floats:
        """Partial ones."""
        left = np.maximum(self._left, 1e-9 * len(self._weights))
        return self._along / np.sqrt(left + np.square(self._along))


def _within_effects(fit: Solution, targets: Floats) -> tuple[Columns, Floats]:
    """The columns and the targets, less any fixed effects."""
    problem = fit.problem
    if problem.absorbed is None:
        return problem.data, targets
    model = Linearization(fit)
    both = np.hstack([targets, problem.data.dense])[model.order]
    model.absorb(both, under_link=False)
    targets, columns = np.hsplit(model.in_data_order(both), [targets.shape[1]])
    return Columns.of(columns.copy(), problem.weights), targets
