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

    correlations: Floats  # partial ones
    sizes: Floats  # the same, as a lasso sees them: smaller where little is left of the column
    is_open: Mask  # the columns that may be chosen

    def __init__(self, fit: Solution, targets: Floats) -> None:
        problem, self._count = fit.problem, targets.shape[1]
        self._columns, targets = _within_effects(fit, targets)
        self._weights, self.is_open = problem.row_weights, ~fit.estimate.active
        linear = problem.p + np.flatnonzero(fit.estimate.active[problem.p :])
        centred = targets - self._weights @ targets / problem.n
        self._fitted = np.hstack([centred, self._columns.take(linear)])
        self._products = self._columns.products(self._fitted.T * self._weights)
        self._update()

    def above(self, figures: Floats, levels: Floats | float) -> list[int]:
        """The open columns whose figure exceeds some target's level, the largest first."""
        columns = np.flatnonzero((figures > levels).any(axis=0) & self.is_open)
        return list(columns[np.argsort(-(figures[:, columns] - levels).max(axis=0))].tolist())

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
        values = self._columns.take(columns)
        self.is_open[columns] = False
        self._fitted = np.hstack([self._fitted, values])
        more = self._columns.products(values.T * self._weights)
        self._products = np.vstack([self._products, more])
        self._update()

    def _update(self) -> None:
        n = len(self._weights)
        whitener = whitener_of((self._fitted.T * self._weights) @ self._fitted)
        coordinates, own = whitener.T @ self._products, whitener[: self._count]
        left = n - np.einsum("ij,ij->j", coordinates, coordinates)
        # Each column's products with what is left of the targets, scaled to unit length.
        along = own @ coordinates / np.sqrt(np.square(own).sum(axis=1, keepdims=True) + 1e-300)
        along *= self.is_open & (left > 1e-9 * n)
        self.sizes = np.abs(along) / math.sqrt(n)
        self.correlations = along / np.sqrt(np.maximum(left, 1e-9 * n) + np.square(along))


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
