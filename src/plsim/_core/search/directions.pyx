"""Starting directions for the index, from a linear fit and from what that fit leaves."""

from libc.math cimport fabs, sqrt
from libc.string cimport memcpy, memset

from plsim._core.base.linalg cimport MAX_EIGEN, eigenvectors, matmul
from plsim._core.base.ordering cimport keep_largest, sort_keys
from plsim._core.base.runtime cimport NO_MEMORY, OK, STOPPED, Arena, doubles, ints, release, stopped
from plsim._core.columns.view cimport add_columns
from plsim._core.model.problem cimport index_row
from plsim._core.smooth.absorb cimport Absorber, absorb
from plsim._core.solve.gram cimport EXCLUDED

cdef enum:
    UNSCREENED = 12     # up to this many index columns, one eigenproblem takes them all
    POOL = 512          # the most columns whose pairwise products are examined
    TILE_ROWS = 256

cdef double CLIP = 4        # standard deviations: outliers in Z must not steer the moments
cdef double RIDGE = 0.05
cdef double PATTERN = 4     # standard errors

cdef struct Moments:
    Index size
    int* columns
    double* hessian     # sum of e z z', size x size
    double* strength    # of each column: its trend and its curvature
    Index screened
    int chosen[MAX_EIGEN]   # places in `columns`, the most promising first
    double covariance[MAX_EIGEN * MAX_EIGEN]


cdef inline double clipped(double z) noexcept nogil:
    return max(-CLIP, min(CLIP, z))


