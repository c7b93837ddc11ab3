"""Linear columns that follow the index, and so confound the link.

The index gladly stands in for such columns, so the sparse fit drops them and the link takes their
effect. Each coefficient has its nodewise regression against that. The link has this choice of
columns, which is the double selection of Belloni, Chernozhukov and Hansen (2014).
"""

import math

import numpy as np

from plsim import constants
from plsim.data.columns import Columns
from plsim.fitting.solution import Solution
from plsim.inference.linearization import Linearization
from plsim.inference.variance import orthonormalize
from plsim.inference.working.room import informative_share
from plsim.support.types import Floats, Mask

#: The index's square is capped here, in variances, so that a few rows cannot make a confounder.
LARGEST_SQUARE = 9


def link_confounders(fit: Solution) -> tuple[int, ...]:
    """Omitted linear columns that stand out in explaining the index or its square, best first.

    Columns that share a factor are taken together, since a few of them would leave most of it.
    """
    problem, p, is_fitted = fit.problem, fit.problem.p, fit.estimate.active.copy()
    size = problem.effective_size * informative_share(fit)
    most = int(constants.CONFOUNDERS_FREE * size) - np.count_nonzero(is_fitted[p:])
    if most < 1 or not problem.scale[p:][~is_fitted[p:]].any():
        return ()
    found = list[int]()
    index = problem.Z @ fit.estimate.coef[:p]
    squares = np.square(index)
    squares /= problem.row_weights @ squares / problem.n + 1e-300
    columns, shapes = _within_effects(fit, np.array([index, np.minimum(squares, LARGEST_SQUARE)]).T)
    while len(found) < most:
        cosines = _partial_cosines(columns, shapes, is_fitted, fit)
        chosen = np.flatnonzero(cosines > fit.universal_level)
        if not len(chosen):
            break
        found += chosen[np.argsort(-cosines[chosen])][: most - len(found)].tolist()
        is_fitted[found] = True
    return tuple(found)


def could_make_the_link(fit: Solution) -> bool:
    """Whether the omitted linear columns could, each at twice what selection asks of a column."""
    problem, estimate = fit.problem, fit.estimate
    count = problem.d - problem.p - np.count_nonzero(estimate.active[problem.p :])
    price = math.log(problem.effective_size * problem.d**2)
    gain = problem.effective_size * (fit.flat.misfit - estimate.misfit)
    return bool(gain < price * (2 * count + estimate.link_df))


def _within_effects(fit: Solution, shapes: Floats) -> tuple[Columns, Floats]:
    """The columns and the index's shapes, less any fixed effects."""
    problem = fit.problem
    if problem.absorbed is None:
        return problem.data, shapes
    model = Linearization(fit)
    both = np.hstack([shapes, problem.data.dense])[model.order]
    model.absorb(both, under_link=False)
    shapes, columns = np.hsplit(model.in_data_order(both), [shapes.shape[1]])
    return Columns.of(columns.copy(), problem.weights), shapes


def _partial_cosines(columns: Columns, shapes: Floats, is_fitted: Mask, fit: Solution) -> Floats:
    """Each linear column's largest with a shape, beside the fitted ones and the shapes before."""
    n, p, roots = fit.problem.n, fit.problem.p, np.sqrt(fit.problem.row_weights)
    fitted = np.column_stack([np.ones(n), columns.take(p + np.flatnonzero(is_fitted[p:]))])
    vectors = list(orthonormalize(fitted * roots[:, None])[0].T)
    count = len(vectors)
    for shape in shapes.T * roots:
        basis = np.array(vectors)
        left = shape - (basis @ shape) @ basis
        vectors.append(left / math.sqrt(left @ left + 1e-12 * n))
    squares = np.square(columns.products(np.array(vectors) * roots))
    rest = n - squares[:count].sum(axis=0)
    rest[:p] = rest[is_fitted] = 0
    return np.sqrt(squares[count:].max(axis=0) / np.where(rest > 1e-9 * n, rest, np.inf))
