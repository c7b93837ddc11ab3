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


cdef cloned centre(double* matrix, Index n, Index d, const double* weights, const double* mean,
                   const double* factor, double* drift, double* squares) noexcept nogil:
    """Deviations are first divided by the range (`factor`), so their squares cannot overflow."""
    cdef Index i, j
    cdef double share, x
    for j in range(d):
        squares[j] = drift[j] = 0
    for i in range(n):
        share = (weights[i] if weights else 1.0) / n
        for j in range(d):
            x = (matrix[i * d + j] - mean[j]) * factor[j]
            matrix[i * d + j] = x
            drift[j] += share * x
            squares[j] += share * x * x


cdef cloned rescale(double* matrix, Index n, Index d, const double* weights, const double* drift,
                    const double* factor, double* distance) noexcept nogil:
    cdef Index i, j
    cdef double share, x
    for j in range(d):
        distance[j] = 0
    for i in range(n):
        share = (weights[i] if weights else 1.0) / n
        for j in range(d):
            x = (matrix[i * d + j] - drift[j]) * factor[j]
            matrix[i * d + j] = x
            distance[j] += share * fabs(x)


cdef int standardize(double* matrix, Index n, Index d, const double* weights, double* mean,
                     double* scale, Shape* shapes) noexcept nogil:
    """Standardise in place. A constant column becomes zero, and so does its scale.

    `shapes` may be NULL.
    """
    cdef Arena arena = Arena(NULL, False)
    cdef double* low = doubles(&arena, 5 * d)
    if arena.failed:
        return NO_MEMORY
    cdef double* high = low + d
    cdef double* factor = low + 2 * d
    cdef double* drift = low + 3 * d
    cdef double* distance = low + 4 * d
    cdef double span, spread
    cdef Index j
    summarize(matrix, n, d, weights, mean, low, high)
    for j in range(d):
        span = high[j] - low[j]
        if not (isfinite(mean[j]) and isfinite(span)):
            release(&arena)
            return NOT_FINITE
        factor[j] = 1 / span if span > CONSTANT * fabs(high[j]) + 1e-300 else 0
        low[j], high[j] = (low[j] - mean[j]) * factor[j], (high[j] - mean[j]) * factor[j]
    centre(matrix, n, d, weights, mean, factor, drift, scale)
    for j in range(d):
        spread = sqrt(max(scale[j] - drift[j] * drift[j], 0))
        if spread > 0:
            mean[j] += drift[j] / factor[j]
            scale[j], factor[j] = spread / factor[j], 1 / spread
        else:
            scale[j] = factor[j] = 0
    rescale(matrix, n, d, weights, drift, factor, distance)
    for j in range(d if shapes else 0):
        shapes[j] = Shape(
            (low[j] - drift[j]) * factor[j], (high[j] - drift[j]) * factor[j], distance[j])
    release(&arena)
    return OK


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
