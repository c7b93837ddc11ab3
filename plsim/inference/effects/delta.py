"""The delta method for any function of the link and the coefficients.

The link is a spline, fitted at the working model's coefficients. A function F of it is corrected by

    sum_j D_j (corrected_j - fitted_j),        D_j = dF / d theta_j, with the link refitted,

so a linear term's effect is its own corrected estimate, whether or not the working model holds it.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from plsim.data.variables import Change
from plsim.inference.attenuation import Attenuation
from plsim.inference.coefficients import Coefficients
from plsim.inference.link.spline import link_splines, link_widening, regress, weighted_within
from plsim.inference.variance import Covariance
from plsim.support.types import Floats, Ints, Mask

#: Beyond this many estimates, their variances come from a covariance matrix.
MOST_ROWS = 256
#: The step of a numerical derivative, in standard deviations.
STEP = 1e-6


class Response(NamedTuple):
    """The mean of some rows, with what its derivatives need."""

    mean: Floats
    pull: Floats  # its derivative in the standardised predictor
    at: Floats  # the index
    slope: Floats  # the link's


class Average(NamedTuple):
    """An average over the fitted rows, as a linear function of the errors."""

    value: float
    gradient: Floats  # in the link's values at its knots, then in the nodes' coefficients
    own_row: Floats | float  # of the error that comes through fixed effects
    sampling: float  # the variance from which rows were drawn


class Found(NamedTuple):
    estimate: Floats
    std_error: Floats
    df: Floats


class Delta:
    """For the nodes of these coefficients, which must hold the working model's columns.

    Rows are in the order of the data. With `on_predictor`, the family's g is not undone.
    """

    def __init__(self, coefficients: Coefficients, on_predictor: bool) -> None:
        self.debiased = debiased = coefficients.debiased
        self.model = model = debiased.model
        self._is_curved = not (on_predictor or model.problem.family.is_linear)
        #: Averages of chances are not attenuated by omitted terms, but log odds are.
        self.attenuation = debiased.attenuation if on_predictor else Attenuation()
        self.count, self.fitted = debiased.index_count, model.estimate.coef[debiased.nodes]
        self.is_known: Mask = coefficients.testable | (coefficients.std_error == 0)
        #: The corrections of the index columns that are fitted at zero. Without them such a column
        #: would move no row, and its effect would not carry the error of the link's slope.
        is_idle = (self.fitted == 0) & self.is_known & (debiased.nodes < model.problem.p)
        self._idle = np.where(is_idle, debiased.estimate, 0)
        # Averaging takes away variance but not bias, so knots must outgrow the link's n^(1/5).
        self.splines = link_splines(model, least=model.problem.effective_size**0.25)
        link = regress(lambda b: self.splines.values(model.index[b]), self.splines.size, model)
        self._link, self._link_rows = link.coef, link.rows
        self._widen_link = link_widening(model) ** 0.5
        data, self._index = model.problem.data, model.in_data_order(model.index)
        is_all = data.compact is None and len(debiased.nodes) == model.problem.d
        self._columns = data.dense if is_all else data.take(debiased.nodes)
        self._slope = self.splines.curve(link.coef, self._index)[1]
        # How the link at each knot gives way, when a coefficient grows.
        self._to_response = model.root_weights / model.root_shares
        parts = [
            self._along_columns(link.rows[b].T * self._to_response[b], self._slope, model.order[b])
            for b in model.blocks(link.rows)
        ]
        self._yielding: Floats = np.sum(parts, axis=0)
        self._reference_of: tuple[object, ...] = (None, None, None)
        #: Takes alpha's widening out of its rows. It goes back in, for the link's part too.
        self._unwiden = (
            np.where(np.arange(len(self.fitted)) < self.count, debiased.widening, 1) ** -0.5
        )

    def _along_columns(
        self, weights: Floats, slope: Floats, rows: Ints | slice = slice(None)
    ) -> Floats:
        """weights @ [slope Z, X], in these rows."""
        Z, X = np.hsplit(self._columns[rows], [self.count])
        return np.hstack([(weights * slope[rows]) @ Z, weights @ X])

    def respond(self, index: Floats, rest: Floats | float) -> Response:
        """`rest` is the standardised predictor without the link."""
        (level, slope), problem = self.splines.curve(self._link, index), self.model.problem
        if not self._is_curved:
            pull = np.full(len(index), problem.y_scale)
            level += rest
            level *= problem.y_scale
            return Response(level, pull, index, slope)
        predictor = level + rest
        pull = problem.family.mean_derivatives(predictor)[0]
        return Response(problem.family.mean(predictor), pull, index, slope)

    @cached_property
    def _rest(self) -> Floats | float:
        """Of the fitted rows. Unless g is undone, it drops out of every difference."""
        model = self.model
        if not self._is_curved:
            return 0
        return model.in_data_order(model.predictor - (model.partial_residual - model.residual))

    def difference(
        self, first: Change, second: Change, shares: Floats, step: Floats | float = 1
    ) -> Average:
        """The average of (the mean under `first` - that under `second`) / step.

        `shares` are the rows' weights, of sum one.
        """
        # The points of a curve share their reference.
        if any(
            new is not old
            for new, old in zip((second, shares, step), self._reference_of, strict=True)
        ):
            self._reference_of = second, shares, step
            self._reference = self._changed(second, shares / step)
        idle = self._idle[self.debiased.nodes.searchsorted(first.columns)]
        shift = (first.values - second.values) @ idle if idle.any() else 0.0
        mean, gradient, pull, ahead = self._changed(first, shares / step, shift)
        mean -= self._reference[0]
        mean /= step
        pull -= self._reference[2]
        average = self._average(mean, shares, gradient - self._reference[1], pull)
        return average._replace(value=average.value - ahead)  # `finish` adds it again

    def mean_slope(self, shares: Floats) -> Average:
        """The average derivative of the mean in the standardised index."""
        sides = (self._at(self._index + h, self._rest, shares / (2 * STEP)) for h in (STEP, -STEP))
        change, gradient, pull = next(sides)[:3]
        for total, lower in zip((change, gradient, pull), next(sides)[:3], strict=True):
            total -= lower
        return self._average(change / (2 * STEP), shares, gradient, pull)

    def _changed(
        self, change: Change, weights: Floats, shift: Floats | float = 0
    ) -> tuple[Floats, Floats, Floats, float]:
        """The rows' means, with the index shifted; the gradient of weights @ those; its pull on
        each row; and what the shift added to it.
        """
        places = self.debiased.nodes.searchsorted(change.columns)
        values = change.values
        coef, in_index = np.zeros((len(self.fitted), 2)), places < self.count
        coef[places, 1 - in_index] = self.fitted[places]
        index, rest = (values @ along[places] - self._columns @ along for along in coef.T)
        index += self._index
        index += shift
        rest += self._rest
        mean, gradient, pull, slope = self._at(index, rest, weights)
        del index, rest
        pulls = (pull * slope, pull)
        totals = [part.sum() * values[0] if len(values) == 1 else part @ values for part in pulls]
        gradient[self.splines.size + places] = np.where(in_index, *totals)
        return mean, gradient, pull, float(np.sum(pulls[0] * shift))

    def _at(
        self, index: Floats, rest: Floats | float, weights: Floats
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """The rows' means, the gradient of weights @ those, its pull on each row, and the slope."""
        mean, pull, _, slope = self.respond(index, rest)
        pull *= weights
        return mean, self._gradient(pull, index, slope), pull, slope

    def _gradient(self, pull: Floats, at: Floats, slope: Floats) -> Floats:
        """Of pull @ the predictor, in the link's values at its knots and in the coefficients."""
        return np.concatenate([self.splines.totals(at, pull), self._along_columns(pull, slope)])

    def _average(
        self, pointwise: Floats, shares: Floats, gradient: Floats, pull: Floats
    ) -> Average:
        model, value = self.model, float(shares @ pointwise)
        own_row: Floats | float = 0
        if self._is_curved and model.problem.absorbed is not None:
            pull = pull[model.order]
            within = weighted_within((pull / model.weights)[:, None], model)[:, 0]
            through = pull - model.root_weights * within
            gradient = gradient - self._gradient(
                model.in_data_order(through), self._index, self._slope
            )
            own_row = through / self._to_response
        sampling = float(model.dependence.variances((shares * (pointwise - value))[model.order]))
        return Average(value, gradient, own_row, sampling)

    def at_rows(self, columns: Floats) -> tuple[Floats, Floats]:
        """The mean at these standardised values of the nodes, and its gradient."""
        Z, X = columns[:, : self.count], columns[:, self.count :]
        rest = X @ self.fitted[self.count :]
        if self.model.problem.absorbed is not None:
            rest += self.model.solution.points.mean_effect
        response = self.respond(Z @ self.fitted[: self.count], rest)
        parts = self.splines.values(response.at), Z * response.slope[:, None], X
        return response.mean, np.hstack(parts) * response.pull[:, None]

    def finish(
        self,
        values: Floats,
        gradients: Floats,
        moved: Mask,
        own_rows: Floats | float = 0,
        sampling: Floats | float = 0,
    ) -> Found:
        """`gradients` and `moved`, the nodes that an estimate is about, have a row for each."""
        debiased, knots, link_rows = self.debiased, self.splines.size, self._link_rows
        on_link = gradients[:, :knots]
        on_nodes = (gradients[:, knots:] - on_link @ self._yielding) * self.is_known
        on_nodes *= moved | self.model.estimate.active[debiased.nodes]
        # alpha's length means nothing, so its errors count at a fixed variance of the index.
        free = debiased.free_index
        on_nodes[:, free] -= np.outer(on_nodes[:, free] @ self.fitted[free], self.model.stretch)
        estimate = values + on_nodes @ (debiased.estimate - self.fitted)
        on_nodes *= self._unwiden
        on_link = on_link * self._widen_link
        if len(values) <= MOST_ROWS or np.ndim(own_rows):
            # Own rows come with fixed effects, under which all rows are one block.
            rows = self.model.tall(
                lambda b: link_rows[b] @ on_link.T + debiased.rows[b] @ on_nodes.T + own_rows,
                len(values),
            )
            variance, df = debiased.noise.variances(rows)
        else:
            rows = self.model.tall(
                lambda b: np.hstack([link_rows[b], debiased.rows[b]]), gradients.shape[1]
            )
            covariance = Covariance.of(rows, debiased.noise)
            variance, df = covariance.variances(np.hstack([on_link, on_nodes]))
        is_fitted = (moved & self.model.estimate.active[debiased.nodes]).any(axis=1)
        df = np.where(is_fitted, df, debiased.noise.score_df)
        # What the linearisation leaves out acts on alpha and on the link alike.
        variance *= np.where(moved[:, : self.count].any(axis=1), debiased.widening**2, 1)
        is_lost = (moved & ~self.is_known).any(axis=1)
        errors = np.where(is_lost, np.inf, np.sqrt(variance + sampling))
        factor = self.attenuation.factor
        return Found(np.where(is_lost, np.nan, estimate / factor), errors / factor, df)

    def finish_averages(self, averages: list[Average], moved: list[Ints]) -> Found:
        """`moved` holds the columns that each average is about."""
        values, gradients, own_rows, sampling = map(np.array, zip(*averages, strict=True))
        masks = np.array([np.isin(self.debiased.nodes, columns) for columns in moved])
        return self.finish(
            values, gradients, masks, own_rows.T if own_rows.ndim > 1 else 0, sampling
        )

    def index_effects(self, places: Ints, shares: Floats) -> Found:
        """The average marginal effects alpha_j * mean slope, of standardised index columns."""
        slope, alpha = self.mean_slope(shares), (self.fitted + self._idle)[places]
        moved = np.arange(len(self.fitted)) == places[:, None]
        gradients = np.outer(alpha, slope.gradient)
        gradients[:, self.splines.size :][moved] += slope.value
        own_rows = np.outer(slope.own_row, alpha) if np.ndim(slope.own_row) else 0
        values = self.fitted[places] * slope.value
        return self.finish(values, gradients, moved, own_rows, alpha**2 * slope.sampling)
