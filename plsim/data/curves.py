"""Smooth terms: a linear column, and beside it spline columns that bend its effect.

The bends follow all other columns, and users never see them. Each has an average slope of zero, so
the column's own coefficient is its curve's average slope.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plsim.support.splines import NaturalSplines
from plsim.support.types import Floats


@dataclass(frozen=True)
class Curve:
    """In the standardised units of its column."""

    column: int
    knots: Floats
    slopes: Floats  # what is taken from each bend to leave it no average slope

    @classmethod
    def over(cls, column: int, values: Floats, count: int, weights: Floats | None) -> Curve:
        splines = NaturalSplines.over(np.sort(values), count, by_tails=True)
        shares = (np.ones(len(values)) if weights is None else weights) / len(values)
        return cls(column, splines.knots, splines.totals(values, shares, derivative=True)[1:-1])

    @cached_property
    def _splines(self) -> NaturalSplines:
        return NaturalSplines(self.knots)

    def bends(self, values: Floats) -> Floats:
        return self._splines.values(values)[:, 1:-1] - np.outer(values, self.slopes)


def with_bends(rows: Floats, curves: tuple[Curve, ...], mean: Floats, scale: Floats) -> Floats:
    """Rows in the user's units, followed by their bends."""
    bends = [c.bends((rows[:, c.column] - mean[c.column]) / scale[c.column]) for c in curves]
    return np.hstack([rows, *bends]) if bends else rows
