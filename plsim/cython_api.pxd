# plsim's C API for Cython: `cimport plsim.cython_api`. plsim.h documents every name.

cdef extern from "plsim.h":
    enum:
        PLSIM_API_VERSION

    enum:
        PLSIM_OK
        PLSIM_NO_MEMORY
        PLSIM_STOPPED
        PLSIM_NOT_CONVERGED
        PLSIM_NOT_FINITE
        PLSIM_BAD_ARGUMENT
        PLSIM_CONSTANT_INPUT
        PLSIM_NULL_POINTER
        PLSIM_BAD_SIZE
        PLSIM_BAD_OPTION
        PLSIM_BAD_WEIGHTS
        PLSIM_TOO_FEW_ROWS
        PLSIM_BAD_RESPONSE

    enum:
        PLSIM_SCAD
        PLSIM_LASSO
        PLSIM_MCP
        PLSIM_ELASTIC_NET

    enum:
        PLSIM_EBIC
        PLSIM_BIC
        PLSIM_AIC

    enum:
        PLSIM_GAUSSIAN
        PLSIM_BINOMIAL
        PLSIM_POISSON
        PLSIM_NEGATIVE_BINOMIAL
        PLSIM_GAMMA

    struct plsim_options:
        size_t size
        int penalty
        int criterion
        int refit
        double l1_ratio
        double lam
        double bandwidth
        double tolerance
        ptrdiff_t anchor
        const double* start
        const unsigned char* unpenalized
        const int* stop
        int family
        const double* offset
        const double* trials

    struct plsim_fit_info:
        size_t size
        double lam
        double bandwidth
        double link_df
        double mean_square
        int saturated
        double excess

# Cython looks these names up when a downstream module is imported, so with too old a plsim the
# ImportError quotes one. Each PLSIM_API_VERSION adds its name, and keeps the earlier ones.
cdef int api_version_2_so_upgrade_plsim_or_rebuild_against_it
cdef int api_version_3_so_upgrade_plsim_or_rebuild_against_it

cdef const char* status_message(int status) noexcept nogil
cdef int local_linear(ptrdiff_t n, const double* u, const double* v, const double* weights,
                      double bandwidth, ptrdiff_t m, const double* at, double* level,
                      double* slope) noexcept nogil
cdef int penalized_path(ptrdiff_t n, ptrdiff_t d, const double* X, const double* y,
                        ptrdiff_t count, const double* lams, const plsim_options* options,
                        double* coef) noexcept nogil
cdef int nodewise_lasso(ptrdiff_t n, ptrdiff_t d, const double* X, ptrdiff_t count,
                        const ptrdiff_t* nodes, double lam, const plsim_options* options,
                        double* residuals, double* products) noexcept nogil

# Private. These read each struct's size, which the inline functions below fill in: they are
# compiled into the calling module, and so know the size that it was built with.
cdef void _default_options(plsim_options* options) noexcept nogil
cdef int _fit(ptrdiff_t n, ptrdiff_t p, ptrdiff_t q, const double* y, const double* Z,
              const double* X, const double* weights, const plsim_options* options, double* alpha,
              double* beta, double* residuals, plsim_fit_info* info) noexcept nogil


cdef inline void default_options(plsim_options* options) noexcept nogil:
    if options:
        options.size = sizeof(plsim_options)
    _default_options(options)


cdef inline int fit(ptrdiff_t n, ptrdiff_t p, ptrdiff_t q, const double* y, const double* Z,
                    const double* X, const double* weights, const plsim_options* options,
                    double* alpha, double* beta, double* residuals,
                    plsim_fit_info* info) noexcept nogil:
    if info:
        info.size = sizeof(plsim_fit_info)
    return _fit(n, p, q, y, Z, X, weights, options, alpha, beta, residuals, info)
