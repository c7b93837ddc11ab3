"""The working model's mean at any row, with its error, and without the rows that it came from.

It is one least-squares fit of the spline link and the linearised coefficients, so that each carries
the other's error.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plsim.inference.index.misfit import find_cells
from plsim.inference.link.spline import MAX_KNOTS, link_splines, link_widening, regress
from plsim.inference.variance import Covariance
from plsim.inference.working.bends import Axis, are_bent
from plsim.inference.working.model import WorkingModel
from plsim.inference.working.noise_level import with_overdispersion
from plsim.inference.working.omitted import Omitted
from plsim.support.splines import NaturalSplines
from plsim.support.types import Floats, Ints

#: The noise's variance is kept at this many values of the index.
NOISE_POINTS = 65


@dataclass(frozen=True)
class Surface:
    """On the standardised predictor. `columns` hold standardised values of the support."""

    support: Ints
    fitted: Floats  # the working model's coefficients there
    stretch: Floats  # see `Linearization.stretch`
    knots: Floats
    coef: Floats  # the link's values at the knots, then corrections to `fitted`

    @cached_property
    def splines(self) -> NaturalSplines:
        return NaturalSplines(self.knots)

    def index(self, columns: Floats) -> Floats:
        return columns[:, : len(self.stretch)] @ self.fitted[: len(self.stretch)]

    def slope(self, index: Floats) -> Floats:
        return self.splines.curve(self.coef[: len(self.knots)], index)[1]

    def design(self, columns: Floats, index: Floats, slope: Floats) -> Floats:
        # alpha turns at a fixed variance of the index, since a stretch is the spline's to fit.
        count = len(self.stretch)
        turning = (columns[:, :count] - np.outer(index, self.stretch)) * slope[:, None]
        return np.hstack([self.splines.values(index), turning, columns[:, count:]])

    def at(self, columns: Floats) -> tuple[Floats, Floats]:
        """The predictor, and its gradient in `coef`."""
        count, index = len(self.stretch), self.index(columns)
        gradient = self.design(columns, index, self.slope(index))
        return gradient @ self.coef + columns[:, count:] @ self.fitted[count:], gradient


@dataclass(frozen=True)
class MeanModel:
    surface: Surface
    covariance: Covariance  # of the surface's `coef`
    missed_link: float  # the variance of a link that may be there, but was not found
    omitted: float  # and of what other columns than the model's may explain
    noise_at: Floats  # values of the index
    noise: Floats  # the dispersion there
    noise_df: float
    excess: float  # the negative binomial's k
    events_per_unit: float

    @classmethod
    def of(cls, working: WorkingModel, optimism: float) -> MeanModel:
        """`optimism` is the variance that the choice of columns adds at a new row."""
        model, problem = working.model, working.model.problem
        support, knots = np.flatnonzero(model.estimate.active), _knots(working)
        surface = Surface(support, model.estimate.coef[support], model.stretch, knots, knots)
        found = regress(
            lambda b: surface.design(model.columns(support, b), model.index[b], model.slope[b]),
            len(knots) + len(support),
            model,
        )
        found.coef[: len(knots)] += (
            0 if problem.absorbed is None else model.solution.points.mean_effect
        )
        noise = found.noise
        if not (problem.family.is_linear or problem.family.counts_events):
            # A log mean is too low by half its variance. Events have Firth's adjustment for that.
            found.coef[: len(knots)] += noise.variance * len(found.coef) / problem.free_rows / 2
        noise_at = np.linspace(knots[0], knots[-1], NOISE_POINTS)
        levels = 1 + 0 * noise_at
        if noise.levels is not None:
            levels = np.interp(noise_at, model.index, noise.levels)
        # Either could hold up to all of the residual variance, on the scale of the predictor.
        unexplained = min(noise.variance / model.weights.mean(), max(noise.variance, 1))
        is_missed = problem.p > 1 and not working.evidence.is_identified
        leaves_some_out = model.solution.leaves_some_out
        share = Omitted.of(model).share(1).value if leaves_some_out else 0
        # A binomial's dispersion is bounded, so its observations take `omitted` instead.
        understated = 0 if problem.family.has_trials else optimism * model.weights.mean()
        widening = np.where(np.arange(len(found.coef)) < len(knots), link_widening(model), 1)
        return cls(
            replace(surface, coef=found.coef),
            Covariance.of(found.rows, with_overdispersion(noise, model)).widened(widening),
            unexplained * is_missed,
            unexplained * share + optimism,
            noise_at,
            noise.variance * levels + understated,
            noise.score_df,
            model.estimate.excess,
            problem.outcome.events_per_unit,
        )

    def dispersion(self, columns: Floats) -> Floats:
        """Of a new observation."""
        return np.interp(self.surface.index(columns), self.noise_at, self.noise)


def _knots(working: WorkingModel) -> Floats:
    """An index of few values gets a knot at each, since no number of rows would mend a misfit.

    A selected column that bends with the index hides the link's own bends from the smoother.
    """
    model, p = working.model, working.model.problem.p
    linear = p + np.flatnonzero(working.selected.estimate.active[p:])
    axis = Axis.of_index(model)
    is_hidden = p and are_bent(model, axis, model.scores_of(model.columns(linear))).any()
    knots = link_splines(model, axis.knots if is_hidden else 2).knots
    if p and (cells := find_cells(model, working.selected)).are_few:
        sizes = cells.sizes(model.problem.n)
        if len(sizes) <= min(3 * len(knots), MAX_KNOTS, model.residual_df / 10):
            centres = cells.sums(model.index) / sizes
            return NaturalSplines.near(np.sort(centres)).knots
    return knots
