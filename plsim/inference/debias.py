"""The one-step correction of a fit, with alpha's pivot held fixed.

With z_j the nodewise residual of the score's column j:

    l_j = z_j / (z_j' W_j)        estimate_j = theta_j + l_j' r        m_j = (I - S)' l_j
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import dger

from plsim._core import bindings
from plsim.data.dependence import Hat
from plsim.inference.index.identification import Evidence, link_evidence
from plsim.inference.linearization import Linearization
from plsim.inference.nodewise import Nodewise, regress_nodes
from plsim.inference.request import Request
from plsim.inference.variance import Noise
from plsim.support.types import Floats, Ints, Mask

#: Up to this many index columns, all are corrected whichever terms were asked for.
NARROW_INDEX = 64
OMITTED_CANDIDATES = 8


@dataclass(frozen=True)
class Debiased:
    """Standardised estimates of the columns in `nodes`, which are ascending.

    The error of estimate k is rows[:, k] @ eps, with the rows in the order of the index. The
    errors of the selected index entries are projected onto the sphere's tangent plane.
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
    selected: Ints  # the places in `nodes` of the selected index entries
    omitted: Ints  # and of the unselected ones that could matter to alpha's length
    noise: Noise
    evidence: Evidence


def debias(
    model: Linearization,
    wanted: Ints | None,
    request: Request,
    leverage_exponent: float,
    control: bindings.Control,
) -> Debiased:
    problem, fit = model.problem, model.estimate
    evidence, residual = link_evidence(model), model.root_weights * model.residual
    scores = model.scores()
    control.raise_if_stopped()
    in_norm = _norm_columns(model, scores, residual)
    nodes = _nodes(problem.d, wanted, in_norm)
    nodewise = regress_nodes(model, scores, nodes, request.classic, control)
    del scores

    count, is_active = int(nodes.searchsorted(problem.p)), fit.active[nodes]
    rows, estimable = _approximate_inverse(model, nodewise, nodes)
    _project_on_tangent(rows, fit.coef[nodes[:count]])
    estimate = fit.coef[nodes] + residual @ rows
    rows[:, :count] *= math.sqrt(evidence.optimism)
    control.raise_if_stopped()
    model.trace_to_noise(rows)

    noise = _noise(model, nodewise.hat, request.robust, leverage_exponent)
    variance, df = noise.variances(rows)
    df[~is_active | (variance == 0)] = noise.score_df  # a lone pivot borrows its variance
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
        selected=is_active[:count].nonzero()[0],
        omitted=(in_norm[nodes[:count]] & estimable[:count] & ~is_active[:count]).nonzero()[0],
        noise=noise,
        evidence=evidence,
    )


def _approximate_inverse(
    model: Linearization, nodewise: Nodewise, nodes: Ints
) -> tuple[Floats, Mask]:
    """l_j = z_j / (z_j' W_j), in the residuals' memory, and which nodes can be estimated."""
    rows, estimable = nodewise.residuals, nodewise.products > 1e-18 * model.problem.n
    rows *= estimable / np.where(estimable, nodewise.products, 1)
    estimable |= nodes == model.estimate.pivot
    if len(model.problem.aliased):
        estimable &= ~np.isin(nodes, model.problem.aliased)
    return rows, estimable


def _project_on_tangent(rows: Floats, alpha: Floats) -> None:
    """In place, L (I - alpha alpha') for the leading columns: a unit vector can only turn."""
    if len(alpha):
        padded = np.concatenate([alpha, np.zeros(rows.shape[1] - len(alpha))])
        dger(-1, padded, rows @ padded, a=rows.T, overwrite_a=True)


def _noise(model: Linearization, hat: Hat, robust: bool, exponent: float) -> Noise:
    """The residuals of the sandwich, inflated for the leverage of the smoother and the support."""
    roots = model.root_weights
    constant = roots / math.sqrt(len(roots))
    inflated = model.dependence.inflate(roots * model.residual, hat, exponent, constant) / roots
    return Noise(inflated, model.noise_variance, model.residual_df, robust, model.dependence)


def _nodes(d: int, wanted: Ints | None, in_norm: Mask) -> Ints:
    if wanted is None:
        return np.arange(d, dtype=np.intc)
    return np.union1d(wanted, np.flatnonzero(in_norm)).astype(np.intc)


def _norm_columns(model: Linearization, scores: Floats, residual: Floats) -> Mask:
    """The index columns that alpha's normalisation looks at, whichever terms were asked for."""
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
