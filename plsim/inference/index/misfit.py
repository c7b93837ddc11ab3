"""What alpha's variance must allow for, where the smoother cannot follow the link.

A discrete index keeps the bandwidth above its step however many rows there are. The smoother's bias
then stays while the noise averages out, and alpha is chosen partly to hide that bias. As in any
replicated design, the part of the variance that comes from comparing cells is multiplied by the
lack-of-fit mean square over the pure error. That part has only as many degrees of freedom as the
index has values to spare, however well they seem to fit.
"""

import math
from typing import NamedTuple

import numpy as np

from plsim.fitting.solution import Solution
from plsim.inference.linearization import Linearization
from plsim.support.runs import run_edges
from plsim.support.types import Floats, Ints, Mask

#: Rows count as replicates if they lie in one cell of this width, in bandwidths.
CELL = 0.2
#: The slope, per bandwidth, of a misfit of size one that changes sign from cell to cell.
STEEPEST = 4
#: A correction of up to three standard errors, here squared, is no sign of a wrong slope.
USUAL_MOVE = 9
#: An index with this many values tests its link as well as a continuous one does.
MANY_VALUES = 128
#: With fewer values than this to spare, nothing tells a turn of alpha from a bend of the link.
LEAST_SPARE = 0.5


class LackOfFit(NamedTuple):
    factor: float = 1  # on alpha's variances
    between: Floats | float = 0  # the share of each, before that, that comes from comparing cells
    df: float = math.inf  # of that part, and of what the factor adds

    def blended_df(self, df: Floats) -> Floats:
        """Satterthwaite's, for variances that had these degrees of freedom without it."""
        doubts = (1 - self.between) ** 2 / df + (self.factor - 1 + self.between) ** 2 / self.df
        return np.minimum(self.factor**2 / (doubts + 1e-300), df)


class Cells(NamedTuple):
    """Runs of rows that count as replicates, once the model's rows are taken in this order."""

    order: Ints | slice
    starts: Ints
    spare: float  # the selected index's distinct values, less what the link and alpha take

    @property
    def are_few(self) -> bool:
        return self.spare < math.inf

    def sizes(self, n: int) -> Ints:
        return np.append(self.starts[1:], n) - self.starts

    def sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values[self.order], self.starts)


def find_cells(model: Linearization, selected: Solution) -> Cells:
    """Few values are those of the selected columns: idle ones split cells, but test no link."""
    problem, width = model.problem, CELL * model.estimate.bandwidth
    alpha, size = selected.estimate.coef[: problem.p], selected.estimate.active[: problem.p].sum()
    many = min(MANY_VALUES, problem.n // 2)
    for rows in (slice(2 * MANY_VALUES), slice(None)):  # the first rows mostly settle it
        index = np.sort(problem.Z[rows] @ alpha)
        if np.count_nonzero(is_gap := index[1:] - index[:-1] > 1e-9) >= many:
            return Cells(slice(None), run_edges(np.floor(model.index / width))[:-1], math.inf)
    starts = [0]
    for first in (is_gap.nonzero()[0] + 1).tolist():
        if index[first] - index[starts[-1]] > width:
            starts.append(first)
    spare = float(is_gap.sum() + 1 - model.estimate.link_df - (size - 1))
    order = np.argsort((problem.Z @ alpha)[model.order], kind="stable")
    # A lone column leaves no turn to be confused with a bend.
    return Cells(order, np.array(starts), max(spare, 1) if size == 1 else spare)


def lack_of_fit(
    model: Linearization, cells: Cells, rows: Floats, is_fitted: Mask, moves: Floats
) -> LackOfFit:
    """`rows` holds the vectors m of alpha's entries, and `moves` their squared corrections, in
    variances.
    """
    if (ratio := _mean_square_ratio(model, cells)) <= 1 and not cells.are_few:
        return LackOfFit()
    sizes = cells.sizes(len(rows))
    sums, squares = cells.sums(rows), np.einsum("ij,ij->j", rows, rows) + 1e-300
    exposed = between = (1 / sizes) @ np.square(sums) / squares
    if cells.are_few:
        # Where the link is wrong so is its slope, on which nearly tied values are compared.
        index = model.index * (STEEPEST / model.estimate.bandwidth)
        tilts = cells.sums(rows * index[:, None]) - sums * (cells.sums(index) / sizes)[:, None]
        exposed = between + (1 / sizes) @ np.square(tilts) / squares
    if model.dependence.labels is not None:
        # Dependent rows agree with each other too, and the sandwich already holds that part.
        products = rows[:, is_fitted] * (model.root_weights * model.residual)[:, None]
        ratio /= max(
            model.dependence.variances(products).sum() / (np.vdot(products, products) + 1e-300), 1
        )
    factor = 1 + float(exposed[is_fitted].max()) * max(ratio - 1, 0)
    if cells.are_few and not model.is_one_step:
        # Under a slope that is far too flat the correction overshoots, so it counts as error.
        factor += max(float(moves[is_fitted].max()) - USUAL_MOVE, 0)
    return LackOfFit(factor, between, max(cells.spare, 1))


def _mean_square_ratio(model: Linearization, cells: Cells) -> float:
    """The cells' chi-square, over the degrees of freedom that the fit leaves them."""
    errors, count = model.weights * model.residual, len(cells.starts)
    modelled = model.weights * model.shares * (1 if model.levels is None else model.levels)
    sums, squares, modelled = map(cells.sums, (errors, errors**2, modelled))
    # A cell without events, or without one of a skewed noise's large values, has tiny squares.
    squares = np.maximum(squares, model.noise_variance * modelled)
    df = min(max(count - model.estimate.link_df, count / 3), max(cells.spare, 1))
    return float(sums @ (sums / (squares + 1e-300))) / df
