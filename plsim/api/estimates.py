"""Small results: tables of derived estimates, and confidence regions."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from plsim.inference.effects.differences import Pairs
from plsim.inference.joint.wald import Ellipsoid
from plsim.inference.student import critical_values, interval_limits, two_sided
from plsim.report import summaries
from plsim.report.layout import Summary
from plsim.support import extras
from plsim.support.messages import check_level
from plsim.support.types import Floats, Ints, Table
lazy from plsim.inference.effects.delta import Delta
lazy from plsim.report import effect_plots


@dataclass(frozen=True)
class Estimates:
    """Quantities derived from the coefficients, each with a t interval.

    Attributes
    ----------
    names, estimate, std_error : ndarray
    df : ndarray
        The degrees of freedom of each t statistic.
    at : ndarray or None
        For a curve, where its points lie.
    axis : str
        And what those numbers are.
    scale_error : float or ndarray
        For log odds beside omitted columns, the relative error of the factor that undoes their
        shrinking. It widens the intervals, and leaves the tests of zero as they are.

    Notes
    -----
    What the data do not identify has the estimate NaN, standard error ``inf`` and p-value 1.
    """

    names: Any
    estimate: Floats
    std_error: Floats
    df: Floats
    at: Floats | None = None
    axis: str = ""
    scale_error: Floats | float = 0

    @property
    def statistic(self) -> Floats:
        """The t statistics against zero."""
        return (
            np.nan_to_num(self.estimate) * (self.std_error > 0) / np.maximum(self.std_error, 1e-300)
        )

    @property
    def p_value(self) -> Floats:
        """Two-sided p-values against zero."""
        return two_sided(self.statistic, self.df)

    def conf_int(self, level: float = 0.95) -> Floats:
        """Confidence intervals, of shape (rows, 2)."""
        check_level(level)
        critical = critical_values(self.df, 1 - level)
        return interval_limits(
            np.nan_to_num(self.estimate), critical * self.std_error, critical * self.scale_error
        )

    def to_frame(self, level: float = 0.95, exponentiate: bool = False) -> Any:
        """A pandas table: term, estimate, std_error, statistic, p_value, ci_low, ci_high.

        With `exponentiate`, differences on the predictor's scale become odds or rate ratios.
        """
        columns = table_columns(self, level)
        return extras.load("pandas").DataFrame(
            as_ratios(columns, slice(None)) if exponentiate else columns
        )

    def plot(self, ax: Axes | None = None, *, level: float = 0.95) -> Axes:
        """A curve with its pointwise band, or else each interval on a line of its own."""
        return effect_plots.draw(self, ax, level)

    @property
    def __maketables_coef_table__(self) -> Any:
        return for_maketables(self)

    def summary(self, level: float = 0.95, max_rows: int | None = summaries.MAX_ROWS) -> Summary:
        """The table, to print or display; past `max_rows`, its most significant rows."""
        return summaries.estimates_summary(self, level, max_rows)

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _repr_html_(self) -> str:
        return self.summary().as_html()


@dataclass(frozen=True, repr=False, kw_only=True)
class MeanDifferences(Estimates):
    """Estimates whose tests and intervals come from the scale of the predictor."""

    pairs: Pairs

    @property
    def statistic(self) -> Floats:
        return self.pairs.gap / np.maximum(self.pairs.gap_error, 1e-300)

    def conf_int(self, level: float = 0.95) -> Floats:
        unbounded = super().conf_int(level)
        limits = self.pairs.limits(critical_values(self.df, 1 - level))
        return np.where(np.isfinite(unbounded), limits, unbounded)


def table_columns(result: Any, level: float) -> dict[str, Any]:
    low, high = result.conf_int(level).T
    values = {
        name: getattr(result, name) for name in ("estimate", "std_error", "statistic", "p_value")
    }
    return {"term": result.names, **values, "ci_low": low, "ci_high": high}


def as_ratios(columns: dict[str, Any], rows: Any) -> dict[str, Any]:
    """Exponentiate some rows of a table. The standard error is the delta method's."""
    columns = {name: values.copy() for name, values in columns.items()}
    with np.errstate(over="ignore", invalid="ignore"):
        for name in columns.keys() & {"sparse", "estimate", "ci_low", "ci_high"}:
            columns[name][rows] = np.exp(columns[name][rows])
        columns["std_error"][rows] *= columns["estimate"][rows]
    return columns


def for_maketables(result: Any) -> Any:
    titles = {"b": "estimate", "se": "std_error", "t": "statistic", "p": "p_value"}
    titles |= {"ci95l": "ci_low", "ci95u": "ci_high"}
    columns, pandas = table_columns(result, 0.95), extras.load("pandas")
    index = pandas.Index(result.names, name="Coefficient")
    return pandas.DataFrame({theirs: columns[ours] for theirs, ours in titles.items()}, index)


def index_effects(delta: Delta, columns: Ints, standardized: bool) -> Estimates:
    """The average marginal effects of some index columns."""
    problem, places = delta.model.problem, delta.debiased.nodes.searchsorted(columns)
    shares = problem.row_weights / problem.n
    estimate, error, df = delta.index_effects(places, shares)
    scale = np.where(problem.scale[columns] > 0, problem.scale[columns], 1)
    unit = problem.y_scale if standardized else scale
    names = np.array([problem.names.columns[j] for j in columns], object)
    return Estimates(names, estimate / unit, error / unit, df)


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
