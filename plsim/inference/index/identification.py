"""Is there a link at all? Under a constant link every alpha fits equally well."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from plsim import constants
from plsim._core.bindings import PENALIZED
from plsim.data.dependence import MAX_LEVERAGE
from plsim.fitting.solution import Solution
from plsim.inference.joint.adjustment import bonferroni
from plsim.inference.linearization import Linearization

#: alpha is reported only if a constant link is rejected at this level.
LEVEL = 0.05


@dataclass(frozen=True)
class Evidence:
    p_value: float  # against a constant link
    optimism: float  # the factor by which fitted noise overstates the link's sum of squares
    is_confounded: bool = False  # the link was clear until its confounders were fitted

    @property
    def is_identified(self) -> bool:
        return self.p_value <= LEVEL


def link_evidence(model: Linearization, selected: Solution, searched: bool = True) -> Evidence:
    """The weaker of two chi-squared statistics, with a Bonferroni allowance for the search.

    `model` is linearised at the `selected` fit, or next to it. Unless directions were `searched`
    in that fit, the allowance is for the choice of columns alone.
    """
    problem, estimate = model.problem, selected.estimate
    if problem.p == 0:
        return Evidence(1, 1)
    penalized, active = problem.roles[: problem.p] == PENALIZED, estimate.active[: problem.p]
    in_index = int(np.count_nonzero(active))
    ratio = _for_clusters(_likelihood_ratio(selected, in_index), selected)
    statistic = min(ratio, _robust(model))
    statistic, df = max(statistic, 1e-9), max(estimate.link_df + in_index - 2, 1)
    pool, chosen = int(np.count_nonzero(penalized)), int(np.count_nonzero(penalized & active))
    tries = constants.SEARCH_FACTOR if searched else 1
    p_value = bonferroni(tries * float(chdtrc(df, statistic)), pool, chosen)
    noise_share = min(df / statistic, 0.75)
    return Evidence(max(p_value, 1e-300), 1 / (1 - noise_share))


def _likelihood_ratio(solution: Solution, in_index: int) -> float:
    """Against the best model without an index, in which X may stand in for the link."""
    problem, estimate, flat = solution.problem, solution.estimate, solution.flat
    n, size, flat_size = problem.effective_size, estimate.free_size, flat.free_size
    ratio = max(n - estimate.model_df, 1) * (flat.misfit - estimate.refitted_misfit)
    # Linear terms that only one model selected are charged what selection asks of them.
    price = math.log(n) + 2 * math.log(max(1, (problem.d - problem.p) / (flat_size + 1)))
    return ratio - price * (size + 1 - in_index - flat_size)


def _for_clusters(ratio: float, selected: Solution) -> float:
    """As far as the index is shared within clusters, it is the ratio of their few means."""
    problem, fit = selected.problem, selected.estimate
    ratio /= problem.design_effect
    if ratio <= 0 or not selected.shared_index:
        return ratio
    left = problem.dependence.units - fit.link_df - np.count_nonzero(fit.active[: problem.p]) + 1
    df = max(left, 1) / selected.shared_index**2
    return float(df * math.log1p(ratio / df))


def _robust(model: Linearization) -> float:
    """The link's covariance with the data, over a variance that outliers and uneven noise raise.

    The search can give a few outliers a stretch of the index to themselves, where the link absorbs
    them. So in the thinnest windows the link itself counts as noise.
    """
    weights, partial, leverage = model.weights, model.partial_residual, model.smoother_leverage
    n, link = weights.sum(), partial - model.residual
    link -= link @ weights / n
    bound = constants.LINK_CLIP * math.sqrt((link * weights) @ link / n)
    shape = np.minimum(np.maximum(link, -bound), bound) * (1 - leverage)
    shape = weights * (shape - shape @ weights / n)
    noise = model.residual / (1 - np.minimum(leverage + model.absorbed_leverage, MAX_LEVERAGE))
    thin = constants.THIN_WINDOW * model.estimate.link_df / len(link)
    errors, rows = shape * noise, (leverage > thin).nonzero()[0]
    doubts = shape[rows] * link[rows] * (1 - thin / leverage[rows])
    variance = errors @ errors + doubts @ doubts
    if model.dependence.labels is not None:
        variance = max(variance, float(model.dependence.variances(errors)))
    return float((shape @ partial) ** 2 / (variance + 1e-300))
