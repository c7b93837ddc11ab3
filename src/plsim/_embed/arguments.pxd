# The C API's checks of its arguments. Each returns a status, so that they chain with `or`.

from libc.limits cimport INT_MAX
from libc.math cimport INFINITY, fabs
from libc.stdint cimport SIZE_MAX
from libc.string cimport memcpy

from plsim._core.base.runtime cimport Index
from plsim._core.model.admissible cimport negligible_weight
from plsim._core.solve.gram cimport FORCED, PENALIZED
from plsim.cython_api cimport (
    PLSIM_AIC, PLSIM_BAD_OPTION, PLSIM_BAD_SIZE, PLSIM_BAD_WEIGHTS, PLSIM_BINOMIAL, PLSIM_EBIC,
    PLSIM_ELASTIC_NET, PLSIM_GAMMA, PLSIM_GAUSSIAN, PLSIM_NOT_FINITE,
    PLSIM_NULL_POINTER, PLSIM_OK, PLSIM_SCAD, plsim_options)


cdef inline int require(bint condition, int status) noexcept nogil:
    return PLSIM_OK if condition else status


cdef inline int check_shape(Index rows, Index columns, Index least) noexcept nogil:
    """BLAS counts in int, and the size in bytes of a few such matrices must not overflow."""
    return require(least <= rows <= INT_MAX and least <= columns <= INT_MAX
                   and <double> rows * columns < SIZE_MAX / 64.0, PLSIM_BAD_SIZE)


cdef inline int check_pointer(const void* array, Index count) noexcept nogil:
    return require(array != NULL or count == 0, PLSIM_NULL_POINTER)


cdef inline int check_values(const double* values, Index count) noexcept nogil:
    """For data that are not standardised, whose sums of squares must stay in range."""
    cdef Index i
    if values == NULL:
        return check_pointer(values, count)
    for i in range(count):
        if not fabs(values[i]) < 1e150:
            return PLSIM_NOT_FINITE
    return PLSIM_OK


cdef inline int copy_weights(const double* weights, Index n, double* out) noexcept nogil:
    """Check the weights, if any, and scale them so that the largest is one."""
    cdef Index i
    cdef double largest = 0
    if weights == NULL:
        return PLSIM_OK
    for i in range(n):
        largest = max(largest, weights[i])
    for i in range(n):
        out[i] = weights[i] / largest
        if not (weights[i] > 0 and out[i] > negligible_weight()):
            return PLSIM_BAD_WEIGHTS
    return PLSIM_OK


cdef inline void copy_shared_fields(void* target, const void* source) noexcept nogil:
    """Copy between two versions of a struct that starts with its size. Each keeps its own size."""
    cdef size_t shared = min((<size_t*> target)[0], (<const size_t*> source)[0])
    if shared > sizeof(size_t):
        memcpy(<size_t*> target + 1, <const size_t*> source + 1, shared - sizeof(size_t))


cdef inline int check_options(const plsim_options* options) noexcept nogil:
    return require(
        <int> PLSIM_SCAD <= options.penalty <= <int> PLSIM_ELASTIC_NET
        and <int> PLSIM_EBIC <= options.criterion <= <int> PLSIM_AIC
        and <int> PLSIM_GAUSSIAN <= options.family <= <int> PLSIM_GAMMA
        and (options.trials == NULL or options.family == PLSIM_BINOMIAL)
        and 0 < options.l1_ratio <= 1
        and (options.lam == -1 or 0 <= options.lam < INFINITY)
        and 0 <= options.bandwidth < INFINITY
        and 0 < options.tolerance < INFINITY, PLSIM_BAD_OPTION)


cdef inline char role(const plsim_options* options, Index column) noexcept nogil:
    return FORCED if options.unpenalized != NULL and options.unpenalized[column] else PENALIZED
