"""A sparse fit in standardised units, and what follows from it directly."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plsim._core import bindings
from plsim.data.problem import Problem
from plsim.fitting.options import Options
from plsim.support.types import Floats, Ints, Mask


@dataclass(frozen=True)
class Estimate:
    """The core's Estimate; see src/plsim/_core/model/problem.pxd."""

    coef: Floats
    active: Mask
    pivot: int
    free_size: int
    grid_step: int
    bandwidth: float
    mean_square: float
    misfit: float  # -2 / n times the log-likelihood; for a Gaussian y, the log of the mean square
    refitted_misfit: float
    link_df: float
    model_df: float
    score: float
    lam: float
    rounds: int
    converged: bool
    saturated: bool
    excess: float
    adjusted: bool
    state: Floats


@dataclass(frozen=True)
class PenaltyPath:
    """The penalised solutions of the problem linearised at a fit.

    Attributes
    ----------
    lams : ndarray
        Penalty levels, descending, in the units of ``fit.lam``.
    criterion : ndarray
        The score of each level; lower is better.
    rule : str
        The score's name: "ebic", "bic", "aic" or "cv".
    coef : ndarray of shape (levels, p + q)
        Shrunken coefficients of the standardised columns. alpha's largest entry is held fixed,
        unless cross-validation chose to shrink it too.
    """

    lams: Floats
    criterion: Floats
    rule: str
    coef: Floats

    @property
    def size(self) -> Ints:
        """The number of non-zero coefficients at each level."""
        return np.count_nonzero(self.coef, axis=1)

    @property
    def best_lam(self) -> float:
        """The largest level with the lowest score."""
        lowest = self.criterion.min()
        return float(self.lams[np.argmax(self.criterion <= lowest + 1e-9 * abs(lowest))])


class Points(NamedTuple):
    """What the link is fitted to, standardised and in the order of the rows; and the result."""

    at: Floats  # the index
    partial: Floats  # the working response, less every term but the link
    weights: Floats | None
    effects: Floats  # of the absorbed levels
    mean_effect: float  # their average over the rows, which the link leaves out
    table: tuple[Floats, Floats]


@dataclass(frozen=True)
class Solution:
    problem: Problem
    options: Options
    estimate: Estimate
    flat: Estimate  # X alone, under a constant link
    requested_anchor: int = -1
    widest: Estimate | None = None  # least squares on every column, if the search came by it
    validation: PenaltyPath | None = None  # if lam was cross-validated
    before_validation: Solution | None = None  # and the refitted choice of EBIC that it started at

    @cached_property
    def leaves_some_out(self) -> bool:
        """Whether some column that varies is not fitted."""
        return bool(self.problem.scale[~self.estimate.active].any())

    @cached_property
    def informative_share(self) -> float:
        """A row whose count or event is nearly certain tells as little as a fraction of a row."""
        problem = self.problem
        if not problem.family.counts_events:
            return 1
        trials, predictor = problem.outcome.trials, self.estimate.state[-2 * problem.n :]
        information = problem.family.information(predictor[: problem.n], 0)
        return float(np.minimum(information if trials is None else information * trials, 1).mean())

    @cached_property
    def shared_index(self) -> float:
        """The correlation of the index in two rows of one cluster."""
        problem = self.problem
        if problem.dependence.labels is None:
            return 0
        index = problem.Z @ self.estimate.coef[: problem.p]
        return problem.dependence.correlation(index - index.mean())

    @cached_property
    def universal_level(self) -> float:
        """sqrt(2 log(d) / n): a correlation that unrelated columns rarely reach."""
        problem = self.problem
        # Constant and repeated columns add no chance correlations, so they must not move the level.
        width = problem.d - int(np.count_nonzero(~self.estimate.active[problem.aliased]))
        return math.sqrt(2 * math.log(max(width, 1)) / problem.effective_size)

    @property
    def anchor(self) -> int:
        """The index column that alpha's signs are relative to."""
        coef, requested = self.estimate.coef, self.requested_anchor
        return requested if requested >= 0 and coef[requested] else int(coef.nonzero()[0][0])

    def trouble(self) -> str | None:
        if self.estimate.saturated:
            return (
                f"The fit selected {self.estimate.free_size} terms, as many as the rows allow, so "
                "the model may not be sparse enough; try a larger lam, or fewer columns."
            )
        if not self.estimate.converged:
            return "The fit did not converge; try a larger bandwidth, a larger lam or a start."
        return None

    def notes(self) -> list[str]:
        notes = [trouble] if (trouble := self.trouble()) else []
        if self.requested_anchor >= 0 and self.anchor != self.requested_anchor:
            names = self.problem.names.columns
            notes.append(
                f"The anchor {names[self.requested_anchor]!r} was not selected, "
                f"so alpha's signs are relative to {names[self.anchor]!r}."
            )
        return notes

    def profile(self) -> bindings.ProfileView:
        return bindings.ProfileView(self.problem.view(), self.estimate)

    @cached_property
    def _original(self) -> tuple[Floats, float]:
        return self.problem.view().to_original(self.estimate.coef, self.problem.y_scale)

    @property
    def coef(self) -> Floats:
        """alpha, then beta and any bends, in the user's units."""
        return self._original[0]

    @property
    def index_unit(self) -> float:
        """The length, on the standardised index, of one unit of the user's index."""
        return self._original[1] or 1.0

    @cached_property
    def points(self) -> Points:
        self.problem.data.check_unchanged()
        problem = self.problem
        profile = bindings.ProfileView(problem.view(), self.estimate, needs_link=False)
        order, weights = profile.order(), profile.weights()
        values = np.empty((2 if weights is None else 3, problem.n))
        values[0, order], values[1, order] = profile.index(), profile.partial_residual()
        if weights is not None:
            values[2, order] = weights
        effects = profile.state()[: 0 if problem.absorbed is None else problem.absorbed.levels]
        mean, weights = 0.0, None if weights is None else values[2]
        if problem.absorbed is not None:
            mean = np.average(effects[problem.absorbed.codes].sum(axis=1), weights=problem.weights)
        return Points(values[0], values[1], weights, effects, float(mean), profile.table())

    def slope(self, at: Floats) -> Floats:
        """The standardised link's, at standardised indices."""
        index, partial, weights, *_ = self.points
        return bindings.local_linear(index, partial, weights, self.estimate.bandwidth, at, True)[1]
