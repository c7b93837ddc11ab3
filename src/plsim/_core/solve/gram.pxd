from plsim._core.base.runtime cimport Arena, Buffer, Index, Runner
from plsim._core.smooth.matrix cimport Matrix

cdef enum:
    NARROW = 64     # up to this width, one product gives the whole matrix

cdef enum:  # a column's role
    PENALIZED = 0
    FORCED = 1
    EXCLUDED = 2

# The normal equations of a least-squares problem, divided by n. Columns are computed on demand.
cdef struct Gram:
    Index n
    Index d
    const double* matrix
    bint by_column          # the matrix is stored column by column
    const Matrix* implicit  # if not NULL, it takes the place of `matrix`
    const double* response
    double* scale           # column j enters as scale[j] * matrix[:, j]; zero for a null column
    double* correlation     # with the response
    double total            # the response's mean square
    int* slot               # where each column is cached, or -1
    int* missing
    Index cached
    Buffer columns
    Buffer panel
    const Runner* runner

cdef Gram new_gram(Arena* arena, Index n, Index d, const Runner* runner) noexcept nogil
cdef void free_gram(Gram* gram) noexcept nogil
cdef void load(Gram* gram, const double* matrix, const double* response) noexcept nogil
cdef int load_normalized(Gram* gram, const Matrix* matrix, const double* response) noexcept nogil
cdef void gather(const Gram* gram, const int* columns, Index count, Index first, Index rows,
                 double* out) noexcept nogil
cdef void correlate(const Gram* gram, const double* vector, double* out) noexcept nogil
cdef int require(Gram* gram, const int* wanted, Index needed, Index offered) noexcept nogil


cdef inline const double* column(const Gram* gram, Index j) noexcept nogil:
    """Column j, after `require`. The next `require` may move it."""
    return gram.columns.data + gram.slot[j] * gram.d
