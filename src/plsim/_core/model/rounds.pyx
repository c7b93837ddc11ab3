"""The profile iteration from one start. A round has three steps:

1. Linearise the profile criterion at the present estimate (`pose`).
2. Choose a support in that penalised least-squares problem (`select`).
3. Minimise the criterion on that support, and choose the bandwidth again (`settle`).

Rounds end when the support stays, or the information criterion stops falling.
"""

from plsim import constants

from libc.math cimport fabs, log, sqrt
from libc.stdlib cimport free
from libc.string cimport memcmp, memcpy, memset

from plsim._core.base.runtime cimport NO_MEMORY, OK, STOPPED, Index, doubles, provide, stopped, take
from plsim._core.model.bandwidth cimport tune_bandwidth
from plsim._core.model.gauss_newton cimport polish
from plsim._core.model.problem cimport copy_estimate, model_df, new_estimate
from plsim._core.model.profile cimport evaluate, new_profile, working_problem
from plsim._core.select.criterion cimport Criterion, score
from plsim._core.select.selector cimport (
    fit_all, free_selector, new_selector, select_at, select_by_score, select_near)
from plsim._core.select.subset cimport Scorer, Subset, copy_subset
from plsim._core.solve.gram cimport EXCLUDED, FORCED, PENALIZED, free_gram, load, new_gram

cdef enum:
    MAX_ROUNDS = 25
    FREE_ROUNDS = 6     # at a given lam, later rounds must improve the score, which ends cycles
    MAX_SHRUNKEN_ROUNDS = 200
    MAX_STEPS = 50

cdef double ALL_FREE = constants.ALL_FREE, INDEX_FREE = constants.INDEX_FREE
# In units of sigma^2: 0.25 is half a standard error.
cdef double ROUGH = 0.25
cdef double FINE = 0.002
cdef double SMALL_TURN = 0.05    # radians, within which the linearisation holds
cdef double SETTLED = 1e-5  # of the response
cdef double PATIENCE = 25
cdef double FIRST_PATIENCE = 60


cdef void open_workspace(Workspace* w, Arena* arena, const Problem* problem,
                         const Settings* settings, const Runner* runner) noexcept nogil:
    cdef Index j
    w.settings, w.evaluated = settings, NULL
    w.profile = new_profile(arena, problem, settings.bandwidth, runner)
    w.gram = new_gram(arena, problem.n, problem.d, runner)
    w.selector = new_selector(arena, &w.gram, settings.penalty)
    w.candidate = new_estimate(arena, problem.d)
    w.roles, w.response = <char*> take(arena, problem.d, 1), doubles(arena, problem.n)
    w.last_step = doubles(arena, problem.d)
    cdef Scorer* scorer = &w.selector.scorer
    scorer.roles, scorer.p = w.roles, problem.p
    scorer.criterion = Criterion(settings.criterion, problem.effective_n, 0, 0)
    for j in range(problem.d):
        if problem.roles[j] == PENALIZED:
            scorer.criterion.p += j < problem.p
            scorer.criterion.q += j >= problem.p


cdef void close_workspace(Workspace* w) noexcept nogil:
    free(w.profile.scores.data)
    free_gram(&w.gram)
    free_selector(&w.selector)


cdef void visit(Workspace* w, Estimate* fit) noexcept nogil:
    if w.evaluated != fit:
        evaluate(&w.profile, fit)
        w.evaluated = fit


cdef void rate(Workspace* w, Estimate* fit) noexcept nogil:
    """Score the fit by the information criterion."""
    cdef const Problem* problem = w.profile.problem
    cdef Index j, in_index = 0, in_linear = 0
    for j in range(problem.d):
        if fit.active[j]:
            in_index += problem.roles[j] == PENALIZED and j < problem.p
            in_linear += problem.roles[j] == PENALIZED and j >= problem.p
    fit.score = min(1e300, score(&w.selector.scorer.criterion, fit.mean_square, model_df(fit),
                                 in_index, in_linear))


cdef inline bint holds_pivot(const Workspace* w) noexcept nogil:
    """The shrunken estimate is defined with the pivot fixed; see `working_problem`."""
    return not w.settings.refit or w.profile.problem.p == 1


