"""Splines beyond the range of the fitted data."""

from collections.abc import Callable
from typing import Any

import numpy as np

from plsim.data.formulas.values import rewrapped
from plsim.support.types import Floats

#: The distance over which the slope at an edge is measured, as a share of the range.
STEP = 1e-7


def continued(basis: Callable[[Floats], Any], x: Floats, low: float, high: float) -> Any:
    """The columns of a spline basis, each continued from its edges as a straight line."""
    inside, step = np.clip(x, low, high), STEP * (high - low)
    # Both points lie inside, since tied knots can make the basis jump at the very edge.
    near = basis(np.array([low + step, low + 2 * step, high - 2 * step, high - step]))
    values, columns = basis(inside), {}
    for key, column in values.items():
        left, right = np.diff(near[key])[::2] / step
        columns[key] = column + np.where(x < low, left, right) * (x - inside)
    return rewrapped(columns, values)
