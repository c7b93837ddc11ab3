from plsim._core.base.runtime cimport Index, Runner
from plsim._core.solve.descent cimport Penalty

cdef struct LeastSquares:
    const double* matrix
    bint by_column      # stored column by column
    const double* response
    Index n
    Index d
    const char* roles

cdef inline double default_tolerance() noexcept nogil:
    return 1e-7

cdef int solve_path(LeastSquares data, Penalty penalty, const double* lams, Index count,
                    double tolerance, const Runner* runner, double* out) noexcept nogil
