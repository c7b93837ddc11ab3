"""The linearised criterion: the efficient score W, and the problem that selection solves."""

from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from plsim._core.base.runtime cimport NO_MEMORY, OK, Arena, doubles, provide, release
from plsim._core.base.simd cimport axpy, cloned, dot, scale
from plsim._core.model.problem cimport index_row
from plsim._core.model.profile cimport remove_effects
from plsim._core.smooth.matrix cimport gather_matrix
from plsim._core.smooth.smoother cimport residualize

# For absorbing scores. Their error is orthogonal to r, so it only changes a step's length.
cdef double SEARCH_TOLERANCE = 1e-3


cdef cloned scale_rows(const Profile* profile, Index width, Index index_width, bint weigh,
                       double* out) noexcept nogil:
    cdef Index i
    for i in range(profile.problem.n):
        scale(index_width, profile.slope[i], out + i * width)
        if weigh and profile.weights:
            scale(width, sqrt(profile.weights[i]), out + i * width)


cdef int turn_into_scores(const Profile* profile, Index width, Index index_width, double tolerance,
                          double* matrix) noexcept nogil:
    """From (I - S) [Z, X] to sqrt(w) [slope (I - S) Z, (I - S) X].

    Any effects are absorbed, to this tolerance.
    """
    cdef int status = OK
    if profile.effects.sets:
        scale_rows(profile, width, index_width, False, matrix)
        status = remove_effects(profile, profile.index_size > 0, matrix, width, tolerance, NULL)
        index_width = 0
    if index_width or profile.weights:
        scale_rows(profile, width, index_width, True, matrix)
    return status


cdef int linearize(const Profile* profile, const double* matrix, const int* rows, Index ld,
                   Index width, Index index_width, double* out) noexcept nogil:
    """The efficient score of matrix[rows] = [Z, X], as the search needs it."""
    return (residualize(&profile.smoother, matrix, rows, ld, width, out, width)
            or turn_into_scores(profile, width, index_width, SEARCH_TOLERANCE, out))


cdef Matrix score_matrix(const Profile* profile, const double* held) noexcept nogil:
    """The efficient score, given its first `held_width` columns."""
    cdef const Problem* problem = profile.problem
    cdef Index first = held_width(problem)
    return Matrix(problem.n, problem.d, held, first, problem.d - first, &problem.columns,
                  &profile.smoother, profile.order, profile.weights, NULL)


cdef void weigh_residual(const Profile* profile, double* out) noexcept nogil:
    """The residual on the scale of `linearize`."""
    cdef Index i
    memcpy(out, profile.residual, profile.problem.n * sizeof(double))
    for i in range(profile.problem.n if profile.weights else 0):
        out[i] *= sqrt(profile.weights[i])


cdef cloned add_stretch(const Profile* profile, const Estimate* fit, double* share,
                        double* scores) noexcept nogil:
    """Add sqrt(w) slope u c_j to each index column's score, where c_j is its regression on u."""
    cdef const Problem* problem = profile.problem
    cdef Index p = problem.p, d = held_width(problem), i
    cdef double weight
    memset(share, 0, p * sizeof(double))
    for i in range(problem.n):  # in the data's order, which the cache can follow
        weight = dot(p, index_row(problem, i), fit.coef)
        axpy(p, weight * problem.weights[i] if problem.weights else weight, index_row(problem, i),
             share)
    scale(p, 1 / max(dot(p, share, fit.coef), 1e-300), share)
    for i in range(problem.n):
        weight = sqrt(profile.weights[i]) if profile.weights else 1
        axpy(p, weight * profile.slope[i] * profile.u[i], share, scores + i * d)


cdef int add_fitted(const Profile* profile, const Estimate* fit, double* response) noexcept nogil:
    """Add W theta."""
    cdef const Matrix* design = &profile.design
    cdef Index n = design.n, size = profile.size, i, k
    cdef Arena arena = Arena(NULL, False)
    cdef double* columns = doubles(&arena, n * size if design.width else 0)
    cdef int status = NO_MEMORY if arena.failed else OK
    if design.width:
        status = status or gather_matrix(design, profile.support, size, columns)
    for i in range(n if status == OK else 0):
        for k in range(size):
            response[i] += fit.coef[profile.support[k]] * (
                columns[i * size + k] if design.width
                else design.held[i * design.d + profile.support[k]])
    release(&arena)
    return status


cdef int working_problem(Profile* profile, const Estimate* fit, bint hold_pivot,
                         double* response) noexcept nogil:
    """The efficient score W of every column, as `design`, and the working response r + W theta.

    r ignores alpha's length, so something must fix it. Holding the pivot, whose column is then
    zero, lets all other entries shrink for the price of a change in one. The alternative charges
    for any stretch of the index as if the link stayed, which prices each entry rightly.
    """
    cdef const Problem* problem = profile.problem
    cdef Index width = held_width(problem), i
    if not provide(&profile.scores, problem.n * width):
        return NO_MEMORY
    cdef double* scores = profile.scores.data
    cdef int status = linearize(
        profile, problem.columns.dense, profile.order, problem.columns.ld, width,
        problem.p if fit.pivot >= 0 else 0, scores)
    if fit.pivot >= 0 and not hold_pivot:
        add_stretch(profile, fit, profile.stretch, scores)
    for i in range(problem.n if fit.pivot >= 0 and hold_pivot else 0):
        scores[i * width + fit.pivot] = 0
    profile.design = score_matrix(profile, scores)
    weigh_residual(profile, response)
    return status or add_fitted(profile, fit, response)
