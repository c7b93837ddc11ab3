"""Bands for the link."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plsim.inference.index.misfit import LEAST_SPARE, find_cells
from plsim.inference.joint import bootstrap
from plsim.inference.link.mean import MeanModel
from plsim.inference.link.spline import index_error
from plsim.inference.student import critical_values
from plsim.inference.variance import covariance_root
from plsim.inference.working.model import WorkingModel
from plsim.support.types import Floats

BAND_POINTS = 400
LEAST_COSINE = 0.3
#: Round half of an ellipse; the middle one is zero.
ANGLES = np.linspace(-np.pi / 2, np.pi / 2, 41)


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
        self,
        working: WorkingModel,
        mean: MeanModel,
        centre: tuple[float, float],
        instability: float,
    ) -> None:
        """`centre` is the sparse fit's mean of Z alpha and of eta.

        `instability` is the variance that the choice of columns gives the link.
        """
        solution = working.model.solution
        self._solution, self._mean, self._centre = solution, mean, centre
        self._has_axis = find_cells(working.model, working.selected).spare >= LEAST_SPARE
        self._index_error = index_error(working.model)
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
        index, count = surface.index(points), len(surface.stretch)
        slopes, turns = surface.slope(index), slice(len(surface.knots), len(surface.knots) + count)
        stretch = self._solution.index_unit * steps * math.sqrt(cosine_variance)
        variance, df = self._mean.covariance.variances(gradient)
        tail = 1 - level
        if simultaneous and len(at) > 1:
            spaced = np.unique(np.argsort(at)[np.linspace(0, len(at) - 1, BAND_POINTS).astype(int)])
            root = np.column_stack([gradient[spaced] @ self._root, (slopes * stretch)[spaced]])
            tail = bootstrap.tail_of_root(root, level, self._solution.options.random_state)
        added = self._unseen(index) + self._added + (0 if centered else self._vague_intercept)
        variance += (slopes * stretch) ** 2 + added

        # alpha's error moves a point along the curve, and far if the columns lie far from zero.
        along = np.zeros_like(gradient)
        along[:, turns] = points[:, :count] - np.outer(index, surface.stretch)
        gradient[:, turns] = 0
        sideways = self._mean.covariance.variances(along)[0] + stretch**2
        upright = self._mean.covariance.variances(gradient)[0] + added
        upright = np.maximum(upright, variance - slopes**2 * sideways)
        critical, moved = critical_values(df, tail), along @ surface.coef
        rise = self._envelope(
            index, moved, critical * np.sqrt(sideways), critical * np.sqrt(upright)
        )
        estimate = (self._centre[1] if centered else problem.y_mean) + problem.y_scale * mean
        middle, low, high = estimate + problem.y_scale * (rise - slopes * moved)
        return Band(at, middle, problem.y_scale * np.sqrt(variance), low, high)

    def _unseen(self, index: Floats) -> Floats:
        """The variance for what the fitted index cannot show of the link.

        Its error blurs the link, by about as much as blurring once more would. And between the
        values of a discrete index, the link may bend as much as it does overall.
        """
        values, spread, bends, total = self._observed
        if not self._has_axis:
            return np.full(len(index), total)
        blur = math.sqrt(min(self._index_error, spread))
        before, level, after = self._link(index + blur * np.array([[-1], [0], [1]]))
        above = values.searchsorted(index).clip(1, len(values) - 1)
        room = 4 * (values[above] - index) * (index - values[above - 1]) / spread
        return np.square(level - (before + after) / 2) + bends * np.square(room.clip(0, 1))

    @cached_property
    def _observed(self) -> tuple[Floats, float, float, float]:
        """The index's values in order; their variance; the link's round a line, and in all."""
        values = np.sort(self._solution.points.at)
        (spread, shared), (_, total) = np.cov(values, self._link(values)) + 1e-300
        return values, spread, max(total - shared**2 / spread, 0), total

    def _link(self, index: Floats) -> Floats:
        surface = self._mean.surface
        levels = surface.splines.curve(surface.coef[: len(surface.knots)], index.ravel())[0]
        return levels.reshape(index.shape)

    def _envelope(self, index: Floats, moved: Floats, width: Floats, height: Floats) -> Floats:
        """How far the link rises from `index` to `index + moved`; and the least and the most that
        it does within an ellipse of these half-axes round there.
        """
        rises = self._link(index + moved + np.outer(np.sin(ANGLES), width)) - self._link(index)
        margins = np.outer(np.cos(ANGLES), height)
        low, high = (rises - margins).min(axis=0), (rises + margins).max(axis=0)
        return np.array([rises[len(ANGLES) // 2], low, high])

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
