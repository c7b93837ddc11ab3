"""Sums down columns of at most four neighbouring whole numbers, such as genotypes or dummies.

Four rows of such a column make one byte. So what they add is looked up in a table, which is made
once for all the columns: one addition in place of four conversions and multiplications.
"""

from libc.stdint cimport uint8_t
from libc.string cimport memset

from plsim._core.base.simd cimport add_fours, add_looked_up, cloned, inlined, prefetch
from plsim._core.columns.view cimport start_of_row

cdef enum:
    GROUPS = 4      # of four rows, whose tables stay in the cache together
    LINE = 64       # bytes of each of the next rows are fetched at a time

cdef struct Job:
    const Compact* run
    Index n
    Index left
    Index width
    const double* terms
    double* tables
    double* sums


cdef inline inlined fill_table(const double* terms, Index rows, int count, int levels,
                               double* table) noexcept nogil:
    """Entry a + 4 b + 16 c + 64 d adds up the four rows' terms for those levels."""
    cdef int codes[256]
    cdef Index row, filled = 1, k
    cdef int level
    codes[0] = 0
    memset(table, 0, count * sizeof(double))
    for row in range(rows):
        for level in range(levels - 1, -1, -1):  # zero last, since it overwrites the entries
            for k in range(filled):
                codes[level * filled + k] = codes[k] + (level << 2 * row)
                add_fours(count // 4, table + codes[k] * count,
                          terms + (row * LEVELS + level) * count,
                          table + codes[level * filled + k] * count)
        filled *= levels


cdef inline void encode(const Compact* run, Index n, Index top, Index left, Index width,
                        uint8_t* codes) noexcept nogil:
    """Any byte is a place in the table, so values that have changed on disk do no harm."""
    cdef const uint8_t* values
    cdef uint8_t lowest = <uint8_t> run.lowest
    cdef Index i, j
    memset(codes, 0, width)
    for i in range(min(top + 4, n) - 1, top - 1, -1):
        values = <const uint8_t*> start_of_row(run, i, left)
        for j in range(width):
            codes[j] = <uint8_t> (4 * codes[j] + values[j] - lowest)


cdef inline inlined add_groups(Job job, int count) noexcept nogil:
    cdef uint8_t codes[GROUPS * TALLY_WIDTH]
    cdef Index top, first, group, i
    for top from 0 <= top < job.n by 4 * GROUPS:
        for group in range(GROUPS):
            first = min(top + 4 * group, job.n)
            encode(job.run, job.n, first, job.left, job.width, codes + group * TALLY_WIDTH)
            fill_table(job.terms + first * LEVELS * count, min(4, job.n - first), count,
                       job.run.levels, job.tables + group * 256 * count)
        for first from 0 <= first < job.width by LINE:
            for i in range(top + 4 * GROUPS, min(top + 8 * GROUPS, job.n)):
                prefetch(start_of_row(job.run, i, job.left + first))
            add_looked_up(count // 4, min(LINE, job.width - first), codes + first, TALLY_WIDTH,
                          job.tables, job.sums + first * count)


cdef cloned add_all(Job job, Index count) noexcept nogil:
    if count == 4:
        add_groups(job, 4)
    elif count == 8:
        add_groups(job, 8)
    else:
        add_groups(job, 12)


cdef const double* tally(const Compact* run, Index n, Index left, Index width, const double* terms,
                         Index count, double* room) noexcept nogil:
    """For each column j, the sum over i of terms[i, x_ij - lowest], which are `count` numbers.

    That is a multiple of four. The result lies within `room`, which holds TALLY_ROOM numbers.
    """
    cdef double* sums = room + GROUPS * 256 * count
    memset(room, 0, (GROUPS * 256 + width) * count * sizeof(double))
    add_all(Job(run, n, left, width, terms, room, sums), count)
    return sums
