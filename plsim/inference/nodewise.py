"""The nodewise regressions: each column of the score W on the others."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dger

from plsim._core import bindings
from plsim.data.dependence import Hat
from plsim.inference.linearization import Linearization
from plsim.inference.scores import Scores
from plsim.inference.working.adjusted import slope_beside
from plsim.inference.working.bends import bend_controls, bent_nodes
from plsim.inference.working.confounders import exposure_confounders
from plsim.inference.working.model import WorkingModel
from plsim.inference.working.omitted import STRONG, Omitted, Share
from plsim.support.types import Floats, Ints, Mask

#: A regression leaves less than this product with the columns that it chose.
ROUNDING = 1e-9
ROWS = 4096


class Nodewise(NamedTuple):
    residuals: Floats  # z_j, a column for each node
    products: Floats  # z_j' W_j; zero where the others explain W_j
    converged: Mask
    faint: Floats  # the summed importance of the columns that were barely chosen
    hat: Hat  # of the fit
    density: float = 0  # a z score for many omitted columns that matter
    omitted_share: Share = Share()  # that they explain

    def update(self, places: Ints, other: Nodewise) -> None:
        """Take another regression of some nodes, unless it explains them wholly."""
        usable = other.products > 0
        places = places[usable]
        for first in range(0, len(self.residuals), ROWS):  # a tall copy would fall out of the cache
            rows = slice(first, first + ROWS)
            self.residuals[rows, places] = other.residuals[rows, usable]
        self.products[places] = other.products[usable]
        self.converged[places] = other.converged[usable]


def classic_nodewise(
    model: Linearization, scores: Scores, nodes: Ints, control: bindings.Control
) -> Nodewise:
    """The plain scaled lasso on every column, at half the universal level."""
    support, basis = model.free_columns, model.dependence.needs_basis
    matrix, lam = scores.matrix(), model.solution.universal_level
    hat = bindings.Regressor(matrix, support).regress(nodes[:0], lam, False, basis, control)[4:]
    found = bindings.Regressor(matrix, support[:0]).regress(nodes, lam / 2, False, False, control)
    return Nodewise(found[0], found[1], found[2], found[3], Hat(*hat))


def orthogonal_nodewise(
    working: WorkingModel, scores: Scores, nodes: Ints, control: bindings.Control
) -> Nodewise:
    """Least squares on the working model's columns, and on the others that a lasso chooses."""
    model, count = working.model, int(nodes.searchsorted(working.model.problem.p))
    levels = np.full(len(nodes), model.solution.universal_level)
    if model.solution.leaves_some_out:
        omitted = Omitted.of(model, scores)
        found, levels = _beside_omitted(working, scores, omitted, nodes, control)
    else:
        found = _Regressions(model, _with_controls(working, scores), control).run(nodes, levels)
    confounders = exposure_confounders(model, working.selected)
    # Beside the index's column that they follow, its confounders follow each other.
    if confounders and len(again := count + np.flatnonzero(np.isin(nodes[count:], confounders))):
        regressions = _Regressions(model, _with_controls(working, scores), control, confounders)
        found.update(again, regressions.run(nodes[again], levels[again]))
    for axes, bent in bent_nodes(model, nodes, found.residuals):
        scores = model.scores()
        controls = [bend_controls(model, axis, scores, control) for axis in axes]
        scores = _with_controls(working, scores, *controls)
        finer = _Regressions(model, scores, control, confounders).run(nodes[bent], levels[bent])
        found.update(bent, finer)
        found.products[bent] = finer.products  # zero, if the column could be a part of the curve
    # alpha's equations are weighted by the noise's precision, and have confounders for controls.
    if count > 1 and (confounders or model.levels is not None or working.proxies is not None):
        scores = model.scores(slope_beside(model, confounders, control))
        roots = np.ones(model.problem.n) if model.levels is None else model.levels**-0.5
        scores.scale_rows(roots)
        own = _Regressions(model, scores, control, confounders).run(nodes[:count], levels[:count])
        own.residuals[:] *= roots[:, None]
        found.update(np.arange(count), own)
    return found


