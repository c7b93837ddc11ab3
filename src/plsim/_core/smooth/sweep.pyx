"""The local-linear Epanechnikov smoother S of sorted points, in O(n) whatever the bandwidth.

A fitted value is a polynomial in the moments of its window. Consecutive targets whose windows
share a point form a block, and that point is the origin of the block's moments. A window is then a
run leftwards from the origin plus a run rightwards, and both only ever grow. Nothing is
subtracted, and the origin lies in every window, so no outlier can pollute another window.
"""

from libc.string cimport memset

from plsim._core.base.runtime cimport doubles, ints, take
from plsim._core.base.simd cimport cloned

cdef enum:
    MOST_MOMENTS = 7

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


cdef inline double kernel_sum(const Window* window, double offset, const double* m) noexcept nogil:
    """sum(K g), given the sums m of g, g x and g x^2, for a target at x = offset."""
    return m[0] - window.curvature * (m[2] - offset * (2 * m[1] - offset * m[0]))


cdef inline double own_share(const Window* window, double offset) noexcept nogil:
    return window.mass + (offset - window.centre) * (offset - window.centre) * window.precision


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
