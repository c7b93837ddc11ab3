"""Minimise the profile criterion on a fixed support, by damped Gauss-Newton steps.

A step is the least-squares regression of the residual r on the support's efficient score W. Steps
end when the fall that they predict, r'W (W'W)^-1 W'r / sigma^2, is below the tolerance. The profile
is expected to be evaluated at the fit, and is left so.

Maximum likelihood is biased where events are few for the columns, and infinite where a column
separates them. Firth's adjustment mends both. It is made once it would move the fit noticeably.
"""

from libc.math cimport INFINITY, fabs, log, sqrt
from libc.string cimport memcpy

from plsim._core.base.runtime cimport NO_MEMORY, OK, Arena, Index, doubles, release, stopped
from plsim._core.model.problem cimport Problem, is_linear, state_size
from plsim._core.model.profile cimport evaluate
from plsim._core.model.scores cimport weigh_residual
from plsim._core.model.scoring cimport Scoring, firth_penalty
from plsim._core.model.step cimport (
    Step, factor_scores, fitted_values, hat_values, new_step, regress)
from plsim._core.select.criterion cimport dispersion_of, misfit

cdef enum:
    HALVINGS = 4

cdef double NOTICEABLE = 0.16   # a squared distance: 0.4 standard errors
cdef double LONGEST_STEP = 5    # of a row's predictor in one step, if the row has much weight


cdef inline double dispersion(const Profile* profile, const Estimate* fit) noexcept nogil:
    return dispersion_of(profile.problem.dispersion, fit.mean_square) + 1e-22


cdef double objective(const Profile* profile, const Estimate* fit) noexcept nogil:
    """-2 times the log-likelihood."""
    cdef const Problem* problem = profile.problem
    return problem.n * misfit(problem.dispersion, fit.mean_square)


cdef int renew_adjustment(Profile* profile, Estimate* fit, Step* step) noexcept nogil:
    """Take the present leverages, and change the working response and residual to match."""
    cdef Scoring* rows = &profile.scoring
    cdef Index n = profile.problem.n, i
    cdef Arena arena = Arena(NULL, False)
    cdef double* leverage = doubles(&arena, n)
    cdef double change
    cdef int status = NO_MEMORY if arena.failed else hat_values(profile, step, leverage)
    if status == OK and not fit.adjusted:
        for i in range(n):
            step.rows[i] = leverage[i] * rows.tilt[i] * sqrt(profile.weights[i])
        fit.adjusted = regress(profile, step, step.rows) > NOTICEABLE * dispersion(profile, fit)
    for i in range(n if status == OK and fit.adjusted else 0):
        change = (leverage[i] - rows.leverage[i]) * rows.tilt[i]
        profile.partial[i] += change
        profile.residual[i] += change
        rows.leverage[i] = fit.leverage[profile.order[i]] = leverage[i]
    release(&arena)
    return status


cdef int propose(Profile* profile, Estimate* fit, Step* step, bint may_adjust) noexcept nogil:
    cdef int status = factor_scores(profile, fit, step)
    step.gain = 0
    if status != OK or step.size == 0:
        return status
    if may_adjust and profile.problem.outcome.family.counts_events:
        status = renew_adjustment(profile, fit, step)
    weigh_residual(profile, step.rows)
    step.gain = regress(profile, step, step.rows) / dispersion(profile, fit)
    return status


cdef double first_length(const Profile* profile, Step* step) noexcept nogil:
    """A row of little weight lies far out on a flat stretch of its likelihood, so may move more."""
    cdef Index i
    cdef double length = 1, move, weight
    if is_linear(profile.problem):
        return 1
    fitted_values(profile, step, step.rows)
    for i in range(profile.problem.n):
        weight = profile.weights[i]
        if step.rows[i] * step.rows[i] > LONGEST_STEP * LONGEST_STEP * weight:
            move = fabs(step.rows[i]) / sqrt(weight)
            length = min(length, (LONGEST_STEP + max(-0.5 * log(weight), 0)) / move)
    return length


cdef void move(Profile* profile, Estimate* fit, const Step* step, double length) noexcept nogil:
    cdef Index k
    for k in range(profile.size):
        fit.coef[profile.support[k]] = step.origin[k]
    memcpy(fit.effects, step.origin + profile.size, state_size(profile.problem) * sizeof(double))
    for k in range(step.size):
        fit.coef[step.columns[k]] += length * step.direction[k]
    evaluate(profile, fit)


cdef bint take_step(Profile* profile, Estimate* fit, Step* step, double* fall) noexcept nogil:
    """The score is not the exact gradient, so a rise of half a sigma^2 is let through."""
    cdef double length = first_length(profile, step), unit = dispersion(profile, fit)
    cdef double before = objective(profile, fit) + firth_penalty(&profile.scoring, fit) / unit
    cdef Index k, _
    for k in range(profile.size):
        step.origin[k] = fit.coef[profile.support[k]]
    memcpy(step.origin + profile.size, fit.effects, state_size(profile.problem) * sizeof(double))
    for _ in range(HALVINGS):
        move(profile, fit, step, length)
        fall[0] = before - objective(profile, fit) - firth_penalty(&profile.scoring, fit) / unit
        if fall[0] > -0.5:
            return True
        if stopped(profile.runner):
            break
        length *= 0.4
    move(profile, fit, step, 0)
    return False


cdef double turn(const Profile* profile, const Step* step) noexcept nogil:
    cdef Index k
    cdef double squares = 0
    for k in range(step.size):
        if step.columns[k] < profile.problem.p:
            squares += step.direction[k] * step.direction[k]
    return sqrt(squares)


cdef int polish(Profile* profile, Estimate* fit, Effort effort) noexcept nogil:
    """Step until the predicted gain is below the tolerance, or steps no longer bring any."""
    cdef Arena arena = Arena(NULL, False)
    cdef Step step = new_step(&arena, profile)
    cdef int status = NO_MEMORY if arena.failed else OK, count = 0
    cdef double previous_gain = INFINITY, fall = INFINITY
    fit.converged = True
    while status == OK:
        status = profile.status or propose(profile, fit, &step, effort.may_adjust)
        if (status != OK or step.gain < effort.tolerance
                or (step.gain > 0.7 * previous_gain and fall < 0.25)):
            break
        previous_gain, count = step.gain, count + 1
        # Steps shrink about tenfold in gain, so the next one need not be computed to be refused.
        if (not take_step(profile, fit, &step, &fall) or step.gain < 10 * effort.tolerance
                or is_linear(profile.problem) and turn(profile, &step) < effort.min_turn):
            break
        if count == effort.max_steps:
            fit.converged = False
            break
    release(&arena)
    return status or profile.status
