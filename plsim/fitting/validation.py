"""Cross-validation of the penalty level, and of the way of fitting, on linearised problems.

Refitting is best when a few terms stand out, and the lasso's shrinking when many are weak. The
ways are listed from the most cautious, and a later one must win clearly.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from plsim._core import bindings
from plsim.fitting.options import Options
from plsim.fitting.path import at_fixed_pivot
from plsim.fitting.solution import Estimate, PenaltyPath, Solution
from plsim.support.threads import map_threads
from plsim.support.types import Floats, Ints

FOLDS = 10
#: While a shrunken path's best level is among any fold's last two, it goes on to this share.
FURTHER = 0.45
#: But not if its error is clearly over this many times that of another way.
HOPELESS = 1.2
#: Of each solution, as a share of its level.
TOLERANCE = 1e-3


class Way(NamedTuple):
    options: Options
    #: The path's own solution is the result, with all of alpha shrunken. A fixed point would let
    #: the link's slope undo that shrinking.
    is_one_step: bool = False
    is_straight: bool = False  # the path is that of a straight link


class Validated(NamedTuple):
    way: Way
    path: PenaltyPath
    errors: Floats  # of each fold, at the best level


def cross_validate(first: Solution, options: Options, control: bindings.Control) -> Validated:
    """`first` is the refitted choice of EBIC, at which the problem is linearised."""
    order, folds = first.profile().order(), np.empty(first.problem.n, int)
    folds[order] = first.problem.dependence.reordered(order).folds(FOLDS, options.random_state)
    found: list[Validated] = []
    for way in reversed(_ways(first, options)):
        found.insert(0, _validate(first, way, folds, found, control))
    best, *others = found
    for other in others:
        # Only the straight link owes nothing to an index that was sought with the held-out rows.
        if _wins(other.errors, best.errors, 2 if best.way.is_straight else 1):
            best = other
    return best


def _wins(errors: Floats, others: Floats, standard_errors: float) -> bool:
    gains = others - errors
    return bool(gains.mean() > standard_errors * gains.std(ddof=1) / np.sqrt(len(gains)))


def _ways(first: Solution, options: Options) -> list[Way]:
    if options.refit is not None:
        return [Way(options)]
    shrunken = replace(options, penalty=options.penalty or "lasso", refit=False)
    ways = [Way(shrunken, first.problem.p > 1), Way(replace(options, refit=True))]
    may_be_straight = first.problem.p > 1 and first.problem.family.is_linear
    return (
        [Way(shrunken, True, True), *ways]
        if may_be_straight and options.bandwidth == "auto"
        else ways
    )


def _validate(
    first: Solution, way: Way, folds: Ints, rivals: list[Validated], control: bindings.Control
) -> Validated:
    """Score each level by its prediction error on held-out rows."""
    problem, options = first.problem, way.options
    base = replace(first, estimate=first.flat) if way.is_straight else first
    holds_pivot = problem.p == 1 or not (options.refit or way.is_one_step)
    profile, roles = base.profile(), problem.roles.copy()
    (design, response), folds = profile.working_problem(holds_pivot), folds[profile.order()]
    if base.estimate.pivot >= 0 and not way.is_one_step:
        roles[base.estimate.pivot] = bindings.FORCED

    def path_without(fold: int, lowest: float) -> tuple[Floats, Floats, Floats]:
        """Under a rule a path ends at n / log n terms; under a level, only when the rows do."""
        kept = folds != fold
        rest = bindings.ProblemView(design[kept], response[kept], None, problem.scale, roles, 0)
        settings = options.settings()._replace(lam=1.0) if lowest else options.settings()
        lams, _, shrunken, refitted = rest.penalty_path(settings, None, control, lowest, TOLERANCE)
        coef = refitted if options.refit else shrunken
        return lams, shrunken, np.square(response[~kept] - coef @ design[~kept].T).sum(axis=1)

    lowest = 0.0
    while True:
        (lams, coef, _), *parts = map_threads(
            partial(path_without, lowest=lowest), [-1, *np.unique(folds).tolist()], control.workers
        )
        # All paths share one grid of levels; past a fold's ends, its nearest solution stands in.
        errors = np.array(
            [e[np.minimum(np.searchsorted(-own, -1.01 * lams), len(e) - 1)] for own, _, e in parts]
        )
        path = PenaltyPath(lams, errors.sum(axis=0) / problem.n, "cv", coef)
        best = int(np.argmax(lams == path.best_lam))
        has_ended = 0 < lowest < lams[-1] or lams[-1] < 1e-6 or path.size[-1] >= problem.d - 1
        has_turned = lams[best] > 1.3 * max(lams[-1], *(own[-1] for own, _, _ in parts))
        is_beaten = any(_wins(HOPELESS * r.errors, errors[:, best], 2) for r in rivals)
        if options.refit or has_turned or has_ended or is_beaten:
            break
        lowest = FURTHER * lams[-1]
    if not way.is_one_step:
        at_fixed_pivot(coef, first)
    return Validated(way, path, errors[:, best])


def one_step(first: Solution, found: Validated) -> Solution:
    """The path's best solution, with the link fitted to it."""
    problem, lam, before = first.problem, found.path.best_lam, first.estimate
    coef = found.path.coef[np.argmax(found.path.lams == lam)].copy()
    if not coef[: problem.p].any():
        coef[: problem.p] = before.coef[: problem.p]
    step = bindings.WIDEST_STEP if found.way.is_straight else before.grid_step
    active = (coef != 0) | (problem.roles == bindings.FORCED)
    chosen = replace(before, coef=coef, active=active, lam=lam, grid_step=step, saturated=False)
    coef[: problem.p] *= np.sign(coef[replace(first, estimate=chosen).anchor])
    evaluated = problem.view().evaluate(found.way.options.settings(), chosen)
    return replace(first, options=found.way.options, estimate=Estimate(**evaluated))
