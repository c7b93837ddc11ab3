"""The distribution of a new response, given its mean and variance.

Each has `at_most`, its distribution function, and `quantile`. scipy.stats is not used: its discrete
quantiles are slow, and can end the process at extreme parameters.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, betaincinv, gammainc, gammaincinv

from plsim._core.bindings import FamilyView
from plsim.support.types import Floats

#: A continuous law's quantile is this close to a count's, or else the count is too large to care.
STEPS = 4


class Positive(NamedTuple):
    """Gamma."""

    mean: Floats
    variance: Floats

    def at_most(self, value: Floats) -> Floats:
        return gammainc(self.mean**2 / self.variance, value * self.mean / self.variance)

    def quantile(self, share: float) -> Floats:
        return gammaincinv(self.mean**2 / self.variance, share) * self.variance / self.mean


class Count(NamedTuple):
    """Negative binomial, which is Poisson if the variance is no more than the mean."""

    mean: Floats
    variance: Floats

    def at_most(self, count: Floats) -> Floats:
        surplus = np.maximum(self.variance / self.mean - 1, 1e-6)
        chance = betainc(self.mean / surplus, np.maximum(count, 0) + 1, 1 / (1 + surplus))
        return np.where(count < 0, 0, chance)

    def quantile(self, share: float) -> Floats:
        return _whole_quantile(self.at_most, Positive(*self).quantile(share), share)


class Successes(NamedTuple):
    """Binomial; where the variance is larger, as if in fewer trials that each count for more."""

    mean: Floats
    variance: Floats
    trials: Floats

    @property
    def _size(self) -> Floats:
        chance = self.mean / self.trials
        return np.clip(self.trials**2 * chance * (1 - chance) / self.variance, 1, self.trials)

    def at_most(self, count: Floats) -> Floats:
        share, size = np.clip(count / self.trials, 0, 1 - 1e-15), self._size
        chance = betainc(size * (1 - share), size * share + 1, 1 - self.mean / self.trials)
        return np.where(count < 0, 0, np.where(count >= self.trials, 1, chance))

    def quantile(self, share: float) -> Floats:
        events = self._size * self.mean / self.trials
        guess = self.trials * betaincinv(events + 0.5, self._size - events + 0.5, share)
        return _whole_quantile(self.at_most, guess, share)


def law_of(
    family: FamilyView,
    mean: Floats,
    dispersion: Floats | float,
    excess: float,
    trials: Floats,
    doubt: Floats | float = 0,
) -> Positive | Count | Successes:
    """Of the sum over the trials. `doubt` is the variance of the mean of one."""
    mean = trials * np.clip(mean, 1e-100, 1 - 1e-12 if family.has_trials else 1e100)
    doubt = np.minimum(doubt * trials**2, 1e250)
    if family.has_trials:
        return Successes(mean, dispersion * mean * (1 - mean / trials) + doubt, trials)
    if family.counts_events:
        return Count(mean, dispersion * mean * (1 + excess * mean) + doubt)
    return Positive(mean, dispersion * mean**2 + (1 + dispersion) * doubt)


def _whole_quantile(at_most: Callable[[Floats], Floats], guess: Floats, share: float) -> Floats:
    count = np.rint(guess)
    for _ in range(STEPS):
        step = (at_most(count) < share).astype(float) - (at_most(count - 1) >= share)
        if not step.any():
            break
        count += step
    return count
