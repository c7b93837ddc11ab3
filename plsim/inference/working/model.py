"""The working model: the largest that the rows afford.

The sparse fit answers "which terms stand out?". Terms that are too weak for it still confound the
others, so inference frees as many as it can, and leaves only the rest to the nodewise lasso.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plsim._core import bindings
from plsim.fitting.options import Options
from plsim.fitting.solution import Estimate, Solution
from plsim.fitting.solve import run_core, solve
from plsim.inference.index.identification import Evidence, beside_confounders, link_evidence
from plsim.inference.linearization import Linearization
from plsim.inference.working.confounders import could_make_the_link, link_confounders
from plsim.inference.working.noise_level import relative_variance
from plsim.inference.working.omitted import Omitted
from plsim.inference.working.proxies import Proxies, find_proxies
from plsim.inference.working.room import afforded, room, usable_columns
from plsim.support.types import Floats, Mask

Z_95 = 1.645
#: Limits on cost. Proxies are not sought once a constant link has a p-value below the first, and
#: the index is sought again only if the freed columns leave less than this share of the noise.
CLEAR_LINK, SEARCH_AGAIN = 1e-8, 0.8
#: The reweighting ends once a pass turns alpha by less than this many radians.
SETTLED, MAX_REWEIGHTINGS = 0.01, 10


@dataclass(frozen=True)
class WorkingModel:
    model: Linearization
    selected: Solution  # the sparse fit by EBIC that it grew from
    evidence: Evidence  # for a link, in that fit
    is_saturated: bool = False  # the selection filled its cap, and some columns are left out
    proxies: Proxies | None = None
    confounders: tuple[int, ...] = ()  # of the link; see `link_model`

    @cached_property
    def passes_on_bias(self) -> Mask:
        """The selected linear terms, if omitted columns can bias them and so their neighbours."""
        mask = self.selected.estimate.active & self.model.solution.leaves_some_out
        mask[: self.model.problem.p] = mask[self.model.problem.shown :] = False
        return mask


def as_fitted(solution: Solution) -> WorkingModel:
    """The classic correction starts from the sparse fit itself."""
    model = Linearization(solution)
    return WorkingModel(model, solution, link_evidence(model, solution))


def working_model(solution: Solution, control: bindings.Control) -> WorkingModel:
    selected, fit = enlarge(_select_by_ebic(solution, control), control)
    is_saturated = selected.estimate.saturated and fit.leaves_some_out
    if not solution.problem.p:
        return replace(as_fitted(fit), is_saturated=is_saturated)
    # Over very many rows, freeing the other columns changes the link and the residuals too little.
    is_alike = fit is selected or fit.estimate is selected.widest
    model = Linearization(fit if is_alike else selected, guarded=True)
    evidence, levels = link_evidence(model, selected), relative_variance(model)
    is_faint = evidence.p_value > CLEAR_LINK and solution.problem.p > 1
    may_matter = fit.leaves_some_out or could_make_the_link(selected)
    if confounders := link_confounders(selected) if may_matter else ():
        evidence = beside_confounders(evidence, _beside(selected, confounders, control))
    if levels is not None and solution.problem.p > 1:
        fit, levels = _reweighted(fit, levels, control)
    if levels is not None or not is_alike:
        model = Linearization(fit, levels, guarded=True)
    # By the indices' correlation, since near copies in Z can swap their coefficients.
    if model.index_products @ solution.estimate.coef[: solution.problem.p] < 0:
        model = Linearization(_mirrored(fit), levels, guarded=True)
    proxies = find_proxies(selected, control) if is_faint else None
    return WorkingModel(model, selected, evidence, is_saturated, proxies, confounders)


def link_model(working: WorkingModel, control: bindings.Control) -> WorkingModel:
    """With the link's confounders free too, for its bands and effects.

    The coefficients have their nodewise regressions instead, which cost them less length.
    """
    model = working.model
    if (fit := with_confounders(model.solution, working.confounders, control)) is model.solution:
        return working
    levels = None if model.levels is None else model.in_data_order(model.levels)
    if levels is not None and fit.problem.p > 1:
        fit, levels = _reweighted(fit, levels, control)
    if fit.estimate.coef[: fit.problem.p] @ model.index_products < 0:
        fit = _mirrored(fit)
    return replace(working, model=Linearization(fit, levels, guarded=True))


def _select_by_ebic(solution: Solution, control: bindings.Control) -> Solution:
    """Other rules let in noise or leave out signal, and must not decide what is covered."""
    options = solution.options
    if options.lam == 0 or (options.lam == Options.lam and options.refits):
        return solution
    if solution.before_validation is not None:
        return solution.before_validation
    return solve(solution.problem, replace(options, lam=Options.lam, refit=True), control)


def enlarge(selected: Solution, control: bindings.Control) -> tuple[Solution, Solution]:
    """The selection, made again if need be, and least squares on all that the rows afford."""
    problem, usable = selected.problem, usable_columns(selected)
    free = usable if selected.options.lam == 0 else afforded(selected, usable)
    fit = _refit(selected, free, control)
    if np.count_nonzero(free) < np.count_nonzero(usable) <= room(selected):
        model = Linearization(fit)
        if Omitted(model, model.scores()).density > Z_95:
            fit = _refit(fit, free := usable, control)
    if problem.p and _noise_variance(fit) < SEARCH_AGAIN * _noise_variance(selected):
        selected = _search_again(selected, free, control)
        fit = _refit(selected, free | selected.estimate.active, control)
    return selected, fit


def with_confounders(
    fit: Solution, confounders: tuple[int, ...], control: bindings.Control
) -> Solution:
    """Refitted with as many of them as there is room for."""
    free = fit.estimate.active.copy()
    if more := [column for column in confounders if not free[column]]:
        free[more[: max(int(room(fit) - free.sum()), 0)]] = True
    return _refit(fit, free, control)


def _beside(
    selected: Solution, confounders: tuple[int, ...], control: bindings.Control
) -> Solution:
    """The selected fit and its rival without an index, each with the confounders too."""
    flat = with_confounders(
        replace(selected, estimate=selected.flat, widest=None), confounders, control
    )
    return replace(with_confounders(selected, confounders, control), flat=flat.estimate)


def _refit(solution: Solution, free: Mask, control: bindings.Control) -> Solution:
    if np.array_equal(free, solution.estimate.active):
        return solution
    if solution.widest is not None and free.all():
        return replace(solution, estimate=solution.widest)
    start = replace(solution.estimate, active=free)
    refitted = solution.problem.view().refit(solution.options.settings(), start, control)
    return replace(solution, estimate=Estimate(**refitted))


def _reweighted(
    fit: Solution, levels: Floats, control: bindings.Control
) -> tuple[Solution, Floats]:
    """Weighted least squares, in which the noisiest rows cannot steer alpha.

    The weights are a function of the index, so the two are found in turn until alpha stays.
    """
    problem, settings = fit.problem, fit.options.settings()
    for _ in range(MAX_REWEIGHTINGS):
        weights = (1 if problem.weights is None else problem.weights) / levels
        bindings.normalize_weights(weights)
        refitted = replace(problem, weights=weights).view().refit(settings, fit.estimate, control)
        turn = refitted["coef"][: problem.p] - fit.estimate.coef[: problem.p]
        fit = replace(fit, estimate=Estimate(**refitted))
        if turn @ turn < SETTLED**2:
            break
        if (next_levels := relative_variance(Linearization(fit))) is None:
            break
        levels = next_levels
    return fit, levels


def _noise_variance(solution: Solution) -> float:
    estimate = solution.estimate
    return estimate.mean_square / max(solution.problem.free_rows - estimate.model_df, 1)


def _search_again(solution: Solution, free: Mask, control: bindings.Control) -> Solution:
    """The freed linear columns held much of the noise under which the index was sought."""
    problem, options, roles = solution.problem, solution.options, solution.problem.roles.copy()
    roles[problem.p :][free[problem.p :]] = bindings.FORCED
    start = None if options.start is None else solution.coef[: problem.p]
    found = run_core(replace(problem, roles=roles), options, options.settings(), start, -1, control)
    return replace(found, problem=problem)


def _mirrored(fit: Solution) -> Solution:
    coef = fit.estimate.coef.copy()
    coef[: fit.problem.p] *= -1
    return replace(fit, estimate=replace(fit.estimate, coef=coef))