cdef void set_limits(Workspace* w, const Estimate* fit) noexcept nogil:
    """The columns' roles, and the cap on the support: n / log n, unless all columns fit."""
    cdef const Problem* problem = w.profile.problem
    cdef Scorer* scorer = &w.selector.scorer
    cdef Index j, forced = 0, room = <Index> (problem.n - fit.link_df - 1 + 1e-6)
    memcpy(w.roles, problem.roles, problem.d)
    scorer.pivots = fit.pivot >= 0 and problem.roles[fit.pivot] == PENALIZED
    if fit.pivot >= 0:
        w.roles[fit.pivot] = EXCLUDED if holds_pivot(w) else FORCED
        room += not holds_pivot(w)
    for j in range(problem.d):
        forced += w.roles[j] == FORCED
    if w.settings.lam < 0:
        room -= 2
        if problem.d > ALL_FREE * problem.effective_n:
            room = min(room, forced + <Index> (problem.n / log(problem.n)))
    scorer.cap = max(room, forced)


cdef int pose(Workspace* w, Estimate* fit) noexcept nogil:
    """Set the selector to the problem linearised at the fit; at no index, to the linear model."""
    cdef Profile* profile = &w.profile
    cdef const Problem* problem = profile.problem
    cdef Index n = problem.n, d = problem.d
    cdef const double* scores = problem.data
    if fit.pivot < 0 and problem.weights == NULL:  # the columns are centred already
        memcpy(w.response, problem.y, n * sizeof(double))
        fit.link_df = 1
    else:
        if not provide(&profile.scores, n * d):
            return NO_MEMORY
        scores = profile.scores.data
        visit(w, fit)
        working_problem(profile, fit, holds_pivot(w), profile.scores.data, w.response)
    if stopped(profile.runner):
        return STOPPED
    load(&w.gram, scores, w.response, True)
    set_limits(w, fit)
    return OK


cdef void adopt(Workspace* w, const Estimate* fit, Estimate* chosen) noexcept nogil:
    """Write the selector's solution of the problem posed at `fit` into `chosen`."""
    cdef const Problem* problem = w.profile.problem
    cdef Subset* best = &w.selector.best
    cdef Index k
    copy_estimate(fit, chosen, problem.d)
    for k in range(problem.d):
        if k != fit.pivot:
            chosen.coef[k], chosen.active[k] = 0, False
    for k in range(best.size):
        chosen.coef[best.columns[k]] = best.coef[k] * w.gram.scale[best.columns[k]]
        chosen.active[best.columns[k]] = True
    chosen.lam, chosen.converged = w.selector.lam, w.selector.converged
    if fit.pivot >= 0 and chosen.coef[fit.pivot] == 0:
        chosen.coef[fit.pivot] = fit.coef[fit.pivot]
    chosen.free_size = best.size - (fit.pivot >= 0 and not holds_pivot(w))
    chosen.saturated = w.selector.saturated and chosen.free_size < problem.d - (fit.pivot >= 0)
    chosen.mean_square = max(best.mean_square, 1e-28)
    if w.evaluated == chosen:
        w.evaluated = NULL


cdef int select(Workspace* w, const Estimate* fit, Estimate* chosen,
                double patience) noexcept nogil:
    cdef int status
    if w.settings.lam < 0:
        status = select_by_score(&w.selector, fit.active, patience)
    else:
        status = select_at(&w.selector, w.settings.lam, False)
    if status == OK:
        adopt(w, fit, chosen)
    return status


cdef int fit_linear(Workspace* w, Estimate* flat, Estimate* linear, Estimate* dense) noexcept nogil:
    """Fit X alone, under a constant link. Unless `linear` is NULL, also select among Z and X as
    linear terms; and if the rows afford it, add all of Z to those in `dense`.
    """
    cdef const Problem* problem = w.profile.problem
    cdef Estimate* empty = &w.candidate
    memset(empty.coef, 0, problem.d * sizeof(double))
    memset(empty.active, 0, problem.d)
    empty.pivot, w.evaluated = -1, NULL
    cdef int status = pose(w, empty)
    if linear != NULL:
        status = status or select(w, empty, linear, FIRST_PATIENCE)
    if linear != NULL and status == OK and problem.p <= INDEX_FREE * problem.effective_n:
        status = fit_all(&w.selector, 0, problem.p, &w.selector.trial)
        copy_subset(&w.selector.trial, &w.selector.best)
        adopt(w, empty, dense)
    memset(w.roles, EXCLUDED, problem.p)
    status = status or select(w, empty, flat, PATIENCE if problem.p else FIRST_PATIENCE)
    if status == OK:
        rate(w, flat)
    return status


