from plsim._core.base.runtime cimport Index, Runner

cdef struct Regressions:
    const double* matrix    # n x d
    Index n
    Index d
    const int* support      # columns that every regression leaves unpenalised
    Index support_size
    const int* nodes        # the columns to regress
    Index count
    const double* lams      # each node's level for the scaled lasso, on unit-scaled columns
    bint refit              # by least squares on each lasso support
    const double* importance    # of each column, for `faint`; may be NULL
    # Outputs:
    double* residuals       # n x count; may be the matrix itself if count <= d
    double* products        # residual . column; zero where the others explain the column exactly
    unsigned char* converged    # of each node; may be NULL
    double* faint           # each node's summed importance of barely chosen columns; may be NULL
    double* leverage        # the support's hat values; may be NULL
    double* basis           # n x support_size, orthonormal or zero columns; may be NULL

cdef int regress_nodes(const Regressions* job, const Runner* runner) noexcept nogil
