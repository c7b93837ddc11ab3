"""The one-step correction of a fit, with alpha's pivot held fixed.

With z_j the nodewise residual of the score's column j:

    l_j = z_j / (z_j' W_j)        estimate_j = theta_j + l_j' r        m_j = (I - S)' l_j
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import dger

from plsim import constants
from plsim._core import bindings
from plsim.inference.attenuation import Attenuation, attenuation
from plsim.inference.index.misfit import LEAST_SPARE, find_cells, lack_of_fit
from plsim.inference.linearization import Linearization
from plsim.inference.nodewise import Nodewise, classic_nodewise, orthogonal_nodewise
from plsim.inference.request import Request
from plsim.inference.variance import Noise
from plsim.inference.working.model import WorkingModel
from plsim.support.types import Floats, Ints, Mask

#: Up to this many index columns, all are corrected if any is asked for.
NARROW_INDEX = 64
OMITTED_CANDIDATES = 8


@dataclass(frozen=True)
class Debiased:
    """Standardised estimates of the columns in `nodes`, which are ascending.

    The error of estimate k is rows[:, k] @ eps, with the rows in the order of the index. The
    errors of the fitted index entries are projected onto the sphere's tangent plane.
    """

    model: Linearization
    nodes: Ints
    index_count: int  # how many of the nodes belong to the index
    estimate: Floats
    rows: Floats
    variance: Floats
    df: Floats
    estimable: Mask
    converged: Mask
    free_index: Ints  # the places in `nodes` of the index entries that the model fits
    omitted: Ints  # and of the other ones that could matter to alpha's length
    noise: Noise
    widening: float  # the factor that alpha's variances include; see `_widening`
    spare_cells: float  # values of the index that are left to test the link
    density: float  # a z score for many omitted columns that matter
    attenuation: Attenuation  # of log odds, by those columns

    @property
    def fits_every_cell(self) -> bool:
        """Whether the link can follow the index's few values so closely that alpha may turn."""
        if self.spare_cells < LEAST_SPARE:
            return True
        lost = self.nodes[self.free_index[~self.estimable[self.free_index]]]
        return len(lost) > 0 and not np.isin(lost, self.model.problem.aliased).all()


def debias(
    working: WorkingModel, wanted: Ints | None, request: Request, control: bindings.Control
) -> Debiased:
    model = working.model
    problem, fit, residual = model.problem, model.estimate, model.root_weights * model.residual
    scores = model.scores()
    control.raise_if_stopped()
    in_norm = np.zeros(problem.p, bool)
    if wanted is None or wanted.min(initial=problem.p) < problem.p:
        in_norm = _norm_columns(model, scores.held, residual)
    nodes = _nodes(working, wanted, in_norm, request)
    if request.classic:
        nodewise = classic_nodewise(model, scores, nodes, control)
    else:
        nodewise = orthogonal_nodewise(working, scores, nodes, control)
    del scores

    count, is_active = int(nodes.searchsorted(problem.p)), fit.active[nodes]
    rows, estimable = _approximate_inverse(model, nodewise, nodes)
    _project_on_tangent(rows, fit.coef[nodes[:count]])
    estimate = fit.coef[nodes] + residual @ rows
    if model.is_one_step and count:
        _keep_index_variance(estimate, model, is_active[:count].nonzero()[0], nodes)
    control.raise_if_stopped()
    model.trace_to_noise(rows)

    noise = model.noise(nodewise.hat, request.robust)
    variance, df = noise.variances(rows)
    df[~is_active | (variance == 0)] = noise.score_df  # a lone pivot borrows its variance
    squared_angle = float(variance[:count] @ (is_active & estimable)[:count])
    widening = 1 if request.classic else _widening(model, squared_angle)
    factor, spare = widening, math.inf
    if count > 1 and not request.classic:
        cells = find_cells(model, working.selected)
        moves = np.square(estimate - fit.coef[nodes])[:count] / (variance[:count] + 1e-300)
        misfit = lack_of_fit(model, cells, rows[:, :count], is_active[:count], moves)
        factor, df[:count] = factor * misfit.factor, misfit.blended_df(df[:count])
        spare = cells.spare
    variance[:count] *= factor
    bindings.scale_columns(rows, np.full(count, math.sqrt(factor)))
    return Debiased(
        model=model,
        nodes=nodes,
        index_count=count,
        estimate=estimate,
        rows=rows,
        variance=variance,
        df=df,
        estimable=estimable,
        converged=nodewise.converged,
        free_index=is_active[:count].nonzero()[0],
        omitted=(in_norm[nodes[:count]] & estimable[:count] & ~is_active[:count]).nonzero()[0],
        noise=noise,
        widening=widening,
        spare_cells=spare,
        density=nodewise.density,
        attenuation=attenuation(model, nodewise.omitted_share),
    )


