"""Bands for the link, and intervals for the mean and for a new observation."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plsim.inference.joint import bootstrap
from plsim.inference.link.spline import SplineFit
from plsim.inference.student import critical_values
from plsim.inference.variance import covariance_root
from plsim.inference.working.model import WorkingModel
from plsim.inference.working.omitted import Omitted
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


class Bands:
    """The intervals of one working model. `points` hold its columns, in the user's units."""

    def __init__(self, working: WorkingModel, centre: tuple[float, float]) -> None:
        """`centre` is the sparse fit's mean of Z alpha and of y - X beta."""
        self._centre = centre
        self._working, self._solution = working, working.model.solution
        self._spline = spline = SplineFit(working.model)
        self._noise, self._rows = spline.regression.noise, spline.regression.rows
        self.support = spline.support
        self._coef = self._solution.coef[self.support]
        self._direction = self._coef * (self.support < self._solution.problem.p)

    def for_new_rows(self, points: Floats, index: Floats, level: float, observation: bool) -> Band:
        """For the mean of each row, or for a new observation there."""
        mean, gradient = self._spline.mean(standardized := self._standardize(points))
        if observation:  # the residuals hold whatever the model leaves out
            extra, df = self._spline.noise_variance(standardized), np.array([self._noise.score_df])
        else:
            extra = max(self._missed_link, self._omitted_share) * self._noise.variance
            df = _degrees_of_freedom(self._spline, gradient)
        return self._band(index, mean, self._variance(gradient) + extra, df, 1 - level)

    def for_link(self, at: Floats, level: float, simultaneous: bool, centered: bool) -> Band:
        """eta(u) is the mean where Z alpha = u, less X beta.

        Error lengthens the fitted coefficients, so scaling them to unit length shrinks the index
        by the cosine between the fitted and the true alpha.
        """
        base = self._solution.problem.mean[self.support] * centered
        steps, (cosine, cosine_variance) = at - self._centre[0] * centered, self._cosine
        points = self._standardize(base + np.outer(steps * cosine, self._direction))
        mean, gradient = self._spline.mean(points)
        slopes = self._spline.slope(self._spline.index_of(points)) * self._solution.index_unit
        stretch = slopes * steps * math.sqrt(cosine_variance)
        variance = self._variance(gradient) + stretch**2 + self._missed_link * self._noise.variance
        tail = 1 - level
        if simultaneous and len(at) > 1:
            spaced = np.unique(np.argsort(at)[np.linspace(0, len(at) - 1, BAND_POINTS).astype(int)])
            root = np.column_stack([gradient[spaced] @ self._root, stretch[spaced]])
            tail = bootstrap.tail_of_root(root, level, self._solution.options.random_state)
        problem = self._solution.problem
        offset = centered * (problem.y_mean - self._centre[1]) / problem.y_scale
        df = _degrees_of_freedom(self._spline, gradient)
        return self._band(at, mean - offset, variance, df, tail)

    def link_points(self) -> tuple[Floats, Floats]:
        """Each row's index and y - X beta, on the axes of the centred link."""
        problem, (index, partial, _) = self._solution.problem, self._solution.points
        return (
            self._centre[0] + index / self._solution.index_unit / self._cosine[0],
            self._centre[1] + problem.y_scale * partial,
        )

    def _standardize(self, points: Floats) -> Floats:
        problem = self._solution.problem
        return (points - problem.mean[self.support]) / problem.scale[self.support]

    def _band(self, index: Floats, mean: Floats, variance: Floats, df: Floats, tail: float) -> Band:
        problem = self._solution.problem
        estimate, error = (
            problem.y_mean + problem.y_scale * mean,
            problem.y_scale * np.sqrt(variance),
        )
        margin = critical_values(df, tail) * error
        return Band(index, estimate, error, estimate - margin, estimate + margin)

    def _variance(self, gradient: Floats) -> Floats:
        """The larger of the sandwich and the modelled variance.

        Few rows carry each point, and under skewed noise their residuals are small just when the
        estimate is off.
        """
        robust = np.square(gradient @ self._root).sum(axis=1)
        return np.maximum(robust, np.einsum("ij,ij->i", gradient @ self._modelled, gradient))

    @cached_property
    def _root(self) -> Floats:
        everything = np.arange(self._rows.shape[1])
        return covariance_root(self._noise.covariance(self._rows, everything))[0]

    @cached_property
    def _modelled(self) -> Floats:
        levels, rows = self._noise.levels, self._rows
        return self._noise.variance * (
            rows.T @ (rows if levels is None else rows * levels[:, None])
        )

    @cached_property
    def _cosine(self) -> tuple[float, float]:
        """The mean and variance of the cosine between the true and the fitted alpha.

        With C the covariance of the error across alpha, sin^2 has mean tr C and variance 2 tr C^2.
        """
        spline, count = self._spline, self._spline.in_index
        if count < 2 or self._missed_link:
            return 1, 0
        units = self._solution.problem.scale[self.support[:count]] * self._solution.index_unit
        root, alpha = self._root[spline.splines.size :][:count] / units[:, None], self._coef[:count]
        root -= np.outer(alpha, alpha @ root)
        covariance = root @ root.T
        squared = max(1 - float(covariance.trace()), LEAST_COSINE**2)
        return math.sqrt(squared), min(float(np.square(covariance).sum()) / 2, 0.25) / squared

    @property
    def _missed_link(self) -> float:
        """A link that was not found could hold up to all of the residual variance."""
        return float(self._solution.problem.p > 1 and not self._working.evidence.is_identified)

    @cached_property
    def _omitted_share(self) -> float:
        """The share of the residual variance that columns outside the model may explain."""
        model = self._working.model
        return Omitted(model, model.scores()).share() if model.solution.leaves_some_out else 0


def _degrees_of_freedom(spline: SplineFit, gradient: Floats) -> Floats:
    """Satterthwaite's; where the exact sums would be dear, interpolated between the knots."""
    rows, noise = spline.regression.rows, spline.regression.noise
    if len(rows) * len(gradient) <= 4e6:
        return noise.variances(rows @ gradient.T)[1]
    knots = spline.splines.size
    return np.abs(gradient[:, :knots]).sum(axis=1) / (
        np.abs(gradient[:, :knots]) @ (1 / noise.variances(rows[:, :knots])[1])
    )
