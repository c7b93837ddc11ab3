"""The rows of a pilot fit, whose result is a start: cheap on tall data, and safe from outliers."""

from libc.math cimport fabs
from libc.string cimport memcpy

from plsim._core.base.ordering cimport sort_keys
from plsim._core.base.runtime cimport NO_MEMORY, OK, Index, doubles, ints, take
from plsim._core.base.simd cimport dot
from plsim._core.columns.standardize cimport normalize_weights, standardize
from plsim._core.model.problem cimport new_problem
from plsim._core.solve.gram cimport EXCLUDED, FORCED

cdef enum:
    THINNING = 8

cdef double OUTLIER = 6         # standard deviations


cdef Index pilot_rows(const Problem* problem, Arena* arena, int* rows) noexcept nogil:
    """Rows for a pilot fit: none far out in Z, and of a tall problem a share, evenly through y."""
    cdef Index n = problem.n, step = THINNING if n >= TALL else 1, count = 0, i, j
    cdef const double* row
    cdef double* keys
    cdef int* spare
    cdef bint far
    for i in range(n):
        rows[i] = <int> i
    if step > 1:
        keys, spare = doubles(arena, 2 * n), ints(arena, n)
        if arena.failed:
            return 0
        for i in range(n):  # the row's own values break ties in y, so the rows' order does not
            row = problem.data + i * problem.d
            keys[i] = problem.y[i] + 1e-7 * dot(problem.d, row, row)
        sort_keys(n, keys, rows, keys + n, spare)
    i = step // 2
    while i < n:
        row, far = problem.data + rows[i] * problem.d, False
        for j in range(problem.p):
            far |= fabs(row[j]) > OUTLIER
        rows[count] = rows[i]
        count += not far
        i += step
    return count if count < n and count >= 0.9 * (n // step) else 0


cdef int draw_pilot(const Problem* whole, Arena* arena, Pilot* pilot) noexcept nogil:
    cdef Index d = whole.d, i, j
    cdef int* rows = ints(arena, whole.n)
    cdef Index n = 0 if arena.failed else pilot_rows(whole, arena, rows)
    cdef double* data = doubles(arena, n * d)
    cdef double* y = doubles(arena, n)
    cdef double* weights = doubles(arena, n) if whole.weights else NULL
    cdef double* scale = doubles(arena, 2 * d)
    cdef char* roles = <char*> take(arena, d, 1)
    cdef int* clusters = ints(arena, n) if whole.clusters else NULL
    cdef double y_mean
    cdef bint has_index = False
    pilot.problem.n = 0
    if arena.failed or n == 0:
        return NO_MEMORY if arena.failed else OK
    for i in range(n):
        memcpy(data + i * d, whole.data + rows[i] * d, d * sizeof(double))
        y[i] = whole.y[rows[i]]
        if weights:
            weights[i] = whole.weights[rows[i]]
        if clusters:
            clusters[i] = whole.clusters[rows[i]]
    normalize_weights(weights, n if weights else 0)
    cdef int status = (standardize(data, n, d, weights, scale + d, scale)
                       or standardize(y, n, 1, weights, &y_mean, &pilot.y_scale))
    for j in range(d if status == OK else 0):
        roles[j] = whole.roles[j] if scale[j] > 0 else EXCLUDED
        has_index |= j < whole.p and roles[j] != EXCLUDED
    if has_index and pilot.y_scale > 0:
        pilot.problem = new_problem(n, whole.p, d, data, y, weights, scale, roles)
        pilot.problem.clusters = clusters
    return status


cdef void carry_over(const Pilot* pilot, const Problem* whole, Estimate* fit) noexcept nogil:
    """Turn a fit of the pilot's rows into a start for all rows."""
    cdef Index j
    for j in range(whole.d):
        fit.active[j] |= whole.roles[j] == FORCED
        if fit.coef[j] != 0:
            fit.coef[j] *= pilot.y_scale / pilot.problem.scale[j]
