"""The local-linear Epanechnikov smoother S of sorted points, in O(n) whatever the bandwidth.

A fitted value is a polynomial in the moments of its window. Consecutive targets whose windows
share a point form a block, and that point is the origin of the block's moments. A window is then a
run leftwards from the origin plus a run rightwards, and both only ever grow. Nothing is
subtracted, and the origin lies in every window, so no outlier can pollute another window.
"""

from libc.string cimport memcpy, memset

from plsim._core.base.runtime cimport NO_MEMORY, OK, doubles, ints, release, take
from plsim._core.base.simd cimport STRIP, cloned, prefetch, spread4, subtract4

cdef enum:
    MOST_MOMENTS = 7
    LOOKAHEAD = 12
    RING_NUMBERS = 3200000

# Points this close to a window's edge have no usable weight.
cdef double INSIDE = 1 - 1e-11

# What a sweep of single numbers computes. Each has its own `absorb` and `emit`.
cdef struct Geometry:
    double trace

cdef struct Vector:
    const double* v
    double* level
    double* slope

cdef struct Squares:
    const double* squared_weights
    double* out

ctypedef fused Job:
    Geometry
    Vector
    Squares

cdef struct Columns:
    const double* matrix
    const int* rows
    Index ld
    Index width
    double* out
    Index ldo


cdef Sweep new_sweep(Arena* arena, Index n, const double* u, const double* weights,
                     Index targets, const double* at) noexcept nogil:
    return Sweep(n, u, weights, targets, at, <Window*> take(arena, targets, sizeof(Window)),
                 ints(arena, targets), 0, 0, doubles(arena, MOST_MOMENTS * (n + 1)))


cdef inline Index count_below(const double* u, Index n, double centre, double gap) noexcept nogil:
    cdef Index low = 0, middle
    while low < n:
        middle = (low + n) // 2
        if u[middle] - centre < gap:
            low = middle + 1
        else:
            n = middle
    return low


cdef void widen_past_ties(const Sweep* s, double t, double resolution,
                          Window* window) noexcept nogil:
    """Widen a window until its points are spread over more than `resolution`, or it holds all."""
    cdef const double* u = s.u
    cdef Index lo = window.lo, hi = window.hi
    cdef double reach
    while hi - lo < s.n and (hi == lo or u[hi - 1] - u[lo] <= resolution):
        if hi == s.n or (lo > 0 and t - u[lo - 1] < u[hi] - t):
            reach = t - u[lo - 1] + 0.5 * ((u[lo] if hi > lo else t) - u[lo - 1])
            lo -= 1
        else:
            reach = u[hi] - t + 0.5 * (u[hi] - (u[hi - 1] if hi > lo else t))
            hi += 1
        lo = min(lo, count_below(u, s.n, t, -reach * INSIDE))
        hi = max(hi, count_below(u, s.n, t, reach * INSIDE))
        window.curvature = 1 / (reach * reach) if reach > 1e-150 else 0
    window.lo, window.hi = <int> lo, <int> hi


cdef void place_windows(Sweep* s, double bandwidth, double resolution) noexcept nogil:
    cdef const double* u = s.u
    cdef Index n = s.n, few = min(n, NEIGHBOURS), lo = 0, hi = 0, near = 0, j, split = -1
    cdef double t, reach, edge = bandwidth * INSIDE, curvature = 1 / (bandwidth * bandwidth)
    cdef Window* window
    s.blocks = 0
    for j in range(s.targets):
        t, window = s.at[j], s.windows + j
        if j > 0 and t == s.at[j - 1]:
            window[0] = s.windows[j - 1]
            continue
        # An edge moves by a few points, so counting four at once spares most mispredictions.
        if lo + 4 < n:
            lo += (<int> (t - u[lo] >= edge) + <int> (t - u[lo + 1] >= edge)
                   + <int> (t - u[lo + 2] >= edge) + <int> (t - u[lo + 3] >= edge))
        if hi + 4 < n:
            hi += (<int> (u[hi] - t < edge) + <int> (u[hi + 1] - t < edge)
                   + <int> (u[hi + 2] - t < edge) + <int> (u[hi + 3] - t < edge))
        while t - u[lo] >= edge:
            lo += 1
        while hi < n and u[hi] - t < edge:
            hi += 1
        window.lo, window.hi, window.curvature = <int> lo, <int> hi, curvature
        if hi - lo < few:
            near = max(near, hi - few)
            while near + few < n and t - u[near] > u[near + few] - t:
                near += 1
            reach = max(t - u[near], u[near + few - 1] - t, bandwidth)
            window.lo, window.hi = <int> near, <int> (near + few)
            window.curvature = 1 / (reach * reach)
            while t - u[window.lo] >= reach * INSIDE:
                window.lo += 1
            while window.hi > window.lo and u[window.hi - 1] - t >= reach * INSIDE:
                window.hi -= 1
        if window.hi == window.lo or u[window.hi - 1] - u[window.lo] <= resolution:
            widen_past_ties(s, t, resolution, window)
        if window.lo > split or window.lo < s.windows[j - 1].lo or window.hi < s.windows[j - 1].hi:
            if j > 0:
                s.block_ends[s.blocks] = <int> j
                s.blocks += 1
            split = window.hi - 1
    if s.targets > 0:
        s.block_ends[s.blocks] = <int> s.targets
        s.blocks += 1


