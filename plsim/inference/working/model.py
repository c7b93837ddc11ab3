"""The working model: the largest that the rows afford.

The sparse fit answers "which terms stand out?". Terms that are too weak for it still confound the
others, so inference frees as many as it can, and leaves only the rest to the nodewise lasso.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plsim import constants
from plsim._core import bindings
from plsim.data.dependence import MAX_LEVERAGE
from plsim.fitting.options import Options
from plsim.fitting.solution import Estimate, Solution
from plsim.fitting.solve import run_core, solve
from plsim.inference.index.identification import Evidence, link_evidence
from plsim.inference.linearization import Linearization
from plsim.inference.working.noise_level import relative_variance
from plsim.inference.working.omitted import Omitted
from plsim.inference.working.proxies import Proxies, find_proxies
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
    selected, fit = _enlarge(_select_by_ebic(solution, control), control)
    is_saturated = selected.estimate.saturated and fit.leaves_some_out
    if not solution.problem.p:
        return replace(as_fitted(fit), is_saturated=is_saturated)
    # Over very many rows, freeing the other columns changes the link and the residuals too little.
    is_alike = fit is selected or fit.estimate is selected.widest
    model = Linearization(fit if is_alike else selected, guarded=True)
    evidence, levels = link_evidence(model, selected), relative_variance(model)
    if levels is not None and solution.problem.p > 1:
        fit, levels = _reweighted(fit, levels, control)
    if levels is not None or not is_alike:
        model = Linearization(fit, levels, guarded=True)
    # By the indices' correlation, since near copies in Z can swap their coefficients.
    if model.index_products @ solution.estimate.coef[: solution.problem.p] < 0:
        model = Linearization(_mirrored(fit), levels, guarded=True)
    is_faint = evidence.p_value > CLEAR_LINK and solution.problem.p > 1
    proxies = find_proxies(selected, control) if is_faint else None
    return WorkingModel(model, selected, evidence, is_saturated, proxies)


def _select_by_ebic(solution: Solution, control: bindings.Control) -> Solution:
    """Other rules let in noise or leave out signal, and must not decide what is covered."""
    options = solution.options
    if options.lam == 0 or (options.lam == Options.lam and options.refits):
        return solution
    if solution.before_validation is not None:
        return solution.before_validation
    return solve(solution.problem, replace(options, lam=Options.lam, refit=True), control)


def _enlarge(selected: Solution, control: bindings.Control) -> tuple[Solution, Solution]:
    """The selection, made again if need be, and least squares on all that the rows afford."""
    problem, usable = selected.problem, _usable(selected)
    free = usable if selected.options.lam == 0 else _afforded(selected, usable)
    fit = _refit(selected, free, control)
    if np.count_nonzero(free) < np.count_nonzero(usable) <= _room(selected):
        model = Linearization(fit)
        if Omitted(model, model.scores()).density > Z_95:
            fit = _refit(fit, free := usable, control)
    if problem.p and _noise_variance(fit) < SEARCH_AGAIN * _noise_variance(selected):
        selected = _search_again(selected, free, control)
        fit = _refit(selected, free | selected.estimate.active, control)
    return selected, fit


def _usable(solution: Solution) -> Mask:
    """The columns that may be freed. A copy of the pivot would free alpha's length."""
    problem = solution.problem
    usable = problem.scale > 0
    if len(problem.aliased):
        usable[problem.aliased[problem.aliased < problem.p]] = False
    return usable | solution.estimate.active


def _informative_share(solution: Solution) -> float:
    """A row whose count or event is nearly certain tells as little as a fraction of a row."""
    problem = solution.problem
    if not problem.family.counts_events:
        return 1
    trials, predictor = problem.outcome.trials, solution.estimate.state[-2 * problem.n :]
    information = problem.family.information(predictor[: problem.n], 0)
    return float(np.minimum(information if trials is None else information * trials, 1).mean())


def _room(solution: Solution) -> float:
    """The most columns that least squares can take, at whatever cost in length."""
    return (
        MAX_LEVERAGE * _informative_share(solution) * solution.problem.free_rows
        - solution.estimate.link_df
    )


def _afforded(solution: Solution, usable: Mask) -> Mask:
    """Every column; or else the selected ones, the whole index, and whole factors and splines."""
    problem, free = solution.problem, solution.estimate.active.copy()
    size = problem.effective_size * _informative_share(solution)
    if np.count_nonzero(usable) <= constants.ALL_FREE * size:
        return usable
    free[: problem.p] |= problem.p <= min(
        constants.INDEX_FREE * problem.effective_size, constants.ALL_FREE * size
    )
    terms = sorted((list(term) for term in problem.names.factors.values()), key=len, reverse=True)
    are_few = len({j for term in terms for j in term}) <= problem.n / 4
    room = _room(solution) if terms else 0
    for term in terms:
        is_wanted = are_few or solution.estimate.active[term].any() or len(term) ** 2 > problem.n
        if is_wanted and np.count_nonzero(free) + np.count_nonzero(~free[term]) <= room:
            free[term] = True
    return free & usable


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
