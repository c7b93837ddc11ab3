"""The result of `fit`."""

import copy
import math
from collections.abc import Callable, MutableMapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from plsim._core.bindings import Control
from plsim.api.checks import Checks, run_checks
from plsim.api.effects import Effects
from plsim.api.inference import Inference
from plsim.data.checks.limits import check_inference
from plsim.fitting.path import penalty_path
from plsim.fitting.predictor import Predictor
from plsim.fitting.quality import Quality
from plsim.fitting.solution import PenaltyPath, Solution
from plsim.inference.coefficients import Coefficients, correct
from plsim.inference.joint.wald import TestResult
from plsim.inference.linearization import Linearization
from plsim.inference.link.bands import Band, LinkBands
from plsim.inference.link.mean import MeanModel
from plsim.inference.request import Request
from plsim.inference.working.model import (
    WorkingModel,
    as_fitted,
    link_model,
    surface_model,
    working_model,
)
from plsim.inference.working.reselection import Reselection, reselection
from plsim.report import summaries
from plsim.report.layout import Summary
from plsim.support.messages import check_level, compose, keyword
from plsim.support.threads import run_job
from plsim.support.types import Floats, Ints, Table, Term, Terms
lazy from plsim.inference.link.linearity import bends_test, linearity_test
lazy from plsim.report.fit_plots import FitPlots


