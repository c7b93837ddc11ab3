from plsim._core.base.runtime cimport Arena, Index, Runner
from plsim._core.smooth.matrix cimport Matrix

# A design with its unpenalised columns projected out, without a copy of it being made.
cdef struct Projection:
    Matrix matrix
    Index n
    Index d
    Index rank
    int* support            # an independent subset of the unpenalised columns
    int* position           # of each column in `support`, or -1
    double* factor          # Cholesky factor of the support's Gram matrix, rows `ld` apart
    Index ld
    double* inverse         # rank x rank: the transposed inverse of that factor
    bint has_others         # some column outside the support is not zero
    double* coordinates     # rank x d: every column in the support's orthonormal basis
    double* squares         # each column's squared norm
    double* remainders      # and what the projection leaves of it
    double* gram            # d x d, projected; NULL when it would be too large

# A residual: matrix[:, columns] weights - basis adjustment, in the support's orthonormal basis.
cdef struct Combination:
    Index size
    int* columns
    double* weights
    double* adjustment

cdef int project(Projection* design, Arena* arena, const int* support, Index size, bint keep_gram,
                 const Runner* runner) noexcept nogil
cdef int find_basis(const Projection* design, double* spare, double* out) noexcept nogil
cdef int projected_columns(const Projection* design, const double* basis, const int* columns,
                           Index count, double* out) noexcept nogil
cdef int combine(const Projection* design, const Combination* terms, Index count, double* out,
                 double* leverage, double* basis, const Runner* runner) noexcept nogil
