"""Least squares on dummies, which stay sparse however many there are."""

from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from plsim.data.columns import Columns
from plsim.support.types import Floats, Ints

#: Dummies count as sparse while the average row has at most this many of them at one.
MAX_PER_ROW = 32
MAX_STEPS = 1000


class Dummies:
    """The indicators of two-valued columns' rarer values, and last the intercept, at length one."""

    def __init__(self, columns: Ints, matrix: Any) -> None:
        self.columns, self.matrix, self._gram = columns, matrix, (matrix.T @ matrix).tocsr()

    @classmethod
    def among(cls, data: Columns, binary: Ints) -> Dummies | None:
        """All these columns or else the rare ones, if they are sparse and fewer than the rows."""
        n, positive = data.shape[0], np.empty(0, int)
        for _, values in data.batches(binary):
            # Centring leaves a dummy positive at one of its values, and negative at the other.
            positive = np.append(positive, (values > 0).sum(axis=0))
            counts = np.minimum(positive, n - positive)
            if counts[counts <= n / MAX_PER_ROW].sum() > MAX_PER_ROW * n:
                return None
        chosen = counts <= (n if counts.sum() <= MAX_PER_ROW * n else n / MAX_PER_ROW)
        if not 0 < chosen.sum() < n - 3:
            return None
        columns, rare_is_positive = binary[chosen], (positive == counts)[chosen]
        cells = [(np.arange(n), np.full(n, len(columns)))]
        for part, values in data.batches(columns):
            own = columns.searchsorted(part)
            rows, places = np.nonzero((values > 0) == rare_is_positive[own])
            cells.append((rows, own[places]))
        rows, places = map(np.concatenate, zip(*cells, strict=True))
        entries = np.append(counts[chosen], n)[places] ** -0.5
        return cls(columns, csr_array((entries, (rows, places))))

    def solve(self, products: Floats) -> Floats:
        """The shortest coefficients of some columns, from their products with the dummies.

        SciPy's conjugate gradients take one column at a time; these take all at once.
        """
        coef, residual, direction = np.zeros_like(products), products.copy(), products.copy()
        size = np.einsum("ij,ij->j", residual, residual)
        enough = 1e-24 * size
        for _ in range(MAX_STEPS):
            if not (going := size > enough).any():
                break
            image = self._gram @ direction
            stride = going * size / np.maximum(np.einsum("ij,ij->j", direction, image), 1e-300)
            coef += stride * direction
            residual -= stride * image
            before, size = size, np.einsum("ij,ij->j", residual, residual)
            direction = residual + going * size / np.maximum(before, 1e-300) * direction
        return coef

    def residual(self, vector: Floats) -> Floats:
        return vector - self.matrix @ self.solve((self.matrix.T @ vector)[:, None])[:, 0]

    def dependent(self) -> Ints:
        """The dummies that others explain: those that a random null vector involves."""
        start = np.random.default_rng(0).standard_normal((self.matrix.shape[1], 1))
        null = (start - self.solve(self._gram @ start))[:, 0]
        if np.abs(self.matrix @ null).max() > 1e-9:  # the steps ran out, so it is no null vector
            return self.columns[:0]
        return self.columns[np.abs(null[:-1]) > 1e-6]
