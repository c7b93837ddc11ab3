"""Linear columns that follow the index, or a smooth column, more sharply than its curve can.

A fitted curve leaves a little of the true one in r, and a like remainder in such a column. The two
agree, so the column's coefficient takes up the curve's bias. Regressing the column on finer splines
removes that, but costs time and length, so it is done only where a remainder shows.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from plsim import constants
from plsim._core import bindings
from plsim.inference.linearization import Linearization
from plsim.inference.link.spline import MAX_KNOTS, index_error
from plsim.inference.scores import Scores
from plsim.inference.working.proxies import fitted_by_index
from plsim.support.splines import NaturalSplines
from plsim.support.types import Floats, Ints, Mask

#: A squared bias that is not worth removing, in variances.
NEGLIGIBLE = 0.05


class Axis(NamedTuple):
    """What a curve is a function of."""

    ascending: Floats
    order: Ints | None  # the model's rows that hold those values; None for the index
    knots: int  # of the finer splines
    own: Ints | None = None  # a smooth term's columns

    @classmethod
    def of_index(cls, model: Linearization) -> Axis:
        return cls(model.index, None, _finer_knots(model, model.estimate.link_df))

    @classmethod
    def of_curves(cls, model: Linearization) -> Iterator[Axis]:
        for curve in model.problem.curves:
            values = model.columns(np.array([curve.column]))[:, 0]
            order, knots = values.argsort(), _finer_knots(model, len(curve.knots))
            own = np.append(curve.column, model.problem.bends_of(curve.column))
            if knots > len(curve.knots):
                yield cls(values[order], order, knots, own)


def _finer_knots(model: Linearization, df: float) -> int:
    """Twice what the curve resolves, or more, since that is little if a column hides the curve.

    Each knot needs four rows or clusters.
    """
    problem = model.problem
    room = min(problem.free_rows - model.estimate.free_size, problem.dependence.max_df) / 4
    return int(min(max(2 * df + 2, 3 * problem.n**0.25), room, MAX_KNOTS))


def bent_nodes(
    model: Linearization, nodes: Ints, residuals: Floats
) -> Iterator[tuple[list[Axis], Ints]]:
    """The places of the linear nodes that are bent, grouped by the axes that they bend with."""
    p, groups = model.problem.p, dict[int, tuple[int, ...]]()
    axes = [*([Axis.of_index(model)] if p else []), *Axis.of_curves(model)]
    for number, axis in enumerate(axes):
        for place in are_bent(model, axis, residuals).nonzero()[0].tolist():
            if nodes[place] >= p and (axis.own is None or nodes[place] not in axis.own):
                groups[place] = (*groups.get(place, ()), number)
    for numbers in set(groups.values()):
        places = sorted(place for place, found in groups.items() if found == numbers)
        yield [axes[number] for number in numbers], np.array(places)


def are_bent(model: Linearization, axis: Axis, scores: Floats) -> Mask:
    """Of scores or their residuals: whether their means over runs of the axis imply a bias."""
    problem, runs = model.problem, axis.knots
    if runs < 3:
        return np.zeros(scores.shape[1], bool)
    # Tied rows stay in one run, so that their order does not matter.
    starts = axis.ascending.searchsorted(axis.ascending[np.arange(runs) * problem.n // runs])
    chi_squares = bindings.between_runs(scores, model.root_weights, axis.order, starts)
    is_bent = chi_squares > chdtri(runs, constants.BENT_BY_CHANCE / max(problem.d - problem.p, 1))
    if is_bent.any():
        # The squared bias is at most the column's share between runs, times the curve's remainder.
        residual = (model.root_weights * model.residual)[:, None]
        left = bindings.between_runs(residual, model.root_weights, axis.order, starts)[0]
        is_bent &= chi_squares / problem.n * max(left, runs) > NEGLIGIBLE
    return is_bent


def bend_controls(
    model: Linearization, axis: Axis, scores: Scores, control: bindings.Control
) -> Floats:
    """Splines, which with a straight line make up any curve on the finer knots."""
    splines = NaturalSplines.over(axis.ascending, axis.knots).values(axis.ascending)[:, 1:-1]
    if axis.order is not None:
        return splines[axis.order.argsort()]
    own_fits = fitted_by_index(model.problem, _misplaced(model, axis, scores), control)
    return np.column_stack([splines, *(fitted[model.order] for fitted in own_fits.values())])


def _misplaced(model: Linearization, axis: Axis, scores: Scores) -> list[int]:
    """The splines are of the fitted index, and a bent column follows the true one.

    These are the columns for which that could matter, the worst first.
    """
    p, left = model.problem.p, np.empty(scores.width)
    if not (turns := np.count_nonzero(model.free_columns < p)):
        return []
    for run, strip in scores.strips():
        squares = np.einsum("ij,ij->j", strip, strip) / model.weights.sum()
        left[run] = np.where(are_bent(model, axis, strip), squares, np.inf)  # as a share of each
    # The squared bias, if the column changed by its whole size from one knot to the next.
    worst = turns * index_error(model) * (axis.knots / 4) ** 2 / (model.index.var() + 1e-300)
    columns = p + np.flatnonzero(worst / (left[p:] + 1e-300) > NEGLIGIBLE)
    return list(columns[left[columns].argsort()].tolist())
