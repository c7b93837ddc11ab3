"""Bands for the link."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plsim.fitting.solution import Solution
from plsim.inference.joint import bootstrap
from plsim.inference.link.mean import MeanModel
from plsim.inference.student import critical_values
from plsim.inference.variance import covariance_root
from plsim.support.types import Floats

BAND_POINTS = 400
LEAST_COSINE = 0.3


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


class LinkBands:
    """On the scale of the predictor."""

    def __init__(
        self, solution: Solution, mean: MeanModel, centre: tuple[float, float], instability: float
    ) -> None:
        """`solution` is the working model; `centre` the sparse fit's mean of Z alpha and of eta.

        `instability` is the variance that the choice of columns gives the link.
        """
        self._solution, self._mean, self._centre = solution, mean, centre
        self._added = mean.missed_link + instability
        self._support = mean.surface.support
        self._direction = solution.coef[self._support] * (self._support < solution.problem.p)

    def at(self, at: Floats, level: float, simultaneous: bool, centered: bool) -> Band:
        """eta(u) is the mean where Z alpha = u, less X beta.

        Error lengthens the fitted coefficients, so scaling them to unit length shrinks the index
        by the cosine between the fitted and the true alpha.
        """
        problem, surface, support = self._solution.problem, self._mean.surface, self._support
        steps, (cosine, cosine_variance) = at - self._centre[0] * centered, self._cosine
        # A curve has no zero of its own, so a smooth column's bends stay at their means.
        origin = problem.mean[support] * (not centered) * (support < problem.shown)
        points = (np.outer(steps * cosine, self._direction) - origin) / problem.scale[support]
        mean, gradient = surface.at(points)
        slopes = surface.slope(surface.index(points)) * self._solution.index_unit
        stretch = slopes * steps * math.sqrt(cosine_variance)
        variance, df = self._mean.covariance.variances(gradient)
        tail = 1 - level
        if simultaneous and len(at) > 1:
            spaced = np.unique(np.argsort(at)[np.linspace(0, len(at) - 1, BAND_POINTS).astype(int)])
            root = np.column_stack([gradient[spaced] @ self._root, stretch[spaced]])
            tail = bootstrap.tail_of_root(root, level, self._solution.options.random_state)
        estimate = (self._centre[1] if centered else problem.y_mean) + problem.y_scale * mean
        variance += stretch**2 + self._added + (0 if centered else self._vague_intercept)
        error = problem.y_scale * np.sqrt(variance)
        margin = critical_values(df, tail) * error
        return Band(at, estimate, error, estimate - margin, estimate + margin)

    def points(self) -> tuple[Floats, Floats]:
        """Each row's index and partial residual, on the axes of the centred link."""
        problem, points = self._solution.problem, self._solution.points
        return (
            self._centre[0] + points.at / self._solution.index_unit / self._cosine[0],
            self._centre[1] + problem.y_scale * (points.partial + points.mean_effect),
        )

    def binned(self) -> tuple[Floats, Floats]:
        """Those points, averaged over runs of the index."""
        (index, partial), weights = self.points(), self._solution.points.weights
        weights = np.ones(len(index)) if weights is None else weights
        bins = np.argsort(np.argsort(index)) * max(2, min(40, len(index) // 25)) // len(index)
        mass = np.bincount(bins, weights)
        return np.bincount(bins, weights * index) / mass, np.bincount(
            bins, weights * partial
        ) / mass

    @cached_property
    def _vague_intercept(self) -> float:
        """The omitted columns' effect stays in the intercept, as far as their means are from 0."""
        problem = self._solution.problem
        is_omitted = ~self._solution.estimate.active & (problem.scale > 0)
        distances = np.square(problem.mean[is_omitted] / problem.scale[is_omitted])
        return self._mean.omitted * float(distances.sum()) / max(len(distances), 1)

    @cached_property
    def _root(self) -> Floats:
        return covariance_root(self._mean.covariance.robust)[0]

    @cached_property
    def _cosine(self) -> tuple[float, float]:
        """The mean and variance of the cosine between the true and the fitted alpha.

        With C the covariance of the error across alpha, sin^2 has mean tr C and variance 2 tr C^2.
        """
        surface, count = self._mean.surface, len(self._mean.surface.stretch)
        if count < 2 or self._mean.missed_link:
            return 1, 0
        units = self._solution.problem.scale[self._support[:count]] * self._solution.index_unit
        root = self._root[len(surface.knots) :][:count] / units[:, None]
        alpha = self._direction[:count]
        root -= np.outer(alpha, alpha @ root)
        covariance = root @ root.T
        squared = max(1 - float(covariance.trace()), LEAST_COSINE**2)
        return math.sqrt(squared), min(float(np.square(covariance).sum()) / 2, 0.25) / squared
