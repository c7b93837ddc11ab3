"""A fit as inference sees it: the linear model r = W (theta - fitted) + (I - S) eps.

Nothing beyond this object needs to know the family, how the link was smoothed, or how the columns
are stored. For a family that is not linear, eps is on the scale of Pearson's residuals.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from plsim.data.dependence import Dependence, Hat, Smoothed
from plsim.fitting.solution import Solution
from plsim.inference.overfit import residual_factors
from plsim.inference.scores import Scores
from plsim.inference.tall import tall
from plsim.inference.variance import Noise, orthonormalize
from plsim.support.types import Floats, Ints


class Linearization:
    """Every vector and matrix has its rows in the order of the index.

    `levels` are the noise's relative variances in the order of the data, or None if it is even.
    With `guarded`, the link's slope is kept from overstating what the data say about alpha.
    """

    def __init__(
        self, solution: Solution, levels: Floats | None = None, guarded: bool = False
    ) -> None:
        self.solution, self.problem, self.estimate = solution, solution.problem, solution.estimate
        self._guarded = guarded
        self._profile = solution.profile()
        self._slope: Floats | None = (
            None if guarded and self.problem.p > 1 else self._profile.slope()
        )
        self.order: Ints = self._profile.order()
        self.residual: Floats = self._profile.residual()
        self.is_weighted = (weights := self._profile.weights()) is not None
        #: `shares` are the sampling weights, and `weights` those times the family's.
        self.weights = np.ones(self.problem.n) if weights is None else weights
        self.root_weights = np.sqrt(self.weights) if self.is_weighted else self.weights
        self.shares, self.root_shares = self.weights, self.root_weights
        if not self.problem.family.is_linear:
            self.shares = self.problem.row_weights[self.order]
            self.root_shares = np.sqrt(self.shares)
        self.levels = None if levels is None else levels[self.order]
        self.data_levels = levels
        #: What later stages found out about this model, and more than one of them needs.
        self.findings: dict[str, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Linearization, (self.solution, self.data_levels, self._guarded)

    @cached_property
    def dependence(self) -> Dependence:
        given = self.problem.dependence
        return given if given.labels is None else given.reordered(self.order).adapted(self.residual)

    @cached_property
    def predictor(self) -> Floats:
        """g(E y), of a family that is not linear."""
        return self._profile.state()[-2 * self.problem.n :][self.order]

    @cached_property
    def free_columns(self) -> Ints:
        """The columns whose coefficients were fitted: the active ones, less the pivot."""
        columns = self.estimate.active.nonzero()[0].astype(np.intc)
        return columns[columns != self.estimate.pivot]

    @cached_property
    def index(self) -> Floats:
        return self._profile.index()

    @cached_property
    def partial_residual(self) -> Floats:
        """y - X beta."""
        return self._profile.partial_residual()

    @property
    def slope(self) -> Floats:
        """eta' at each row."""
        if self._slope is None:
            self._slope = self._profile.guarded_slope(
                self._profile.smoothed_columns(only_index=True), self.levels
            )
        return self._slope

    @cached_property
    def index_products(self) -> Floats:
        """Z'u, with the sampling weights."""
        return self.in_data_order(self.shares * self.index) @ self.problem.Z

    @cached_property
    def stretch(self) -> Floats:
        """cov(Z, u) / var(u): how far a change in each fitted entry stretches the index."""
        fitted = self.estimate.active[: self.problem.p].nonzero()[0]
        covariances = self.index_products[fitted]
        return covariances / (covariances @ self.estimate.coef[fitted] + 1e-300)

    @cached_property
    def smoother_leverage(self) -> Floats:
        """The diagonal of S."""
        return self._profile.diagonal()

    @cached_property
    def residual_df(self) -> float:
        """n - (2 tr S - tr S'S) - the number of free coefficients, with weighted traces."""
        link = (2 * self.smoother_leverage - self._profile.squared_row_norms()) @ self.shares
        return max(float(self.problem.free_rows - link) - self.estimate.free_size, 1.0)

    @cached_property
    def is_one_step(self) -> bool:
        """Whether some free index columns are still at zero, for the correction to move."""
        moved, free = (v[: self.problem.p] for v in (self.estimate.coef, self.estimate.active))
        return self._guarded and bool(np.count_nonzero(moved) < np.count_nonzero(free))

    @cached_property
    def _errors(self) -> Floats:
        """sqrt(w) r, as it will be once every free column is fitted."""
        errors = self.root_weights * self.residual if self.is_weighted else self.residual
        if self.is_one_step:
            basis = orthonormalize(self.scores().take(self.free_columns))[0]
            errors = errors - basis @ (errors @ basis)
        return errors

    @cached_property
    def noise_variance(self) -> float:
        return self.dispersion(float(self._errors @ self._errors), self.residual_df)

    def dispersion(self, squares: float, df: float) -> float:
        """Pearson's estimate, within the range that the family allows."""
        least, most = self._profile.dispersion_bounds()
        return float(min(max(max(squares, 1e-28) / df, least), most))

    @cached_property
    def absorbed_leverage(self) -> Floats | float:
        if (absorbed := self.problem.absorbed) is None:
            return 0
        return replace(absorbed, codes=absorbed.codes[self.order]).leverage(
            self.weights, self.dependence
        )

    def absorb(self, matrix: Floats, under_link: bool) -> None:
        """In place, take out any fixed effects: beside the link, if that has been taken out."""
        self._profile.absorb(matrix, under_link)

    def columns(self, positions: Ints, rows: slice = slice(None)) -> Floats:
        """Some of the standardised columns."""
        return self.problem.data.take(positions, self.order[rows])

    def tall(self, make: Callable[[slice], Floats], width: int) -> Any:
        """The matrix whose rows `make` gives. Dependent rows and fixed effects need it whole."""
        in_blocks = self.dependence.labels is None and self.problem.absorbed is None
        return tall(make, (self.problem.n, width), in_blocks and self.problem.data.compact is None)

    def blocks(self, matrix: Any) -> Iterable[slice]:
        is_whole = isinstance(matrix, np.ndarray)
        return [slice(None)] if is_whole else self.dependence.row_blocks(matrix.shape[1])

    def in_data_order(self, values: Floats) -> Floats:
        unsorted = np.empty_like(values)
        unsorted[self.order] = values
        return unsorted

    def scores_of(self, columns: Floats) -> Floats:
        """What these would be in the efficient score, as linear columns."""
        scores = self._profile.residualize(np.ascontiguousarray(columns))
        self.absorb(scores, under_link=True)
        if self.is_weighted:
            scores *= self.root_weights[:, None]
        return scores

    def scores(self, slope: Floats | None = None) -> Scores:
        """A new copy of the efficient score W = sqrt(w) [eta' (I - S) Z, (I - S) X].

        The pivot is held fixed, so its column is zero. `slope` replaces the link's own.
        """
        problem, fit, scores = self.problem, self.estimate, self._profile.smoothed_columns()
        if self._slope is None:  # the guard needs these columns too
            self._slope = self._profile.guarded_slope(scores, self.levels)
        self._profile.turn_into_scores(scores, self._slope if slope is None else slope)
        if fit.pivot >= 0:
            scores[:, fit.pivot] = 0
        if len(problem.aliased) and fit.pivot in problem.aliased:
            # A copy of the pivot would free alpha's length, and so confound every selected entry.
            copies = problem.aliased[problem.aliased < problem.p]
            scores[:, copies[~fit.active[copies]]] = 0
        weights = self.weights if self.is_weighted else None
        return Scores(scores, problem.d - scores.shape[1], self._profile, weights)

    def trace_to_noise(self, vectors: Floats) -> None:
        """In place, from l to the m for which l' sqrt(w) r = m' eps: m = (I - S)' sqrt(w) l."""
        if self.is_weighted:
            vectors *= self.root_weights[:, None]
        self._profile.residualize_transposed(vectors)
        if not self.problem.family.is_linear:
            vectors *= (self.root_shares / self.root_weights)[:, None]

    @property
    def events(self) -> Floats | None:
        return self.weights / self.shares if self.problem.family.counts_events else None

    def noise_factors(self, leverage: Floats) -> Floats:
        """From weighted residuals that were inflated for these leverages, to the scale of eps."""
        if (family := self.problem.family).is_linear:
            return 1 / self.root_shares
        observed = self.problem.outcome.observed[self.order]
        adjusted = leverage if self.estimate.adjusted else self.smoother_leverage
        adjusted = np.minimum(adjusted, 1) * (
            family.counts_events and (self.estimate.adjusted or self.problem.p > 0)
        )
        curvature = family.curvature(
            observed, self.predictor, self.estimate.excess, adjusted, self.weights
        )
        leverage = leverage + self.absorbed_leverage
        return residual_factors(leverage, self.weights / self.shares, curvature) / self.root_shares

    def noise(self, hat: Hat, robust: bool) -> Noise:
        """What the residuals say about eps, given the projection on the fitted columns."""

        def held_out() -> Floats:
            own_pull = self._profile.held_out_residual() - self.residual
            return self._errors + self.root_weights * own_pull

        smoothed = Smoothed(self.smoother_leverage, held_out)
        hat = hat._replace(absorbed=self.absorbed_leverage)
        inflated = self.dependence.inflate(self._errors, hat, smoothed)
        inflated *= self.noise_factors(hat.leverage + self.smoother_leverage)
        return Noise(
            inflated,
            self.noise_variance,
            self.residual_df,
            robust,
            self.dependence,
            self.levels,
            self.events,
        )
