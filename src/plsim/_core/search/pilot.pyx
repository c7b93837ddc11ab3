"""The rows of a pilot fit, whose result is a start: cheap on tall data, and safe from outliers."""

from libc.math cimport fabs
from libc.string cimport memcpy, memset

from plsim._core.base.ordering cimport sort_keys
from plsim._core.base.runtime cimport NO_MEMORY, OK, Index, doubles, ints, take
from plsim._core.base.simd cimport dot, scale
from plsim._core.columns.standardize cimport normalize_weights, standardize
from plsim._core.family.family cimport Outcome
from plsim._core.model.problem cimport is_linear, new_problem, set_effects, set_outcome
from plsim._core.smooth.absorb cimport Effects
from plsim._core.solve.gram cimport EXCLUDED, FORCED

cdef enum:
    THINNING = 8

cdef double OUTLIER = 6         # standard deviations


cdef Index pilot_rows(const Problem* problem, Arena* arena, int* rows) noexcept nogil:
    """Rows for a pilot fit: none far out in Z, and of a tall problem a share, evenly through y.

    Thinning would empty small fixed effects, so then the share is of the first set's levels.
    """
    cdef const Effects* effects = &problem.effects
    cdef bint by_level = problem.n >= TALL and effects.levels * THINNING ** 2 > problem.n
    cdef Index n = problem.n, step = THINNING if n >= TALL and not by_level else 1, count = 0, i, j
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
        if by_level and effects.codes[i * effects.sets] % THINNING:
            far = True
        for j in range(problem.p):
            far |= fabs(row[j]) > OUTLIER
        rows[count] = rows[i]
        count += not far
        i += step
    if by_level:
        return count if n // (2 * THINNING) <= count <= n // 2 else 0
    return count if count < n and count >= 0.9 * (n // step) else 0


cdef double* some_rows(Arena* arena, const double* matrix, Index width, const int* rows,
                       Index n) noexcept nogil:
    cdef double* out = doubles(arena, n * width) if matrix else NULL
    cdef Index i
    for i in range(n if out else 0):
        memcpy(out + i * width, matrix + rows[i] * width, width * sizeof(double))
    return out


cdef int* some_codes(Arena* arena, const int* codes, Index width, const int* rows,
                     Index n) noexcept nogil:
    cdef int* out = ints(arena, n * width) if codes else NULL
    cdef Index i
    for i in range(n if out else 0):
        memcpy(out + i * width, codes + rows[i] * width, width * sizeof(int))
    return out


cdef Effects some_effects(Arena* arena, const Effects* whole, const int* rows,
                          Index n) noexcept nogil:
    """The levels that occur, numbered anew."""
    cdef int* codes = some_codes(arena, whole.codes, whole.sets, rows, n)
    cdef int* numbers = ints(arena, whole.levels)
    cdef Index levels = 0, i
    if arena.failed or whole.sets == 0:
        return whole[0]
    memset(numbers, 0, whole.levels * sizeof(int))
    for i in range(n * whole.sets):
        if numbers[codes[i]] == 0:
            levels += 1
            numbers[codes[i]] = <int> levels
        codes[i] = numbers[codes[i]] - 1
    return Effects(whole.sets, levels, levels - whole.sets, codes)


cdef int draw_pilot(const Problem* whole, Arena* arena, Problem* pilot) noexcept nogil:
    """Some rows, standardised again. `pilot.n` is zero if a pilot fit would be of no use."""
    cdef Index d = whole.d, j
    cdef int* rows = ints(arena, whole.n)
    cdef Index n = 0 if arena.failed else pilot_rows(whole, arena, rows)
    pilot.n = 0
    if n == 0:
        return NO_MEMORY if arena.failed else OK
    cdef double* data = some_rows(arena, whole.data, d, rows, n)
    cdef double* y = some_rows(arena, whole.y, 1, rows, n)
    cdef double* weights = some_rows(arena, whole.weights, 1, rows, n)
    cdef double* scales = doubles(arena, 2 * d)
    cdef char* roles = <char*> take(arena, d, 1)
    cdef int* clusters = some_codes(arena, whole.clusters, 1, rows, n)
    cdef Effects effects = some_effects(arena, &whole.effects, rows, n)
    cdef Outcome outcome = whole.outcome
    cdef double y_mean, y_scale
    cdef bint has_index = False
    if not is_linear(whole):
        outcome.response = some_rows(arena, outcome.response, 1, rows, n)
        outcome.offset = some_rows(arena, outcome.offset, 1, rows, n)
        outcome.trials = some_rows(arena, outcome.trials, 1, rows, n)
    if arena.failed:
        return NO_MEMORY
    normalize_weights(weights, n if weights else 0)
    cdef int status = (standardize(data, n, d, weights, scales + d, scales)
                       or standardize(y, n, 1, weights, &y_mean, &y_scale))
    for j in range(d if status == OK else 0):
        roles[j] = whole.roles[j] if scales[j] > 0 else EXCLUDED
        has_index |= j < whole.p and roles[j] != EXCLUDED
    if has_index and y_scale > 0 and effects.rank < 0.75 * n:
        scale(n, y_scale, y)  # a family's predictor has units of its own
        pilot[0] = new_problem(n, whole.p, d, data, y, weights, scales, roles)
        pilot.clusters = clusters
        set_outcome(pilot, outcome, whole.level + y_mean)
        set_effects(pilot, effects)
    return status


cdef void carry_over(const Problem* pilot, const Estimate* found, const Problem* whole,
                     Estimate* fit) noexcept nogil:
    """Turn a fit of the pilot's rows into a start for all rows. `fit` is new."""
    cdef Index j
    fit.pivot, fit.grid_step, fit.lam = found.pivot, found.grid_step, found.lam
    for j in range(whole.d):
        fit.active[j] = found.active[j] or whole.roles[j] == FORCED
        if found.coef[j] != 0:
            fit.coef[j] = found.coef[j] / pilot.scale[j]
