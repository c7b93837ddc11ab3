"""The sweep of many columns, in strips so narrow that their moments stay in registers.

Their runs would be too large to keep, so each side of a block is subtracted as it grows.
"""

from libc.string cimport memcpy

from plsim._core.base.runtime cimport NO_MEMORY, OK, Arena, doubles, release
from plsim._core.base.simd cimport Moments, clear, cloned, inlined, prefetch, spread, subtract
from plsim._core.smooth.sweep cimport level_polynomial, weight_of

cdef enum:
    LOOKAHEAD = 8
    RING_NUMBERS = 3200000
    MOST_COLUMNS = 252      # in the ring at once

cdef struct Job:
    const Sweep* sweep
    const double* matrix
    const int* rows
    Index ld
    Index width
    double* out
    Index ldo
    double* ring        # NULL for I - S; for its transpose, recent rows as they were
    Index mask          # gives a row's place in the ring
    double* tables

cdef struct Block:
    Index begin         # its targets
    Index end
    Index low           # its points, and their origin
    Index split
    Index high
    double* powers      # four numbers for each point: w x^k
    double* shares      # and for each target: its `level_polynomial`


cdef inline Block tabulate(const Job* job, Index begin, Index end) noexcept nogil:
    cdef const Sweep* s = job.sweep
    cdef Block block = Block(begin, end, s.windows[begin].lo, s.windows[begin].hi - 1,
                             s.windows[end - 1].hi, job.tables + 4 * (end - begin), job.tables)
    cdef Index i
    cdef double x, origin = s.u[block.split]
    cdef double* c
    for i in range(begin, end):
        level_polynomial(s.windows + i, s.u[i] - origin, block.shares + 4 * (i - begin))
    for i in range(block.low, block.high):
        c, x = block.powers + 4 * (i - block.low), s.u[i] - origin
        c[0] = weight_of(s, i)
        c[1] = c[0] * x
        c[2] = c[1] * x
        c[3] = c[2] * x
    return block


cdef inline const double* row_of(const Job* job, Index i) noexcept nogil:
    return job.matrix + (i if job.rows == NULL else job.rows[i]) * job.ld


cdef inline inlined subtract_strip(Job job, Block b, int width) noexcept nogil:
    cdef Moments m
    cdef Index i = b.split, j, edge
    cdef double* out
    clear(&m)
    for j in range(b.begin, b.end):
        edge, out = job.sweep.windows[j].hi, job.out + j * job.ldo
        while i < edge:  # in the order of the index, which the hardware cannot foresee
            prefetch(row_of(&job, min(i + LOOKAHEAD, b.high - 1)) + width)
            spread(width, b.powers + 4 * (i - b.low), row_of(&job, i), &m)
            i += 1
        prefetch(out + 2 * width)
        subtract(width, b.shares + 4 * (j - b.begin), &m, row_of(&job, j), out)
    clear(&m)
    i = b.split
    for j in range(b.end - 1, b.begin - 1, -1):
        edge, out = job.sweep.windows[j].lo, job.out + j * job.ldo
        while i > edge:
            i -= 1
            prefetch(row_of(&job, max(i - LOOKAHEAD, b.low)) + width)
            spread(width, b.powers + 4 * (i - b.low), row_of(&job, i), &m)
        subtract(width, b.shares + 4 * (j - b.begin), &m, out, out)


cdef inline inlined subtract_strip_transposed(Job job, Block b, int width) noexcept nogil:
    """The sweep run backwards: points collect the polynomials of the targets that see them."""
    cdef Moments m
    cdef Index i, j = b.begin
    cdef double* out
    clear(&m)
    for i in range(b.low, b.split):
        while j < b.end and job.sweep.windows[j].lo <= i:
            spread(width, b.shares + 4 * (j - b.begin), job.ring + (j & job.mask) * job.width, &m)
            j += 1
        out = job.out + i * job.ldo
        subtract(width, b.powers + 4 * (i - b.low), &m, out, out)
    clear(&m)
    j = b.end - 1
    for i in range(b.high - 1, b.split - 1, -1):
        while j >= b.begin and job.sweep.windows[j].hi > i:
            spread(width, b.shares + 4 * (j - b.begin), job.ring + (j & job.mask) * job.width, &m)
            j -= 1
        out = job.out + i * job.ldo
        subtract(width, b.powers + 4 * (i - b.low), &m, out, out)


cdef inline inlined take_strip(Job job, Block block, Index* left, int width) noexcept nogil:
    job.matrix, job.out = job.matrix + left[0], job.out + left[0]
    if job.ring:
        job.ring += left[0]
        subtract_strip_transposed(job, block, width)
    else:
        subtract_strip(job, block, width)
    left[0] += width


cdef cloned sweep_blocks(Job job) noexcept nogil:
    cdef Index k, begin = 0, saved = 0, left
    cdef Block block
    for k in range(job.sweep.blocks):
        block = tabulate(&job, begin, job.sweep.block_ends[k])
        while job.ring and saved < block.high:  # it changes rows that later blocks must read
            memcpy(job.ring + (saved & job.mask) * job.width, job.out + saved * job.ldo,
                   job.width * sizeof(double))
            saved += 1
        begin, left = block.end, 0
        while left + 12 <= job.width:
            take_strip(job, block, &left, 12)
        if left + 8 <= job.width:
            take_strip(job, block, &left, 8)
        if left + 4 <= job.width:
            take_strip(job, block, &left, 4)
        while left < job.width:
            take_strip(job, block, &left, 1)


cdef int residualize(const Sweep* s, const double* matrix, const int* rows, Index ld,
                     Index width, double* out, Index ldo) noexcept nogil:
    """out = (I - S) matrix[rows, :width]. `rows` is NULL if the matrix is in u's order."""
    cdef Arena arena = Arena(NULL, False)
    cdef double* tables = doubles(&arena, 8 * s.n)
    if width and not arena.failed:
        sweep_blocks(Job(s, matrix, rows, ld, width, out, ldo, NULL, 0, tables))
    release(&arena)
    return NO_MEMORY if arena.failed else OK


cdef int residualize_transposed(const Sweep* s, double* matrix, Index width) noexcept nogil:
    """matrix = (I - S)' matrix."""
    cdef Index rows = 1, begin = 0, block, first
    for block in range(s.blocks):
        while rows < s.windows[s.block_ends[block] - 1].hi - begin:
            rows *= 2
        begin = s.block_ends[block]
    cdef Index step = min(MOST_COLUMNS, max(4, RING_NUMBERS // rows // 4 * 4))
    cdef Arena arena = Arena(NULL, False)
    cdef double* tables = doubles(&arena, 8 * s.n)
    cdef double* ring = doubles(&arena, min(rows, s.n) * min(step, width))
    for first from 0 <= first < (0 if arena.failed else width) by step:
        sweep_blocks(Job(s, matrix + first, NULL, width, min(step, width - first), matrix + first,
                         width, ring, rows - 1, tables))
    release(&arena)
    return NO_MEMORY if arena.failed else OK
