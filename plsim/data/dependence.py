"""Which rows may depend on each other: the one place that knows about clusters.

Each class answers the same questions, so that variances, degrees of freedom, folds and bootstraps
need no branch of their own. An estimate's error is m'eps; `rows` holds a vector m in each column.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from plsim.support.types import Floats, Ints

MAX_LEVERAGE = 0.9
#: Numbers in a block of work that stays in the processor's cache.
CHUNK = 1 << 17


class Hat(NamedTuple):
    """The projection on a fit's columns."""

    leverage: Floats
    basis: Floats | None  # orthonormal columns, if the dependence `needs_basis`


class Smoothed(NamedTuple):
    """The smoother's part in a fit."""

    leverage: Floats
    held_out_residual: Callable[[], Floats]  # without the row's unit


class Dependence(ABC):
    """`units` counts the groups of rows that are independent of each other."""

    units: int
    #: The most degrees of freedom that a variance can have.
    max_df: float
    needs_basis: bool

    @abstractmethod
    def reordered(self, order: Ints) -> "Dependence":
        """The same, for the rows in another order."""

    @abstractmethod
    def pool(self, matrix: Floats) -> Floats:
        """Sum the rows within each unit."""

    @abstractmethod
    def spread(self, values: Ints) -> Ints:
        """Give each row its unit's value."""

    @abstractmethod
    def row_blocks(self, width: int) -> Iterator[slice]:
        """Runs of rows that can be pooled apart from each other."""

    @abstractmethod
    def inflate(self, residual: Floats, hat: Hat, smoothed: Smoothed | None = None) -> Floats:
        """The residuals of the sandwich, enlarged for what the fit took out of them."""

    @abstractmethod
    def variance_sums(self, rows: Floats, residual: Floats, levels: Floats | None = None) -> Floats:
        """Over the units: the sums of (m'r)^2, of m'Vm and of (m'Vm)^2, for each m.

        V is a model of the noise's covariance, whose diagonal is `levels` or ones.
        """

    def sandwich_diagonal(self, rows: Floats, residual: Floats) -> Floats:
        """The first of `variance_sums` alone."""
        total = np.zeros(rows.shape[1])
        for block in self.row_blocks(rows.shape[1]):
            influence = self.pool(rows[block] * residual[block, None])
            total += np.einsum("ij,ij->j", influence, influence)
        return total

    def folds(self, count: int, seed: int) -> Ints:
        """Each row's fold; a unit stays whole."""
        return self.spread(np.random.default_rng(seed).permutation(self.units) % count)


class Independent(Dependence):
    max_df, needs_basis = math.inf, False

    def __init__(self, n: int) -> None:
        self.units = n

    def reordered(self, order: Ints) -> Dependence:
        return self

    def pool(self, matrix: Floats) -> Floats:
        return matrix

    def spread(self, values: Ints) -> Ints:
        return values

    def row_blocks(self, width: int) -> Iterator[slice]:
        step = max(8, CHUNK // max(width, 1))
        return (slice(first, first + step) for first in range(0, self.units, step))

    def inflate(self, residual: Floats, hat: Hat, smoothed: Smoothed | None = None) -> Floats:
        """HC2: r / sqrt(1 - leverage), which is unbiased under even noise."""
        leverage = hat.leverage if smoothed is None else hat.leverage + smoothed.leverage
        return residual / np.sqrt(1 - np.minimum(leverage, MAX_LEVERAGE))

    def variance_sums(self, rows: Floats, residual: Floats, levels: Floats | None = None) -> Floats:
        sums, weights = np.zeros((3, rows.shape[1])), np.ones((2, self.units))
        np.square(residual, out=weights[0])
        if levels is not None:
            weights[1] = levels
        for block in self.row_blocks(rows.shape[1]):
            squares = np.square(rows[block])
            sums[:2] += weights[:, block] @ squares
            if levels is not None:
                squares *= levels[block, None]
            sums[2] += np.einsum("ij,ij->j", squares, squares)
        return sums


class Clustered(Dependence):
    needs_basis = True

    def __init__(self, labels: Ints) -> None:
        """`labels` are codes from zero, without gaps."""
        from scipy.sparse import csc_array

        self.labels, self.units = labels, int(labels.max()) + 1
        self.max_df = self.units - 1
        self._membership = csc_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)))

    def reordered(self, order: Ints) -> Dependence:
        return Clustered(self.labels[order])

    def pool(self, matrix: Floats) -> Floats:
        return self._membership @ matrix

    def spread(self, values: Ints) -> Ints:
        return values[self.labels]

    def row_blocks(self, width: int) -> Iterator[slice]:
        yield slice(None)

    def inflate(self, residual: Floats, hat: Hat, smoothed: Smoothed | None = None) -> Floats:
        """((I - H)^-1 - H / 2) r, with H the hat matrix within each cluster.

        Where leverage is small that is the unbiased CR2, and where it is large the jackknife. The
        geometric series is cut off, which caps the inflation as MAX_LEVERAGE does for a row.
        """
        assert hat.basis is not None
        term = residual if smoothed is None else (residual + smoothed.held_out_residual()) / 2
        total = term.copy()
        for share in (0.5, 1, 1, 1, 1, 1, 1, 1):
            along = self.pool(hat.basis * term[:, None])
            term = np.einsum("ij,ij->i", hat.basis, along[self.labels])
            total += share * term
        return total

    def variance_sums(self, rows: Floats, residual: Floats, levels: Floats | None = None) -> Floats:
        """V has one correlation within all clusters, as in Imbens and Kolesar (2016)."""
        sums, step = np.zeros((3, rows.shape[1])), max(4, 8 * CHUNK // len(rows))
        sizes = np.ones(len(rows)) if levels is None else np.sqrt(levels)
        shared = self._correlation(residual / sizes)
        for first in range(0, rows.shape[1], step):
            block = rows[:, first : first + step]
            scaled = block if levels is None else block * sizes[:, None]
            modelled = (1 - shared) * self.pool(np.square(scaled))
            modelled += shared * np.square(self.pool(scaled))
            sums[:, first : first + step] = (
                np.square(self.pool(block * residual[:, None])).sum(axis=0),
                modelled.sum(axis=0),
                np.square(modelled).sum(axis=0),
            )
        return sums

    def _correlation(self, residual: Floats) -> float:
        counts, totals, squares = np.bincount(self.labels), self.pool(residual), residual @ residual
        products = (totals @ totals - squares) / max(int(counts @ (counts - 1)), 1)
        return float(np.clip(products * len(residual) / (squares + 1e-300), 0, 1))
