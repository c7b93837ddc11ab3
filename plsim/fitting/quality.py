"""How a fit meets its own rows, on the scale of the response."""

from functools import cached_property

import numpy as np
from scipy.special import ndtri

from plsim._core import bindings
from plsim.fitting.laws import law_of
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
        total = (
            bindings.look_up(*points.table, points.at) + problem.data.take(linear) @ coef[linear]
        )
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
        family, y = self._family, self._outcome.response
        if self._outcome.events_per_unit != 1:  # amounts have no law to check
            return self.deviance_residuals() / np.sqrt(dispersion)
        given, excess = 1 if family.counts_events else dispersion, self._solution.estimate.excess
        law = law_of(family, self.mean, given, excess, self._trials + 0 * y)
        chance = law.at_most(y)
        if family.counts_events:  # a count takes a range of chances, in which a place is drawn
            chance -= np.random.default_rng(0).random(len(y)) * (chance - law.at_most(y - 1))
        return ndtri(np.clip(chance, 1e-12, 1 - 1e-12))
