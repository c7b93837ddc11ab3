"""Minimise the profile criterion on a fixed support, by damped Gauss-Newton steps.

A step is the least-squares regression of the residual r on the support's efficient score W. Steps
end when the fall that they predict, r'W (W'W)^-1 W'r / sigma^2, is below the tolerance. The profile
is expected to be evaluated at the fit, and is left so.
"""

from libc.math cimport INFINITY, log, sqrt

from plsim._core.base.linalg cimport cross_products, factorize, matmul, solve_lower, solve_upper
from plsim._core.base.runtime cimport (
    NO_MEMORY, OK, STOPPED, Arena, Index, doubles, ints, provide, release, stopped)
from plsim._core.base.simd cimport dot, prefetch
from plsim._core.model.problem cimport Problem
from plsim._core.model.profile cimport evaluate, linearize, weigh_residual

cdef enum:
    HALVINGS = 4

cdef struct Step:
    Index size
    int* columns
    int* kept
    double* gram
    double* direction
    double* origin      # the coefficients before the step
    double gain         # the predicted fall in the residual sum of squares, in units of sigma^2


cdef void gather_support(const Profile* profile, const Step* step, Index width,
                         double* out) noexcept nogil:
    """The step's columns in the order of the index, padded with zeros."""
    cdef const Problem* problem = profile.problem
    cdef Index n = problem.n, size = step.size, i, k
    cdef const double* row
    for i in range(n):
        row = problem.data + profile.order[min(i + 16, n - 1)] * problem.d
        prefetch(row + step.columns[0])
        prefetch(row + step.columns[size // 2])
        prefetch(row + step.columns[size - 1])
        row = problem.data + profile.order[i] * problem.d
        for k in range(width):
            out[i * width + k] = row[step.columns[k]] if k < size else 0


cdef int propose(Profile* profile, const Estimate* fit, Step* step) noexcept nogil:
    """Regress the residual on the support's efficient score."""
    cdef const Problem* problem = profile.problem
    cdef Index n = problem.n, size = 0, k
    cdef bint is_whole = profile.size == problem.d  # then the data need no copy
    for k in range(profile.size):
        if is_whole or profile.support[k] != fit.pivot:
            step.columns[size] = profile.support[k]
            size += 1
    step.size, step.gain = size, 0
    if size == 0:
        return OK
    cdef Index width = size if is_whole else (size + 3) // 4 * 4  # whole vectors
    if not provide(&profile.scores, n * (width + (1 if is_whole else width))):
        return NO_MEMORY
    cdef double* scores = profile.scores.data
    cdef double* gathered = scores + n * width
    if is_whole:
        linearize(profile, problem.data, profile.order, width, problem.p, scores)
    else:
        gather_support(profile, step, width, gathered)
        linearize(profile, gathered, NULL, width, profile.index_size - (fit.pivot >= 0), scores)
    weigh_residual(profile, gathered)
    cross_products(scores, n, width, step.gram, profile.runner)
    if stopped(profile.runner):
        return STOPPED
    matmul(False, False, 1, size, n, 1, gathered, n, scores, width, 0, step.direction, size)
    for k in range(size):
        if step.gram[k * width + k] < 1e-20 * n or step.columns[k] == fit.pivot:
            step.gram[k * width + k] = 0
    step.size = factorize(step.gram, width, size, step.kept)
    for k in range(step.size):
        step.columns[k] = step.columns[step.kept[k]]
        step.direction[k] = step.direction[step.kept[k]]
    solve_lower(step.gram, width, step.size, step.direction, 1)
    step.gain = dot(step.size, step.direction, step.direction) / (fit.mean_square + 1e-22)
    solve_upper(step.gram, width, step.size, step.direction, 1)
    return OK


cdef void move(Profile* profile, Estimate* fit, const Step* step, double length) noexcept nogil:
    cdef Index k
    for k in range(profile.size):
        fit.coef[profile.support[k]] = step.origin[k]
    for k in range(step.size):
        fit.coef[step.columns[k]] += length * step.direction[k]
    evaluate(profile, fit)


cdef bint take_step(Profile* profile, Estimate* fit, Step* step) noexcept nogil:
    """The score is not the exact gradient, so a rise of half a sigma^2 is let through."""
    cdef double length = 1, ceiling = fit.mean_square * (1 + 0.5 / profile.problem.n)
    cdef Index k, _
    for k in range(profile.size):
        step.origin[k] = fit.coef[profile.support[k]]
    for _ in range(HALVINGS):
        move(profile, fit, step, length)
        if fit.mean_square < ceiling:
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


cdef int polish(Profile* profile, Estimate* fit, double tolerance, double min_turn,
                int max_steps) noexcept nogil:
    """Step until the predicted gain is below `tolerance`, or steps no longer bring any.

    A step is exact for beta, so one that turns alpha by less than `min_turn` is the last.
    """
    cdef Arena arena = Arena(NULL, False)
    cdef Index room = profile.size + 4
    cdef Step step = Step(0, ints(&arena, room), ints(&arena, room), doubles(&arena, room * room),
                          doubles(&arena, room), doubles(&arena, room), 0)
    cdef int status = NO_MEMORY if arena.failed else OK, count = 0
    cdef double previous_gain = INFINITY, previous_square = INFINITY
    fit.converged = True
    while status == OK:
        status = propose(profile, fit, &step)
        if status != OK or step.gain < tolerance or (
                step.gain > 0.7 * previous_gain
                and profile.problem.n * log(previous_square / fit.mean_square) < 0.25):
            break
        previous_gain, previous_square, count = step.gain, fit.mean_square, count + 1
        # Steps shrink about tenfold in gain, so the next one need not be computed to be refused.
        if (not take_step(profile, fit, &step) or step.gain < 10 * tolerance
                or turn(profile, &step) < min_turn):
            break
        if count == max_steps:
            fit.converged = False
            break
    release(&arena)
    return status
