"""Which rows may depend on each other: the one place that knows about clusters.

Each class answers the same questions, so that variances, degrees of freedom, folds and bootstraps
need no branch of their own. An estimate's error is m'eps; `rows` holds a vector m in each column.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from plsim.support.types import Floats, Ints

MAX_LEVERAGE = 0.9
#: Numbers in a block of work that stays in the processor's cache.
CHUNK = 1 << 17


class Hat(NamedTuple):
    """A fit's hat matrix: a part known by its diagonal alone, plus a projection."""

    local: Floats | float  # the smoother's diagonal
    leverage: Floats  # the projection's diagonal
    basis: Floats | None  # orthonormal columns of the projection, if `needs_basis`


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
    def inflate(
        self, residual: Floats, hat: Hat, exponent: float, constant: Floats | None = None
    ) -> Floats:
        """(I - H) ** (-exponent / 2) residual, with H the hat matrix within each unit.

        `constant` is the unit vector of the intercept, if `hat.local` includes it.
        """

    @abstractmethod
    def variance_sums(self, rows: Floats, residual: Floats) -> Floats:
        """Over the units: the sums of (m'r)^2, of m'm and of (m'm)^2, for each m."""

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

    def inflate(
        self, residual: Floats, hat: Hat, exponent: float, constant: Floats | None = None
    ) -> Floats:
        return inflate_rows(residual, hat.leverage + hat.local, exponent)

    def variance_sums(self, rows: Floats, residual: Floats) -> Floats:
        sums, weights = np.zeros((3, rows.shape[1])), np.ones((2, self.units))
        np.square(residual, out=weights[0])
        for block in self.row_blocks(rows.shape[1]):
            squares = np.square(rows[block])
            sums[:2] += weights[:, block] @ squares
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

    def inflate(
        self, residual: Floats, hat: Hat, exponent: float, constant: Floats | None = None
    ) -> Floats:
        """The binomial series is cut off, which caps the inflation as MAX_LEVERAGE does."""
        assert hat.basis is not None
        basis = hat.basis
        if constant is not None:  # the smoother's share of the intercept acts on whole clusters
            residual = inflate_rows(residual, hat.local - constant**2, exponent)
            basis = np.column_stack([basis, constant])
        total, term = residual.copy(), residual
        for k in range(1, 7):
            along = self.pool(basis * term[:, None])
            term = np.einsum("ij,ij->i", basis, along[self.labels]) * ((exponent / 2 + k - 1) / k)
            total += term
        return total

    def variance_sums(self, rows: Floats, residual: Floats) -> Floats:
        sums, step = np.zeros((3, rows.shape[1])), max(4, 8 * CHUNK // len(rows))
        for first in range(0, rows.shape[1], step):
            block = rows[:, first : first + step]
            squares = self.pool(np.square(block))
            sums[:, first : first + step] = (
                np.square(self.pool(block * residual[:, None])).sum(axis=0),
                squares.sum(axis=0),
                np.square(squares).sum(axis=0),
            )
        return sums


def inflate_rows(residual: Floats, leverage: Floats, exponent: float) -> Floats:
    """Residuals whose squares are divided by (1 - leverage) ** exponent."""
    return residual * (1 - np.minimum(leverage, MAX_LEVERAGE)) ** (-exponent / 2)
