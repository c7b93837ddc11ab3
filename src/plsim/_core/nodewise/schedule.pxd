from plsim._core.base.runtime cimport Arena, Index, Runner
from plsim._core.nodewise.projection cimport Projection
from plsim._core.smooth.matrix cimport Matrix

cdef struct Regressions:
    Matrix matrix
    const int* support      # columns that every regression leaves unpenalised
    Index support_size
    const int* nodes        # the columns to regress
    Index count
    const double* lams      # each node's level for the scaled lasso, on unit-scaled columns
    bint refit              # by least squares on each lasso support
    const double* importance    # of each column, for `faint`; may be NULL
    # Outputs:
    double* residuals       # n x count; may be a held matrix itself if count <= d
    double* products        # residual . column; zero where the others explain the column exactly
    unsigned char* converged    # of each node; may be NULL
    double* faint           # each node's summed importance of barely chosen columns; may be NULL
    double* leverage        # the support's hat values; may be NULL
    double* basis           # n x support_size, orthonormal or zero columns; may be NULL

cdef double screen_bytes(Index n, Index d) noexcept nogil
cdef int project_for(const Regressions* job, Projection* design, Arena* arena,
                     const Runner* runner) noexcept nogil
cdef int regress_projected(const Regressions* job, const Projection* design,
                           const Runner* runner) noexcept nogil
cdef int regress_nodes(const Regressions* job, const Runner* runner) noexcept nogil
