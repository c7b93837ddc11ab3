"""The negative binomial's k in variance = mu + k mu^2, by maximum likelihood at given means."""

from libc.math cimport exp, fabs, log, log1p

cdef enum:
    MAX_STEPS = 40

cdef double LEAST = 1e-6, MOST = 1e3


cdef inline double digamma(double x) noexcept nogil:
    cdef double shifted = 0
    while x < 6:
        shifted, x = shifted + 1 / x, x + 1
    cdef double inverse = 1 / (x * x)
    return log(x) - 0.5 / x - inverse * (1.0 / 12 - inverse * (1.0 / 120 - inverse / 252)) - shifted


cdef double score(Index n, const double* y, const double* mean, const double* weights,
                  double excess) noexcept nogil:
    """The log-likelihood's derivative in k."""
    cdef double shape = 1 / excess, at_zero = digamma(shape), total = 0, term
    cdef Index i
    for i in range(n):
        term = log1p(excess * mean[i]) + (y[i] - mean[i]) / (shape + mean[i])
        if y[i] > 0:
            term -= digamma(y[i] + shape) - at_zero
        total += term * weights[i] if weights else term
    return total * shape * shape


cdef double likeliest_excess(Index n, const double* y, const double* mean, const double* weights,
                             double start) noexcept nogil:
    """Zero if the counts vary no more than Poisson's. Secants in log k, kept inside a bracket."""
    cdef double surplus = 0, squares = 0, weight, value, last_value = 0, step
    cdef Index i
    for i in range(n):
        weight = weights[i] if weights else 1
        surplus += weight * ((y[i] - mean[i]) * (y[i] - mean[i]) - y[i])
        squares += weight * mean[i] * mean[i]
    if not surplus > 0 and start == 0:
        return 0
    cdef double low = log(LEAST), high = log(MOST), last = 0
    cdef double at = log(min(max(start if start > 0 else surplus / squares, LEAST), MOST))
    for i in range(MAX_STEPS):
        value = exp(at) * score(n, y, mean, weights, exp(at))
        low, high = (at, high) if value > 0 else (low, at)
        step = 0.2 if value > 0 else -0.2
        if i > 0 and value != last_value:
            step = value * (at - last) / (last_value - value)
        last, last_value = at, value
        at = at + step if low <= at + step <= high else (low + high) / 2
        if fabs(at - last) < 1e-3:
            break
    return exp(at) if exp(at) > 1.1 * LEAST else 0
