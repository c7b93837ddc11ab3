"""Many rows as few points: weighted means within narrow bins, and the way back to the rows.

A smoother of the bins' means is read at each row along the secant through the neighbouring bins.
Straight lines pass unchanged, and other curves move by a small share of the smoother's own error.
"""

from libc.math cimport floor
from libc.string cimport memset

from plsim._core.base.runtime cimport OK, doubles, ints, run_all, workers_for
from plsim._core.base.simd cimport (
    axpy, cloned, copy_and_add, dot, prefetch, scale, subtract_line)
from plsim._core.smooth.sweep cimport NEIGHBOURS

cdef enum:
    FEWEST_ROWS = 1000
    ROWS_PER_BIN = 3        # on average; with fewer, little would be saved
    CELLS = 32              # in a bandwidth
    ROWS_PER_WORKER = 50000
    LOOKAHEAD = 16

cdef double FILLED = 0.8    # the least share of the cells that hold a row, in the bulk

cdef struct Secant:
    Index left
    Index right
    double rate     # 1 / the distance between their centres

# A pass over the rows of a matrix. With a `source` it copies and averages, and else it subtracts.
cdef struct Pass:
    const Bins* bins
    const double* source
    const int* rows
    Index source_ld
    Index width
    double* matrix
    Index ld
    double* values      # a row for each bin
    int workers


cdef Index most_bins(Index n) noexcept nogil:
    return n // ROWS_PER_BIN if n >= FEWEST_ROWS else 0


cdef Bins new_bins(Arena* arena, Index n, const double* u, const double* weights,
                   const Runner* runner) noexcept nogil:
    cdef Index most = most_bins(n)
    if most == 0:
        return Bins(n, u, weights, runner, 0, NULL, NULL, NULL, NULL)
    return Bins(n, u, weights, runner, 0, ints(arena, most + 1), ints(arena, n),
                doubles(arena, most), doubles(arena, most))


cdef inline Index end_of_cell(const double* u, Index n, Index first, double density) noexcept nogil:
    """By doubling steps and then halving them, so that a bin costs the log of its rows."""
    cdef double cell = floor(u[first] * density)
    cdef Index step = 1
    while first + step < n and floor(u[first + step] * density) == cell:
        first, step = first + step, 2 * step
    while step > 1:
        step //= 2
        if first + step < n and floor(u[first + step] * density) == cell:
            first += step
    return first + 1


cdef void cut_bins(Bins* bins, double bandwidth) noexcept nogil:
    """Leave the rows unbinned if they are few, or their bulk has gaps.

    alpha is told from the spread within a discrete index's clumps, which bins would blur. Without
    an index, all rows share one bin.
    """
    cdef Index n = bins.n, most = most_bins(n), count = 0, end = 0, first, i
    cdef double density = CELLS / bandwidth
    cdef Index top = n - NEIGHBOURS
    bins.count = 0
    while most and top > 0 and bins.u[top - 1] == bins.u[top]:
        top -= 1
    while end < n:
        if count == most:
            return
        first = end
        # At either end a window takes a set number of rows, so those stay apart.
        end = end_of_cell(bins.u, top, first, density) if NEIGHBOURS <= first < top else first + 1
        while end < n and bins.u[end] == bins.u[first]:
            end += 1
        bins.starts[count] = <int> first
        for i in range(first, end):
            bins.places[i] = <int> count
        count += 1
    bins.starts[count] = <int> n
    first, end = n // 20, n - 1 - n // 20
    cdef double spanned = (bins.u[end] - bins.u[first]) * density
    if bins.u[0] == bins.u[n - 1] or (
            count > 2 and bins.places[end] - bins.places[first] + 1 > FILLED * spanned):
        bins.count = count
        weigh_bins(bins)


cdef inline double weighted_sum(const Bins* bins, Index k, const double* v) noexcept nogil:
    cdef Index first = bins.starts[k], end = bins.starts[k + 1], i
    cdef double even = 0, odd = 0
    if bins.weights:
        return dot(end - first, bins.weights + first, v + first)
    for i from first <= i < end - 1 by 2:
        even, odd = even + v[i], odd + v[i + 1]
    return even + odd + (v[end - 1] if (end - first) % 2 else 0)


cdef void average(const Bins* bins, const double* v, double* means) noexcept nogil:
    cdef Index k
    for k in range(bins.count):
        means[k] = weighted_sum(bins, k, v) / bins.masses[k]


cdef void weigh_bins(Bins* bins) noexcept nogil:
    """Find the masses and the centres, after the weights have changed."""
    cdef Index k, i, first, end
    cdef double mass
    for k in range(bins.count):
        first, end = bins.starts[k], bins.starts[k + 1]
        mass = 0 if bins.weights else end - first
        for i in range(first, end if bins.weights else 0):
            mass += bins.weights[i]
        bins.masses[k] = mass
        bins.centres[k] = max(
            bins.u[first], min(weighted_sum(bins, k, bins.u) / mass, bins.u[end - 1]))


