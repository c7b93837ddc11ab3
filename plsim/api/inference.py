"""The result of `Fit.infer`."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from plsim.api.estimates import (
    Estimates,
    Region,
    as_ratios,
    for_maketables,
    index_effects,
    table_columns,
)
from plsim.fitting.solution import Solution
from plsim.inference.coefficients import Coefficients
from plsim.inference.joint import adjustment, bootstrap, wald
from plsim.inference.joint.wald import TestResult
from plsim.report import summaries
from plsim.report.layout import Summary
from plsim.support import extras
from plsim.support.messages import check_choice, check_level, listing
from plsim.support.types import Floats, Ints, Table, Terms
lazy from plsim.api.fitting import fit_problem  # which imports this module
lazy from plsim.data.reduction import without_redundant
lazy from plsim.inference.effects.delta import Delta
lazy from plsim.report.inference_plots import InferencePlots


class Inference:
    """Desparsified estimates, with an interval and a test for each term.

    Arrays list alpha and then beta, or the terms that were asked for in that order. A term that
    cannot be estimated has standard error ``inf``, the widest interval and p-value 1.

    Attributes
    ----------
    fit : Fit
        The sparse fit.
    estimate, std_error : ndarray
    statistic, p_value : ndarray
        Two-sided t tests of zero. Index entries are tested in standardised coordinates, so that
        no test depends on units.
    df : ndarray
        The degrees of freedom of each test.
    method, cov, scale : str
        The options of `Fit.infer`.
    notes : list of str
        What a reader of the table should know.
    """

    def __init__(self, fit: Any, solution: Solution, coefficients: Coefficients) -> None:
        self.fit, self._solution, self._coefficients = fit, solution, coefficients
        places, debiased = coefficients.places, coefficients.debiased
        self._positions = debiased.nodes[places]
        self.estimate: Floats = coefficients.estimate[places]
        self.std_error: Floats = coefficients.std_error[places]
        self.statistic: Floats = coefficients.statistic[places]
        self.p_value: Floats = coefficients.p_value[places]
        self.df: Floats = debiased.df[places]
        request = coefficients.request
        self.method, self.cov, self.scale = request.method, request.cov, request.scale
        self.notes: list[str] = [*fit.notes, *coefficients.notes]

    @cached_property
    def names(self) -> Any:
        """The terms' names."""
        return np.array(self._solution.problem.names.columns, dtype=object)[self._positions]

    @property
    def part(self) -> Any:
        """ "index" or "linear" for each term."""
        return np.where(self._positions < self._solution.problem.p, "index", "linear")

    @property
    def sparse(self) -> Floats:
        """The sparse fit's coefficients, on the scale of `estimate`."""
        solution = self._solution
        coef = solution.estimate.coef if self._coefficients.request.standardized else solution.coef
        return coef[self._positions]

    def conf_int(self, level: float = 0.95, simultaneous: bool = False) -> Floats:
        """Confidence intervals.

        Parameters
        ----------
        level : float
        simultaneous : bool
            Whether all the intervals hold together with probability `level`.

        Returns
        -------
        ndarray of shape (terms, 2)
            Those of alpha lie in [-1, 1], and need not be symmetric.
        """
        check_level(level)
        coefficients, tail = self._coefficients, 1 - level
        if simultaneous:
            debiased, places = coefficients.debiased, coefficients.places
            tail = bootstrap.simultaneous_tail(
                debiased.noise,
                debiased.rows,
                places[coefficients.testable[places]],
                level,
                self._solution.options.random_state,
            )
        return coefficients.limits(tail)

    def adjusted_p_value(self, method: str = "holm") -> Floats:
        """P-values adjusted for testing every estimable term of this result.

        Parameters
        ----------
        method : {"holm", "bonferroni", "romano-wolf", "bh", "by"}
            The first three bound the chance of any false finding, the last two the false
            discovery rate. "romano-wolf" gains power from correlation between the terms.
        """
        check_choice("method", method, [*adjustment.METHODS, "romano-wolf"])
        places = self._coefficients.places
        tested = self._coefficients.testable[places]
        adjusted = np.ones(len(places))
        if method == "romano-wolf":
            adjusted[tested] = self._step_down(places[tested])
        else:
            adjusted[tested] = adjustment.adjust(self.p_value[tested], method)
        return adjusted

    def group_test(self, terms: Terms) -> TestResult:
        """Test that all these terms are zero, by their largest absolute t statistic.

        Parameters
        ----------
        terms : names or positions
            There may be more of them than rows. Terms that are not estimable are left out.
        """
        if reduced := self._without_redundant(terms):
            return reduced.group_test(terms)
        places = self._places(terms)
        places = places[self._coefficients.testable[places]]
        statistic = np.abs(self._coefficients.statistic[places]).max(initial=0)
        return TestResult(
            float(statistic), len(places), float(self._step_down(places).min(initial=1))
        )

    def wald_test(self, terms_or_matrix: Terms | Table, value: Table = 0) -> TestResult:
        """Test the linear hypothesis R (alpha, beta) = value.

        Parameters
        ----------
        terms_or_matrix : terms, two-dimensional array or dict
            Names or positions, each restricted on its own; or R, with a column for each term of
            this result; or one row of R as ``{term: weight}``. An interaction with empty cells is
            tested on the cells that occur.
        value : float or array
            The right-hand side.
        """
        values, term = np.asarray(value, dtype=float), terms_or_matrix
        places, matrix = self._contrasts(term)
        if not (values.ndim or values.any()) and self._names_factors(term):
            if reduced := self._without_redundant(term):
                return reduced.wald_test(term)
            problem, nodes = self._solution.problem, self._coefficients.debiased.nodes
            if (occurs := problem.scale[nodes[places]] > 0).any():
                places = places[occurs]
        ellipsoid = self._ellipsoid(places, matrix)
        if values.shape not in ((), ellipsoid.center.shape) or not np.isfinite(values).all():
            raise ValueError(
                f"value must be 1 or {len(ellipsoid.center)} finite numbers; got {value!r}"
            )
        return ellipsoid.test(values)

    def region(self, terms: Terms, level: float = 0.95) -> Region:
        """The joint confidence ellipsoid of some terms.

        Parameters
        ----------
        terms : names or positions
        level : float
        """
        check_level(level)
        places = self._places(terms)
        return Region(np.array(self._names_at(places)), level, self._ellipsoid(places, None))

    def linear_combination(self, weights: Table) -> Estimates:
        """Estimate linear combinations of the coefficients.

        Parameters
        ----------
        weights : dict or array
            ``{term: weight}``, or one or more rows with a weight for each term of this result.
        """
        is_named = isinstance(weights, Mapping)
        places, matrix = self._contrasts(weights if is_named else np.atleast_2d(weights))
        combined = self._combine(places, matrix)
        variance, df = wald.variances(combined, self._coefficients.debiased.noise)
        names = np.array([f"combination {k}" for k in range(len(df))], dtype=object)
        errors = np.maximum(np.sqrt(variance), combined.slack / 4)
        scale_error = self._coefficients.scale_error[places].max()
        return Estimates(names, combined.center, errors, df, scale_error=scale_error)

    def marginal_effects(self) -> Estimates:
        """The average change in the mean of y for a unit change in each index column.

        This is alpha_j times the mean slope. Unlike alpha it reads like a regression coefficient,
        and does not depend on the sign convention. `Fit.marginal_effects` has more options.
        """
        columns, request = self._positions[self.part == "index"], self._coefficients.request
        if not len(columns):
            raise ValueError("this result has no index terms; a linear term's effect is its beta")
        coefficients, debiased = self._coefficients, self._coefficients.debiased
        active = debiased.model.estimate.active
        is_partial = active[debiased.nodes].sum() < active.sum()
        if is_partial or (not request.classic and self.fit._link_has_own_model()):
            coefficients = self.fit._correct_with(columns, True, request)
        return index_effects(Delta(coefficients, False), columns, request.standardized)

    def to_dict(self, level: float = 0.95, exponentiate: bool = False) -> dict[str, Any]:
        """The columns of `to_frame` as NumPy arrays, without needing pandas."""
        columns = {"term": self.names, "part": self.part, "sparse": self.sparse}
        columns |= table_columns(self, level)
        return as_ratios(columns, self.part == "linear") if exponentiate else columns

    def to_frame(self, level: float = 0.95, exponentiate: bool = False) -> Any:
        """A pandas table: term, part, sparse, estimate, std_error, statistic, p_value, ci_low,
        ci_high.

        With `exponentiate`, the linear part's rows are odds ratios or ratios of means.
        """
        return extras.load("pandas").DataFrame(self.to_dict(level, exponentiate))

    def summary(
        self,
        level: float = 0.95,
        adjust: str = "holm",
        max_rows: int | None = summaries.MAX_ROWS,
        simultaneous: bool = False,
    ) -> Summary:
        """The sparse and the desparsified estimates side by side, to print or display.

        Its notes include what `Fit.check` finds.

        Parameters
        ----------
        level : float
            Of the intervals. A term is significant if its adjusted p-value is below ``1 - level``.
        adjust : str
            A method of `adjusted_p_value`.
        max_rows : int or None
            With more terms than this, the selected and the significant ones are listed and the
            rest are counted. None lists every term.
        simultaneous : bool
            Whether the intervals hold all together.
        """
        return summaries.inference_summary(self, level, adjust, max_rows, simultaneous)

    @property
    def __maketables_coef_table__(self) -> Any:
        return for_maketables(self)

    @property
    def __maketables_depvar__(self) -> str:
        return self._solution.problem.response_name

    def __maketables_stat__(self, key: str) -> Any:
        return {"N": self.fit.n, "r2": self.fit.r_squared, "se_type": self.cov}.get(key)

    @property
    def plot(self) -> InferencePlots:
        """The plots: ``forest``, ``manhattan`` and ``ellipse``."""
        return InferencePlots(self)

    def __repr__(self) -> str:
        return summaries.inference_repr(self)

    def _repr_html_(self) -> str:
        return self.summary().as_html()

    def _names_at(self, places: Ints) -> list[str]:
        columns = self._solution.problem.names.columns
        return [columns[j] for j in self._coefficients.debiased.nodes[places]]

    def _places(self, terms: Terms) -> Ints:
        names = self._solution.problem.names
        positions = names.positions(terms)
        if not len(positions):
            raise ValueError("no terms were given")
        absent = positions[~np.isin(positions, self._positions)]
        if len(absent):
            raise ValueError(
                f"this result lacks {listing([names.columns[j] for j in absent])}; "
                "add them to terms= in infer()"
            )
        return self._coefficients.debiased.nodes.searchsorted(positions)

    def _names_factors(self, terms: Any) -> bool:
        """Whether each of the terms is a name that stands for several columns."""
        listed = terms if isinstance(terms, list | tuple) else [terms]
        names = self._solution.problem.names
        return all(isinstance(term, str) and len(names.positions(term)) > 1 for term in listed)

    def _without_redundant(self, terms: Terms) -> Inference | None:
        """The terms' inference in a refit that spans the same model, if empty cells call for it."""
        problem, options = self._solution.problem, self._solution.options
        if not self._names_factors(terms):
            return None
        if (reduced := without_redundant(problem, problem.names.positions(terms))) is None:
            return None
        refit = fit_problem(reduced, options, quiet=True)
        return refit.infer(terms, self.method, self.cov, self.scale)

    def _contrasts(self, hypothesis: Any) -> tuple[Ints, Floats | None]:
        """The places that a hypothesis involves, and its matrix on them (None: the identity)."""
        if isinstance(hypothesis, Mapping):
            found = [self._places(term) for term in hypothesis]
            places = np.concatenate(found) if found else self._places([])
            matrix = np.repeat([list(hypothesis.values())], [len(f) for f in found], axis=1)
        elif isinstance(hypothesis, range | set) or np.ndim(hypothesis) < 2:
            return self._places(hypothesis), None
        else:
            places, matrix = self._coefficients.places, np.asarray(hypothesis)
        matrix = matrix.astype(float)
        if matrix.shape[1:] != places.shape:
            raise ValueError(f"the matrix needs {len(places)} columns; got shape {matrix.shape}")
        if not (np.isfinite(matrix).all() and matrix.any()):
            raise ValueError("the weights must be finite, and not all zero")
        used = matrix.any(axis=0)
        return places[used], matrix[:, used]

    def _combine(self, places: Ints, matrix: Floats | None) -> wald.Contrasts:
        coefficients = self._coefficients
        lost = places[~coefficients.testable[places]]
        if len(lost):
            raise ValueError(f"{listing(self._names_at(lost))} cannot be estimated; see the notes")
        return wald.contrasts(coefficients, places, matrix)

    def _ellipsoid(self, places: Ints, matrix: Floats | None) -> wald.Ellipsoid:
        noise, count = self._coefficients.debiased.noise, len(places if matrix is None else matrix)
        units = noise.score_df
        if count > units:
            raise ValueError(
                f"{count} restrictions are too many for a Wald test with {units:.0f} degrees of "
                "freedom; use group_test"
            )
        return wald.ellipsoid(self._combine(places, matrix), noise)

    def _step_down(self, places: Ints) -> Floats:
        debiased, seed = self._coefficients.debiased, self._solution.options.random_state
        p_values = self._coefficients.p_value[places]
        return bootstrap.step_down(debiased.noise, debiased.rows, places, p_values, seed)