class Fit(Effects):
    """A sparse fit of g(E y) = eta(Z alpha) + X beta, as `plsim.fit` returns it.

    Attributes
    ----------
    n, p, q : int
        The rows used, and the columns of the index and of the linear part.
    lam : float
        The penalty level, for standardised y and columns of unit mean square.
    penalty : str
    refit : bool
        Whether the selected columns were refitted without the penalty.
    converged : bool
    notes : list of str
    """

    def __init__(self, solution: Solution) -> None:
        self._solution = solution
        problem, estimate = solution.problem, solution.estimate
        self.n, self.p, self.q = problem.n, problem.p, problem.shown - problem.p
        self.lam, self.converged = estimate.lam, estimate.converged
        self.penalty, self.refit = solution.options.penalty_name, solution.options.refits
        self.notes: list[str] = [*problem.notes, *solution.notes()]
        self._tables: MutableMapping[Request, Coefficients] = WeakValueDictionary()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_tables": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _tables=WeakValueDictionary())

    @property
    def names(self) -> tuple[str, ...]:
        """The columns' names: the index, then the linear part."""
        return self._solution.problem.names.columns

    @property
    def family(self) -> str:
        """The law of the response."""
        return str(self._solution.problem.family.name)

    @property
    def smooth(self) -> tuple[str, ...]:
        """The linear columns that have a curve of their own."""
        return tuple(self.names[j] for j in self._solution.problem.smooth)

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
        return self._solution.coef[self.p : self.p + self.q].copy()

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
        """The estimated standard deviation of the noise; for a family, of Pearson's residuals."""
        problem = self._solution.problem
        return problem.y_scale * math.sqrt(self._noise_variance / problem.outcome.events_per_unit)

    @property
    def dispersion(self) -> float:
        """The negative binomial's k in variance = mu + k mu^2; for other families, sigma^2."""
        has_excess = self._solution.problem.family.has_excess
        return self._solution.estimate.excess if has_excess else self.sigma**2

    @property
    def deviance(self) -> float:
        """For a Gaussian response, the sum of squared residuals."""
        squares = np.square(self.deviance_residuals)
        return self.n * float(np.average(squares, weights=self._solution.problem.weights))

    @property
    def r_squared(self) -> float:
        """The share of y's variance, or of a constant's deviance, that is explained in sample."""
        return 1 - self._solution.estimate.mean_square / self._quality.null_deviance

    @property
    def n_clusters(self) -> int | None:
        """The number of clusters, if `cluster` was given; the smaller, for two-way clusters."""
        return min(self._solution.problem.structure.clusters, default=None)

    @property
    def structure(self) -> dict[str, tuple[int, ...]]:
        """The numbers of "clusters", "strata", "periods" and "absorbed levels", where given."""
        problem, given = self._solution.problem, self._solution.problem.structure
        counts = {
            "clusters": given.clusters,
            "strata": (given.strata,),
            "periods": (given.periods,),
        }
        if (absorbed := problem.absorbed) is not None:
            counts["absorbed levels"] = tuple(
                len(absorbed.labels[k]) for k in absorbed.places.argsort()
            )
        return {name: found for name, found in counts.items() if any(found)}

    @property
    def index(self) -> Floats:
        """Z alpha at each row used."""
        return self._solution.points.at / self._solution.index_unit + self._offsets[0]

    @property
    def partial_residuals(self) -> Floats:
        """y, or a family's working response, less every term but the link, at each row used."""
        points = self._solution.points
        partial = points.partial + points.mean_effect
        return partial * self._solution.problem.y_scale + self._offsets[1]

    @property
    def residuals(self) -> Floats:
        """y minus its fitted value, at each row used. Successes count as a share of the trials."""
        return self._solution.problem.outcome.observed - self.fitted_values

    @property
    def deviance_residuals(self) -> Floats:
        """The signed roots of the rows' deviances."""
        return self._quality.deviance_residuals()

    @property
    def fitted_values(self) -> Floats:
        """The fitted mean of each row used."""
        return self._quality.mean.copy()

    @property
    def path(self) -> PenaltyPath:
        """The penalty path and its criterion, linearised at this fit."""
        path = copy.deepcopy(self._path)
        return replace(path, coef=path.coef[:, : self.p + self.q])

    @cached_property
    def _path(self) -> PenaltyPath:
        solution = self._intact()
        if solution.validation is not None:
            return solution.validation
        size, n_jobs = solution.problem.data.size, solution.options.n_jobs
        return run_job(lambda control: penalty_path(solution, control), size, n_jobs)

    def bandwidth_path(self) -> tuple[Floats, Floats]:
        """The grid of bandwidths, and the cross-validated error of each at these coefficients."""
        if self.p == 0:
            raise ValueError("the model has no index, so it has no bandwidth")
        bandwidths, scores = self._intact().profile().bandwidth_curve()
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
        solution, index = self._solution, self._standardized_index(at.ravel())
        if derivative:
            values = solution.slope(index) * solution.index_unit * solution.problem.y_scale
        else:
            values = self._predictor.link(index) * solution.problem.y_scale + self._offsets[1]
        return values.reshape(at.shape) + 0.0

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
        self._standardized_index(at)  # for its warning
        return self._bands.at(at, level, simultaneous, centered)

    def linearity_test(self, term: Term | None = None) -> TestResult:
        """Test that the link is a straight line, so that a linear model would do.

        Parameters
        ----------
        term : name or position, optional
            Test this smooth column's curve instead.
        """
        self._intact()
        if term is None:
            return linearity_test(Linearization(self._working.selected), self._working.evidence)
        problem = self._solution.problem
        if len(found := problem.names.positions(term)) != 1 or found[0] not in problem.smooth:
            raise ValueError(compose(f"{term!r} has no curve; name it in ", keyword("smooth")))
        return bends_test(self._correct(problem.bends_of(found[0]), Request()))

    def check(self) -> Checks:
        """Test for a curved linear column, for a second index in Z, and for serial correlation."""
        return self._checks

    def flat_link_p_value(self) -> float:
        """The p-value against a constant link, under which alpha means nothing."""
        return self._working.evidence.p_value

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
        request, problem = Request(method, cov, scale), self._solution.problem
        if cov == "constant" and problem.dependence.labels is not None:
            cause = " would ignore the clusters, strata or time; use "
            raise ValueError(compose(keyword("cov", "constant"), cause, keyword("cov", "robust")))
        wanted = None if terms is None else problem.names.positions(terms)
        if wanted is not None and not len(wanted):
            raise ValueError("terms is empty; pass None for every term")
        coefficients = self._correct(wanted, request)
        if wanted is None:
            self._tables[request] = coefficients
        return Inference(self, self._solution, coefficients)

    def _correct(
        self, wanted: Ints | None, request: Request, for_link: bool = False
    ) -> Coefficients:
        solution = self._intact()
        problem, options = solution.problem, solution.options
        check_inference(problem.n, problem.d, problem.d if wanted is None else len(wanted))
        working = as_fitted(solution) if request.classic else self._model_for(for_link)
        return run_job(
            lambda control: correct(solution, working, wanted, request, control),
            problem.d * max(problem.n, 0 if wanted is not None else problem.d // 4),
            options.n_jobs,
            "Intervals" if options.progress else None,
        )

    def _model_for(self, link: bool) -> WorkingModel:
        return self._link_model if link else self._working

    def _link_has_own_model(self) -> bool:
        return self._link_model is not self._working

    def _correct_with(
        self, columns: Ints, for_link: bool, request: Request | None = None
    ) -> Coefficients:
        request = request or Request()
        for_link = for_link and not request.classic and self._link_has_own_model()
        fit = (
            self._solution.estimate if request.classic else self._model_for(for_link).model.estimate
        )
        wanted = np.union1d(columns, np.flatnonzero(fit.active)).astype(np.intc)
        # A result that the user still holds may be this very one, and as large as the data.
        if len(wanted) == len(fit.active) and not for_link and (held := self._tables.get(request)):
            return held
        return self._correct(wanted, request, for_link)

    def summary(self, max_rows: int | None = summaries.MAX_ROWS) -> Summary:
        """The tuning, the quality of the fit and the selected terms, to print or display.

        Its notes include what `check` finds.

        Parameters
        ----------
        max_rows : int or None
            The most terms to list; the rest are counted.
        """
        return summaries.fit_summary(self, max_rows)

    @property
    def plot(self) -> FitPlots:
        """The plots: ``link``, ``smooth``, ``path``, ``bandwidth`` and ``residuals``."""
        return FitPlots(self, lambda: self._bands, lambda: self._quality)

    def __repr__(self) -> str:
        return summaries.fit_repr(self)

    def _repr_html_(self) -> str:
        return self.summary().as_html()

    def _intact(self) -> Solution:
        """For whatever reads the columns again."""
        self._solution.problem.data.check_unchanged()
        return self._solution

    @cached_property
    def _working(self) -> WorkingModel:
        solution = self._solution
        check_inference(solution.problem.n, solution.problem.d, 0)
        return self._run(working_model, solution)

    @cached_property
    def _link_model(self) -> WorkingModel:
        return self._run(link_model, self._working)

    @cached_property
    def _surface_model(self) -> WorkingModel:
        return self._run(surface_model, self._link_model)

    def _run[Given, Result](
        self, stage: Callable[[Given, Control], Result], given: Given
    ) -> Result:
        solution = self._intact()
        size, n_jobs = solution.problem.data.size, solution.options.n_jobs
        return run_job(partial(stage, given), size, n_jobs)

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor.of(self._solution)

    @cached_property
    def _quality(self) -> Quality:
        return Quality(self._intact())

    @cached_property
    def _mean_model(self) -> MeanModel:
        self._intact()
        return MeanModel.of(self._surface_model, self._reselection.optimism)

    @cached_property
    def _reselection(self) -> Reselection:
        return self._run(reselection, self._surface_model)

    @cached_property
    def _bands(self) -> LinkBands:
        instability = self._reselection.link
        return LinkBands(self._surface_model, self._mean_model, self._offsets, instability)

    @cached_property
    def _checks(self) -> Checks:
        self._intact()
        return run_checks(self._working.model)

    @cached_property
    def _noise_variance(self) -> float:
        return Linearization(self._intact()).noise_variance

    @cached_property
    def _offsets(self) -> tuple[float, float]:
        """The means of Z alpha and of y - X beta."""
        problem = self._solution.problem
        index = problem.mean[: self.p] @ self.alpha
        return float(index), problem.y_mean - float(
            problem.mean[self.p : problem.shown] @ self.beta
        )

    def _standardized_index(self, at: Floats) -> Floats:
        return self._predictor.checked((at - self._offsets[0]) * self._solution.index_unit)


def _finite(u: Table) -> Floats:
    values = np.asarray(u, dtype=float)
    if not np.isfinite(values).all():
        raise ValueError("u holds NaN or infinite values")
    return values