cdef inline double weight_of(const Sweep* s, Index i) noexcept nogil:
    return 1 if s.weights == NULL else s.weights[i]


cdef inline void powers(double weight, double x, double* out) noexcept nogil:
    out[0] = weight
    out[1] = weight * x
    out[2] = out[1] * x
    out[3] = out[2] * x


cdef inline double kernel_sum(const Window* window, double offset, const double* m) noexcept nogil:
    """sum(K g), given the sums m of g, g x and g x^2, for a target at x = offset."""
    return m[0] - window.curvature * (m[2] - offset * (2 * m[1] - offset * m[0]))


cdef inline void level_polynomial(const Window* window, double offset, double* c) noexcept nogil:
    """The cubic in x that is a point's share in the fitted level, per unit of weight."""
    cdef double k2 = -window.curvature, k1 = -2 * k2 * offset, k0 = 1 + k2 * offset * offset
    cdef double tilt = (offset - window.centre) * window.precision
    cdef double base = window.mass - tilt * window.centre
    c[0] = k0 * base
    c[1] = k0 * tilt + k1 * base
    c[2] = k1 * tilt + k2 * base
    c[3] = k2 * tilt


cdef inline double own_share(const Window* window, double offset) noexcept nogil:
    return window.mass + (offset - window.centre) * (offset - window.centre) * window.precision


cdef inline const double* row_of(const Columns* job, Index i) noexcept nogil:
    return job.matrix + (i if job.rows == NULL else job.rows[i]) * job.ld


cdef inline void prefetch_row(const Sweep* s, const Columns* job, Index i) noexcept nogil:
    """Rows are visited in the order of the index, which the hardware cannot foresee."""
    cdef const double* row
    cdef Index k
    if job.rows != NULL and 0 <= i < s.n:
        row = row_of(job, i)
        for k in range(0, min(job.width + 7, 32), 8):
            prefetch(row + k)


cdef inline void clear_strip(double* m, Index width) noexcept nogil:
    cdef int k
    for k in range(4):
        memset(m + k * STRIP, 0, width * sizeof(double))


cdef inline int moments_of(Job* job) noexcept nogil:
    if Job is Vector:
        return 4
    elif Job is Geometry:
        return 5
    else:
        return MOST_MOMENTS


cdef inline void absorb(const Sweep* s, Job* job, Index i, double x, double* m,
                        double* saved) noexcept nogil:
    """Add point i, at x from the origin, to the moments m, and save them."""
    cdef double term = weight_of(s, i)
    cdef int k
    if Job is Vector:
        term *= job.v[i]
    elif Job is Squares:
        term = job.squared_weights[i] if job.squared_weights else term * term
    for k in range(moments_of(job)):
        m[k] += term
        saved[k] = m[k]
        term *= x