def _beside_omitted(
    working: WorkingModel, scores: Scores, omitted: Omitted, nodes: Ints, control: bindings.Control
) -> tuple[Nodewise, Floats]:
    """The terms that omitted columns may crowd are regressed again, at a lower level.

    Also returns each node's level. The index's fitted columns have `exposure_confounders` instead.
    """
    model, lam = working.model, working.model.solution.universal_level
    regressions = _Regressions(model, _with_controls(working, scores), control)
    found = regressions.run(nodes, lam, omitted.importance)
    found = found._replace(density=omitted.density, omitted_share=omitted.share())
    is_open = (nodes >= model.problem.p) | ~model.estimate.active[nodes]
    is_notable, is_crowded = omitted.crowded(scores, nodes, found.residuals, found.faint, is_open)
    # Weak confounders often escape that test, so a declared treatment does not wait for it.
    is_crowded |= model.problem.is_declared[nodes] & is_open
    lower = np.where(is_notable, omitted.wary_level(), lam)
    levels = np.minimum(np.where(is_crowded, omitted.crowded_level(), lower), lam)
    again = np.flatnonzero((levels < lam) & (found.products > 0))
    if not len(again):
        return found, levels
    first = found.residuals[:, again] / found.products[again]
    found.update(again, regressions.run(nodes[again], levels[again], omitted.importance))
    change = found.residuals[:, again] / found.products[again] - first
    is_source = working.passes_on_bias[nodes]
    if len(sources := again[(is_crowded & is_source)[again]]):
        plain = regressions.run(nodes[sources], STRONG * lam, omitted.importance)
        is_heir = ~(is_crowded | is_source) & (nodes >= model.problem.p) & (found.products > 0)
        final = found.residuals[:, sources] / found.products[sources]
        cures = final - plain.residuals / np.where(plain.products > 0, plain.products, np.inf)
        _pass_on(found, final, cures, is_heir, scores, nodes)
    is_judged = (is_crowded & model.estimate.active[nodes])[again]
    density = max(found.density, _largest_move(model, change[:, is_judged]))
    return found._replace(density=density), levels


def _pass_on(
    found: Nodewise, final: Floats, cures: Floats, is_heir: Mask, scores: Scores, nodes: Ints
) -> None:
    """A node that is adjusted for a crowded term inherits its confounders, so it gets its cure too.

    A cure is what the weak neighbours changed in that term's `final` l. Node j adds the multiple of
    it that leaves z_j the least sum of squared products with those neighbours, itself excepted.
    """
    products, on_chosen = np.empty((2, cures.shape[1], scores.width))
    images = np.zeros_like(cures)
    for run, strip in scores.strips():
        products[:, run] = cures.T @ strip
        on_chosen[:, run] = products[:, run] * (np.abs(final.T @ strip) < ROUNDING)
        images += strip @ on_chosen[:, run].T
    # One at a time, since several cures may remove the same bias.
    for cure, image, product, chosen in zip(cures.T, images.T, products, on_chosen, strict=True):
        own, total = chosen[nodes], chosen @ chosen
        pull, rest = image @ found.residuals - own * found.products, total - own * own
        # A node that makes up most of a cure would be left with little of its own column.
        is_safe = is_heir & (rest > total / 2 + ROUNDING**2)
        multiples = -pull * is_safe / np.where(is_safe, rest, 1)
        growth = multiples * product[nodes]
        multiples *= (is_safe := np.abs(growth) < found.products / 2)
        found.products[:] += growth * is_safe
        dger(1, multiples, cure, a=found.residuals.T, overwrite_a=True)


class _Regressions:
    """Columns beyond the score's are controls, which are always fitted, as are `also`."""

    def __init__(
        self,
        model: Linearization,
        scores: Scores,
        control: bindings.Control,
        also: tuple[int, ...] = (),
    ) -> None:
        self._controls = np.arange(model.problem.d, scores.width, dtype=np.intc)
        support = np.concatenate([model.free_columns, np.array(also, np.intc), self._controls])
        self._core, self._control = bindings.Regressor(scores.matrix(), support), control
        self._needs_basis = model.dependence.needs_basis

    def run(self, nodes: Ints, lam: Floats | float, importance: Floats | None = None) -> Nodewise:
        """Without the columns' `importance`, no run may follow, and the score is overwritten."""
        if importance is not None and len(self._controls):
            importance = np.append(importance, 0 * self._controls)
        found = self._core.regress(
            nodes, lam, True, self._needs_basis, self._control, importance, importance is None
        )
        return Nodewise(found[0], found[1], found[2], found[3], Hat(*found[4:]))


def _largest_move(model: Linearization, change: Floats) -> float:
    """The z score of the most that the lower level moved a fitted term.

    Where it found that much bias, still weaker confounders will have left more.
    """
    if not change.size:
        return 0
    residual = model.root_weights * model.residual
    squares, variance = model.dependence.squares_and_sandwich(change, residual)
    variance = np.maximum(variance, model.noise_variance * squares)
    return float(np.max(np.abs(residual @ change) / np.sqrt(variance + 1e-300)))


def _with_controls(working: WorkingModel, scores: Scores, *more: Floats) -> Scores:
    """Followed by those of any proxies, and by more whose rows are in the order of the index."""
    model, proxies = working.model, working.proxies
    parts = [*more] if proxies is None else [*more, proxies.controls[model.order]]
    return scores.followed_by(model.scores_of(np.hstack(parts))) if parts else scores
