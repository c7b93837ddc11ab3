"""The nodewise regressions: each column of the score W on the others."""

import math
from typing import NamedTuple

import numpy as np

from plsim._core import bindings
from plsim.data.dependence import Hat
from plsim.inference.linearization import Linearization
from plsim.support.types import Floats, Ints, Mask

#: Linear terms often have many weak confounders, so their nodewise regressions admit a few more.
LINEAR_LEVEL = 0.92


class Nodewise(NamedTuple):
    residuals: Floats  # z_j, a column for each node
    products: Floats  # z_j' W_j; zero where the others explain W_j
    converged: Mask
    hat: Hat  # of the fit


def universal_level(model: Linearization) -> float:
    """sqrt(2 log(d) / n), which a column that is unrelated to the node rarely reaches."""
    problem = model.problem
    # Constant and repeated columns add no chance correlations, so they must not move the level.
    width = problem.d - int(np.count_nonzero(~model.estimate.active[problem.aliased]))
    return math.sqrt(2 * math.log(max(width, 1)) / problem.effective_size)


def regress_nodes(
    model: Linearization, scores: Floats, nodes: Ints, classic: bool, control: bindings.Control
) -> Nodewise:
    """By the scaled lasso, refitted, with the fit's columns unpenalised. `scores` is overwritten.

    The classic regressions penalise every column, at half the level, and are not refitted.
    """
    support = model.estimate.active.nonzero()[0].astype(np.intc)
    support = support[support != model.estimate.pivot]
    lam, basis = universal_level(model), model.dependence.needs_basis
    if classic:
        hat = bindings.regress_nodes(scores, support, nodes[:0], lam, False, basis, control)[3:]
        found = bindings.regress_nodes(scores, support[:0], nodes, lam / 2, False, False, control)
    else:
        lams = np.where(nodes < model.problem.p, lam, LINEAR_LEVEL * lam)
        found = bindings.regress_nodes(scores, support, nodes, lams, True, basis, control)
        hat = found[3:]
    return Nodewise(found[0], found[1], found[2], Hat(model.smoother_leverage, *hat))