cdef inline void emit(const Sweep* s, Job* job, Index j, double offset,
                      const double* m) noexcept nogil:
    """Target j's result, from the moments of its window."""
    cdef Window* window = s.windows + j
    cdef double c[4]
    cdef double k0 = kernel_sum(window, offset, m), k1 = kernel_sum(window, offset, m + 1)
    cdef double k2, spread, slope
    cdef int a, b
    if Job is Geometry:
        k2 = kernel_sum(window, offset, m + 2)
        window.mass = 1 / k0
        window.centre = k1 * window.mass
        spread = k2 - k1 * window.centre
        window.precision = 1 / spread if spread > 1e-14 * k2 + 1e-290 else 0
        if s.at == s.u:
            job.trace += weight_of(s, j) * own_share(window, offset)
    elif Job is Vector:
        slope = (k1 - window.centre * k0) * window.precision
        job.level[j] = k0 * window.mass + (offset - window.centre) * slope
        if job.slope != NULL:
            job.slope[j] = slope
    else:
        level_polynomial(window, offset, c)
        job.out[j] = 0
        for a in range(4):
            for b in range(4):
                job.out[j] += c[a] * c[b] * m[a + b]


cdef inline void traverse(const Sweep* s, Job* job) noexcept nogil:
    """Every run of a block is summed first, so that no loop's length depends on a window."""
    cdef double m[MOST_MOMENTS]
    cdef int count = moments_of(job), k
    cdef Index block, begin = 0, end, split, first, i, j
    cdef double origin
    for block in range(s.blocks):
        end, first, split = s.block_ends[block], s.windows[begin].lo, s.windows[begin].hi - 1
        origin = s.u[split]
        # The run that ends at an edge, on either side of the origin, is kept in that edge's place.
        memset(m, 0, sizeof(m))
        for i in range(split, s.windows[end - 1].hi):
            absorb(s, job, i, s.u[i] - origin, m, s.runs + (i + 1 - first) * count)
        memset(m, 0, sizeof(m))
        memset(s.runs + (split - first) * count, 0, count * sizeof(double))
        for i in range(split - 1, first - 1, -1):
            absorb(s, job, i, s.u[i] - origin, m, s.runs + (i - first) * count)
        for j in range(begin, end):
            for k in range(count):
                m[k] = (s.runs[(s.windows[j].lo - first) * count + k]
                        + s.runs[(s.windows[j].hi - first) * count + k])
            emit(s, job, j, s.at[j] - origin, m)
        begin = end


cdef cloned sweep_geometry(Sweep* s) noexcept nogil:
    cdef Geometry job = Geometry(0)
    traverse(s, &job)
    s.trace = job.trace


cdef cloned sweep_vector(const Sweep* s, Vector job) noexcept nogil:
    traverse(s, &job)


cdef inline void absorb_row(const Sweep* s, const Columns* job, Index i, Index step, double origin,
                            double* m) noexcept nogil:
    cdef double c[4]
    prefetch_row(s, job, i + step * LOOKAHEAD)
    powers(weight_of(s, i), s.u[i] - origin, c)
    spread4(job.width, c, row_of(job, i), m)


cdef cloned sweep_columns(const Sweep* s, Columns job) noexcept nogil:
    """The runs of many columns are too large to keep, so each side is subtracted as it grows."""
    cdef double m[4 * STRIP]
    cdef double c[4]
    cdef Index block, begin = 0, end, split, i, j
    cdef double origin
    for block in range(s.blocks):
        end, split = s.block_ends[block], s.windows[begin].hi - 1
        origin, i = s.u[split], split
        clear_strip(m, job.width)
        for j in range(begin, end):
            while i < s.windows[j].hi:
                absorb_row(s, &job, i, 1, origin, m)
                i += 1
            prefetch_row(s, &job, j + LOOKAHEAD)
            level_polynomial(s.windows + j, s.at[j] - origin, c)
            subtract4(job.width, c, m, row_of(&job, j), job.out + j * job.ldo)
        clear_strip(m, job.width)
        i = split
        for j in range(end - 1, begin - 1, -1):
            while i > s.windows[j].lo:
                i -= 1
                absorb_row(s, &job, i, -1, origin, m)
            level_polynomial(s.windows + j, s.at[j] - origin, c)
            subtract4(job.width, c, m, job.out + j * job.ldo, job.out + j * job.ldo)
        begin = end


