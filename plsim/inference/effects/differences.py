"""The difference of two means, when it is their predictors that are normal.

The interval is the range of the difference over the predictors' confidence ellipse. So it is skewed
as the means are, and holds zero just when the interval on the predictor's scale does.
"""

from typing import NamedTuple

import numpy as np

from plsim._core.bindings import FamilyView
from plsim.inference.effects.delta import Found
from plsim.support.types import Floats

ANGLES = np.linspace(0, 2 * np.pi, 64, endpoint=False)


class Pairs(NamedTuple):
    """Each pair of predictors is `first` and `first - gap`."""

    family: FamilyView
    first: Floats
    gap: Floats
    gap_error: Floats
    along: Floats  # how far `first` moves when the gap moves by its error
    across: Floats  # and the rest of its error

    @classmethod
    def of(cls, family: FamilyView, first: Found, second: Found, gap: Found) -> Pairs:
        """What is not identified is carried as zeros."""
        one, other, error = (np.nan_to_num(f.std_error, posinf=0) for f in (first, second, gap))
        along = np.clip((one**2 - other**2 + error**2) / (2 * error + 1e-300), -one, one)
        centres = np.nan_to_num(first.estimate), np.nan_to_num(gap.estimate)
        return cls(family, *centres, error, along, np.sqrt(one**2 - along**2))

    def difference(self, with_gap: Floats | float = 0, beside: Floats | float = 0) -> Floats:
        """At a point of the ellipse, given in standard errors."""
        first = self.first + self.along * with_gap + self.across * beside
        return self.family.mean(first) - self.family.mean(
            first - self.gap - self.gap_error * with_gap
        )

    def std_error(self) -> Floats:
        """By the delta method."""
        h = 1e-4
        slopes = (self.difference(*step) - self.difference(*-step) for step in h * np.eye(2))
        return np.hypot(*slopes) / (2 * h)

    def limits(self, critical: Floats) -> Floats:
        low = high = self.difference()
        for angle in ANGLES:
            value = self.difference(critical * np.cos(angle), critical * np.sin(angle))
            low, high = np.minimum(low, value), np.maximum(high, value)
        return np.column_stack([low, high])
