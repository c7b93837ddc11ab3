"""Wald statistics and their ellipsoids."""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc, fdtri

from plsim.inference.coefficients import Coefficients
from plsim.inference.student import SMALLEST_P_VALUE
from plsim.inference.variance import Noise, hotelling
from plsim.support.types import Floats, Ints

SINGULAR = 1e-9
MAX_OWN_SHARE = 0.7


@dataclass(frozen=True)
class TestResult:
    """The outcome of a test.

    Attributes
    ----------
    statistic : float
        The Wald quadratic form or, for a group test, the largest absolute t statistic.
    df : float
        The number of independent restrictions; for a group test, the number of terms.
    p_value : float
    """

    __test__ = False  # not for pytest to collect

    statistic: float
    df: float
    p_value: float


@dataclass(frozen=True)
class Ellipsoid:
    """Jointly normal estimates, whose Wald statistic is a multiple of an F(rank, df) variable."""

    center: Floats
    covariance: Floats
    whitener: Floats  # deviations @ whitener are uncorrelated, of variance one
    rank: int
    df: float
    multiple: float
    blind: Floats  # directions without variance, each divided by the deviation it can bear

    def test(self, value: Floats) -> TestResult:
        deviation = self.center - value
        statistic = float(np.square(deviation @ self.whitener).sum())
        statistic += float(np.square(deviation @ self.blind).sum())
        p_value = fdtrc(max(self.rank, 1), self.df, statistic / self.multiple)
        return TestResult(statistic, self.rank, max(float(p_value), SMALLEST_P_VALUE))

    def radius(self, level: float) -> float:
        return float(np.sqrt(self.multiple * fdtri(max(self.rank, 1), self.df, level)))


@dataclass(frozen=True)
class Contrasts:
    """Linear combinations of corrected coefficients."""

    center: Floats
    rows: Floats
    correction: Floats  # the part of `center` that the fit left in its residuals
    slack: Floats  # the second-order error, which counts where `rows` show none
    is_fitted: bool  # whether any of the coefficients is in the working model


def contrasts(coefficients: Coefficients, places: Ints, matrix: Floats | None) -> Contrasts:
    center, rows = coefficients.estimate[places], coefficients.rows(places)
    debiased = coefficients.debiased
    fitted = debiased.model.estimate.active[debiased.nodes[places]]
    parts = center, rows, center * ~fitted, _curvature_slack(coefficients, places)
    center, rows, correction, slack = parts if matrix is None else (x @ matrix.T for x in parts)
    return Contrasts(center, rows, correction, np.abs(slack), bool(fitted.any()))


def variances(combined: Contrasts, noise: Noise) -> tuple[Floats, Floats]:
    variance, df = noise.variances(combined.rows)
    return variance, df if combined.is_fitted else np.full(len(df), noise.score_df)


def ellipsoid(combined: Contrasts, noise: Noise) -> Ellipsoid:
    center, rows, slack = combined.center, combined.rows, combined.slack
    variance, single_df = variances(combined, noise)
    covariance = noise.covariance(rows, np.arange(len(center)))
    # Keep the floor that single estimates get, so that a test of one term equals its t test.
    errors = np.sqrt(variance)
    stretch = errors / np.sqrt(covariance.diagonal() + 1e-300)
    covariance *= stretch * stretch[:, None]
    units = np.maximum(errors, 1e-2 * slack + 1e-13 * np.abs(center) + 1e-150)
    values, vectors = np.linalg.eigh(covariance / units / units[:, None])
    vectors /= units[:, None]
    kept = values > SINGULAR
    rank, whitener = int(kept.sum()), vectors[:, kept] / np.sqrt(values[kept])
    blind = vectors[:, ~kept] / (slack @ np.abs(vectors[:, ~kept]) + np.sqrt(SINGULAR))
    df, multiple = float(single_df.min()), max(rank, 1.0)
    if noise.robust and rank > 1:
        wishart = noise.joint_df(rows, whitener)
        # Take out of the covariance what the omitted terms' own effects put into the residuals.
        own = combined.correction @ whitener
        square = float(own @ own) + 1e-300
        share = min(square / wishart, MAX_OWN_SHARE)
        covariance -= np.outer(combined.correction, combined.correction) * (share / square)
        whitener += np.outer(whitener @ own, own) * ((1 - share) ** -0.5 - 1) / square
        df, multiple = hotelling(rank, wishart)
    return Ellipsoid(center, covariance, whitener, rank, df, multiple, blind)


def _curvature_slack(coefficients: Coefficients, places: Ints) -> Floats:
    """How far the sphere can fall away from its tangent plane, entry by entry."""
    if (sphere := coefficients.sphere) is None:
        return np.zeros(len(places))
    members = sphere.members
    omitted = sphere.omitted[members[0]] + sphere.omitted_error[members[0]]
    drop = 4 * np.square(coefficients.std_error[members][coefficients.testable[members]]).sum()
    return coefficients.estimate[places] * np.isin(places, members) * (drop + omitted**2 / 2)