cdef cloned sweep_transposed(const Sweep* s, double* matrix, Index ld, Index width,
                             double* ring, Index mask) noexcept nogil:
    """The sweep run backwards: points collect the polynomials of the targets that see them.

    A block changes rows that later blocks still need to read, so those are saved in a ring.
    """
    cdef double m[4 * STRIP]
    cdef double c[4]
    cdef Index block, begin = 0, end, split, side, i, j, step, last, saved = 0
    cdef double origin
    for block in range(s.blocks):
        end, split = s.block_ends[block], s.windows[begin].hi - 1
        origin = s.u[split]
        while saved < s.windows[end - 1].hi:
            memcpy(ring + (saved & mask) * width, matrix + saved * ld, width * sizeof(double))
            saved += 1
        for side in range(2):
            clear_strip(m, width)
            if side == 0:
                i, j, step, last = s.windows[begin].lo, begin, 1, split
            else:
                i, j, step, last = s.windows[end - 1].hi - 1, end - 1, -1, split - 1
            while i != last:
                while begin <= j < end and s.windows[j].lo <= i < s.windows[j].hi:
                    level_polynomial(s.windows + j, s.u[j] - origin, c)
                    spread4(width, c, ring + (j & mask) * width, m)
                    j += step
                powers(weight_of(s, i), s.u[i] - origin, c)
                subtract4(width, c, m, matrix + i * ld, matrix + i * ld)
                i += step
        begin = end


cdef void set_bandwidth(Sweep* s, double bandwidth, double resolution) noexcept nogil:
    """Prepare the windows for a half-width. Points within `resolution` count as tied."""
    place_windows(s, max(bandwidth, 1e-100), resolution)
    reweigh(s)


cdef void reweigh(Sweep* s) noexcept nogil:
    """Keep the windows, after the values of the weights have changed."""
    sweep_geometry(s)


cdef void smooth(const Sweep* s, const double* v, double* level, double* slope) noexcept nogil:
    """The local line's level and slope (which may be NULL) at each target."""
    sweep_vector(s, Vector(v, level, slope))


cdef void residualize(const Sweep* s, const double* matrix, const int* rows, Index ld,
                      Index width, double* out, Index ldo) noexcept nogil:
    """out = (I - S) matrix[rows, :width]. `rows` is NULL if the matrix is in u's order."""
    cdef Index first
    for first from 0 <= first < width by STRIP:
        sweep_columns(
            s, Columns(matrix + first, rows, ld, min(STRIP, width - first), out + first, ldo))


cdef int residualize_transposed(const Sweep* s, double* matrix, Index width) noexcept nogil:
    """matrix = (I - S)' matrix."""
    cdef Index rows = 1, begin = 0, block, first
    for block in range(s.blocks):
        while rows < s.windows[s.block_ends[block] - 1].hi - begin:
            rows *= 2
        begin = s.block_ends[block]
    cdef Index strip = min(STRIP, max(4, RING_NUMBERS // rows // 4 * 4))
    cdef Arena arena = Arena(NULL, False)
    cdef double* ring = doubles(&arena, min(rows, s.n) * min(strip, width))
    if arena.failed:
        return NO_MEMORY
    for first from 0 <= first < width by strip:
        sweep_transposed(s, matrix + first, width, min(strip, width - first), ring, rows - 1)
    release(&arena)
    return OK


cdef void diagonal(const Sweep* s, double* out) noexcept nogil:
    cdef Index block, begin = 0, j
    cdef double origin
    for block in range(s.blocks):
        origin = s.u[s.windows[begin].hi - 1]
        for j in range(begin, s.block_ends[block]):
            out[j] = weight_of(s, j) * own_share(s.windows + j, s.u[j] - origin)
        begin = s.block_ends[block]


cdef void squared_row_norms(const Sweep* s, const double* squared_weights,
                            double* out) noexcept nogil:
    """The diagonal of S S'. Where a point stands for several rows, give their summed squares."""
    cdef Squares job = Squares(squared_weights, out)
    traverse(s, &job)


cdef void tilts(const Sweep* s, double* out) noexcept nogil:
    """The t for which S_ij = w_j K(u_j - u_i) (S_ii / w_i + t_i (u_j - u_i))."""
    cdef Index block, begin = 0, j
    cdef double origin
    for block in range(s.blocks):
        origin = s.u[s.windows[begin].hi - 1]
        for j in range(begin, s.block_ends[block]):
            out[j] = (s.u[j] - origin - s.windows[j].centre) * s.windows[j].precision
        begin = s.block_ends[block]
