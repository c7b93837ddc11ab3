"""Smooth one unsorted vector, at its own points or at new ones."""

from libc.math cimport fabs, frexp, ldexp

from plsim._core.base.ordering cimport sort_keys
from plsim._core.base.runtime cimport NO_MEMORY, OK, Arena, doubles, ints, release
from plsim._core.smooth.sweep cimport Sweep, new_sweep, set_bandwidth, smooth

# Values closer than this share of the bandwidth differ by rounding alone.
cdef double ROUNDING = 1e-9

cdef int local_linear(const double* u, const double* v, const double* weights, Index n,
                      double bandwidth, double resolution, const double* at, Index targets,
                      double* level, double* slope) noexcept nogil:
    """Level and slope at `at` (NULL: at u), continued as a line beyond u's range.

    Inputs are finite, n is at least one, and weights are positive or NULL.
    """
    cdef Arena arena = Arena(NULL, False)
    cdef Index m = n if at == NULL else targets, i, j
    cdef double* sorted_u = doubles(&arena, n)
    cdef double* sorted_v = doubles(&arena, n)
    cdef double* sorted_weights = doubles(&arena, n) if weights else NULL
    cdef double* sorted_at = doubles(&arena, m) if at else sorted_u
    cdef double* results = doubles(&arena, 2 * m)
    cdef int* order = ints(&arena, 2 * max(n, m))
    cdef Sweep smoother = new_sweep(&arena, n, sorted_u, sorted_weights, m, sorted_at)
    cdef double largest = 1e-300, low = v[0], high = v[0], beyond
    cdef int exponent
    if arena.failed:
        release(&arena)
        return NO_MEMORY
    # An exact change of scale, and a common offset taken out, keep the moments in range.
    for i in range(n):
        largest = max(largest, fabs(u[i]))
        low, high = min(low, v[i]), max(high, v[i])
    frexp(largest, &exponent)
    cdef double unit = ldexp(1, -exponent), shift = max(low, min(high, 0))
    for i in range(n):
        sorted_u[i] = u[i] * unit
    sort_keys(n, sorted_u, order, sorted_v, order + n)
    for i in range(n):
        sorted_v[i] = v[order[i]] - shift
    for i in range(n if weights else 0):
        sorted_weights[i] = weights[order[i]]
    if at:
        for j in range(m):
            sorted_at[j] = max(sorted_u[0], min(sorted_u[n - 1], at[j] * unit))
        sort_keys(m, sorted_at, order, results, order + m)
    bandwidth = min(bandwidth * unit, 1e100)
    set_bandwidth(&smoother, bandwidth, max(
        resolution * unit, ROUNDING * min(bandwidth, sorted_u[n - 1] - sorted_u[0])))
    smooth(&smoother, sorted_v, results, results + m)
    for j in range(m):
        beyond = at[order[j]] * unit - sorted_at[j] if at else 0
        level[order[j]] = shift + results[j] + beyond * results[m + j]
        slope[order[j]] = results[m + j] * unit
    release(&arena)
    return OK
