"""Intervals for the mean of new rows, and for new observations."""

from typing import NamedTuple

import numpy as np

from plsim.fitting.laws import law_of
from plsim.fitting.predictor import Known, Predictor
from plsim.inference.link.bands import Band
from plsim.inference.link.mean import MeanModel
from plsim.inference.student import critical_values
from plsim.support.types import Floats, Table

#: Numbers in the gradients of one block of rows.
BLOCK = 1 << 18


class Evaluated(NamedTuple):
    """The working model at new rows, on the standardised predictor."""

    at: Floats  # Z alpha
    mean: Floats
    variance: Floats
    df: Floats
    dispersion: Floats


def evaluate(predictor: Predictor, model: MeanModel, Z: Table, X: Table) -> Evaluated:
    runs, step, p = predictor.read(Z, X), max(BLOCK // len(model.surface.coef), 1), predictor.p
    index, done = np.empty(runs.length), 0
    found = Evaluated(*(np.empty(runs.length) for _ in Evaluated._fields))
    for run in runs.matrices:
        for rows in np.split(run, range(step, len(run), step)):
            own = slice(done, done := done + len(rows))
            columns = predictor.standardize(rows, model.surface.support)
            index[own], found.at[own] = predictor.index(rows), rows[:, :p] @ predictor.original[:p]
            found.mean[own], gradient = model.surface.at(columns)
            found.variance[own], found.df[own] = model.covariance.variances(gradient)
            found.dispersion[own] = model.dispersion(columns)
    predictor.checked(index)
    return found


def intervals(
    predictor: Predictor,
    model: MeanModel,
    rows: Evaluated,
    known: Known,
    level: float,
    trials: Floats | None,
) -> Band:
    """For the mean or, given `trials`, for an observation. `rows` are overwritten."""
    index, mean, variance, df, dispersion = rows
    mean *= predictor.y_scale
    mean += predictor.y_mean + known.total
    variance += known.spread + known.imprecision * dispersion
    family, tail = predictor.family, 1 - level
    if trials is None or not family.is_linear:
        variance += max(model.missed_link, model.omitted) * (trials is None or family.has_trials)
    else:  # the residuals hold whatever the model leaves out
        variance += dispersion
        df = np.array([model.noise_df])
    error = np.sqrt(variance, out=variance)
    error *= predictor.y_scale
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
