"""The smoother's residuals as they would be without a row's own group, in O(n).

With sums over the rows j of row i's group:

    e_i = r_i + sum(S_ij r_j) / (1 - sum(S_ij))

That is exact for a lone row and for tied rows, and right to first order for a cluster.
"""

from libc.string cimport memset

from plsim._core.base.runtime cimport doubles, ints
from plsim._core.smooth.smoother cimport diagonal, tilts, window_of
from plsim._core.smooth.sweep cimport Window

# Where a group all but fills a window, its error is large but stays finite.
cdef double LEAST_REST = 0.1

# Over the members in a window: the sums of w x^k and of w r x^k, where x = u - origin.
cdef struct Sums:
    Index first
    Index last
    double origin
    double weights[4]
    double residuals[4]


cdef Groups group_by_label(Arena* arena, const int* labels, const int* order,
                           Index n) noexcept nogil:
    """Row i has the label labels[order[i]]."""
    cdef Index i, count = 0
    for i in range(n):
        count = max(count, labels[i] + 1)
    cdef Groups groups = Groups(count, ints(arena, n), ints(arena, count + 1), doubles(arena, n))
    if arena.failed:
        return groups
    memset(groups.ends, 0, (count + 1) * sizeof(int))
    for i in range(n):
        groups.ends[labels[i] + 1] += 1
    for i in range(groups.count):
        groups.ends[i + 1] += groups.ends[i]
    for i in range(n):
        groups.members[groups.ends[labels[order[i]]]] = <int> i
        groups.ends[labels[order[i]]] += 1
    return groups


cdef Groups group_ties(Arena* arena, const double* u, Index n) noexcept nogil:
    cdef Index i, ties = 0
    for i in range(1, n):
        ties += u[i] == u[i - 1]
    if ties == 0:
        return Groups(0, NULL, NULL, NULL)
    cdef Groups groups = Groups(0, ints(arena, n), ints(arena, n - ties), doubles(arena, n))
    for i in range(0 if arena.failed else n):
        groups.members[i] = <int> i
        if i + 1 == n or u[i + 1] != u[i]:
            groups.ends[groups.count] = <int> i + 1
            groups.count += 1
    return groups


cdef inline void add_row(Sums* sums, const Smoother* s, const double* residual, Index i,
                         double sign) noexcept nogil:
    cdef double term = sign if s.rows.weights == NULL else sign * s.rows.weights[i]
    cdef int k
    for k in range(4):
        sums.weights[k] += term
        sums.residuals[k] += term * residual[i]
        term *= s.rows.u[i] - sums.origin


cdef inline void start_sums(Sums* sums, const Smoother* s, const int* members,
                            Index place) noexcept nogil:
    memset(sums, 0, sizeof(Sums))
    sums.first, sums.last, sums.origin = place, place, s.rows.u[members[place]]


cdef inline void slide(Sums* sums, const Smoother* s, const double* residual, const int* members,
                       Index size, const Window* window) noexcept nogil:
    while sums.first > 0 and members[sums.first - 1] >= window.lo:
        sums.first -= 1
        add_row(sums, s, residual, members[sums.first], 1)
    while sums.last < size and members[sums.last] < window.hi:
        add_row(sums, s, residual, members[sums.last], 1)
        sums.last += 1
    while sums.first < sums.last and members[sums.first] < window.lo:
        add_row(sums, s, residual, members[sums.first], -1)
        sums.first += 1


cdef inline double apply_row(const double* m, double t, double curvature, double own,
                             double tilt) noexcept nogil:
    """The sum of (1 - curvature (x - t)^2) (own + tilt (x - t)), from the moments m of x."""
    cdef double first = m[1] - t * m[0]
    cdef double second = m[2] - t * (m[1] + first)
    cdef double third = m[3] - t * (2 * m[2] - t * m[1] + second)
    return own * (m[0] - curvature * second) + tilt * (first - curvature * third)


cdef void hold_out_group(const Smoother* s, const int* members, Index size, const double* tilt,
                         const double* residual, bint only_pull, double* out) noexcept nogil:
    """On entry, `out` holds the smoother's diagonal."""
    cdef Sums sums
    cdef Index place, i
    cdef Window window
    cdef double own, t, share, pull, curvature = -1
    for place in range(size):
        i = members[place]
        window = window_of(s, i)
        # A widened window may hold an outlier, whose powers must not stay in the sums.
        if window.curvature != curvature:
            start_sums(&sums, s, members, place)
            curvature = window.curvature
        slide(&sums, s, residual, members, size, &window)
        own = out[i] if s.rows.weights == NULL else out[i] / s.rows.weights[i]
        t = s.rows.u[i] - sums.origin
        share = apply_row(sums.weights, t, window.curvature, own, tilt[i])
        pull = apply_row(sums.residuals, t, window.curvature, own, tilt[i])
        if only_pull:
            out[i] = pull - out[i] * residual[i]
        else:
            out[i] = residual[i] + pull / max(1 - share, LEAST_REST)


cdef void hold_out_groups(const Smoother* s, const Groups* groups, const double* residual,
                          bint only_pull, double* out) noexcept nogil:
    cdef Index k, begin = 0
    diagonal(s, out)
    tilts(s, groups.tilts)
    for k in range(groups.count):
        hold_out_group(s, groups.members + begin, groups.ends[k] - begin, groups.tilts, residual,
                       only_pull, out)
        begin = groups.ends[k]


cdef void held_out_residuals(const Smoother* s, const Groups* groups, const double* residual,
                             double* out) noexcept nogil:
    cdef Index i
    if groups.count:
        hold_out_groups(s, groups, residual, False, out)
        return
    diagonal(s, out)
    for i in range(s.rows.n):
        out[i] = residual[i] * (1 + out[i] / max(1 - out[i], LEAST_REST))


cdef void smooth_within_groups(const Smoother* s, const Groups* groups, const double* residual,
                               double* out) noexcept nogil:
    """sum(S_ij r_j), over the other rows of each row's group. There must be groups."""
    hold_out_groups(s, groups, residual, True, out)