cdef int settle(Workspace* w, Estimate* fit, double tolerance, int max_steps,
                bint last) noexcept nogil:
    """Polish on the fit's support, with the bandwidth chosen anew."""
    cdef int grid_step = fit.grid_step
    visit(w, fit)
    cdef int status = polish(&w.profile, fit, tolerance, 0, max_steps)
    status = status or tune_bandwidth(&w.profile, fit, last)
    if status == OK and fit.grid_step != grid_step:
        status = polish(&w.profile, fit, tolerance, 0, max_steps)
    rate(w, fit)
    return STOPPED if stopped(w.profile.runner) else status


cdef int warm_up(Workspace* w, Estimate* fit) noexcept nogil:
    """A few cheap steps on a start's own support, enough to tell it from the others."""
    w.evaluated, fit.rounds, fit.settled = NULL, 0, False
    return settle(w, fit, 8 * ROUGH, 4, False)


cdef int next_round(Workspace* w, Estimate* fit) noexcept nogil:
    cdef Estimate* candidate = &w.candidate
    cdef Index d = w.profile.problem.d
    cdef int status = pose(w, fit) or select(w, fit, candidate, PATIENCE)
    if status != OK:
        return status
    fit.rounds += 1
    if memcmp(fit.active, candidate.active, d) == 0 and (fit.converged or fit.rounds > 1):
        fit.lam, fit.saturated, fit.settled = candidate.lam, candidate.saturated, True
        return OK
    status = settle(w, candidate, ROUGH, MAX_STEPS // 4, False)
    if candidate.score < fit.score - 1e-6 or (w.settings.lam >= 0 and fit.rounds <= FREE_ROUNDS):
        candidate.rounds = fit.rounds
        copy_estimate(candidate, fit, d)
        w.evaluated = fit
    else:
        fit.settled = True
        if fit.rounds == 1:
            fit.lam = candidate.lam
    return status


cdef int shrink(Workspace* w, Estimate* fit) noexcept nogil:
    """Iterate to a fixed point of the linearised penalised problem, damped where it swings."""
    cdef Estimate* candidate = &w.candidate
    cdef Index d = w.profile.problem.d, j
    cdef double* last_step = w.last_step
    cdef double lam = fit.lam, length = 1, step, change, turn
    cdef int count, status
    cdef bint done = False
    memset(last_step, 0, d * sizeof(double))
    fit.pinned = True
    for count in range(MAX_SHRUNKEN_ROUNDS):
        status = pose(w, fit) or (select_near(&w.selector, lam, fit.coef) if count
                                  else select_at(&w.selector, lam, True))
        if status != OK:
            return status
        adopt(w, fit, candidate)
        lam, change, turn = candidate.lam, 0, 0
        for j in range(d):
            if w.gram.scale[j] > 0:
                step = (candidate.coef[j] - fit.coef[j]) / w.gram.scale[j]
                change, turn = max(change, fabs(step)), turn + step * last_step[j]
                last_step[j] = step
        done = change <= SETTLED * sqrt(w.gram.total) or fit.pivot < 0 or not candidate.converged
        length = 0.6 * length if turn < 0 else min(1.2 * length, 1)
        if not done and count + 1 < MAX_SHRUNKEN_ROUNDS:
            for j in range(d):
                candidate.coef[j] = fit.coef[j] + length * (candidate.coef[j] - fit.coef[j])
                candidate.active[j] = candidate.active[j] or candidate.coef[j] != 0
        copy_estimate(candidate, fit, d)
        w.evaluated = NULL
        visit(w, fit)
        if done:
            break
    fit.converged = fit.converged and done
    return OK


cdef int finish(Workspace* w, Estimate* fit) noexcept nogil:
    """Run the remaining rounds, and polish the result finely."""
    cdef int status = OK
    cdef bint solved = fit.converged or fit.pivot >= 0
    fit.settled = fit.settled or fit.pivot < 0
    while status == OK and not fit.settled and fit.rounds < MAX_ROUNDS:
        status = next_round(w, fit)
    status = status or settle(w, fit, FINE, MAX_STEPS, True)
    fit.converged = fit.converged and fit.settled and solved
    fit.refitted_square = fit.mean_square
    if status == OK and not w.settings.refit and fit.lam > 0:
        status = shrink(w, fit)
    return status


cdef int refit_support(Workspace* w, Estimate* fit) noexcept nogil:
    """Minimise the criterion on the fit's active columns, at its place on the bandwidth grid.

    The correction takes one more step, so this may stop half a standard error short.
    """
    visit(w, fit)
    cdef int status = polish(&w.profile, fit, ROUGH, SMALL_TURN, MAX_STEPS)
    fit.refitted_square = fit.mean_square
    return STOPPED if stopped(w.profile.runner) else status
