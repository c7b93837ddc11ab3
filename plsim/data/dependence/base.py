"""The questions that every kind of dependence answers, and the answers for independent rows.

An estimate's error is m'eps; `rows` holds a vector m in each column.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from plsim._core.bindings import square_sums
from plsim.support.types import Floats, Ints

MAX_LEVERAGE = 0.9
#: Numbers in a block of work that stays in the processor's cache.
CHUNK = 1 << 17


class Hat(NamedTuple):
    """The projection on a fit's columns."""

    leverage: Floats
    basis: Floats | None  # orthonormal columns, if the dependence `needs_basis`
    absorbed: Floats | float = 0  # the leverage of fixed effects


class Smoothed(NamedTuple):
    """The smoother's part in a fit."""

    leverage: Floats
    held_out_residual: Callable[[], Floats]  # without the row's unit


class Dependence(ABC):
    """Each row belongs to a unit, and units are taken as independent in folds and leverages."""

    units: int
    labels: Ints | None  # each row's unit, from zero without gaps; None if it is the row itself
    #: The most degrees of freedom that a variance can have.
    max_df: float
    needs_basis: bool

    @abstractmethod
    def reordered(self, order: Ints) -> Dependence:
        """The same, for the rows in another order."""

    def adapted(self, residual: Floats) -> Dependence:
        """The same, with any tuning that a fit's residuals call for."""
        return self

    @abstractmethod
    def unit_sums(self, matrix: Floats) -> Floats:
        """Sum the rows within each unit."""

    def pool(self, products: Floats) -> Floats:
        """From the products m_i r_i, a matrix F with independent rows: F'F is the sandwich."""
        return self.unit_sums(products)

    def covariance(self, products: Floats) -> Floats:
        pooled = self.pool(products)
        return pooled.T @ pooled

    def variances(self, products: Floats) -> Floats:
        """The diagonal of `covariance`."""
        pooled = self.pool(products)
        return np.einsum("i...,i...->...", pooled, pooled)

    def row_blocks(self, width: int) -> Iterator[slice]:
        """Runs of rows that can be pooled apart from each other."""
        yield slice(None)

    def nests(self, codes: Ints) -> bool:
        """Whether all rows with one code lie in one unit."""
        if self.labels is None:
            return False
        unit_of = np.zeros(codes.max() + 1, self.labels.dtype)
        unit_of[codes] = self.labels
        return bool((unit_of[codes] == self.labels).all())

    def correlation(self, centred: Floats) -> float:
        """Of two rows in one unit, and at least zero."""
        if self.labels is None:
            return 0
        counts, totals = np.bincount(self.labels), np.bincount(self.labels, centred)
        squares = centred @ centred
        products = (totals @ totals - squares) / max(int(counts @ (counts - 1)), 1)
        return float(np.clip(products * len(centred) / (squares + 1e-300), 0, 1))

    @abstractmethod
    def inflate(self, residual: Floats, hat: Hat, smoothed: Smoothed | None = None) -> Floats:
        """The residuals of the sandwich, enlarged for what the fit took out of them."""

    @abstractmethod
    def variance_sums(self, rows: Floats, residual: Floats, levels: Floats | None = None) -> Floats:
        """Over the units: the sums of (m'r)^2, of m'Vm and of (m'Vm)^2, for each m.

        V is a model of the noise's covariance, whose diagonal is `levels` or ones.
        """

    def squares_and_sandwich(self, rows: Floats, residual: Floats) -> tuple[Floats, Floats]:
        """m'm, and the first of `variance_sums`."""
        return np.einsum("ij,ij->j", rows, rows), self.variances(rows * residual[:, None])

    def folds(self, count: int, seed: int) -> Ints:
        """Each row's fold; a unit stays whole."""
        folds = np.random.default_rng(seed).permutation(self.units) % count
        return folds if self.labels is None else folds[self.labels]


class Independent(Dependence):
    labels, max_df, needs_basis = None, math.inf, False

    def __init__(self, n: int) -> None:
        self.units = n

    def reordered(self, order: Ints) -> Dependence:
        return self

    def unit_sums(self, matrix: Floats) -> Floats:
        return matrix

    def row_blocks(self, width: int) -> Iterator[slice]:
        step = max(8, CHUNK // max(width, 1))
        return (slice(first, first + step) for first in range(0, self.units, step))

    def inflate(self, residual: Floats, hat: Hat, smoothed: Smoothed | None = None) -> Floats:
        """HC2: r / sqrt(1 - leverage), which is unbiased under even noise."""
        rest = (1 - hat.absorbed) - hat.leverage
        rest -= 0 if smoothed is None else smoothed.leverage
        np.sqrt(np.maximum(rest, 1 - MAX_LEVERAGE, out=rest), out=rest)
        return np.divide(residual, rest, out=rest)

    def variance_sums(self, rows: Floats, residual: Floats, levels: Floats | None = None) -> Floats:
        sums, residual = np.zeros((3, rows.shape[1])), np.ascontiguousarray(residual)
        for block in self.row_blocks(rows.shape[1]):
            own = None if levels is None else levels[block]
            sums += square_sums(np.ascontiguousarray(rows[block]), residual[block], own)
        return sums

    def squares_and_sandwich(self, rows: Floats, residual: Floats) -> tuple[Floats, Floats]:
        sandwich, squares, _ = self.variance_sums(rows, residual)
        return squares, sandwich
