"""Two kinds of dependence at once: two-way clusters, or a panel's units and its time.

The variance is that of the first, plus the second's, less that of their intersection (Cameron,
Gelbach and Miller, 2011). It is held to at least the mean of the two, so it is never negative.
"""

import numpy as np

from plsim.data.dependence.base import Dependence, Hat, Smoothed
from plsim.data.dependence.clusters import Clustered
from plsim.support.types import Floats, Ints


class Crossed(Dependence):
    """The units are those of the first."""

    needs_basis = True

    def __init__(self, first: Dependence, second: Dependence) -> None:
        assert first.labels is not None and second.labels is not None
        self._first, self._second = first, second
        cells = first.labels.astype(np.int64) * second.units + second.labels
        self._both = Clustered(np.unique(cells, return_inverse=True)[1])
        self.units, self.labels = first.units, first.labels
        self.max_df = min(first.max_df, second.max_df)

    def reordered(self, order: Ints) -> Dependence:
        return Crossed(self._first.reordered(order), self._second.reordered(order))

    def adapted(self, residual: Floats) -> Dependence:
        first, second = self._first.adapted(residual), self._second.adapted(residual)
        return self if first is self._first and second is self._second else Crossed(first, second)

    def unit_sums(self, matrix: Floats) -> Floats:
        return min(self._first, self._second, key=lambda side: side.units).unit_sums(matrix)

    def pool(self, products: Floats) -> Floats:
        """This counts the intersection twice, so it serves for correlations alone."""
        return np.concatenate([self._first.pool(products), self._second.pool(products)])

    def covariance(self, products: Floats) -> Floats:
        total = self._first.covariance(products) + self._second.covariance(products)
        scale = np.sqrt(total.diagonal() + 1e-300)
        values, vectors = np.linalg.eigh(total / scale / scale[:, None])
        roots, vectors = np.sqrt(values[values > 1e-12]), vectors[:, values > 1e-12]
        whitener = vectors / roots / scale[:, None]
        shares, turn = np.linalg.eigh(whitener.T @ self._both.covariance(products) @ whitener)
        root = (vectors * roots * scale[:, None]) @ turn * np.sqrt(np.maximum(1 - shares, 0.5))
        return root @ root.T

    def variances(self, products: Floats) -> Floats:
        return _combined(*(side.variances(products) for side in self._sides))

    def nests(self, codes: Ints) -> bool:
        return self._first.nests(codes) or self._second.nests(codes)

    def inflate(self, residual: Floats, hat: Hat, smoothed: Smoothed | None = None) -> Floats:
        first = self._first.inflate(residual, hat, smoothed)
        return first + self._second.inflate(residual, hat) - self._both.inflate(residual, hat)

    def variance_sums(self, rows: Floats, residual: Floats, levels: Floats | None = None) -> Floats:
        first, second, both = (side.variance_sums(rows, residual, levels) for side in self._sides)
        return np.vstack([_combined(first[:2], second[:2], both[:2]), first[2] + second[2]])

    @property
    def _sides(self) -> tuple[Dependence, Dependence, Dependence]:
        return self._first, self._second, self._both


def _combined(first: Floats, second: Floats, both: Floats) -> Floats:
    return np.maximum(first + second - both, (first + second) / 2)
