from plsim._core.base.runtime cimport Index
from plsim._core.model.problem cimport Estimate, Problem
from plsim._core.model.profile cimport Profile, spares_scores
from plsim._core.smooth.matrix cimport Matrix

cdef int linearize(const Profile* profile, const double* matrix, const int* rows, Index ld,
                   Index width, Index index_width, double* out) noexcept nogil
cdef int turn_into_scores(const Profile* profile, Index width, Index index_width, double tolerance,
                          double* matrix) noexcept nogil
cdef Matrix score_matrix(const Profile* profile, const double* held) noexcept nogil
cdef void weigh_residual(const Profile* profile, double* out) noexcept nogil
cdef int working_problem(Profile* profile, const Estimate* fit, bint hold_pivot,
                         double* response) noexcept nogil


cdef inline Index held_width(const Problem* problem) noexcept nogil:
    """How many of the efficient score's columns are formed."""
    return problem.p if spares_scores(problem) else problem.d
