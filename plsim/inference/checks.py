"""Tests of what the model assumes, at the working model.

Each added column gets a score test: the part of it that the model cannot imitate, against the
residuals, with the variance that the intervals use. Bonferroni's rule joins them.

A missed term biases a coefficient only if its column follows that term, which shows without y. So
half of the level goes to the few sums of added columns that the fitted linear ones follow.
"""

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
#: The most sums of added columns that are tested.
MOST_SUMS = 5
#: Numbers in a block of added columns.
BLOCK = 1 << 18


class Finding(NamedTuple):
    p_value: float
    columns: list[int]  # the worst first


NOTHING = Finding(1.0, [])


class ScoreTests:
    def __init__(self, model: Linearization) -> None:
        self._model = model
        basis, whitener = orthonormalize(model.scores().take(model.free_columns))
        is_linear = (model.free_columns >= model.problem.p) & (
            model.free_columns < model.problem.shown
        )
        #: What is left of each fitted linear column beside the others, in the basis, at length one.
        self._own = whitener[is_linear] / (
            np.linalg.norm(whitener[is_linear], axis=1)[:, None] + 1e-300
        )
        self._basis, self._linear = basis, model.free_columns[is_linear]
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
        owners, n = np.hstack([kind[:2] for kind in kinds]).T, self._model.problem.n
        chance = np.sqrt(2 * np.log(max(len(owners) * len(self._linear), 1) / LEVEL))
        p_values, loadings = [np.zeros(0)], [np.zeros((len(self._linear), 0))]
        sums, step = np.zeros((n, len(self._linear))), max(BLOCK // n, 8)
        for left, right, degree in kinds:
            for first in range(0, len(left), step):
                block = slice(first, first + step)
                added, t = self._added(left[block], right[block], degree)
                t *= (np.abs(t) > chance) & (self._linear[:, None] != left[block])
                if t.any():
                    sums += added @ t.T
                loadings.append(t)
                p_values.append(self._p_values(added))
        singles, loading = np.concatenate(p_values), np.square(np.hstack(loadings))
        tests = [
            (p, owners[k])
            for k, p in enumerate(singles * np.count_nonzero(~np.isnan(singles)))
            if p < 1
        ]
        strength = loading.sum(axis=1)
        if len(followed := np.argsort(-strength)[: min(np.count_nonzero(strength), MOST_SUMS)]):
            found = self._p_values(np.ascontiguousarray(sums[:, followed])) * len(followed)
            main = [owners[row > row.max() / 3].ravel() for row in loading[followed]]
            tests = [
                (2 * p, columns)
                for p, columns in [*tests, *zip(found, main, strict=True)]
                if p < 0.5
            ]
        tests.sort(key=lambda test: test[0])
        at_fault = (j for p, columns in tests if p < LEVEL for j in columns.tolist())
        return Finding(float(tests[0][0]), list(dict.fromkeys(at_fault))) if tests else NOTHING

    def _added(self, left: Ints, right: Ints, degree: int) -> tuple[Floats, Floats]:
        """What the model cannot imitate of these products, at length one; and the t statistics of
        how each fitted linear column follows them.

        A product that the model holds already, as it does the square of a dummy, is left as zeros.
        """
        model, plain = self._model, self._model.columns(left)
        added = plain.copy() if degree == 1 else np.clip(plain, -CLIP, CLIP)
        if degree > 1:
            other = added if np.array_equal(left, right) else model.columns(right).clip(-CLIP, CLIP)
            added *= other if degree == 2 else np.square(other)
        size = np.einsum("i,ij,ij->j", model.weights, added, added) + 1e-300
        added, coordinates = self._beside_model(added)
        if not model.estimate.active[left].all() and left[0] >= model.problem.p:
            plain = self._beside_model(plain)[0]
            products = np.einsum("ij,ij->j", plain, added)
            added -= plain * (products / (np.einsum("ij,ij->j", plain, plain) + 1e-12 * size))
        squares, along = np.einsum("ij,ij->j", added, added), self._own @ coordinates
        scale = (squares > 1e-3 * size) / np.sqrt(squares + 1e-300)
        added *= scale
        return added, along * scale * np.sqrt(model.residual_df)

    def _beside_model(self, columns: Floats) -> tuple[Floats, Floats]:
        """Their residuals, and their coordinates in the basis of the fitted columns."""
        columns = self._model.scores_of(columns)
        coordinates = self._basis.T @ columns
        for block in self._model.dependence.row_blocks(self._basis.shape[1]):
            columns[block] -= self._basis[block] @ coordinates
        return columns, coordinates

    def _p_values(self, added: Floats) -> Floats:
        """NaN for a column of zeros. The columns are overwritten."""
        model, noise = self._model, self._noise
        scores = (model.root_weights * model.residual) @ added
        has_few_units = np.isfinite(noise.dependence.max_df)
        effects = added / model.root_shares[:, None] if has_few_units else 0
        model.trace_to_noise(added)
        variance, df = noise.variances(added)[0], np.full(len(scores), noise.score_df)
        if has_few_units:
            # A column's own effect is in the residuals. Left there, it caps t at sqrt(clusters).
            share = np.minimum(noise.dependence.variances(added * effects), 1 / (df + 1))
            variance = np.maximum(variance - share * scores**2, variance / 10)
        return np.where(variance > 0, two_sided(scores / np.sqrt(variance + 1e-300), df), np.nan)


def serial(model: Linearization) -> Finding:
    """Positive correlation of the residuals in neighbouring rows, unless the variances allow it.

    The columns at fault are those that persist too, since only their intervals suffer.
    """
    problem, structure = model.problem, model.problem.structure
    steps = np.diff(problem.outcome.observed)
    is_sorted = (steps >= 0).all() or (steps <= 0).all()  # then the order is not one of time
    if is_sorted or structure.periods or len(structure.clusters) > 1:
        return NOTHING
    residual = model.in_data_order(model.root_weights * model.residual)
    products, units = residual[1:] * residual[:-1], problem.dependence.labels
    if structure.clusters and units is not None:
        pairs = np.sort([units[1:], units[:-1]], axis=0).astype(np.int64)
        codes = np.unique(pairs[0] * problem.n + pairs[1], return_inverse=True)[1]
        products = np.bincount(codes, products * (pairs[0] != pairs[1])).astype(float)
    p_value = float(ndtr(-products.sum() / np.sqrt(products @ products + 1e-300)))
    if p_value >= LEVEL:
        return Finding(p_value, [])
    batches = problem.data.batches(np.arange(problem.shown))
    products = np.hstack([np.einsum("ij,ij->j", x[1:], x[:-1]) for _, x in batches])
    persistence = products / np.sqrt(problem.n)
    count = np.count_nonzero(persistence > np.sqrt(2 * np.log(problem.shown / LEVEL)))
    return Finding(max(p_value, 1e-300), np.argsort(-persistence)[:count].tolist())
