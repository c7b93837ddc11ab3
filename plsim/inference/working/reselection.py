"""What choosing the columns adds to the error at new rows.

Columns that were chosen by chance, or as stand-ins for others, fit the present rows too well and
new ones badly. No formula at the chosen model shows that, so the choice is made again without each
fold of rows. It is compared there with the present columns, refitted without the same fold.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plsim._core import bindings
from plsim.fitting.solution import Solution
from plsim.fitting.solve import run_core
from plsim.inference.working.model import WorkingModel, enlarge
from plsim.inference.working.refits import polished, refit_with
from plsim.support.threads import map_threads
from plsim.support.types import Floats, Ints, Mask

FOLDS = 10
#: If this many folds all choose the present columns again, the rest are not tried.
FIRST_FOLDS = 4
#: Held-out rows keep this share of their weight, so that the data need not be copied.
TRACE = 1e-6
#: A row counts with at most this quantile of the errors, since an interval may miss the worst.
CLIP = 0.975


class Reselection(NamedTuple):
    """Variances on the standardised predictor."""

    optimism: float = 0  # how far the present columns understate the error at a new row
    link: float = 0  # how far the link's value at a row moves with the choice


def reselection(working: WorkingModel, control: bindings.Control) -> Reselection:
    model = working.model
    if not model.solution.leaves_some_out:
        return Reselection()
    folds = np.empty(model.problem.n, int)
    folds[model.order] = model.dependence.folds(FOLDS, model.solution.options.random_state)
    # The predictor and the link at each row: of the columns chosen anew, then of the present ones.
    fitted = _fitted(model.solution)
    held_out = np.tile(fitted, (2, 1, 1))

    def differs(fold: Ints) -> bool:
        rows = folds == fold
        fits = _fits_without(working, rows, control)
        for own, fit in zip(held_out, fits, strict=False):
            own[:, rows] = _fitted(fit)[:, rows]
        return bool(fits)

    first, rest = np.split(np.unique(folds), [FIRST_FOLDS])
    if not any(map_threads(differs, list(first), control.workers)):
        return Reselection()
    map_threads(differs, list(rest), control.workers)
    shares = model.in_data_order(model.weights) / model.weights.sum()
    response = fitted[0] + model.in_data_order(model.residual)
    anew, present = _clipped_mean_squares(response - held_out[:, 0], shares)
    moves = _clipped_mean_squares(held_out[:1, 1] - held_out[1:, 1], shares)[0]
    return Reselection(max(anew - present, 0), moves)


def _fits_without(working: WorkingModel, rows: Mask, control: bindings.Control) -> list[Solution]:
    """The working model chosen anew, and that on the present columns; none if they are the same."""
    present, selected = working.model.solution, working.selected
    weights = present.problem.row_weights * np.where(rows, TRACE, 1)
    bindings.normalize_weights(weights)
    problem, settings = replace(present.problem, weights=weights), selected.options.settings()
    start = selected.coef[: problem.p] if problem.p else None
    found = run_core(problem, selected.options, settings, start, -1, control)
    # The confounders were not chosen for fitting y, so they stay.
    anew = refit_with(enlarge(found, control)[1], working.freed, control)
    if np.array_equal(anew.estimate.active, present.estimate.active):
        return []
    return [anew, polished(replace(present, problem=problem), control)]


def _fitted(fit: Solution) -> Floats:
    """The predictor and the link's part of it, in the order of the data."""
    profile, problem = fit.profile(), fit.problem
    order, residual = profile.order(), profile.residual()
    found = np.empty((2, problem.n))
    found[0, order], found[1, order] = -residual, profile.partial_residual() - residual
    if problem.family.is_linear:
        found[0] += problem.y
    else:
        found[0] = profile.state()[-2 * problem.n :][: problem.n]
    return found


def _clipped_mean_squares(errors: Floats, shares: Floats) -> list[float]:
    parts = np.square(errors) * shares
    return np.minimum(parts, np.quantile(parts[0], CLIP)).sum(axis=1).tolist()
