"""One thread's state, and the least-squares problem in which it selects a support."""

from plsim import constants

from libc.math cimport log, sqrt
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from plsim._core.base.runtime cimport NO_MEMORY, OK, STOPPED, Index, doubles, provide, stopped, take
from plsim._core.base.simd cimport scale
from plsim._core.model.bandwidth cimport SCAN_ROWS
from plsim._core.model.problem cimport copy_estimate, is_linear, model_df, new_estimate
from plsim._core.model.profile cimport (
    evaluate, fit_link, is_clumped, locate, new_profile, spares_scores)
from plsim._core.model.scores cimport working_problem
from plsim._core.select.criterion cimport Criterion, score
from plsim._core.select.selector cimport (
    fit_all, free_selector, new_selector, select_at, select_by_score)
from plsim._core.select.subset cimport Scorer, Subset
from plsim._core.smooth.absorb cimport Absorber, absorb
from plsim._core.smooth.matrix cimport Matrix, held_matrix
from plsim._core.solve.gram cimport (
    EXCLUDED, FORCED, PENALIZED, free_gram, load_normalized, new_gram)

cdef double ALL_FREE = constants.ALL_FREE
cdef double EXACT = 1e-12   # in absorbing the effects


cdef void open_workspace(Workspace* w, Arena* arena, const Problem* problem,
                         const Settings* settings, const Runner* runner) noexcept nogil:
    cdef Index j
    w.settings, w.evaluated = settings, NULL
    w.profile = new_profile(arena, problem, settings.bandwidth, runner)
    w.gram = new_gram(arena, problem.n, problem.d, runner)
    w.selector = new_selector(arena, &w.gram, settings.penalty)
    w.candidate = new_estimate(arena, problem)
    w.roles, w.response = <char*> take(arena, problem.d, 1), doubles(arena, problem.n)
    w.last_step, w.squares = doubles(arena, problem.d), doubles(arena, problem.d)
    cdef Scorer* scorer = &w.selector.scorer
    scorer.roles, scorer.p = w.roles, problem.p
    scorer.criterion = Criterion(
        settings.criterion, problem.dispersion, problem.effective_n, 0, 0, problem.design_effect)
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
    cdef double parameters = model_df(fit) + (problem.design_effect - 1) * fit.link_df
    fit.score = min(1e300, score(&w.selector.scorer.criterion, fit.mean_square, parameters,
                                 in_index, in_linear))
    fit.clumped = is_clumped(&w.profile, fit)


cdef double score_at(Workspace* w, const Estimate* fit, double bandwidth) noexcept nogil:
    """The score that these coefficients would have at another bandwidth."""
    copy_estimate(fit, &w.candidate, w.profile.problem)
    w.evaluated = NULL
    locate(&w.profile, &w.candidate)
    fit_link(&w.profile, &w.candidate, bandwidth)
    rate(w, &w.candidate)
    return w.candidate.score


cdef inline bint holds_pivot(const Workspace* w) noexcept nogil:
    """The shrunken estimate is defined with the pivot fixed; see `working_problem`."""
    return not w.settings.refit or w.profile.problem.p == 1


cdef void set_limits(Workspace* w, const Estimate* fit) noexcept nogil:
    """The columns' roles, and the cap on the support: n / log n, unless all columns fit."""
    cdef const Problem* problem = w.profile.problem
    cdef Scorer* scorer = &w.selector.scorer
    cdef Index j, forced = 0, room = <Index> (problem.free_rows - fit.link_df - 1 + 1e-6)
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
            room = min(room, forced + <Index> (problem.free_rows / log(problem.n)))
    scorer.cap = max(room, forced)


cdef int plain_design(Workspace* w) noexcept nogil:
    """The columns as they are, which is centred, but for any effects and weights."""
    cdef const Problem* problem = w.profile.problem
    cdef Index n = problem.n, d = problem.d, i
    cdef Absorber effects = Absorber(problem.effects, n, problem.weights, NULL, w.profile.runner)
    cdef double* squares = w.squares
    if spares_scores(problem):
        for i in range(d):
            squares[i] = n * (problem.scale[i] > 0)
        w.profile.design = Matrix(
            n, d, NULL, 0, d, &problem.columns, NULL, NULL, problem.weights, squares)
        return OK
    w.profile.design = held_matrix(problem.columns.dense, n, d)
    if not (problem.weights or problem.effects.sets):
        return OK
    if not provide(&w.profile.scores, n * d):
        return NO_MEMORY
    cdef double* scores = w.profile.scores.data
    w.profile.design.held = <double*> memcpy(scores, problem.columns.dense, n * d * sizeof(double))
    cdef int status = absorb(&effects, scores, d, EXACT, NULL)
    for i in range(n if problem.weights else 0):
        scale(d, sqrt(problem.weights[i]), scores + i * d)
    return status


cdef int pose_linear(Workspace* w, Estimate* empty) noexcept nogil:
    """Set the selector to the least squares of y, or its stand-in, with every column linear."""
    cdef const Problem* problem = w.profile.problem
    cdef Index n = problem.n, i
    cdef Absorber effects = Absorber(problem.effects, n, problem.weights, NULL, w.profile.runner)
    memcpy(w.response, problem.y, n * sizeof(double))
    cdef int status = plain_design(w) or absorb(&effects, w.response, 1, EXACT, NULL)
    for i in range(n if problem.weights else 0):
        w.response[i] *= sqrt(problem.weights[i])
    if status != OK or stopped(w.profile.runner):
        return status or STOPPED
    empty.link_df = 1
    set_limits(w, empty)
    return load_normalized(&w.gram, &w.profile.design, w.response)


cdef int pose(Workspace* w, Estimate* fit) noexcept nogil:
    """Set the selector to the problem linearised at the fit. A constant link stays constant."""
    cdef Profile* profile = &w.profile
    cdef const Problem* problem = profile.problem
    if problem.p == 0 and is_linear(problem):
        return pose_linear(w, fit)
    visit(w, fit)
    cdef int status = profile.status or working_problem(profile, fit, holds_pivot(w), w.response)
    if status != OK or stopped(profile.runner):
        return status or STOPPED
    set_limits(w, fit)
    memset(w.roles, EXCLUDED, problem.p if fit.pivot < 0 else 0)
    return load_normalized(&w.gram, &profile.design, w.response)


cdef void adopt(Workspace* w, const Estimate* fit, Estimate* chosen) noexcept nogil:
    """Write the selector's solution of the problem posed at `fit` into `chosen`."""
    cdef const Problem* problem = w.profile.problem
    cdef Subset* best = &w.selector.best
    cdef Index k
    copy_estimate(fit, chosen, problem)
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


cdef int note_widest(Workspace* w, Estimate* fit) noexcept nogil:
    """The working model is least squares on every column, whose step is free while the whole Gram
    matrix is at hand. With few rows it is of no use, since the bandwidth may still change.
    """
    cdef const Problem* problem = w.profile.problem
    cdef Subset* whole = &w.selector.trial
    cdef Index k
    fit.widest_square = 0
    if not (is_linear(problem) and w.gram.cached == problem.d <= w.selector.scorer.cap
            and problem.n > SCAN_ROWS):
        return OK
    cdef int status = fit_all(&w.selector, 0, problem.d, whole)
    if status == OK and whole.size == problem.d:
        for k in range(whole.size):
            fit.widest[whole.columns[k]] = whole.coef[k] * w.gram.scale[whole.columns[k]]
        fit.widest_square = whole.mean_square
    return status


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
