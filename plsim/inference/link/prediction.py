"""Intervals for the mean of new rows, and for new observations."""

from typing import Any

import numpy as np

from plsim._core.bindings import FamilyView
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
    law = _law(family, estimate, error**2, dispersion, model.excess, trials)
    low, high = law.ppf(tail / 2), law.isf(tail / 2)
    return Band(index, estimate, law.std() / trials, low / trials, high / trials)


def _law(
    family: FamilyView,
    mean: Floats,
    doubt: Floats,
    dispersion: Floats,
    excess: float,
    trials: Floats,
) -> Any:
    """One of the family's kind, whose variance is the noise's plus `doubt`, that of the mean."""
    from scipy import stats

    mean = np.clip(mean, 1e-12, 1 - 1e-12 if family.has_trials else np.inf)
    if family.has_trials:
        shared = (dispersion - 1) / np.maximum(trials - 1, 1) + doubt / (mean * (1 - mean))
        size = 1 / np.clip(shared, 1e-6, 0.99) - 1
        return stats.betabinom(trials.astype(int), mean * size, (1 - mean) * size)
    if not family.counts_events:
        relative = dispersion + (1 + dispersion) * doubt / mean**2
        return stats.gamma(1 / relative, scale=mean * relative)
    mean, doubt = mean * trials, doubt * trials**2
    surplus = np.maximum(dispersion * (1 + excess * mean) + doubt / mean - 1, 1e-9)
    return stats.nbinom(mean / surplus, 1 / (1 + surplus))
