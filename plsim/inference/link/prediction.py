"""Intervals for the mean of new rows, and for new observations."""

import numpy as np

from plsim.fitting.laws import law_of
from plsim.fitting.predictor import Known, Predictor
from plsim.inference.link.bands import Band
from plsim.inference.link.mean import MeanModel
from plsim.inference.student import critical_values
from plsim.support.types import Floats

#: Numbers in the gradients of one block of rows.
BLOCK = 1 << 20


def intervals(
    predictor: Predictor,
    model: MeanModel,
    rows: Floats,
    known: Known,
    level: float,
    trials: Floats | None,
) -> Band:
    """For the mean or, given `trials`, for an observation. `rows` come from `Predictor.read`."""
    mean, variance, df, dispersion = found = np.empty((4, len(rows)))
    step = max(BLOCK // len(model.surface.coef), 1)
    for first in range(0, len(rows), step):
        columns = predictor.standardize(rows[first : first + step], model.surface.support)
        values, gradient = model.surface.at(columns)
        errors = model.covariance.variances(gradient)
        found[:, first : first + step] = values, *errors, model.dispersion(columns)
    mean = predictor.y_mean + predictor.y_scale * mean + known.total
    variance += known.spread + known.imprecision * dispersion
    family, tail = predictor.family, 1 - level
    index = rows[:, : predictor.p] @ predictor.original[: predictor.p]
    if trials is None or not family.is_linear:
        variance += max(model.missed_link, model.omitted) * (trials is None or family.has_trials)
    else:  # the residuals hold whatever the model leaves out
        variance, df = variance + dispersion, np.array([model.noise_df])
    error = predictor.y_scale * np.sqrt(variance)
    margin = critical_values(df, tail) * error
    if family.is_linear:
        return Band(index, mean, error, mean - margin, mean + margin)
    estimate, error = family.mean(mean), family.mean_derivatives(mean)[0] * error
    if trials is None:
        return Band(index, estimate, error, family.mean(mean - margin), family.mean(mean + margin))
    trials = trials * model.events_per_unit
    law = law_of(family, estimate, dispersion, model.excess, trials, np.minimum(error, 1e100) ** 2)
    spread, low, high = np.sqrt(law.variance), law.quantile(tail / 2), law.quantile(1 - tail / 2)
    return Band(index, estimate, spread / trials, low / trials, high / trials)
