"""Take fixed effects out of columns that the link has been taken out of.

With D the effects' dummies, which are never formed, each column v is replaced by its residual in

    minimise over g     sum(w (v - (I - S) D g)^2)

That is exactly the fit with D among the linear columns. It is solved by conjugate gradients, with
each level's total weight as the preconditioner. They stop once a step on all levels separately
would gain less than `tolerance` times what is left of the column.
"""

from libc.string cimport memset

from plsim._core.base.runtime cimport (
    NOT_CONVERGED, NO_MEMORY, OK, STOPPED, Arena, doubles, release, stopped)
from plsim._core.base.simd cimport axpy, cloned, prefetch, scale
from plsim._core.smooth.smoother cimport residualize, residualize_transposed

cdef enum:
    STRIP = 32          # columns that are solved together
    MAX_STEPS = 10000
    LOOKAHEAD = 16

cdef double ROUNDING = 1e-26    # of a column's sum of squares

# One strip of columns. The matrices have `width` columns, and a row for each row or level.
cdef struct Strip:
    Index width
    double* masses      # 1 / each level's weight
    double* gradient
    double* direction
    double* pulled
    double* image
    double* spare
    double size[STRIP]  # the gradient's, preconditioned
    double left[STRIP]  # the residual's sum of squares


cdef cloned spread_levels(const Absorber* job, const double* levels, Index width,
                          double* out) noexcept nogil:
    """out = D levels."""
    cdef Index sets = job.effects.sets, i, k, j
    cdef const int* codes = job.effects.codes
    cdef const double* level
    for i in range(job.n):
        prefetch(levels + codes[min(i + LOOKAHEAD, job.n - 1) * sets] * width)
        for k in range(sets):
            level = levels + codes[i * sets + k] * width
            for j in range(width):
                out[i * width + j] = out[i * width + j] + level[j] if k else level[j]


cdef cloned sum_levels(const Absorber* job, const double* rows, Index width,
                       double* out) noexcept nogil:
    """out = D' rows."""
    cdef Index sets = job.effects.sets, i, k
    cdef const int* codes = job.effects.codes
    memset(out, 0, job.effects.levels * width * sizeof(double))
    for i in range(job.n):
        prefetch(out + codes[min(i + LOOKAHEAD, job.n - 1) * sets] * width)
        for k in range(sets):
            axpy(width, 1, rows + i * width, out + codes[i * sets + k] * width)


cdef cloned weigh(const Absorber* job, const double* rows, Index ld, Index width, double* out,
                  double* squares) noexcept nogil:
    """out = w rows, and the weighted sums of squares."""
    cdef Index i, j
    cdef double weight
    memset(squares, 0, width * sizeof(double))
    for i in range(job.n):
        weight = job.weights[i] if job.weights else 1
        for j in range(width):
            out[i * width + j] = weight * rows[i * ld + j]
            squares[j] += out[i * width + j] * rows[i * ld + j]


cdef cloned add_multiples(Index rows, Index width, const double* factors, const double* source,
                          double* target, Index ld) noexcept nogil:
    cdef Index i, j
    for i in range(rows):
        for j in range(width):
            target[i * ld + j] += factors[j] * source[i * width + j]


cdef int pull_back(const Absorber* job, Strip* s, const double* rows, Index ld, double* squares,
                   double* out) noexcept nogil:
    """out = D' (I - S)' w rows."""
    cdef int status = OK
    weigh(job, rows, ld, s.width, s.spare, squares)
    if job.smoother:
        status = residualize_transposed(job.smoother, s.spare, s.width)
    sum_levels(job, s.spare, s.width, out)
    return status


cdef cloned turn(const Absorber* job, Strip* s, bint first) noexcept nogil:
    """Measure the new gradient, and make the next direction conjugate to the last."""
    cdef Index width = s.width, i, j
    cdef double size[STRIP]
    cdef double keep[STRIP]
    memset(size, 0, width * sizeof(double))
    for i in range(job.effects.levels):
        for j in range(width):
            size[j] += s.masses[i] * s.gradient[i * width + j] * s.gradient[i * width + j]
    for j in range(width):
        keep[j] = 0 if first else size[j] / max(s.size[j], 1e-300)
        s.size[j] = size[j]
    if first:
        memset(s.direction, 0, job.effects.levels * width * sizeof(double))
    for i in range(job.effects.levels):
        for j in range(width):
            s.direction[i * width + j] = (
                s.masses[i] * s.gradient[i * width + j] + keep[j] * s.direction[i * width + j])


cdef int solve_strip(const Absorber* job, Strip* s, double* matrix, Index ld, double tolerance,
                     double* coef) noexcept nogil:
    cdef Index width = s.width, levels = job.effects.levels, step, j
    cdef double squares[STRIP]
    cdef double floors[STRIP]
    cdef double lengths[STRIP]
    cdef bint going
    cdef int status = pull_back(job, s, matrix, ld, s.left, s.gradient)
    for j in range(width):
        floors[j] = ROUNDING * s.left[j]
    for step in range(MAX_STEPS):
        turn(job, s, step == 0)
        going = False
        for j in range(width):
            lengths[j] = s.size[j] if s.size[j] > tolerance * max(s.left[j], 0) + floors[j] else 0
            going |= lengths[j] > 0
        if status != OK or not going:
            return status
        if stopped(job.runner):
            return STOPPED
        spread_levels(job, s.direction, width, s.spare if job.smoother else s.image)
        if job.smoother:
            status = residualize(job.smoother, s.spare, NULL, width, width, s.image, width)
        status = status or pull_back(job, s, s.image, width, squares, s.pulled)
        for j in range(width):
            lengths[j] /= max(squares[j], 1e-300)
            s.left[j] -= lengths[j] * s.size[j]
        if coef:
            add_multiples(levels, width, lengths, s.direction, coef, ld)
        scale(width, -1, lengths)
        add_multiples(job.n, width, lengths, s.image, matrix, ld)
        add_multiples(levels, width, lengths, s.pulled, s.gradient, width)
    return NOT_CONVERGED


cdef int absorb(const Absorber* job, double* matrix, Index width, double tolerance,
                double* coef) noexcept nogil:
    """In place. Unless `coef` is NULL, g is added to it, as a matrix of levels x width."""
    cdef Index n = job.n, levels = job.effects.levels, most = min(width, STRIP), first, i, k
    if job.effects.sets == 0 or width == 0:
        return OK
    cdef Arena arena = Arena(NULL, False)
    cdef Strip s
    s.masses, s.gradient = doubles(&arena, levels), doubles(&arena, levels * most)
    s.direction, s.pulled = doubles(&arena, levels * most), doubles(&arena, levels * most)
    s.image, s.spare = doubles(&arena, n * most), doubles(&arena, n * most)
    cdef int status = NO_MEMORY if arena.failed else OK
    if status == OK:
        memset(s.masses, 0, levels * sizeof(double))
        for i in range(n):
            for k in range(i * job.effects.sets, (i + 1) * job.effects.sets):
                s.masses[job.effects.codes[k]] += job.weights[i] if job.weights else 1
        for i in range(levels):
            s.masses[i] = 1 / s.masses[i] if s.masses[i] > 0 else 0
    for first from 0 <= first < width by STRIP:
        s.width = min(STRIP, width - first)
        status = status or solve_strip(job, &s, matrix + first, width, tolerance,
                                       coef + first if coef else NULL)
    release(&arena)
    return status
