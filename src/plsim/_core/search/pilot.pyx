"""The rows of a pilot fit, whose result is a start: cheap on tall data, and safe from outliers."""

from libc.math cimport fabs
from libc.string cimport memcpy, memset

from plsim._core.base.ordering cimport sort_keys
from plsim._core.base.runtime cimport NO_MEMORY, OK, Index, doubles, ints, take
from plsim._core.base.simd cimport dot, scale
from plsim._core.columns.compact cimport standardized_rows
from plsim._core.columns.standardize cimport normalize_weights, standardize
from plsim._core.columns.view cimport Columns, read_block
from plsim._core.family.family cimport Outcome
from plsim._core.model.problem cimport index_row, is_linear, new_problem, set_effects, set_outcome
from plsim._core.smooth.absorb cimport Effects
from plsim._core.solve.gram cimport EXCLUDED, FORCED

cdef enum:
    THINNING = 8
    TIE_BREAKERS = 1024     # linear columns
    STRIP = 32

cdef double OUTLIER = 6         # standard deviations

ctypedef fused Entry:
    int
    double


cdef void rank_keys(const Problem* problem, Arena* arena, double* keys) noexcept nogil:
    """y, with its ties broken by each row's own values, so that the rows' order plays no part."""
    cdef const Columns* columns = &problem.columns
    cdef Index n = problem.n, total = min(problem.d, problem.p + TIE_BREAKERS), left, width, i
    cdef bint is_compact = columns.compact.width > 0
    cdef Index step = STRIP if is_compact else total
    cdef double* strip = doubles(arena, n * STRIP * is_compact)
    cdef const double* row
    if arena.failed:
        return
    memcpy(keys, problem.y, n * sizeof(double))
    for left from 0 <= left < total by step:
        width = min(step, total - left)
        if is_compact:
            read_block(columns, 0, n, left, width, strip, width)
        for i in range(n):
            row = index_row(problem, i) if not is_compact else strip + i * width
            keys[i] += 1e-7 * dot(width, row, row)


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
        rank_keys(problem, arena, keys)
        if arena.failed:
            return 0
        sort_keys(n, keys, rows, keys + n, spare)
    i = step // 2
    while i < n:
        row, far = index_row(problem, rows[i]), False
        if by_level and effects.codes[i * effects.sets] % THINNING:
            far = True
        for j in range(problem.p):
            far |= fabs(row[j]) > OUTLIER
        rows[count] = rows[i]
        count += not far
        i += step
    if by_level:
        return count if n // (2 * THINNING) <= count <= n // 2 else 0
    if count >= 0.9 * (n // step):
        return count if count < n else 0
    for i in range(n):  # with many skewed columns, every other row is far out in one
        rows[i] = <int> i
    return n if step == 1 else 0


cdef Entry* some_rows(Arena* arena, const Entry* matrix, Index width, const int* rows,
                      Index n) noexcept nogil:
    cdef Entry* out = <Entry*> take(arena, n * width, sizeof(Entry)) if matrix else NULL
    cdef Index i
    for i in range(n if out else 0):
        memcpy(out + i * width, matrix + rows[i] * width, width * sizeof(Entry))
    return out


cdef Effects some_effects(Arena* arena, const Effects* whole, const int* rows,
                          Index n) noexcept nogil:
    """The levels that occur, numbered anew."""
    cdef int* codes = some_rows[int](arena, whole.codes, whole.sets, rows, n)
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
    cdef Columns columns
    cdef double* y = some_rows[double](arena, whole.y, 1, rows, n)
    cdef double* weights = some_rows[double](arena, whole.weights, 1, rows, n)
    cdef double* scales = doubles(arena, d)
    cdef char* roles = <char*> take(arena, d, 1)
    cdef int* clusters = some_rows[int](arena, whole.clusters, 1, rows, n)
    cdef Effects effects = some_effects(arena, &whole.effects, rows, n)
    cdef Outcome outcome = whole.outcome
    cdef double y_mean, y_scale
    cdef bint has_index = False
    if not is_linear(whole):
        outcome.response = some_rows[double](arena, outcome.response, 1, rows, n)
        outcome.offset = some_rows[double](arena, outcome.offset, 1, rows, n)
        outcome.trials = some_rows[double](arena, outcome.trials, 1, rows, n)
    if arena.failed:
        return NO_MEMORY
    normalize_weights(weights, n if weights else 0)
    # A column's tail moves its rows far along the link, which hides it from a linearised search.
    cdef Index clipped = whole.p if whole.n < TALL else 0
    cdef int status = (
        standardized_rows(&whole.columns, rows, n, weights, clipped, arena, &columns, scales)
        or standardize(y, n, 1, weights, &y_mean, &y_scale, NULL))
    for j in range(d if status == OK else 0):
        roles[j] = whole.roles[j] if scales[j] > 0 else EXCLUDED
        has_index |= j < whole.p and roles[j] != EXCLUDED
    if has_index and y_scale > 0 and effects.rank < 0.75 * n:
        scale(n, y_scale, y)  # a family's predictor has units of its own
        pilot[0] = new_problem(columns, whole.p, y, weights, scales, roles)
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
