"""Clusters, alone or within the strata of a survey."""

from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.sparse import csc_array

from plsim.data.dependence.base import CHUNK, MAX_LEVERAGE, Dependence, Hat, Independent, Smoothed
from plsim.support.types import Floats, Ints


class Clustered(Dependence):
    labels: Ints
    needs_basis = True

    def __init__(self, labels: Ints) -> None:
        """`labels` are codes from zero, without gaps."""
        self.labels, self.units = labels, int(labels.max()) + 1
        self.max_df = self.units - 1

    @cached_property
    def _membership(self) -> Any:
        n = len(self.labels)
        return csc_array((np.ones(n), self.labels, np.arange(n + 1)))

    def reordered(self, order: Ints) -> Dependence:
        return Clustered(self.labels[order])

    def unit_sums(self, matrix: Floats) -> Floats:
        return self._membership @ matrix

    def inflate(self, residual: Floats, hat: Hat, smoothed: Smoothed | None = None) -> Floats:
        """((I - H)^-1 - H / 2) r, with H the hat matrix within each cluster.

        Where leverage is small that is the unbiased CR2, and where it is large the jackknife. The
        geometric series is cut off, which caps the inflation as MAX_LEVERAGE does for a row.
        """
        if self.units == len(residual):
            return Independent(self.units).inflate(residual, hat, smoothed)
        assert hat.basis is not None
        term = residual if smoothed is None else (residual + smoothed.held_out_residual()) / 2
        total = term.copy()
        for share in (0.5, 1, 1, 1, 1, 1, 1, 1):
            along = self.unit_sums(hat.basis * term[:, None])
            term = np.einsum("ij,ij->i", hat.basis, along[self.labels])
            total += share * term
            if term @ term < 1e-6 * (residual @ residual):
                break
        return total / np.sqrt(1 - np.minimum(hat.absorbed, MAX_LEVERAGE))

    def variance_sums(self, rows: Floats, residual: Floats, levels: Floats | None = None) -> Floats:
        """V has one correlation within all clusters, as in Imbens and Kolesar (2016)."""
        sums, step = np.zeros((3, rows.shape[1])), max(4, 8 * CHUNK // len(rows))
        sizes = np.ones(len(rows)) if levels is None else np.sqrt(levels)
        shared = self.correlation(residual / sizes)
        for first in range(0, rows.shape[1], step):
            block = rows[:, first : first + step]
            scaled = block if levels is None else block * sizes[:, None]
            modelled = (1 - shared) * self.unit_sums(np.square(scaled))
            modelled += shared * np.square(self.unit_sums(scaled))
            sums[:, first : first + step] = (
                self.variances(block * residual[:, None]),
                modelled.sum(axis=0),
                np.square(modelled).sum(axis=0),
            )
        return sums


class Stratified(Clustered):
    """Clusters, or single rows, drawn with replacement within strata.

    The strata's sizes are fixed, so only a cluster's distance from its stratum's mean is error. A
    cluster that is alone in its stratum is measured from zero, the mean of all.
    """

    def __init__(self, labels: Ints, strata: Ints) -> None:
        """`strata` holds each cluster's."""
        super().__init__(labels)
        self._strata, self._sizes = Clustered(strata), np.bincount(strata)[strata]
        self.max_df = self.units - int(np.count_nonzero(np.bincount(strata) > 1))

    def reordered(self, order: Ints) -> Dependence:
        return Stratified(self.labels[order], self._strata.labels)

    def pool(self, products: Floats) -> Floats:
        totals, sizes = self.unit_sums(products), self._sizes
        means = self._strata.unit_sums(totals)[self._strata.labels].T * ((sizes > 1) / sizes)
        return ((totals.T - means) * np.sqrt(sizes / np.maximum(sizes - 1, 1))).T

    def variance_sums(self, rows: Floats, residual: Floats, levels: Floats | None = None) -> Floats:
        sums = super().variance_sums(rows, residual, levels)
        sums[2] *= self.units / self.max_df
        return sums
