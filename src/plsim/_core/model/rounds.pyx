"""The profile iteration from one start. A round has three steps:

1. Linearise the profile criterion at the present estimate (`pose`).
2. Choose a support in that penalised least-squares problem (`select`).
3. Minimise the criterion on that support, and choose the bandwidth again (`settle`).

Rounds end when the support stays, or the information criterion stops falling.
"""

from plsim import constants

from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.string cimport memcmp, memset

from plsim._core.base.runtime cimport NO_MEMORY, OK, STOPPED, Index, reserve, stopped
from plsim._core.base.simd cimport dot
from plsim._core.family.excess cimport likeliest_excess
from plsim._core.model.bandwidth cimport tune_bandwidth
from plsim._core.model.gauss_newton cimport Effort, polish
from plsim._core.model.problem cimport copy_estimate, is_linear
from plsim._core.model.profile cimport Profile
from plsim._core.model.workspace cimport adopt, note_widest, pose, pose_linear, rate, select, visit
from plsim._core.select.criterion cimport Dispersion
from plsim._core.select.selector cimport fit_all, select_at, select_near
from plsim._core.select.subset cimport copy_subset
from plsim._core.smooth.matrix cimport gather_matrix
from plsim._core.solve.gram cimport EXCLUDED

cdef enum:
    MAX_ROUNDS = 25
    FREE_ROUNDS = 6     # at a given lam, later rounds must improve the score, which ends cycles
    MAX_SHRUNKEN_ROUNDS = 200
    MAX_STEPS = 50

cdef double INDEX_FREE = constants.INDEX_FREE
# In units of sigma^2: 0.25 is half a standard error.
cdef double ROUGH = 0.25
cdef double FINE = 0.002
cdef double EXACT = 1e-12   # for a model without an index, which others can fit too
cdef double SMALL_TURN = 0.05    # radians, within which the linearisation holds
cdef double SETTLED = 1e-5  # of the response
cdef double LONGEST_SHRINKING = 3   # move of a row's predictor, in one step towards the fixed point
cdef double PATIENCE = 25
cdef double FIRST_PATIENCE = 60


cdef int fit_linear(Workspace* w, Estimate* flat, Estimate* linear, Estimate* dense) noexcept nogil:
    """Fit X alone, under a constant link. Unless `linear` is NULL, also select among Z and X as
    linear terms; and if the rows afford it, add all of Z to those in `dense`.
    """
    cdef const Problem* problem = w.profile.problem
    cdef Estimate* empty = &w.candidate
    memset(empty.coef, 0, problem.d * sizeof(double))
    memset(empty.active, 0, problem.d)
    empty.pivot, w.evaluated = -1, NULL
    cdef int status = pose_linear(w, empty)
    w.selector.scorer.criterion.dispersion = Dispersion(0, INFINITY)
    if linear != NULL:
        status = status or select(w, empty, linear, FIRST_PATIENCE)
    if linear != NULL and status == OK and problem.p <= INDEX_FREE * problem.effective_n:
        status = fit_all(&w.selector, 0, problem.p, &w.selector.trial)
        copy_subset(&w.selector.trial, &w.selector.best)
        adopt(w, empty, dense)
    memset(w.roles, EXCLUDED, problem.p)
    status = status or select(w, empty, flat, PATIENCE if problem.p else FIRST_PATIENCE)
    w.selector.scorer.criterion.dispersion = problem.dispersion
    if status == OK and problem.p and not is_linear(problem):  # so far it fits the stand-in
        status = converge(w, flat) or settle(w, flat, ROUGH, MAX_STEPS, False)
    if status == OK:
        rate(w, flat)
    return status