cdef void trimmed_residuals(const Problem* problem, const Estimate* linear, Arena* arena,
                            double* residual) noexcept nogil:
    """The linear fit's residuals (if it is NULL, y), clipped at 2% and 98%, centred, weighted."""
    cdef Index n = problem.n, i, k, size = 0
    cdef double* ranked = doubles(arena, 2 * n)
    cdef int* order = ints(arena, 2 * n + problem.d)
    cdef Absorber effects = Absorber(problem.effects, n, problem.weights, NULL, NULL)
    cdef double mean = 0
    if arena.failed:
        return
    for k in range(problem.d if linear else 0):
        order[size] = <int> k
        size += linear.active[k]
    memcpy(residual, problem.y, n * sizeof(double))
    if size:
        add_columns(&problem.columns, order, size, linear.coef, -1, ranked, residual)
    if absorb(&effects, residual, 1, 1e-4, NULL) == NO_MEMORY:
        arena.failed = True
    memcpy(ranked, residual, n * sizeof(double))
    sort_keys(n, ranked, order, ranked + n, order + n)
    for i in range(n):
        residual[i] = max(ranked[n // 50], min(ranked[n - 1 - n // 50], residual[i]))
        mean += residual[i] * (problem.weights[i] if problem.weights else 1) / n
    for i in range(n):
        residual[i] = (residual[i] - mean) * (problem.weights[i] if problem.weights else 1)


cdef void pool_columns(const Problem* problem, const double* residual, Index most, Arena* arena,
                       Moments* moments) noexcept nogil:
    cdef Index p = problem.p, i, j
    cdef double* trend = doubles(arena, 2 * p)
    cdef double z
    if arena.failed:
        return
    cdef double* curvature = trend + p
    memset(trend, 0, 2 * p * sizeof(double))
    for i in range(problem.n):
        for j in range(p):
            z = clipped(index_row(problem, i)[j])
            trend[j] += residual[i] * z
            curvature[j] += residual[i] * z * z
    for j in range(p):
        if problem.roles[j] != EXCLUDED:
            moments.size = keep_largest(trend[j] ** 2 + 0.5 * curvature[j] ** 2, j,
                                        moments.strength, moments.columns, moments.size, most)


cdef void weighted_products(const Problem* problem, const int* columns, Index size,
                            const double* weights, double* tile, const Runner* runner,
                            double* out) noexcept nogil:
    cdef Index first, rows, i, k
    cdef double* weighted = tile + TILE_ROWS * size
    for first from 0 <= first < problem.n by TILE_ROWS:
        if first > 0 and stopped(runner):
            return
        rows = min(TILE_ROWS, problem.n - first)
        for i in range(rows):
            for k in range(size):
                tile[i * size + k] = clipped(index_row(problem, first + i)[columns[k]])
                weighted[i * size + k] = tile[i * size + k] * (weights[first + i] if weights else 1)
        matmul(True, False, size, size, rows, 1.0 / problem.n, weighted, size, tile, size,
               first > 0, out, size)


cdef Index screen(const Moments* moments, int* chosen) noexcept nogil:
    """The rows of the Hessian with the largest sum of their three largest squares."""
    cdef double keys[MAX_EIGEN]
    cdef double top[3]
    cdef int where[3]
    cdef Index count = 0, found, a, b
    for a in range(moments.size):
        found = 0
        top[1] = top[2] = 0
        for b in range(moments.size):
            found = keep_largest(
                moments.hessian[a * moments.size + b] ** 2, b, top, where, found, 3)
        count = keep_largest(top[0] + top[1] + top[2], a, keys, chosen, count, MAX_EIGEN)
    return count


cdef double* new_direction(Directions* out, Index p) noexcept nogil:
    """A row of zeros to fill. In a full list it replaces the last one."""
    out.count = min(out.count + 1, MAX_DIRECTIONS)
    cdef double* row = out.rows + (out.count - 1) * p
    memset(row, 0, p * sizeof(double))
    return row


cdef void add_eigenvector(const Moments* moments, Index size, Index rank, Index p,
                          Directions* out) noexcept nogil:
    """The principal Hessian direction of the given rank, on the first `size` chosen columns."""
    cdef const int* chosen = <int*> moments.chosen
    cdef double matrix[MAX_EIGEN * MAX_EIGEN]
    cdef double metric[MAX_EIGEN * MAX_EIGEN]
    cdef double values[MAX_EIGEN]
    cdef Index a, b, _, low = 0, high = size - 1, pick = 0
    for a in range(size):
        for b in range(size):
            matrix[a * size + b] = moments.hessian[chosen[a] * moments.size + chosen[b]]
            metric[a * size + b] = moments.covariance[a * moments.screened + b] + RIDGE * (a == b)
    if rank >= size or not eigenvectors(size, matrix, metric, values):
        return
    for _ in range(rank + 1):
        pick = low if fabs(values[low]) > fabs(values[high]) else high
        low, high = low + (pick == low), high - (pick == high)
    cdef double* row = new_direction(out, p)
    for a in range(size):
        row[moments.columns[chosen[a]]] = matrix[pick * size + a]


cdef void add_axes(const int* columns, Index count, Index p, Directions* out) noexcept nogil:
    """Single columns, and the sums and differences of their pairs."""
    cdef Index a, b, sign
    cdef double* row
    for a in range(count):
        new_direction(out, p)[columns[a]] = 1
        for b in range(a):
            for sign in range(-1, 2, 2):
                row = new_direction(out, p)
                row[columns[b]], row[columns[a]] = 1, 0.9 * sign  # unequal: one clear pivot


cdef void add_flips(const double* leader, Index p, Directions* out) noexcept nogil:
    """The leader, if any, with the sign of one large entry turned."""
    cdef double sizes[AXES]
    cdef int columns[AXES + 1]
    cdef Index count = 0, j
    cdef double* row
    for j in range(p if leader else 0):
        if leader[j] != 0:
            count = keep_largest(fabs(leader[j]), j, sizes, columns, count, AXES)
    for j in range(count if count > 2 else 0):  # pairs are among the axes
        row = <double*> memcpy(new_direction(out, p), leader, p * sizeof(double))
        row[columns[j]] *= -1


cdef bint measure(const Problem* problem, const Estimate* linear, const Runner* runner,
                  Arena* arena, Moments* moments) noexcept nogil:
    """False if memory ran out."""
    cdef Index pool = min(problem.p, POOL), k
    cdef int columns[MAX_EIGEN]
    cdef double* residual = doubles(arena, problem.n)
    cdef double* tile = doubles(arena, 2 * TILE_ROWS * pool)
    moments.size, moments.columns = 0, ints(arena, pool)
    moments.hessian, moments.strength = doubles(arena, pool * pool), doubles(arena, pool)
    trimmed_residuals(problem, linear, arena, residual)
    pool_columns(problem, residual, pool, arena, moments)
    if arena.failed:
        return False
    weighted_products(problem, moments.columns, moments.size, residual, tile, runner,
                      moments.hessian)
    moments.screened = screen(moments, moments.chosen)
    for k in range(moments.screened):
        columns[k] = moments.columns[moments.chosen[k]]
    weighted_products(problem, columns, moments.screened, problem.weights, tile, runner,
                      moments.covariance)
    return True


cdef void add_leading_eigenvectors(const Moments* moments, Index p, Directions* out) noexcept nogil:
    cdef Index size = moments.screened if moments.size <= UNSCREENED else 4
    while size < moments.screened:
        add_eigenvector(moments, size, 0, p, out)
        size *= 2
    if moments.screened > 1 or out.count == 0:
        add_eigenvector(moments, moments.screened, 0, p, out)


cdef int conclude(Arena* arena, const Runner* runner) noexcept nogil:
    release(arena)
    return NO_MEMORY if arena.failed else STOPPED if stopped(runner) else OK


cdef int first_directions(const Problem* problem, const Estimate* linear, const Runner* runner,
                          Directions* out) noexcept nogil:
    """The linear fit's direction, and for symmetric links the main bend in its residuals."""
    cdef Arena arena = Arena(NULL, False)
    cdef Moments moments
    cdef Index k, p = problem.p
    out.count = 0
    for k in range(p):
        if linear.coef[k] != 0:
            memcpy(new_direction(out, p), linear.coef, p * sizeof(double))
            break
    if measure(problem, linear, runner, &arena, &moments):
        add_leading_eigenvectors(&moments, p, out)
    return conclude(&arena, runner)


cdef int further_directions(const Problem* problem, const Estimate* linear, const double* leader,
                            const Runner* runner, Directions* out) noexcept nogil:
    """For links that are faint, that oscillate, or that X can stand in for."""
    cdef Arena arena = Arena(NULL, False)
    cdef Moments moments
    cdef Index size, p = problem.p
    out.count = 0
    if measure(problem, linear, runner, &arena, &moments) and moments.screened > 1:
        add_eigenvector(&moments, moments.screened, 1, p, out)
        for size in range(3, min(moments.screened, 7), 3):
            add_eigenvector(&moments, size, 0, p, out)
        add_axes(moments.columns, min(moments.size, AXES), p, out)
        add_flips(leader, p, out)
        if measure(problem, NULL, runner, &arena, &moments):
            add_leading_eigenvectors(&moments, p, out)
    return conclude(&arena, runner)


cdef int leaves_a_bend(const Profile* profile, bint* found) noexcept nogil:
    """Whether the residuals follow a product of two of the most promising index columns."""
    cdef const Problem* problem = profile.problem
    cdef Arena arena = Arena(NULL, False)
    cdef Index n = problem.n, i, a, b
    cdef int columns[UNSCREENED + 1]
    cdef double strength[UNSCREENED + 1]
    cdef double hessian[UNSCREENED * UNSCREENED]
    cdef double* residual = doubles(&arena, n)
    cdef double* tile = doubles(&arena, 2 * TILE_ROWS * UNSCREENED)
    cdef double squares = 0, weighted
    cdef Moments moments
    moments.size, moments.columns, moments.strength = 0, columns, strength
    for i in range(0 if arena.failed else n):
        weighted = profile.residual[i] * (profile.weights[i] if profile.weights else 1)
        residual[profile.order[i]], squares = weighted, squares + weighted * weighted
    pool_columns(problem, residual, UNSCREENED, &arena, &moments)
    if not arena.failed:
        weighted_products(problem, columns, moments.size, residual, tile, NULL, hessian)
    found[0] = False
    for a in range(moments.size):
        for b in range(a + 1):  # a square varies more than a product
            found[0] |= n * fabs(hessian[a * moments.size + b]) > PATTERN * sqrt(
                squares * (1 + (a == b)))
    return conclude(&arena, profile.runner)
