"""The result of `fit`."""

import copy
import math
from functools import cached_property

import numpy as np

from plsim.api.estimates import Estimates
from plsim.api.inference import Inference
from plsim.data.checks.limits import INFERENCE_COPIES, check_memory
from plsim.fitting.path import penalty_path
from plsim.fitting.solution import PenaltyPath, Solution
from plsim.inference.coefficients import correct
from plsim.inference.joint.wald import TestResult
from plsim.inference.linearization import Linearization
from plsim.inference.link.bands import Band, Bands
from plsim.inference.link.linearity import linearity_test
from plsim.inference.request import Request
from plsim.inference.working.model import WorkingModel, as_fitted, working_model
from plsim.report import summaries
from plsim.report.fit_plots import FitPlots
from plsim.report.layout import Summary
from plsim.support.messages import (
    ExtrapolationWarning,
    check_choice,
    check_level,
    compose,
    keyword,
    warn,
)
from plsim.support.threads import run_job
from plsim.support.types import Floats, Ints, Table, Terms


class Fit:
    """A sparse fit of Y = eta(Z alpha) + X beta + noise, as `plsim.fit` returns it.

    Attributes
    ----------
    n, p, q : int
        The rows used, and the columns of the index and of the linear part.
    lam : float
        The penalty level, for standardised y and columns of unit mean square.
    penalty : str
    converged : bool
    notes : list of str
    """

    def __init__(self, solution: Solution) -> None:
        self._solution = solution
        problem, estimate = solution.problem, solution.estimate
        self.n, self.p, self.q = problem.n, problem.p, problem.d - problem.p
        self.lam, self.converged = estimate.lam, estimate.converged
        self.penalty = solution.options.penalty
        self.notes: list[str] = [*problem.notes, *solution.notes()]

    @property
    def names(self) -> tuple[str, ...]:
        """The columns' names: the index, then the linear part."""
        return self._solution.problem.names.columns

    @property
    def rows(self) -> Ints:
        """The positions, in the user's data, of the rows that were used."""
        rows = self._solution.problem.rows
        return np.arange(self.n) if rows is None else rows.copy()

    @property
    def alpha(self) -> Floats:
        """The index coefficients, of unit length in the user's units."""
        return self._solution.coef[: self.p].copy()

    @property
    def standardized_alpha(self) -> Floats:
        """alpha for columns of unit variance, where the entries' sizes can be compared."""
        return self._solution.estimate.coef[: self.p].copy()

    @property
    def beta(self) -> Floats:
        """The linear coefficients, in the user's units."""
        return self._solution.coef[self.p :].copy()

    @property
    def anchor(self) -> str | None:
        """The index column whose coefficient was made positive; None without an index."""
        return self.names[self._solution.anchor] if self.p else None

    @property
    def tuning(self) -> str:
        """The rule that chose `lam`, or "given"."""
        lam = self._solution.options.lam
        return lam if isinstance(lam, str) else "given"

    @property
    def bandwidth(self) -> float:
        """The smoother's half-width, in the units of Z alpha; infinite without an index."""
        given = self._solution.options.bandwidth
        if self.p == 0:
            return math.inf
        if isinstance(given, str):
            return self._solution.estimate.bandwidth / self._solution.index_unit
        return float(given)

    @property
    def link_df(self) -> float:
        """The link's degrees of freedom: the trace of the smoother."""
        return self._solution.estimate.link_df

    @property
    def sigma(self) -> float:
        """The estimated standard deviation of the noise."""
        return self._solution.problem.y_scale * math.sqrt(self._noise_variance)

    @property
    def r_squared(self) -> float:
        """The share of y's variance that the fit explains, in sample."""
        return 1 - self._solution.estimate.mean_square

    @property
    def n_clusters(self) -> int | None:
        """The number of clusters, if `cluster` was given."""
        clusters = self._solution.problem.clusters
        return None if clusters is None else int(clusters.max()) + 1

    @property
    def index(self) -> Floats:
        """Z alpha at each row used."""
        return self._solution.points[0] / self._solution.index_unit + self._offsets[0]

    @property
    def partial_residuals(self) -> Floats:
        """y - X beta at each row used: what the link is fitted to."""
        return self._solution.points[1] * self._solution.problem.y_scale + self._offsets[1]

    @property
    def residuals(self) -> Floats:
        """y minus its fitted value, at each row used."""
        return self._solution.points[2] * self._solution.problem.y_scale

    @property
    def fitted_values(self) -> Floats:
        """The fitted mean of each row used."""
        problem = self._solution.problem
        return problem.y_mean + problem.y_scale * problem.y - self.residuals

    @property
    def path(self) -> PenaltyPath:
        """The penalty path and its criterion, linearised at this fit."""
        return copy.deepcopy(self._path)

    @cached_property
    def _path(self) -> PenaltyPath:
        solution = self._solution
        if solution.validation is not None:
            return solution.validation
        size, n_jobs = solution.problem.data.size, solution.options.n_jobs
        return run_job(lambda control: penalty_path(solution, control), size, n_jobs)

    def bandwidth_path(self) -> tuple[Floats, Floats]:
        """The grid of bandwidths, and the cross-validated error of each at these coefficients."""
        if self.p == 0:
            raise ValueError("the model has no index, so it has no bandwidth")
        bandwidths, scores = self._solution.profile().bandwidth_curve()
        usable = np.isfinite(scores)
        return bandwidths[usable] / self._solution.index_unit, scores[usable]

    def link(self, u: Table, derivative: bool = False) -> Floats:
        """The fitted link eta, which includes the intercept.

        Parameters
        ----------
        u : float or array
            Values of Z alpha. Beyond the fitted range the link continues as a line, with a warning.
        derivative : bool
            Return the slope instead.
        """
        at = _finite(u)
        solution = self._solution
        level, slope = self._smooth((at.ravel() - self._offsets[0]) * solution.index_unit)
        values = slope * solution.index_unit if derivative else level
        values = values * solution.problem.y_scale + (0 if derivative else self._offsets[1])
        return values.reshape(at.shape) + 0.0

    def predict(self, Z: Table = None, X: Table = None) -> Floats:
        """The fitted mean of new rows.

        Parameters
        ----------
        Z, X : array or data frame
            The parts that the model has. A frame's columns are matched by name, and one frame may
            hold both parts, or a formula's variables.
        """
        problem, estimate = self._solution.problem, self._solution.estimate
        support = np.flatnonzero(estimate.active)
        columns = (problem.new_rows(Z, X)[:, support] - problem.mean[support]) / problem.scale[
            support
        ]
        coef, k = estimate.coef[support], support.searchsorted(self.p)
        level = self._smooth(columns[:, :k] @ coef[:k])[0]
        return problem.y_mean + problem.y_scale * (level + columns[:, k:] @ coef[k:])

    def predict_interval(
        self, Z: Table = None, X: Table = None, level: float = 0.95, kind: str = "observation"
    ) -> Band:
        """Intervals at new rows.

        Parameters
        ----------
        Z, X : array or data frame
        level : float
        kind : {"observation", "mean"}
            Cover a new response, whose noise may change with the index, or its mean.
        """
        check_level(level)
        check_choice("kind", kind, ("observation", "mean"))
        rows = self._solution.problem.new_rows(Z, X)
        index = rows[:, : self.p] @ self.alpha
        self._check_range((index - self._offsets[0]) * self._solution.index_unit)
        bands = self._bands
        return bands.for_new_rows(rows[:, bands.support], index, level, kind == "observation")

    def link_band(
        self,
        u: Table = None,
        level: float = 0.95,
        simultaneous: bool = False,
        centered: bool = False,
    ) -> Band:
        """A confidence band for the link, which carries the error in alpha and beta.

        Parameters
        ----------
        u : array, optional
            Values of Z alpha; by default 100, from its 1% to its 99% quantile.
        level : float
        simultaneous : bool
            Whether the band holds at all the values together, or at each.
        centered : bool
            eta includes the intercept, which is vague if the columns lie far from zero. True leaves
            that error out, by holding the columns at their means: a band for the link's shape.
        """
        check_level(level)
        if u is None:
            low, high = np.quantile(self.index, [0.01, 0.99])
            u = np.linspace(low, high, 100)
        at = _finite(u).ravel()
        self._check_range((at - self._offsets[0]) * self._solution.index_unit)
        return self._bands.for_link(at, level, simultaneous, centered)

    def linearity_test(self) -> TestResult:
        """Test that the link is a straight line, so that a linear model would do."""
        return linearity_test(Linearization(self._working.selected), self._working.evidence)

    def flat_link_p_value(self) -> float:
        """The p-value against a constant link, under which alpha means nothing."""
        return self._working.evidence.p_value

    def marginal_effects(self) -> Estimates:
        """The index columns' average marginal effects; see `Inference.marginal_effects`."""
        return self.infer(terms=range(max(self.p, 1))).marginal_effects()

    def infer(
        self,
        terms: Terms | None = None,
        method: str = Request.method,
        cov: str = Request.cov,
        scale: str = Request.scale,
    ) -> Inference:
        """Give each coefficient an interval and a test, from the largest model the rows afford.

        Parameters
        ----------
        terms : names or positions, optional
            Correct only these, which is much faster when there are thousands of columns.
        method : {"orthogonal", "classic"}
            "classic" is the plain nodewise-lasso correction of the sparse fit. It covers less well.
        cov : {"robust", "constant"}
            Whether the noise's variance may differ between rows.
        scale : {"original", "standardized"}
            The user's units, or those in which y and every column have variance one.

        Returns
        -------
        Inference
        """
        request = Request(method, cov, scale)
        solution = self._solution
        problem, options = solution.problem, solution.options
        if cov == "constant" and problem.clusters is not None:
            raise ValueError(
                compose(
                    keyword("cov", "constant"),
                    " would ignore the clusters; use ",
                    keyword("cov", "robust"),
                )
            )
        wanted = None if terms is None else problem.names.positions(terms)
        if wanted is not None and not len(wanted):
            raise ValueError("terms is empty; pass None for every term")
        check_memory("inference on", problem.n, problem.d, copies=INFERENCE_COPIES)
        working = as_fitted(solution) if request.classic else self._working
        coefficients = run_job(
            lambda control: correct(solution, working, wanted, request, control),
            problem.d * max(problem.n, 0 if wanted is not None else problem.d // 4),
            options.n_jobs,
            "Intervals" if options.progress else None,
        )
        return Inference(self, solution, coefficients)

    def summary(self, max_rows: int | None = summaries.MAX_ROWS) -> Summary:
        """The tuning, the quality of the fit and the selected terms, to print or display.

        Parameters
        ----------
        max_rows : int or None
            The most terms to list; the rest are counted.
        """
        return summaries.fit_summary(self, max_rows)

    @property
    def plot(self) -> FitPlots:
        """The plots: ``link``, ``path``, ``bandwidth`` and ``residuals``."""
        return FitPlots(self, lambda: self._bands)

    def __repr__(self) -> str:
        return summaries.fit_repr(self)

    def _repr_html_(self) -> str:
        return self.summary().as_html()

    @cached_property
    def _working(self) -> WorkingModel:
        solution = self._solution
        size, n_jobs = solution.problem.data.size, solution.options.n_jobs
        return run_job(lambda control: working_model(solution, control), size, n_jobs)

    @cached_property
    def _bands(self) -> Bands:
        return Bands(self._working, self._offsets)

    @cached_property
    def _noise_variance(self) -> float:
        return Linearization(self._solution).noise_variance

    @cached_property
    def _offsets(self) -> tuple[float, float]:
        """The means of Z alpha and of y - X beta."""
        problem = self._solution.problem
        index = problem.mean[: self.p] @ self.alpha
        return float(index), problem.y_mean - float(problem.mean[self.p :] @ self.beta)

    def _smooth(self, at: Floats) -> tuple[Floats, Floats]:
        self._check_range(at)
        return self._solution.smooth(at)

    def _check_range(self, at: Floats) -> None:
        index = self._solution.points[0]
        low, high = index.min(), index.max()
        margin = 1e-7 * (high - low)
        count = np.count_nonzero((at < low - margin) | (at > high + margin))
        if count and self.p:
            warn(
                f"{count} of {len(at)} points lie beyond the range of the fitted index; "
                "the link is continued there as a straight line",
                ExtrapolationWarning,
            )


def _finite(u: Table) -> Floats:
    values = np.asarray(u, dtype=float)
    if not np.isfinite(values).all():
        raise ValueError("u holds NaN or infinite values")
    return values