def _approximate_inverse(
    model: Linearization, nodewise: Nodewise, nodes: Ints
) -> tuple[Floats, Mask]:
    """l_j = z_j / (z_j' W_j), in the residuals' memory, and which nodes can be estimated."""
    rows, estimable = nodewise.residuals, nodewise.products > 1e-18 * model.problem.n
    bindings.scale_columns(rows, estimable / np.maximum(nodewise.products, 1e-300))
    estimable |= nodes == model.estimate.pivot
    if len(model.problem.aliased):
        estimable &= ~np.isin(nodes, model.problem.aliased)
    return rows, estimable


def _project_on_tangent(rows: Floats, alpha: Floats) -> None:
    """In place, L (I - alpha alpha') for the leading columns: a unit vector can only turn."""
    if len(alpha):
        padded = np.zeros(rows.shape[1])
        padded[: len(alpha)] = alpha
        dger(-1, padded, rows @ padded, a=rows.T, overwrite_a=True)


def _keep_index_variance(estimate: Floats, model: Linearization, free: Ints, nodes: Ints) -> None:
    """In place. A short step may stretch the index as it likes, but a long one misses alpha."""
    alpha = model.estimate.coef[nodes[free]]
    estimate[free] -= alpha * (model.stretch @ (estimate[free] - alpha))


def _widening(model: Linearization, squared_angle: float) -> float:
    """The factor on alpha's variances for what the linearisation leaves out.

    That matters once alpha's expected squared error is large, or its weights are estimated.
    """
    if model.levels is not None:
        return constants.MOST_WIDENING
    return min(1 + (squared_angle / constants.VAGUE) ** 2, constants.MOST_WIDENING)


def _nodes(working: WorkingModel, wanted: Ints | None, in_norm: Mask, request: Request) -> Ints:
    """The wanted columns, and those that their intervals depend on."""
    problem = working.model.problem
    if wanted is None:
        return np.arange(problem.d, dtype=np.intc)
    is_node = np.zeros(problem.d, bool)
    is_node[: problem.p], is_node[wanted] = in_norm, True
    if is_node[problem.p :].any() and not request.classic:
        is_node |= working.passes_on_bias
    return is_node.nonzero()[0].astype(np.intc)


def _norm_columns(model: Linearization, scores: Floats, residual: Floats) -> Mask:
    """The index columns that alpha's normalisation looks at, whichever of them were asked for."""
    problem, p = model.problem, model.problem.p
    if p <= max(NARROW_INDEX, problem.n // 10):
        return np.ones(p, bool)
    needed = model.estimate.active[:p].copy()
    squares = np.einsum("ij,ij->j", scores[:, :p], scores[:, :p]) + 1e-300
    reach = np.abs(residual @ scores[:, :p]) + np.sqrt(model.estimate.mean_square * squares)
    reach *= (~needed & (problem.scale[:p] > 0)) / squares
    for size in (reach, reach / np.where(reach > 0, problem.scale[:p], 1)):
        needed[np.argsort(-size)[:OMITTED_CANDIDATES]] = True
    return needed
