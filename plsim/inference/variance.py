"""Variances of estimates whose error is m'eps, from their rows m."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plsim import constants
from plsim.data.dependence import Dependence
from plsim.support.types import Floats, Ints


@dataclass(frozen=True)
class Noise:
    """What the residuals say about eps. Columns of each `rows` matrix are the vectors m."""

    residual: Floats  # inflated for leverage
    variance: float
    df: float
    robust: bool
    dependence: Dependence
    levels: Floats | None = None  # each row's variance over `variance`; None if the noise is even
    events: Floats | None = None  # each row's information, if the response counts events

    @property
    def score_df(self) -> float:
        """For a term whose residuals were computed without it, as under its null hypothesis.

        Its own effect then inflates its variance, so its tails are no heavier than the usual t's.
        """
        return min(self.df, float(self.dependence.max_df))

    def influence(self, rows: Floats) -> Floats:
        """A matrix F whose rows are independent, and whose columns correlate as the errors do."""
        if not self.robust:
            return rows * np.sqrt(self.variance)
        return self.dependence.pool(rows * self.residual[:, None])

    def covariance(self, rows: Floats, columns: Ints) -> Floats:
        """The sandwich of some columns, a block of rows at a time."""
        total = np.zeros((len(columns), len(columns)))
        for block in self.dependence.row_blocks(min(len(columns), 512)):
            total += self.sandwich(rows[block].take(columns, axis=1), block)
        return total

    def sandwich(self, part: Floats, block: slice) -> Floats:
        """What one of the dependence's blocks of rows adds to the covariance."""
        if not self.robust:
            return self.variance * (part.T @ part)
        return self.dependence.covariance(part * self.residual[block, None])

    def variances(self, rows: Floats) -> tuple[Floats, Floats]:
        """Each estimate's variance, and Satterthwaite's degrees of freedom (m'm)^2 / sum m^4."""
        levels = self.levels if self.robust else None
        robust, plain, quartic = self.dependence.variance_sums(rows, self.residual, levels)
        modelled = self.variance * plain
        if not self.robust:
            return modelled, np.full(len(plain), self.df)
        df = np.minimum((plain * plain + 1e-300) / (quartic + 1e-300), self.df)
        # Under skewed noise, few rows give a small sandwich just when the estimate is off.
        reliable = np.minimum(df * self._precision, self._event_df(rows))
        doubt = 1 / (1 + np.square(reliable / constants.RELIABLE_DF))
        return robust + doubt * np.maximum(modelled - robust, 0), df

    def _event_df(self, rows: Floats) -> Floats | float:
        """Twice the events expected in the rows that carry each estimate."""
        if self.events is None:
            return np.inf
        plain, quartic = np.zeros((2, rows.shape[1]))
        for block in self.dependence.row_blocks(rows.shape[1]):
            squares = np.square(rows[block])
            plain += squares.sum(axis=0)
            quartic += (1 / self.events[block]) @ np.square(squares, out=squares)
        return 2 * plain**2 / (quartic + 1e-300)

    @cached_property
    def _precision(self) -> float:
        """2 / (kurtosis - 1): what a squared residual tells of a variance, beside a normal one."""
        squares = np.square(self.residual) / (1 if self.levels is None else self.levels)
        ratio = len(squares) * float(squares @ squares) / (float(squares.sum()) ** 2 + 1e-300)
        return 2 / max(ratio - 1, 2)

    def joint_df(self, rows: Floats, whitener: Floats) -> float:
        """The Wishart degrees of freedom of the robust covariance of rows @ whitener."""
        basis = np.linalg.qr(rows @ whitener)[0]
        rank, shares = basis.shape[1], self.dependence.unit_sums(np.square(basis).sum(axis=1))
        return min(rank * (rank + 1) / (2 * float(np.square(shares).sum())), self.df + rank - 1)


class Covariance(NamedTuple):
    """Of some estimates, without their rows: it serves for any number of linear combinations."""

    robust: Floats
    modelled: Floats
    df: Floats  # of each estimate

    @classmethod
    def of(cls, rows: Floats, noise: Noise) -> Covariance:
        robust, modelled = np.zeros((2, rows.shape[1], rows.shape[1]))
        for block in noise.dependence.row_blocks(min(rows.shape[1], 512)):
            part = rows[block]
            robust += noise.sandwich(part, block)
            part = part if noise.levels is None else part * np.sqrt(noise.levels[block, None])
            modelled += noise.variance * (part.T @ part)
        return cls((robust + robust.T) / 2, modelled, noise.variances(rows)[1])

    def widened(self, factors: Floats) -> Covariance:
        """With each estimate's variance multiplied by its factor."""
        both = np.sqrt(np.outer(factors, factors))
        return Covariance(self.robust * both, self.modelled * both, self.df)

    def variances(self, gradient: Floats) -> tuple[Floats, Floats]:
        """For each row of weights, a variance and its degrees of freedom.

        It is the larger of the sandwich and the modelled variance: few rows carry each point, and
        under skewed noise their residuals are small just when the estimate is off. The degrees of
        freedom are the harmonic mean of the estimates', by their shares of the variance.
        """
        robust, modelled = (np.einsum("ij,ij->i", gradient @ v, gradient) for v in self[:2])
        shares = np.square(gradient) * self.modelled.diagonal() + 1e-300
        return np.maximum(robust, modelled), shares.sum(axis=1) / (shares @ (1 / self.df))


def covariance_root(covariance: Floats) -> tuple[Floats, Floats]:
    """A matrix R with R R' = covariance, which may be singular, and the eigenvectors behind it."""
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(np.maximum(values, 0)), vectors


def hotelling(rank: int, wishart_df: float) -> tuple[float, float]:
    """(df, multiple), such that T-squared is that multiple of an F(rank, df) variable."""
    df = max(wishart_df - rank + 1, 1.0)
    return df, rank * (df + rank - 1) / df


def orthonormalize(matrix: Floats) -> tuple[Floats, Floats]:
    """An orthonormal basis of the columns' span, and the matrix that maps the columns to it."""
    whitener = whitener_of(matrix.T @ matrix)
    return matrix @ whitener, whitener


def whitener_of(gram: Floats) -> Floats:
    norms = np.sqrt(np.abs(gram.diagonal()) + 1e-12)
    values, vectors = np.linalg.eigh(gram / norms / norms[:, None])
    kept = values > 1e-11
    return vectors[:, kept] / np.sqrt(values[kept]) / norms[:, None]
