from plsim._core.base.runtime cimport Index, Runner

cdef void matmul(bint flip_a, bint flip_b, Index rows, Index columns, Index inner, double factor,
                 const double* a, Index lda, const double* b, Index ldb, double keep,
                 double* out, Index ldo) noexcept nogil
cdef void cross_products(const double* matrix, Index n, Index d, double* out,
                         const Runner* runner) noexcept nogil
cdef void row_products(const double* rows, Index count, Index n, double* out) noexcept nogil
cdef void single_products(Index rows, Index columns, Index inner, const float* a, const float* b,
                          float* out, Index ldo) noexcept nogil
cdef bint eigenvectors(Index size, double* matrix, double* metric, double* values) noexcept nogil
cdef Index factorize(double* matrix, Index ld, Index size, int* kept) noexcept nogil
cdef void solve_lower(const double* factor, Index ld, Index size, double* rows,
                      Index width) noexcept nogil
cdef void solve_upper(const double* factor, Index ld, Index size, double* rows,
                      Index width) noexcept nogil

cdef enum:
    MAX_EIGEN = 16
