"""The nodewise regressions: each column of the score W on the others."""

import math
from typing import Any, NamedTuple

import numpy as np

from plsim._core import bindings
from plsim.data.dependence import Hat
from plsim.inference.linearization import Linearization
from plsim.inference.working.model import WorkingModel
from plsim.inference.working.omitted import Omitted
from plsim.support.types import Floats, Ints, Mask


class Nodewise(NamedTuple):
    residuals: Floats  # z_j, a column for each node
    products: Floats  # z_j' W_j; zero where the others explain W_j
    converged: Mask
    hat: Hat  # of the fit
    density: float = 0  # a z score for the omitted columns' joint effect on y


def universal_level(model: Linearization) -> float:
    """sqrt(2 log(d) / n), which a column that is unrelated to the node rarely reaches."""
    problem = model.problem
    # Constant and repeated columns add no chance correlations, so they must not move the level.
    width = problem.d - int(np.count_nonzero(~model.estimate.active[problem.aliased]))
    return math.sqrt(2 * math.log(max(width, 1)) / problem.effective_size)


def classic_nodewise(
    model: Linearization, scores: Floats, nodes: Ints, control: bindings.Control
) -> Nodewise:
    """The plain scaled lasso on every column, at half the universal level."""
    support, lam, basis = model.free_columns, universal_level(model), model.dependence.needs_basis
    hat = bindings.regress_nodes(scores, support, nodes[:0], lam, False, basis, control)[4:]
    found = bindings.regress_nodes(scores, support[:0], nodes, lam / 2, False, False, control)
    return Nodewise(found[0], found[1], found[2], Hat(*hat))


def orthogonal_nodewise(
    working: WorkingModel, scores: Floats, nodes: Ints, control: bindings.Control
) -> Nodewise:
    """Least squares on the working model's columns, and on the others that a lasso chooses."""
    model = working.model
    support, lam = model.free_columns, universal_level(model)
    omitted = Omitted(model, scores) if model.leaves_some_out else None

    def regress(matrix: Floats, support: Ints, nodes: Ints, lam: float, basis: bool = False) -> Any:
        """Columns beyond the score's are controls, which are always fitted."""
        controls = np.arange(model.problem.d, matrix.shape[1], dtype=np.intc)
        padded = (
            None
            if omitted is None
            else np.concatenate([omitted.importance, np.zeros(len(controls))])
        )
        support = np.concatenate([support, controls])
        return bindings.regress_nodes(matrix, support, nodes, lam, True, basis, control, padded)

    residuals, products, converged, faint, *hat = regress(
        _with_controls(working, scores), support, nodes, lam, model.dependence.needs_basis
    )
    count = int(nodes.searchsorted(model.problem.p))
    if omitted is not None:
        is_fitted = model.estimate.active[nodes] & (nodes >= model.problem.p)
        crowded = omitted.crowded(nodes, residuals, faint, is_fitted) & (products > 0)
        if crowded.any():
            matrix = _with_controls(working, model.scores())
            again = regress(matrix, support, nodes[crowded], min(omitted.low_level(), lam))
            # A node that the wider regression explains wholly keeps its first one.
            crowded[crowded] = usable = again[1] > 0
            residuals[:, crowded] = again[0][:, usable]
            products[crowded], converged[crowded] = again[1][usable], again[2][usable]
    # alpha's equations are weighted by the noise's precision, and have no controls to absorb them.
    if model.problem.p > 1 and (model.levels is not None or working.proxies is not None):
        roots = 1 if model.levels is None else model.levels[:, None] ** -0.5
        again = regress(model.scores() * roots, support, nodes[:count], lam)
        residuals[:, :count] = again[0] * roots
        products[:count], converged[:count] = again[1:3]
    density = 0 if omitted is None else omitted.density
    return Nodewise(residuals, products, converged, Hat(*hat), density)


def _with_controls(working: WorkingModel, scores: Floats) -> Floats:
    if working.proxies is None:
        return scores
    model = working.model
    controls = model.residualize(working.proxies.controls[model.order])
    return np.hstack([scores, controls * model.root_weights[:, None]])
