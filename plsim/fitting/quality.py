"""How a fit meets its own rows, on the scale of the response."""

from functools import cached_property

import numpy as np
from scipy.special import betainc, gammainc, gammaincc, ndtri

from plsim._core import bindings
from plsim.fitting.solution import Solution
from plsim.support.types import Floats

MAX_STEPS = 50


class Quality:
    def __init__(self, solution: Solution) -> None:
        self._solution, self._problem = solution, solution.problem
        self._outcome, self._family = solution.problem.outcome, solution.problem.family
        self._trials = 1 if self._outcome.trials is None else self._outcome.trials
        self._offset = np.zeros(1) if self._outcome.offset is None else self._outcome.offset

    @cached_property
    def predictor(self) -> Floats:
        """With the link from its table, so that these are the rows' predictions."""
        problem, coef, points = self._problem, self._solution.estimate.coef, self._solution.points
        linear = problem.p + np.flatnonzero(coef[problem.p :])
        total = bindings.look_up(*points.table, points.at) + problem.data[:, linear] @ coef[linear]
        if problem.absorbed is not None:
            total += points.effects[problem.absorbed.codes].sum(axis=1)
        return problem.y_mean + problem.y_scale * total + self._offset

    @cached_property
    def mean(self) -> Floats:
        return self._family.mean(self.predictor)

    def _deviances(self, predictor: Floats) -> Floats:
        observed = np.ascontiguousarray(self._outcome.observed)
        excess = self._solution.estimate.excess
        return self._trials * self._family.deviance(observed, predictor, excess)

    def deviance_residuals(self) -> Floats:
        sizes = np.sqrt(self._deviances(self.predictor) / self._outcome.events_per_unit)
        return np.copysign(sizes, self._outcome.observed - self.mean)

    @cached_property
    def null_deviance(self) -> float:
        """The mean deviance of a constant beside the offset, in the units of `mean_square`."""
        if self._family.is_linear:
            return 1
        problem, family, excess = self._problem, self._family, self._solution.estimate.excess
        sizes = self._trials * (1 if problem.weights is None else problem.weights)
        predictor = np.full(problem.n, self._outcome.level) + self._offset
        for _ in range(MAX_STEPS):
            weights = sizes * family.information(predictor, excess)
            slope = family.mean_derivatives(predictor)[0] + 1e-300
            step = weights @ ((self._outcome.observed - family.mean(predictor)) / slope)
            predictor += (step := np.clip(step / weights.sum(), -2, 2))
            if abs(step) < 1e-7:
                break
        return float(np.average(self._deviances(predictor), weights=problem.weights)) + 1e-300

    def quantile_residuals(self, dispersion: float) -> Floats:
        """Dunn and Smyth's (1996), which are standard normal under the fitted law."""
        y, mean, excess = self._outcome.response, self.mean, self._solution.estimate.excess
        if self._outcome.events_per_unit != 1:
            return self.deviance_residuals() / np.sqrt(dispersion)  # amounts have no law to check
        if not self._family.counts_events:
            chance = gammainc(1 / dispersion, y / (mean * dispersion))
            return ndtri(np.clip(chance, 1e-12, 1 - 1e-12))

        def below(count: Floats) -> Floats:
            positive, rest = np.maximum(count, 1e-9), np.maximum(self._trials - count + 1, 1e-9)
            if self._family.has_trials:
                return betainc(rest, positive, 1 - mean)
            if excess > 0:
                return betainc(1 / excess, positive, 1 / (1 + excess * mean))
            return gammaincc(positive, mean)

        # A count takes a range of the distribution function, in which a place is drawn.
        low, high, share = below(y), below(y + 1), np.random.default_rng(0).random(len(y))
        return ndtri(np.clip(low + share * (high - low), 1e-12, 1 - 1e-12))