cdef int settle(Workspace* w, Estimate* fit, double tolerance, int max_steps,
                bint last, double min_turn=0) noexcept nogil:
    """Polish on the fit's support, with the bandwidth chosen anew."""
    cdef int grid_step = fit.grid_step
    visit(w, fit)
    cdef Effort effort = Effort(tolerance, max_steps, min_turn, last)
    cdef int status = polish(&w.profile, fit, effort)
    status = status or tune_bandwidth(&w.profile, fit, last)
    if status == OK and fit.grid_step != grid_step:
        status = polish(&w.profile, fit, effort)
    rate(w, fit)
    return STOPPED if stopped(w.profile.runner) else status


cdef int warm_up(Workspace* w, Estimate* fit) noexcept nogil:
    """A few cheap steps on a start's own support, enough to tell it from the others."""
    w.evaluated, fit.rounds, fit.settled = NULL, 0, False
    return settle(w, fit, 8 * ROUGH, 4, False, SMALL_TURN)


cdef int next_round(Workspace* w, Estimate* fit) noexcept nogil:
    cdef Estimate* candidate = &w.candidate
    cdef Index d = w.profile.problem.d
    cdef int status = pose(w, fit) or select(w, fit, candidate, PATIENCE) or note_widest(w, fit)
    if status != OK:
        return status
    fit.rounds += 1
    if memcmp(fit.active, candidate.active, d) == 0 and (fit.converged or fit.rounds > 1):
        fit.lam, fit.saturated, fit.settled = candidate.lam, candidate.saturated, True
        return OK
    status = settle(w, candidate, ROUGH, MAX_STEPS // 4, False)
    if candidate.score < fit.score - 1e-6 or (w.settings.lam >= 0 and fit.rounds <= FREE_ROUNDS):
        candidate.rounds, candidate.widest_square = fit.rounds, 0
        copy_estimate(candidate, fit, w.profile.problem)
        w.evaluated = fit
    else:
        fit.settled = True
        if fit.rounds == 1:
            fit.lam = candidate.lam
    return status


cdef int trusted_length(Workspace* w, const Estimate* fit, const Estimate* candidate,
                        double* share) noexcept nogil:
    """The share of the step that moves no row's predictor beyond where the expansion holds."""
    cdef const Profile* profile = &w.profile
    cdef Index n = profile.problem.n, size = 0, i, j
    cdef int* moved = w.gram.missing
    cdef double move, longest = LONGEST_SHRINKING
    share[0] = 1
    if is_linear(profile.problem):
        return OK
    for j in range(profile.problem.d):
        moved[size] = <int> j
        size += candidate.coef[j] != fit.coef[j]
    if not reserve(&w.gram.panel, n * size):
        return NO_MEMORY
    cdef int status = gather_matrix(&profile.design, moved, size, w.gram.panel.data)
    for i in range(n if status == OK else 0):
        move = 0
        for j in range(size):
            move += w.gram.panel.data[i * size + j] * (
                candidate.coef[moved[j]] - fit.coef[moved[j]])
        longest = max(longest, fabs(move) / sqrt(profile.weights[i]))
    share[0] = LONGEST_SHRINKING / longest
    return status


cdef int shrink(Workspace* w, Estimate* fit) noexcept nogil:
    """Iterate to a fixed point of the linearised penalised problem, damped where it swings."""
    cdef Estimate* candidate = &w.candidate
    cdef Index d = w.profile.problem.d, j
    cdef double* last_step = w.last_step
    cdef double lam = fit.lam, length = 1, step, change, turn, trusted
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
        done = change <= SETTLED * sqrt(w.gram.total) or not candidate.converged
        done = done or (fit.pivot < 0 and is_linear(w.profile.problem))
        status = trusted_length(w, fit, candidate, &trusted)
        if status != OK:
            return status
        length = min(0.6 * length if turn < 0 else 1.2 * length, trusted)
        if trusted < 1 or (not done and count + 1 < MAX_SHRUNKEN_ROUNDS):
            for j in range(d):
                candidate.coef[j] = fit.coef[j] + length * (candidate.coef[j] - fit.coef[j])
                candidate.active[j] = candidate.active[j] or candidate.coef[j] != 0
        copy_estimate(candidate, fit, w.profile.problem)
        w.evaluated = NULL
        visit(w, fit)
        if done:
            break
    fit.converged = fit.converged and done
    return OK


cdef int converge(Workspace* w, Estimate* fit) noexcept nogil:
    """Run the remaining rounds. Least squares without an index needs none."""
    cdef int status = OK
    if fit.pivot < 0 and is_linear(w.profile.problem):
        fit.settled = True
    elif fit.rounds == 0 and fit.pivot < 0:
        status = warm_up(w, fit)
    while status == OK and not fit.settled and fit.rounds < MAX_ROUNDS:
        status = next_round(w, fit)
    return status


cdef int fit_excess(Workspace* w, Estimate* fit) noexcept nogil:
    """Estimate the negative binomial's k and the coefficients in turn, from a quasi-Poisson fit."""
    cdef const Problem* problem = w.profile.problem
    cdef double before
    cdef Index i, turn
    cdef int status = OK
    for turn in range(MAX_ROUNDS):
        for i in range(problem.n):
            w.response[i] = problem.outcome.family.mean(fit.predictor[i])
        before, fit.excess = fit.excess, likeliest_excess(
            problem.n, problem.outcome.response, w.response, problem.weights, fit.excess)
        w.evaluated = NULL
        if status != OK or fabs(fit.excess - before) <= (0.05 if problem.p else 1e-3) * before:
            break
        status = settle(w, fit, ROUGH if problem.p else EXACT, MAX_STEPS, False)
        if turn == 0:
            fit.settled = False
            status = status or converge(w, fit)
    return status


cdef void hold_spacing(Workspace* w, Estimate* fit) noexcept nogil:
    """Turning alpha narrows a discrete index's gaps, and with them the least bandwidth. Over many
    rows the finer link gains more than the wrong turn loses, so the last steps keep the gaps fixed.
    """
    visit(w, fit)
    w.profile.holds_spacing = True


cdef int finish(Workspace* w, Estimate* fit) noexcept nogil:
    """Run the remaining rounds, and polish the result finely."""
    cdef const Problem* problem = w.profile.problem
    cdef bint solved = fit.converged or fit.pivot >= 0
    cdef int status = converge(w, fit)
    if status == OK and problem.outcome.family.has_excess:
        status = fit_excess(w, fit)
    if status == OK:
        hold_spacing(w, fit)
        status = settle(w, fit, FINE if problem.p else EXACT, MAX_STEPS, True)
    fit.converged = fit.converged and fit.settled and solved
    fit.refitted_square = fit.mean_square
    if status == OK and not w.settings.refit and fit.lam > 0:
        status = shrink(w, fit)
    return status


cdef bint take_widest(const Problem* problem, Estimate* fit) noexcept nogil:
    """Move to the step that a round noted, if it is small enough to need no second."""
    cdef Index p = problem.p, j
    cdef double length = sqrt(dot(p, fit.widest, fit.widest)), cosine = dot(p, fit.widest, fit.coef)
    if not (fit.widest_square > 0 and fabs(cosine) > length * (1 - SMALL_TURN * SMALL_TURN / 2)):
        return False
    for j in range(problem.d):
        fit.coef[j] = fit.widest[j] / (copysign(length, cosine) if j < p else 1)
        fit.active[j] = True
    fit.free_size, fit.mean_square = problem.d - 1, fit.widest_square
    fit.refitted_square = fit.mean_square
    return True


cdef int refit_support(Workspace* w, Estimate* fit) noexcept nogil:
    """Minimise the criterion on the fit's active columns, at its place on the bandwidth grid.

    The correction takes one more step, so this may stop half a standard error short.
    """
    cdef double tolerance = ROUGH if w.profile.problem.p else EXACT
    w.evaluated, w.profile.holds_spacing = NULL, False
    hold_spacing(w, fit)
    cdef int status = polish(&w.profile, fit, Effort(tolerance, MAX_STEPS, SMALL_TURN, True))
    fit.refitted_square = fit.mean_square
    return STOPPED if stopped(w.profile.runner) else status
