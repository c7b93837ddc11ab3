"""Tail areas and quantiles of Student's t."""

import numpy as np
from scipy.special import stdtr, stdtrit

from plsim.support.types import Floats

NORMAL_975 = 1.959964
SMALLEST_P_VALUE = float(np.finfo(float).tiny)


def two_sided(statistic: Floats, df: Floats) -> Floats:
    return np.maximum(2 * stdtr(df, -np.abs(statistic)), SMALLEST_P_VALUE)


def critical_values(df: Floats, tail: float) -> Floats:
    """The t quantiles that leave `tail` outside, on both sides together."""
    # The quantile is slow, and most terms share the largest degrees of freedom.
    common = df.max(initial=1)
    values, rare = np.full(len(df), -stdtrit(common, tail / 2)), df != common
    values[rare] = -stdtrit(df[rare], tail / 2)
    return values


def interval_limits(estimate: Floats, margin: Floats, relative_margin: Floats) -> Floats:
    """`relative_margin` is that of a factor on the estimate, and counts at each plain limit.

    So it moves no limit across zero, and the intervals agree with the tests.
    """
    sides = margin[:, None] * [-1, 1]
    if relative_margin.any():
        plain = np.where(np.isfinite(sides), estimate[:, None] + sides, 0)
        sides = np.hypot(sides, np.minimum(relative_margin, 1)[:, None] * plain) * [-1, 1]
    return estimate[:, None] + sides
