"""The working model: the largest that the rows afford.

The sparse fit answers "which terms stand out?". Terms that are too weak for it still confound the
others, so inference frees as many as it can, and leaves only the rest to the nodewise lasso.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plsim._core import bindings
from plsim.fitting.options import Options
from plsim.fitting.solution import Solution
from plsim.fitting.solve import run_core, solve
from plsim.inference.index.identification import Evidence, link_evidence
from plsim.inference.linearization import Linearization
from plsim.inference.working.adjusted import adjusted_evidence
from plsim.inference.working.confounders import all_confounders
from plsim.inference.working.noise_level import relative_variance
from plsim.inference.working.omitted import Omitted
from plsim.inference.working.proxies import Proxies, find_proxies
from plsim.inference.working.refits import mirrored, polished, refit, refit_with, reweighted
from plsim.inference.working.room import afforded, room, usable_columns
from plsim.support.types import Mask

Z_95 = 1.645
#: Limits on cost. Proxies are not sought once a constant link has a p-value below the first, and
#: the index is sought again only if the freed columns leave less than this share of the noise.
CLEAR_LINK, SEARCH_AGAIN = 1e-8, 0.8


@dataclass(frozen=True)
class WorkingModel:
    model: Linearization
    selected: Solution  # the sparse fit by EBIC that it grew from
    evidence: Evidence  # for a link, in that fit
    is_saturated: bool = False  # the selection filled its cap, and some columns are left out
    proxies: Proxies | None = None
    freed: tuple[int, ...] = ()  # the confounders, in a `link_model`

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
    if levels is not None and solution.problem.p > 1:
        fit, levels = reweighted(fit, levels, control)
    if levels is not None or not is_alike:
        model = Linearization(fit, levels, guarded=True)
    # By the indices' correlation, since near copies in Z can swap their coefficients.
    if model.index_products @ solution.estimate.coef[: solution.problem.p] < 0:
        model = Linearization(mirrored(fit), levels, guarded=True)
    is_faint = evidence.p_value > CLEAR_LINK and solution.problem.p > 1
    proxies = find_proxies(selected, control) if is_faint else None
    evidence = adjusted_evidence(evidence, model, selected, control)
    return WorkingModel(model, selected, evidence, is_saturated, proxies)


def link_model(working: WorkingModel, control: bindings.Control) -> WorkingModel:
    """With the confounders free too, for bands, predictions and the index's effects.

    The linear coefficients have their nodewise regressions instead, which cost them less length.
    """
    model, levels = working.model, working.model.data_levels
    if not (model.problem.p and model.solution.leaves_some_out):
        return working
    confounders = all_confounders(model, working.selected)
    if (fit := refit_with(model.solution, confounders, control)) is model.solution:
        return working
    if levels is not None and fit.problem.p > 1:
        fit, levels = reweighted(fit, levels, control)
    return replace(working, model=Linearization(fit, levels, guarded=True), freed=confounders)


def surface_model(working: WorkingModel, control: bindings.Control) -> WorkingModel:
    """For bands and predictions, which need a fitted index where one step serves the coefficients.

    The index columns that are still at zero are all fitted if together they matter, and else none.
    """
    model, fit = working.model, working.model.solution
    if not model.is_one_step:
        return working
    free, p = fit.estimate.active.copy(), fit.problem.p
    free[:p] = fit.estimate.coef[:p] != 0
    sparse = Linearization(refit(fit, free, control), model.data_levels, guarded=True)
    if Omitted.of(sparse).density <= Z_95:
        return replace(working, model=sparse)
    whole = Linearization(polished(fit, control), model.data_levels, guarded=True)
    return replace(working, model=whole)


def _select_by_ebic(solution: Solution, control: bindings.Control) -> Solution:
    """Other rules let in noise or leave out signal, and must not decide what is covered."""
    options = solution.options
    if options.lam == 0 or (options.lam == Options.lam and options.refits):
        return solution
    if solution.before_validation is not None:
        return solution.before_validation
    problem = replace(solution.problem, design_effect=1)
    return solve(problem, replace(options, lam=Options.lam, refit=True), control)


def enlarge(selected: Solution, control: bindings.Control) -> tuple[Solution, Solution]:
    """The selection, made again if need be, and least squares on all that the rows afford."""
    problem, usable = selected.problem, usable_columns(selected)
    free = usable if selected.options.lam == 0 else afforded(selected, usable)
    fit = refit(selected, free, control)
    has_room = np.count_nonzero(free) < np.count_nonzero(usable) <= room(selected)
    if has_room and Omitted.of(Linearization(fit)).density > Z_95:
        fit = refit(fit, free := usable, control)
    if problem.p and _noise_variance(fit) < SEARCH_AGAIN * _noise_variance(selected):
        selected = _search_again(selected, free, control)
        fit = refit(selected, free | selected.estimate.active, control)
    return selected, fit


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
