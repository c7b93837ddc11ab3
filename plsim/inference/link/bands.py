"""Bands for the link, and intervals for the mean and for a new observation."""

from dataclasses import dataclass

import numpy as np

from plsim.fitting.solution import Solution
from plsim.inference.joint import bootstrap
from plsim.inference.link.spline import SplineFit
from plsim.inference.student import critical_values
from plsim.inference.variance import covariance_root
from plsim.support.types import Floats

BAND_POINTS = 400


@dataclass(frozen=True)
class Band:
    """Bias-corrected estimates with their limits, one for each point.

    Attributes
    ----------
    index : ndarray
        The points' values of Z alpha.
    estimate, std_error, low, high : ndarray
    """

    index: Floats
    estimate: Floats
    std_error: Floats
    low: Floats
    high: Floats


def band(
    solution: Solution,
    spline: SplineFit,
    points: Floats,
    level: float,
    *,
    simultaneous: bool = False,
    new_observation: bool = False,
    offset: float = 0,
) -> Band:
    """`points` holds values of the selected columns, in the user's units."""
    problem, support, k = solution.problem, spline.support, spline.in_index
    rows, noise = spline.regression.rows, spline.regression.noise
    mean, gradient = spline.mean((points - problem.mean[support]) / problem.scale[support])
    root = gradient @ covariance_root(noise.covariance(rows, np.arange(rows.shape[1])))[0]
    # Few rows carry each point, and under skewed noise their residuals are small just when the
    # estimate is off. So the constant-variance figure is a floor.
    constant = noise.variance * np.einsum("ij,ij->i", gradient @ (rows.T @ rows), gradient)
    variance = np.maximum(np.einsum("ij,ij->i", root, root), constant)
    index = points[:, :k] @ solution.coef[support[:k]]
    if new_observation:
        variance, df = variance + noise.variance, np.array([noise.df])
    else:
        df = _degrees_of_freedom(spline, gradient)
    tail = 1 - level
    if simultaneous and len(points) > 1:
        spaced = np.argsort(index)[np.linspace(0, len(index) - 1, BAND_POINTS).astype(int)]
        spaced = np.unique(spaced)
        tail = bootstrap.tail_of_root(root[spaced], level, solution.options.random_state)
    estimate = problem.y_mean - offset + problem.y_scale * mean
    error = problem.y_scale * np.sqrt(variance)
    margin = critical_values(df, tail) * error
    return Band(index, estimate, error, estimate - margin, estimate + margin)


def _degrees_of_freedom(spline: SplineFit, gradient: Floats) -> Floats:
    """Satterthwaite's; where the exact sums would be dear, interpolated between the knots."""
    rows, noise = spline.regression.rows, spline.regression.noise
    if len(rows) * len(gradient) <= 4e6:
        return noise.variances(rows @ gradient.T)[1]
    knots = spline.splines.size
    return np.abs(gradient[:, :knots]).sum(axis=1) / (
        np.abs(gradient[:, :knots]) @ (1 / noise.variances(rows[:, :knots])[1])
    )
