"""The smoother S of sorted rows: a sweep over the rows or, where they are many, over their bins."""

cimport plsim._core.smooth.bins as bins
cimport plsim._core.smooth.strips as strips
cimport plsim._core.smooth.sweep as sweep
from plsim._core.base.runtime cimport NO_MEMORY, OK, doubles, release


cdef Smoother new_smoother(Arena* arena, Index n, const double* u, const double* weights,
                           Index targets, const double* at, const Runner* runner) noexcept nogil:
    """`at` is NULL for the square smoother, or ascending and within u's range."""
    return Smoother(
        bins.new_bins(arena, n, u, weights, runner),
        sweep.new_sweep(arena, n, u, weights, targets if at else n, at if at else u),
        at, 0, 0, doubles(arena, 3 * bins.most_bins(n)))


cdef void place_points(Smoother* s) noexcept nogil:
    cdef Sweep* points = &s.points
    if s.rows.count:
        points.n, points.u, points.weights = s.rows.count, s.rows.centres, s.rows.masses
    else:
        points.n, points.u, points.weights = s.rows.n, s.rows.u, s.rows.weights
    if s.at == NULL:
        points.targets, points.at = points.n, points.u
    sweep.set_bandwidth(points, s.bandwidth, s.resolution)


cdef void set_bandwidth(Smoother* s, double bandwidth, double resolution) noexcept nogil:
    """Prepare the windows for a half-width. Points within `resolution` count as tied."""
    s.bandwidth, s.resolution = bandwidth, resolution
    bins.cut_bins(&s.rows, max(bandwidth, 1e-100))
    place_points(s)


cdef void reweigh(Smoother* s) noexcept nogil:
    """Keep the bandwidth, after the values of the weights have changed."""
    if s.rows.count:
        bins.weigh_bins(&s.rows)
        place_points(s)
    else:
        sweep.reweigh(&s.points)


cdef void smooth(const Smoother* s, const double* v, double* level, double* slope) noexcept nogil:
    """The local line's level and slope (which may be NULL) at each target."""
    cdef Index count = s.rows.count
    if count:
        bins.average(&s.rows, v, s.scratch)
    if count == 0 or s.at:
        sweep.smooth(&s.points, v if count == 0 else s.scratch, level, slope)
        return
    sweep.smooth(&s.points, s.scratch, s.scratch + count, s.scratch + 2 * count)
    bins.interpolate(&s.rows, s.scratch + count, level)
    if slope:
        bins.interpolate(&s.rows, s.scratch + 2 * count, slope)


cdef int residualize(const Smoother* s, const double* matrix, const int* rows, Index ld,
                     Index width, double* out, Index ldo) noexcept nogil:
    """out = (I - S) matrix[rows, :width]. `rows` is NULL if the matrix is in u's order.

    If it is, and the rows are binned, `out` may be the matrix.
    """
    cdef Index size = s.rows.count * width, k
    if size == 0:
        return strips.residualize(&s.points, matrix, rows, ld, width, out, ldo)
    cdef Arena arena = Arena(NULL, False)
    cdef double* levels = doubles(&arena, 2 * size)
    if arena.failed:
        return NO_MEMORY
    bins.copy_and_average(&s.rows, matrix, rows, ld, width, out, ldo, levels)
    cdef int status = strips.residualize(
        &s.points, levels, NULL, width, width, levels + size, width)
    for k in range(size if status == OK else 0):
        levels[k] -= levels[size + k]
    bins.subtract_interpolated(&s.rows, levels, width, out, ldo)
    release(&arena)
    return status


cdef int residualize_transposed(const Smoother* s, double* matrix, Index width) noexcept nogil:
    """matrix = (I - S)' matrix."""
    cdef Index size = s.rows.count * width, k
    if size == 0:
        return strips.residualize_transposed(&s.points, matrix, width)
    cdef Arena arena = Arena(NULL, False)
    cdef double* sums = doubles(&arena, 2 * size)
    if arena.failed:
        return NO_MEMORY
    bins.interpolate_transposed(&s.rows, matrix, width, sums + size, sums)
    for k in range(size):
        sums[size + k] = sums[k]
    cdef int status = strips.residualize_transposed(&s.points, sums + size, width)
    for k in range(size):
        sums[k] -= sums[size + k]
    bins.subtract_averaged_transposed(&s.rows, sums, width, matrix)
    release(&arena)
    return status


cdef inline double* for_points(const Smoother* s, double* out) noexcept nogil:
    """Where to put a number for each point, which `to_rows` then hands to the rows."""
    return s.scratch if s.rows.count else out


cdef void to_rows(const Smoother* s, double* out) noexcept nogil:
    cdef Index k, i
    for k in range(s.rows.count):
        for i in range(s.rows.starts[k], s.rows.starts[k + 1]):
            out[i] = s.scratch[k]


cdef void diagonal(const Smoother* s, double* out) noexcept nogil:
    cdef Index i
    sweep.diagonal(&s.points, for_points(s, out))
    for i in range(s.rows.count):
        s.scratch[i] /= s.rows.masses[i]
    to_rows(s, out)
    for i in range(s.rows.n if s.rows.count and s.rows.weights else 0):
        out[i] *= s.rows.weights[i]


cdef void squared_row_norms(const Smoother* s, double* out) noexcept nogil:
    """The diagonal of S S'."""
    cdef Index k
    cdef double* squares = s.scratch + s.rows.count if s.rows.count else NULL
    if squares and s.rows.weights:
        bins.average(&s.rows, s.rows.weights, squares)
    for k in range(s.rows.count):
        squares[k] = s.rows.masses[k] * (squares[k] if s.rows.weights else 1)
    sweep.squared_row_norms(&s.points, squares, for_points(s, out))
    to_rows(s, out)


cdef void tilts(const Smoother* s, double* out) noexcept nogil:
    """The t for which S_ij = w_j K(u_j - u_i) (S_ii / w_i + t_i (u_j - u_i))."""
    sweep.tilts(&s.points, for_points(s, out))
    to_rows(s, out)
