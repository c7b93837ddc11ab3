"""What alpha's variance must allow for, where the smoother cannot follow the link.

A discrete index keeps the bandwidth above its step however many rows there are. The smoother's bias
then stays while the noise averages out, and alpha is chosen partly to hide that bias. As in any
replicated design, the part of the variance that comes from comparing cells is multiplied by the
lack-of-fit mean square over the pure error, which few cells leave uncertain.
"""

from typing import NamedTuple

import numpy as np

from plsim.inference.linearization import Linearization
from plsim.support.runs import run_edges
from plsim.support.types import Floats, Ints

#: Rows count as replicates if they lie in one cell of this width, in bandwidths.
CELL = 0.2


class LackOfFit(NamedTuple):
    factor: float = 1  # on alpha's variances
    df: float = 1  # of the part that it adds: the index's distinct values, less what is fitted

    def blended_df(self, df: Floats) -> Floats:
        """Satterthwaite's, for variances that had these degrees of freedom without it."""
        return np.minimum(self.factor**2 / (1 / df + (self.factor - 1) ** 2 / self.df), df)


def lack_of_fit(model: Linearization, rows: Floats, alpha: Floats) -> LackOfFit:
    """`rows` holds the vectors m of these entries of alpha."""
    cells = np.floor(model.index / (CELL * model.estimate.bandwidth))
    edges = run_edges(cells)
    starts, sizes = edges[:-1], edges[1:] - edges[:-1]
    if (ratio := _mean_square_ratio(model, starts)) <= 1:
        return LackOfFit()
    rows = rows[:, alpha != 0]
    if model.dependence.labels is not None:
        # Dependent rows agree with each other too, and the sandwich already holds that part.
        products = rows * (model.root_weights * model.residual)[:, None]
        ratio /= max(
            model.dependence.variances(products).sum() / (np.vdot(products, products) + 1e-300), 1
        )
    between = (1 / sizes) @ np.square(np.add.reduceat(rows, starts))
    share = (between / (np.einsum("ij,ij->j", rows, rows) + 1e-300)).max()
    gaps = np.count_nonzero(model.index[1:] - model.index[:-1] > 1e-9)
    df = max(gaps + 2 - rows.shape[1] - model.estimate.link_df, 1)
    return LackOfFit(float(1 + share * max(ratio - 1, 0)), df)


def _mean_square_ratio(model: Linearization, starts: Ints) -> float:
    """The cells' chi-square, over the degrees of freedom that the link leaves them."""
    errors = model.weights * model.residual
    modelled = model.weights * model.shares * (1 if model.levels is None else model.levels)
    sums, squares, modelled = (np.add.reduceat(v, starts) for v in (errors, errors**2, modelled))
    # A cell without events, or without one of a skewed noise's large values, has tiny squares.
    squares = np.maximum(squares, model.noise_variance * modelled)
    df = max(len(starts) - model.estimate.link_df, len(starts) / 3)
    return float(sums @ (sums / (squares + 1e-300))) / df
