"""The nodewise regressions: each column of the score W on the others."""

import math
from typing import NamedTuple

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
    faint: Floats  # the summed importance of the columns that were barely chosen
    hat: Hat  # of the fit
    density: float = 0  # a z score for many omitted columns that matter
    omitted_share: float = 0  # of the residual variance, which they explain

    def update(self, places: Ints, other: "Nodewise") -> None:
        """Take another regression of some nodes, unless it explains them wholly."""
        usable = other.products > 0
        places = places[usable]
        self.residuals[:, places] = other.residuals[:, usable]
        self.products[places] = other.products[usable]
        self.converged[places] = other.converged[usable]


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
    return Nodewise(found[0], found[1], found[2], found[3], Hat(*hat))


def orthogonal_nodewise(
    working: WorkingModel, scores: Floats, nodes: Ints, control: bindings.Control
) -> Nodewise:
    """Least squares on the working model's columns, and on the others that a lasso chooses."""
    model, count = working.model, int(nodes.searchsorted(working.model.problem.p))
    omitted = Omitted(model, scores) if model.solution.leaves_some_out else None
    lam = universal_level(model)
    found = _regress(model, _with_controls(working, scores), nodes, lam, control, omitted)

    density = share = 0.0
    if omitted is not None:
        density, share, linear = omitted.density, omitted.share(), slice(count, None)
        is_crowded = omitted.crowded(nodes[linear], found.residuals[:, linear], found.faint[linear])
        if len(crowded := count + np.flatnonzero(is_crowded & (found.products[linear] > 0))):
            matrix, low = _with_controls(working, model.scores()), min(omitted.low_level(), lam)
            first = found.residuals[:, crowded] / found.products[crowded]
            found.update(crowded, _regress(model, matrix, nodes[crowded], low, control))
            change = found.residuals[:, crowded] / found.products[crowded] - first
            del matrix
            density = max(density, _largest_move(model, change, nodes[crowded]))
    # alpha's equations are weighted by the noise's precision, and have no controls to absorb them.
    if model.problem.p > 1 and (model.levels is not None or working.proxies is not None):
        roots, matrix = 1 if model.levels is None else model.levels[:, None] ** -0.5, model.scores()
        matrix *= roots
        weighted = _regress(model, matrix, nodes[:count], lam, control)
        weighted.residuals[:] *= roots
        found.update(np.arange(count), weighted)
    return found._replace(density=density, omitted_share=share)


def _regress(
    model: Linearization,
    matrix: Floats,
    nodes: Ints,
    lam: float,
    control: bindings.Control,
    omitted: Omitted | None = None,
) -> Nodewise:
    """Columns beyond the score's are controls, which are always fitted."""
    controls = np.arange(model.problem.d, matrix.shape[1], dtype=np.intc)
    support, basis = np.append(model.free_columns, controls), model.dependence.needs_basis
    importance = None if omitted is None else np.append(omitted.importance, 0 * controls)
    found = bindings.regress_nodes(matrix, support, nodes, lam, True, basis, control, importance)
    return Nodewise(found[0], found[1], found[2], found[3], Hat(*found[4:]))


def _largest_move(model: Linearization, change: Floats, nodes: Ints) -> float:
    """The z score of the most that the lower level moved a fitted term.

    Where it found that much bias, still weaker confounders will have left more.
    """
    if not (change := change[:, model.estimate.active[nodes]]).size:
        return 0
    residual = model.root_weights * model.residual
    variance = model.dependence.sandwich_diagonal(change, residual)
    variance = np.maximum(variance, model.noise_variance * np.square(change).sum(axis=0))
    return float(np.max(np.abs(residual @ change) / np.sqrt(variance + 1e-300)))


def _with_controls(working: WorkingModel, scores: Floats) -> Floats:
    if working.proxies is None:
        return scores
    model = working.model
    controls = model.residualize(working.proxies.controls[model.order])
    model.absorb(controls, under_link=True)
    return np.hstack([scores, controls * model.root_weights[:, None]])
