"""What alpha's variance must allow for, where the smoother cannot follow the link.

A discrete index keeps the bandwidth above its step however many rows there are. The smoother's bias
then stays while the noise averages out, and alpha is chosen partly to hide that bias. As in any
replicated design, the variance is multiplied by the lack-of-fit mean square over the pure error.
"""

import math

import numpy as np

from plsim.inference.linearization import Linearization
from plsim.support.types import Floats

#: Rows count as replicates if they lie in one cell of this width, in bandwidths.
CELL = 0.2


def lack_of_fit(model: Linearization, rows: Floats, alpha: Floats) -> float:
    """A factor of at least one. `rows` holds the vectors m of these entries of alpha."""
    cells = np.floor(model.index / (CELL * model.estimate.bandwidth))
    starts = np.flatnonzero(np.diff(cells, prepend=-np.inf))
    errors = model.weights * model.residual
    sums, squares = np.add.reduceat(errors, starts), np.add.reduceat(errors * errors, starts)
    # Each cell that the link leaves free adds one by chance, give or take two standard errors.
    count = len(starts)
    df = max(count - model.estimate.link_df, count / 2)
    ratio = (float(sums @ (sums / (squares + 1e-300))) - math.sqrt(8 * df)) / df
    if ratio <= 1 or model.dependence.labels is None:
        return max(ratio, 1)
    # Dependent rows agree with each other too, and the sandwich already holds that part.
    products = rows[:, alpha != 0] * (model.root_weights * model.residual)[:, None]
    design_effect = model.dependence.variances(products).sum() / (
        np.vdot(products, products) + 1e-300
    )
    return float(max(ratio / max(design_effect, 1), 1))
