from plsim._core.base.runtime cimport Index, Runner
from plsim._core.columns.view cimport Columns
from plsim._core.smooth.smoother cimport Smoother

# An n x d matrix, of which a run of columns may be implicit: sqrt(w) (I - S) source[order].
cdef struct Matrix:
    Index n
    Index d
    const double* held          # the columns outside that run, row by row
    Index first
    Index width                 # zero if all are held
    const Columns* source       # in which the run has the same place
    const Smoother* smoother    # NULL: S is zero, and the order that of the source
    const int* order
    const double* weights       # may be NULL
    const double* squares       # each column's sum of squares if known, or NULL

cdef int gather_matrix(const Matrix* matrix, const int* columns, Index count,
                       double* out) noexcept nogil
cdef int multiply_matrix(const Matrix* matrix, const double* vectors, Index count, double* out,
                         const Runner* runner) noexcept nogil
cdef int scan_matrix(const Matrix* matrix, const double* response, double* squares,
                     double* products, const Runner* runner) noexcept nogil


cdef inline Matrix held_matrix(const double* values, Index n, Index d) noexcept nogil:
    return Matrix(n, d, values, d, 0, NULL, NULL, NULL, NULL, NULL)


cdef inline bint is_worth_sparing(Index n, Index d) noexcept nogil:
    """Whether columns are better made on demand: there are many, and they outgrow the cache."""
    return d > 1024 and n * d > 1 << 22
