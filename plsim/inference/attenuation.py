"""Omitted terms flatten a logistic curve, even if they confound nothing.

Averaged over them, the chance p has the slope E p (1 - p), which is that of its mean times 1 - the
share that they explain of one trial's variance. Log odds are divided by that factor.
"""

import math
from typing import NamedTuple

from plsim.inference.linearization import Linearization
from plsim.inference.working.omitted import Share

#: With few rows the omitted share is vague, and its reciprocal must not run away.
LARGEST_SHARE = 0.5


class Attenuation(NamedTuple):
    factor: float = 1
    error: float = 0  # relative to the factor


def attenuation(model: Linearization, omitted: Share) -> Attenuation:
    if not (omitted.error and model.problem.family.has_trials):
        return Attenuation()
    trials = model.problem.outcome.trials
    per_trial = 1 if trials is None else model.noise_variance / float(trials.mean())
    share, error = min(omitted.value * per_trial, LARGEST_SHARE), omitted.error * per_trial
    error *= _truncated_deviation(-share / error, (LARGEST_SHARE - share) / error)
    return Attenuation(1 - share, error / (1 - share))


def _truncated_deviation(low: float, high: float) -> float:
    """Of a standard normal variable, given that it lies between these limits."""
    mass = (math.erf(high / math.sqrt(2)) - math.erf(low / math.sqrt(2))) * math.sqrt(math.pi / 2)
    at_low, at_high = (math.exp(-limit * limit / 2) / mass for limit in (low, high))
    return math.sqrt(max(1 + low * at_low - high * at_high - (at_low - at_high) ** 2, 0))
