"""Small results: tables of derived estimates, and confidence regions."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from plsim.inference.joint.wald import Ellipsoid
from plsim.inference.student import critical_values, two_sided
from plsim.report import summaries
from plsim.report.layout import Summary
from plsim.support import extras
from plsim.support.messages import check_level
from plsim.support.types import Floats, Table


@dataclass(frozen=True)
class Estimates:
    """Quantities derived from the coefficients, each with a t interval.

    Attributes
    ----------
    names, estimate, std_error : ndarray
    df : ndarray
        The degrees of freedom of each t statistic.
    """

    names: Any
    estimate: Floats
    std_error: Floats
    df: Floats

    @property
    def statistic(self) -> Floats:
        """The t statistics against zero."""
        return self.estimate / np.maximum(self.std_error, 1e-300)

    @property
    def p_value(self) -> Floats:
        """Two-sided p-values against zero."""
        return two_sided(self.statistic, self.df)

    def conf_int(self, level: float = 0.95) -> Floats:
        """Confidence intervals, of shape (rows, 2)."""
        check_level(level)
        margin = critical_values(self.df, 1 - level) * self.std_error
        return np.column_stack([self.estimate - margin, self.estimate + margin])

    def to_frame(self, level: float = 0.95) -> Any:
        """A pandas table: term, estimate, std_error, statistic, p_value, ci_low, ci_high."""
        return extras.load("pandas").DataFrame(table_columns(self, level))

    def summary(self, level: float = 0.95, max_rows: int | None = summaries.MAX_ROWS) -> Summary:
        """The table, to print or display; past `max_rows`, its most significant rows."""
        return summaries.estimates_summary(self, level, max_rows)

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _repr_html_(self) -> str:
        return self.summary().as_html()


def table_columns(result: Any, level: float) -> dict[str, Any]:
    low, high = result.conf_int(level).T
    values = {
        name: getattr(result, name) for name in ("estimate", "std_error", "statistic", "p_value")
    }
    return {"term": result.names, **values, "ci_low": low, "ci_high": high}


@dataclass(frozen=True)
class Region:
    """A confidence ellipsoid: the points that the Wald test does not reject.

    Attributes
    ----------
    names : ndarray
    level : float
    """

    names: Any
    level: float
    _ellipsoid: Ellipsoid = field(repr=False)

    @property
    def center(self) -> Floats:
        """The estimates."""
        return self._ellipsoid.center.copy()

    @property
    def covariance(self) -> Floats:
        """Their covariance. It is singular if the terms hold the whole index."""
        return self._ellipsoid.covariance.copy()

    @property
    def radius(self) -> float:
        """The Mahalanobis distance from the centre to the boundary."""
        return self._ellipsoid.radius(self.level)

    def contains(self, point: Table) -> bool:
        """Whether a point, with one number for each term, lies in the region."""
        values = np.atleast_1d(np.asarray(point, dtype=float))
        if values.shape != self.center.shape or not np.isfinite(values).all():
            raise ValueError(
                f"the point must hold {len(self.center)} finite numbers; got {point!r}"
            )
        return self._ellipsoid.test(values).p_value >= 1 - self.level

    def __repr__(self) -> str:
        return summaries.region_repr(self)