cdef inline Secant secant_at(const Bins* bins, Index k) noexcept nogil:
    """It joins the bins on either side, and so spans all the rows that are read along it."""
    if bins.count == 1:
        return Secant(0, 0, 0)
    cdef Index left = max(0, min(k - 1, bins.count - 3))
    return Secant(left, left + 2, 1 / (bins.centres[left + 2] - bins.centres[left]))


cdef void interpolate(const Bins* bins, const double* values, double* out) noexcept nogil:
    cdef Index k, i
    cdef Secant secant
    cdef double value, slope, centre
    for k in range(bins.count):
        secant, value, centre = secant_at(bins, k), values[k], bins.centres[k]
        slope = (values[secant.right] - values[secant.left]) * secant.rate
        for i in range(bins.starts[k], bins.starts[k + 1]):
            out[i] = value + slope * (bins.u[i] - centre)


cdef inline void copy_bin(const Pass* job, Index k) noexcept nogil:
    cdef const Bins* bins = job.bins
    cdef Index width = job.width, i, j
    cdef double* mean = job.values + k * width
    cdef const double* row
    cdef double* copy
    cdef double weight
    memset(mean, 0, width * sizeof(double))
    for i in range(bins.starts[k], bins.starts[k + 1]):
        if job.rows:  # in the order of the index, which the hardware cannot foresee
            row = job.source + job.rows[min(i + LOOKAHEAD, bins.n - 1)] * job.source_ld
            for j from 0 <= j < min(width, 32) by 8:
                prefetch(row + j)
            prefetch(row + min(width, 32) - 1)
        row = job.source + (job.rows[i] if job.rows else i) * job.source_ld
        copy, weight = job.matrix + i * job.ld, bins.weights[i] if bins.weights else 1
        copy_and_add(width, weight, row, copy, mean)
    scale(width, 1 / bins.masses[k], mean)


cdef inline void subtract_bin(const Pass* job, Index k) noexcept nogil:
    cdef const Bins* bins = job.bins
    cdef Index width = job.width, i
    cdef Secant secant = secant_at(bins, k)
    for i in range(bins.starts[k], bins.starts[k + 1]):
        subtract_line(width, job.values + k * width, (bins.u[i] - bins.centres[k]) * secant.rate,
                      job.values + secant.left * width, job.values + secant.right * width,
                      job.matrix + i * job.ld)


cdef cloned pass_share(const Pass* job, int worker) noexcept nogil:
    cdef Index k
    for k in range(job.bins.count):
        if job.workers > 1 and <Index> job.bins.starts[k] * job.workers // job.bins.n != worker:
            continue
        if job.source:
            copy_bin(job, k)
        else:
            subtract_bin(job, k)


cdef void pass_task(void* job, int worker) noexcept nogil:
    pass_share(<Pass*> job, worker)


cdef void run_pass(Pass job) noexcept nogil:
    """A worker that could not run has stopped the runner, whose job then ends unread."""
    job.workers = workers_for(job.bins.runner, job.bins.n // ROWS_PER_WORKER)
    if run_all(job.bins.runner, pass_task, &job, job.workers) != OK and job.source:
        job.workers = 1  # so that no number is left undefined meanwhile
        pass_share(&job, 0)


cdef void copy_and_average(const Bins* bins, const double* matrix, const int* rows, Index ld,
                           Index width, double* out, Index ldo, double* means) noexcept nogil:
    """out = matrix[rows, :width], and its bins' means. `rows` is NULL if it is in u's order."""
    run_pass(Pass(bins, matrix, rows, ld, width, out, ldo, means, 1))


cdef void subtract_interpolated(const Bins* bins, const double* values, Index width,
                                double* matrix, Index ld) noexcept nogil:
    run_pass(Pass(bins, NULL, NULL, 0, width, matrix, ld, <double*> values, 1))


cdef cloned collect(const Bins* bins, const double* matrix, Index width, double* moments,
                    double* out) noexcept nogil:
    cdef Index k, i
    cdef Secant secant
    memset(out, 0, bins.count * width * sizeof(double))
    for k in range(bins.count):
        memset(moments, 0, width * sizeof(double))
        for i in range(bins.starts[k], bins.starts[k + 1]):
            axpy(width, 1, matrix + i * width, out + k * width)
            axpy(width, bins.u[i] - bins.centres[k], matrix + i * width, moments)
        secant = secant_at(bins, k)
        axpy(width, -secant.rate, moments, out + secant.left * width)
        axpy(width, secant.rate, moments, out + secant.right * width)


cdef void interpolate_transposed(const Bins* bins, const double* matrix, Index width,
                                 double* spare, double* out) noexcept nogil:
    """`spare` holds a row."""
    collect(bins, matrix, width, spare, out)


cdef cloned hand_back(const Bins* bins, const double* values, Index width,
                      double* matrix) noexcept nogil:
    cdef Index k, i
    cdef double share
    for k in range(bins.count):
        share = -1 / bins.masses[k]
        for i in range(bins.starts[k], bins.starts[k + 1]):
            axpy(width, share * bins.weights[i] if bins.weights else share, values + k * width,
                 matrix + i * width)


cdef void subtract_averaged_transposed(const Bins* bins, const double* values, Index width,
                                       double* matrix) noexcept nogil:
    hand_back(bins, values, width, matrix)
