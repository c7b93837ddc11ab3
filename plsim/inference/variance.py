"""Variances of estimates whose error is m'eps, from their rows m."""

from dataclasses import dataclass

import numpy as np

from plsim.data.dependence import Dependence
from plsim.support.types import Floats, Ints

#: An estimate that rests on fewer rows than this gets at least the constant-variance figure.
FEW_ROWS = 12


@dataclass(frozen=True)
class Noise:
    """What the residuals say about eps. Columns of each `rows` matrix are the vectors m."""

    residual: Floats  # inflated for leverage
    variance: float
    df: float
    robust: bool
    dependence: Dependence

    @property
    def score_df(self) -> float:
        """For a term whose residuals were computed without it, as under its null hypothesis.

        Its own effect then inflates its variance, so its tails are no heavier than the usual t's.
        """
        return min(self.df, float(self.dependence.max_df))

    def influence(self, rows: Floats, block: slice = slice(None)) -> Floats:
        """A matrix F whose rows are independent, and for which F'F is the covariance."""
        if not self.robust:
            return rows * np.sqrt(self.variance)
        return self.dependence.pool(rows * self.residual[block, None])

    def covariance(self, rows: Floats, columns: Ints) -> Floats:
        """The sandwich F'F of some columns, a block of rows at a time."""
        total = np.zeros((len(columns), len(columns)))
        for block in self.dependence.row_blocks(min(len(columns), 512)):
            influence = self.influence(rows[block, columns], block)
            total += influence.T @ influence
        return total

    def variances(self, rows: Floats) -> tuple[Floats, Floats]:
        """Each estimate's variance, and Satterthwaite's degrees of freedom (m'm)^2 / sum m^4."""
        robust, plain, quartic = self.dependence.variance_sums(rows, self.residual)
        constant = self.variance * plain
        if not self.robust:
            return constant, np.full(len(plain), self.df)
        df = np.minimum((plain * plain + 1e-300) / (quartic + 1e-300), self.df)
        return np.maximum(robust, constant * (df < FEW_ROWS)), df

    def joint_df(self, rows: Floats, whitener: Floats) -> float:
        """The Wishart degrees of freedom of the robust covariance of rows @ whitener."""
        basis = np.linalg.qr(rows @ whitener)[0]
        rank, shares = basis.shape[1], self.dependence.pool(np.square(basis).sum(axis=1))
        return min(rank * (rank + 1) / (2 * float(np.square(shares).sum())), self.df + rank - 1)


def covariance_root(covariance: Floats) -> tuple[Floats, Floats]:
    """A matrix R with R R' = covariance, which may be singular, and the eigenvectors behind it."""
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(np.maximum(values, 0)), vectors


def hotelling(rank: int, wishart_df: float) -> tuple[float, float]:
    """(df, multiple), such that T-squared is that multiple of an F(rank, df) variable."""
    df = max(wishart_df - rank + 1, 1.0)
    return df, rank * (df + rank - 1) / df
