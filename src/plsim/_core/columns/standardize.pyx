"""Standardised columns, and the sampling weights that define their moments."""

from libc.math cimport fabs, isfinite, sqrt

from plsim._core.base.runtime cimport NOT_FINITE, NO_MEMORY, OK, Arena, doubles, release
from plsim._core.base.simd cimport cloned

# A column that varies by less than this share of its size varies by rounding alone.
cdef double CONSTANT = 1e-15


cdef cloned summarize(const double* matrix, Index n, Index d, const double* weights, double* mean,
                      double* low, double* high) noexcept nogil:
    cdef Index i, j
    cdef double share, x
    for j in range(d):
        mean[j], low[j], high[j] = 0, matrix[j], matrix[j]
    for i in range(n):
        share = (weights[i] if weights else 1.0) / n
        for j in range(d):
            x = matrix[i * d + j]
            mean[j] += share * x
            low[j] = x if x < low[j] else low[j]
            high[j] = x if x > high[j] else high[j]


cdef cloned rescale(double* matrix, Index n, Index d, const double* weights, double* mean,
                    double* scale, double* factor, double* drift) noexcept nogil:
    """Deviations are first divided by the range (`factor`), so their squares cannot overflow."""
    cdef Index i, j
    cdef double share, x
    cdef double* spread = scale
    for j in range(d):
        spread[j] = drift[j] = 0
    for i in range(n):
        share = (weights[i] if weights else 1.0) / n
        for j in range(d):
            x = (matrix[i * d + j] - mean[j]) * factor[j]
            matrix[i * d + j] = x
            drift[j] += share * x
            spread[j] += share * x * x
    for j in range(d):
        x = sqrt(max(spread[j] - drift[j] * drift[j], 0))
        if x > 0:
            mean[j] += drift[j] / factor[j]
            scale[j], factor[j] = x / factor[j], 1 / x
        else:
            scale[j] = factor[j] = 0
    for i in range(n):
        for j in range(d):
            matrix[i * d + j] = (matrix[i * d + j] - drift[j]) * factor[j]


cdef int standardize(double* matrix, Index n, Index d, const double* weights, double* mean,
                     double* scale) noexcept nogil:
    """Standardise in place. A constant column becomes zero, and so does its scale."""
    cdef Arena arena = Arena(NULL, False)
    cdef double* low = doubles(&arena, d)
    cdef double* high = doubles(&arena, d)
    cdef double span
    cdef Index j
    cdef int status = NO_MEMORY if arena.failed else OK
    if status == OK:
        summarize(matrix, n, d, weights, mean, low, high)
        for j in range(d):
            span = high[j] - low[j]
            if not (isfinite(mean[j]) and isfinite(span)):
                status = NOT_FINITE
            low[j] = 1 / span if span > CONSTANT * fabs(high[j]) + 1e-300 else 0
    if status == OK:
        rescale(matrix, n, d, weights, mean, scale, low, high)
    release(&arena)
    return status


cdef void normalize_weights(double* weights, Index n) noexcept nogil:
    """Scale positive weights to a mean of one."""
    cdef Index i
    cdef double mean = 0
    for i in range(n):
        mean += weights[i] / n
    for i in range(n):
        weights[i] /= mean


cdef double effective_size(const double* weights, Index n) noexcept nogil:
    """Kish's effective sample size, n^2 / sum(w^2), for weights of mean one or NULL."""
    cdef Index i
    cdef double squares = 0
    if weights == NULL:
        return n
    for i in range(n):
        squares += weights[i] * weights[i]
    return n * (n / squares)
