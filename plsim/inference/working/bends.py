"""Linear columns that follow the index more sharply than the smoother can.

The smoother leaves a little of the link in r, and a like remainder in such a column. The two agree,
so the column's coefficient takes up the link's bias. Regressing the column on fine splines of the
index removes that, but costs time and length, so it is done only where a remainder shows.
"""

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


def fine_knots(model: Linearization) -> int:
    """Twice what the smoother resolves, or more, since that is little if a column hides the link.

    Each knot needs four rows or clusters.
    """
    problem, fit = model.problem, model.estimate
    room = min(problem.free_rows - fit.free_size, problem.dependence.max_df) / 4
    return int(min(max(2 * fit.link_df + 2, 3 * problem.n**0.25), room, MAX_KNOTS))


def bend_controls(model: Linearization, scores: Scores, control: bindings.Control) -> Floats:
    """Splines of the index, which with a straight line make up a link on those knots.

    They are of the fitted index, and a column follows the true one. Where the difference could
    matter, the column's own single-index fit is a control too.
    """
    problem, knots, left = model.problem, fine_knots(model), np.empty(scores.width)
    for run, strip in scores.strips():
        squares = np.einsum("ij,ij->j", strip, strip) / model.weights.sum()
        left[run] = np.where(are_bent(model, strip), squares, np.inf)  # of each one's variance
    # The squared bias, if the column changed by its whole size from one knot to the next.
    turns = np.count_nonzero(model.free_columns < problem.p)
    worst = turns * index_error(model) / (4 * model.index.std() / knots) ** 2
    columns = problem.p + np.flatnonzero(worst / (left[problem.p :] + 1e-300) > NEGLIGIBLE)
    own = fitted_by_index(problem, columns[left[columns].argsort()].tolist(), control).values()
    splines = NaturalSplines.over(model.index, knots).values(model.index)
    return np.column_stack([splines[:, 1:-1], *(fitted[model.order] for fitted in own)])


def are_bent(model: Linearization, scores: Floats) -> Mask:
    """Of scores or their residuals: whether their means over runs of the index imply a bias."""
    problem, runs = model.problem, fine_knots(model)
    if not problem.p or runs < 3:
        return np.zeros(scores.shape[1], bool)
    # Tied rows stay in one run, so that their order does not matter.
    starts = model.index.searchsorted(model.index[np.arange(runs) * problem.n // runs])
    chi_squares = _between_runs(model, scores, starts)
    is_bent = chi_squares > chdtri(runs, constants.BENT_BY_CHANCE / max(problem.d - problem.p, 1))
    if is_bent.any():
        # The squared bias is at most the column's share between runs, times the link's remainder.
        left = _between_runs(model, (model.root_weights * model.residual)[:, None], starts)[0]
        is_bent &= chi_squares / problem.n * max(left, runs) > NEGLIGIBLE
    return is_bent


def _between_runs(model: Linearization, scores: Floats, starts: Ints) -> Floats:
    """A chi-square for each column. A run without a rare column's large values has tiny squares."""
    sums, squares = bindings.run_sums(scores, model.root_weights, starts)
    masses = np.add.reduceat(np.square(model.weights), starts)
    modelled = (masses / masses.sum())[:, None] * squares.sum(axis=0)
    return np.vecdot(sums, sums / np.maximum(squares, modelled + 1e-300), axis=0)
