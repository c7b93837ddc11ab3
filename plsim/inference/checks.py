"""Tests of what the model assumes, at the working model.

Each added column gets a score test: the part of it that the model cannot imitate, against the
residuals, with the variance that the intervals use. Bonferroni's rule joins them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from plsim.data.dependence import Hat
from plsim.inference.linearization import Linearization
from plsim.inference.student import two_sided
from plsim.inference.variance import orthonormalize
from plsim.support.types import Floats, Ints

#: The columns at fault are those with an adjusted p-value below this.
LEVEL = 0.05
#: Powers are of columns clipped at this many standard deviations, so that no one row decides.
CLIP = 3
#: Products are tried among this many index columns, those with the largest coefficients.
MOST_CROSSED = 14
#: Numbers in a block of added columns.
BLOCK = 1 << 21


class Finding(NamedTuple):
    p_value: float
    columns: list[int]  # the worst first


NOTHING = Finding(1.0, [])


class ScoreTests:
    def __init__(self, model: Linearization) -> None:
        self._model = model
        self._basis = basis = orthonormalize(model.scores()[:, model.free_columns])[0]
        self._noise = model.noise(Hat(np.einsum("ij,ij->i", basis, basis), basis), robust=True)

    def curved(self) -> Finding:
        """Squares and cubes of the linear columns that are no dummy, spline or smooth term."""
        problem = self._model.problem
        is_single = problem.scale[: problem.shown] > 0
        is_single[: problem.p] = is_single[list(problem.smooth)] = False
        for term in problem.names.factors.values():
            is_single[list(term)] &= len(term) == 1
        columns = np.flatnonzero(is_single)
        return self._joined([(columns, columns, 2), (columns, columns, 3)])

    def second_index(self) -> Finding:
        """The index columns as linear terms, their squares and cubes, and their products."""
        problem, alpha = self._model.problem, self._model.estimate.coef
        columns = np.flatnonzero(problem.scale[: problem.p] > 0)
        if len(columns) < 2:
            return NOTHING
        leading = columns[np.argsort(-np.abs(alpha[columns]), kind="stable")[:MOST_CROSSED]]
        left, right = (leading[side] for side in np.triu_indices(len(leading), 1))
        return self._joined([*((columns, columns, power) for power in (1, 2, 3)), (left, right, 2)])

    def _joined(self, kinds: list[tuple[Ints, Ints, int]]) -> Finding:
        """Each kind is the products left * right^(degree - 1)."""
        p_values = np.concatenate([[], *(p for kind in kinds for p in self._p_values(*kind))])
        owners = np.hstack([kind[:2] for kind in kinds]).T[~np.isnan(p_values)]
        if not len(p_values := p_values[~np.isnan(p_values)]):
            return NOTHING
        adjusted = np.minimum(p_values * len(p_values), 1)
        order = np.argsort(adjusted, kind="stable")[: np.count_nonzero(adjusted < LEVEL)]
        return Finding(float(adjusted.min()), list(dict.fromkeys(owners[order].ravel().tolist())))

    def _p_values(self, left: Ints, right: Ints, degree: int) -> Iterator[Floats]:
        """NaN for a column that the model holds already, as it does the square of a dummy."""
        model, step = self._model, max(BLOCK // self._model.problem.n, 1)
        for first in range(0, len(left), step):
            plain = model.columns(left[first : first + step])
            added = plain.copy() if degree == 1 else np.clip(plain, -CLIP, CLIP)
            other = np.clip(model.columns(right[first : first + step]), -CLIP, CLIP)
            for _ in range(degree - 1):
                added *= other
            size = model.weights @ np.square(added)
            added = self._beside_model(added)
            if degree > 1 and left[first] >= model.problem.p:  # which may not be in the model
                plain = self._beside_model(plain)
                products = np.einsum("ij,ij->j", plain, added)
                added -= plain * (products / (np.einsum("ij,ij->j", plain, plain) + 1e-12 * size))
            is_new = np.einsum("ij,ij->j", added, added) > 1e-3 * size
            scores = (model.root_weights * model.residual) @ added
            model.trace_to_noise(added)
            variance, df = self._noise.variances(added)[0], self._noise.score_df + 0 * scores
            yield np.where(is_new, two_sided(scores / np.sqrt(variance + 1e-300), df), np.nan)

    def _beside_model(self, columns: Floats) -> Floats:
        columns = self._model.residualize(np.ascontiguousarray(columns))
        self._model.absorb(columns, under_link=True)
        columns *= self._model.root_weights[:, None]
        columns -= self._basis @ (self._basis.T @ columns)
        return columns


def serial(model: Linearization) -> Finding:
    """Positive correlation of the residuals in neighbouring rows, unless the variances allow it.

    The columns at fault are those that persist too, since only their intervals suffer.
    """
    problem, structure = model.problem, model.problem.structure
    steps = np.diff(problem.outcome.observed)
    is_sorted = (steps >= 0).all() or (steps <= 0).all()  # then the order is not one of time
    if is_sorted or structure.periods or len(structure.clusters) > 1:
        return NOTHING
    residual = np.empty(problem.n)
    residual[model.order] = model.root_weights * model.residual
    products, units = residual[1:] * residual[:-1], problem.dependence.labels
    if structure.clusters and units is not None:
        pairs = np.sort([units[1:], units[:-1]], axis=0).astype(np.int64)
        codes = np.unique(pairs[0] * problem.n + pairs[1], return_inverse=True)[1]
        products = np.bincount(codes, products * (pairs[0] != pairs[1])).astype(float)
    p_value = float(ndtr(-products.sum() / np.sqrt(products @ products + 1e-300)))
    if p_value >= LEVEL:
        return Finding(p_value, [])
    data = problem.data[:, : problem.shown]
    persistence = np.einsum("ij,ij->j", data[1:], data[:-1]) / np.sqrt(problem.n)
    count = np.count_nonzero(persistence > np.sqrt(2 * np.log(problem.shown / LEVEL)))
    return Finding(max(p_value, 1e-300), np.argsort(-persistence)[:count].tolist())
