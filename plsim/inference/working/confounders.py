"""Omitted columns that follow the index or its columns, and so confound the link or alpha.

The index gladly stands in for such columns, so the sparse fit drops them and the index takes their
effect. Choosing them by how they follow it is the double selection of Belloni, Chernozhukov and
Hansen (2014).
"""

import math

import numpy as np
from scipy.special import ndtri

from plsim import constants
from plsim.fitting.solution import Solution
from plsim.inference.linearization import Linearization
from plsim.inference.working.neighbours import Neighbours
from plsim.inference.working.omitted import STRONG, Omitted
from plsim.support.types import Mask

#: The index's square is capped here, in variances, so that a few rows cannot make a confounder.
LARGEST_SQUARE = 9
#: The chance that some selected index column is taken for crowded though none is.
FALSE_ALARM = 0.1
#: Columns that would lower the log of the noise's variance by more do not go unselected.
LARGEST_GAIN = 1
#: A limit on memory: the numbers in the chosen columns, or in their products with all columns.
MOST_NUMBERS, LEAST_COLUMNS = 1 << 22, 64


def all_confounders(model: Linearization, selected: Solution) -> tuple[int, ...]:
    """Of the index's columns, then of the link, as many as the rows afford."""
    found = exposure_confounders(model, selected) + link_confounders(selected)
    return tuple(dict.fromkeys(found))[: max(_most(selected), 0)]


def link_confounders(fit: Solution) -> tuple[int, ...]:
    """Omitted linear columns that stand out in explaining the index or its square, best first.

    Columns that share a factor are taken together, since a few of them would leave most of it.
    """
    problem, p, most = fit.problem, fit.problem.p, _most(fit)
    if most < 1 or not problem.scale[p:][~fit.estimate.active[p:]].any():
        return ()
    index, shares = problem.Z @ fit.estimate.coef[:p], problem.row_weights / problem.n
    index /= math.sqrt(shares @ np.square(index) + 1e-300)
    square = np.minimum(np.square(index), LARGEST_SQUARE)
    square -= index * (shares * index @ square)
    neighbours, found = Neighbours(fit, np.array([index, square]).T), list[int]()
    neighbours.is_open[:p] = False
    while chosen := neighbours.above(np.abs(neighbours.correlations), fit.universal_level):
        found += chosen
        if len(found) >= most:
            break
        neighbours.fit(chosen)
    return tuple(found[:most])


def exposure_confounders(model: Linearization, selected: Solution) -> tuple[int, ...]:
    """Omitted columns that follow one of the index's fitted columns, best first.

    alpha's nodewise regressions see these only faintly, through the link's slope, and hardly those
    of the pivot. Strong ones are always taken; weak ones, where they seem to crowd a column.
    """
    if not (model.problem.p and model.solution.leaves_some_out):
        return ()
    if "confounders" not in model.findings:
        is_selected, omitted = selected.estimate.active, Omitted.of(model)
        model.findings["confounders"] = _of_exposures(model.solution, is_selected, omitted)
    return tuple(model.findings["confounders"])


def _of_exposures(fit: Solution, is_selected: Mask, omitted: Omitted) -> tuple[int, ...]:
    problem, most = fit.problem, _most(fit)
    if most < 1:
        return ()
    exposures = np.flatnonzero(fit.estimate.active[: problem.p])
    if len(exposures) > (most_held := _most_held(fit)):
        exposures = exposures[np.argsort(-np.abs(fit.estimate.coef[exposures]))[:most_held]]
    neighbours = Neighbours(fit, problem.data.take(exposures))
    # Each exposure is another chance for a column to stand out.
    more_chances = math.sqrt(2 * math.log(len(exposures)) / problem.effective_size)
    level = math.hypot(fit.universal_level, more_chances)
    strong, sizes = neighbours.choose(np.full((len(exposures), 1), level), most)
    faint = ((level < sizes) & (sizes < STRONG * level)) @ omitted.importance[strong]

    selected = is_selected[exposures]
    limit = -ndtri(FALSE_ALARM / max(int(selected.sum()), 1))
    limits = np.where(selected, limit, max(limit, omitted.largest_t))
    is_crowded = omitted.crowding(neighbours.correlations, faint) > limits
    is_crowded |= problem.is_declared[exposures]
    if not is_crowded.any():
        return tuple(strong)
    levels = np.where(is_crowded, omitted.crowded_level(), np.inf)[:, None]
    # Only those that stand out now, since each choice makes the rest look larger.
    neighbours.is_open &= (neighbours.sizes > levels).any(axis=0)
    return (*strong, *neighbours.choose(levels, most - len(strong))[0])


def could_make_the_link(fit: Solution, count: int) -> bool:
    """Whether so many omitted columns could, each at twice what selection asks of a column."""
    problem, estimate = fit.problem, fit.estimate
    price = math.log(problem.effective_size * problem.d**2) / problem.effective_size
    most = min(2 * count * price, LARGEST_GAIN) + estimate.link_df * price
    return bool(count and fit.flat.misfit - estimate.misfit < most)


def _most(fit: Solution) -> int:
    """How many may join the linear columns that are fitted."""
    size = fit.problem.effective_size * fit.informative_share
    most = int(constants.CONFOUNDERS_FREE * size - fit.estimate.active[fit.problem.p :].sum())
    return min(most, _most_held(fit))


def _most_held(fit: Solution) -> int:
    return max(MOST_NUMBERS // max(fit.problem.n, fit.problem.d), LEAST_COLUMNS)
