"""Check a residual against every column by cosines of one byte, summed in two."""

from libc.float cimport FLT_EPSILON
from libc.math cimport fabs
from libc.stdint cimport int8_t
from libc.stdlib cimport abs
from libc.string cimport memset

from plsim._core.base.ordering cimport keep_largest
from plsim._core.base.simd cimport add_bytes, any_size_above, cloned, single_dot
from plsim._core.nodewise.screen cimport ONE, fine_error, node_norm, single_residual, total_size

cdef enum:
    WHOLE = 32767   # the sum of a term's weights, in their steps
    CHUNK = 8192    # sums that stay in the first cache
    SCAN = 64


cdef double coarse_error(const Screen* screen, const Combination* term) noexcept nogil:
    """Half a step of a cosine, and for each column one step of its weight and one of the sum."""
    cdef double steps = 0.5 / ONE + term.size * (1 + 256.0 / ONE) / WHOLE
    return total_size(screen, term) * (steps + FLT_EPSILON * ONE) + fine_error(screen, term)


cdef inline double add_cosines(const Screen* screen, const Combination* term,
                               int16_t* sums) noexcept nogil:
    """Return what one step of the sums stands for."""
    cdef Index d = screen.design.d, left, width, k, held
    cdef double unit = max(total_size(screen, term), 1e-300) / WHOLE
    cdef int16_t weights[4]
    cdef const int8_t* rows[4]
    for left from 0 <= left < d by CHUNK:
        width = min(CHUNK, d - left)
        memset(sums + left, 0, width * sizeof(int16_t))
        held = 0
        for k in range(term.size):
            weights[held] = <int16_t> (term.weights[k] * screen.norms[term.columns[k]] / unit)
            rows[held] = screen.cosines + term.columns[k] * d + left
            held += weights[held] != 0
            if held == 4:
                add_bytes(4, width, weights, rows, sums + left)
                held = 0
        for k in range(held):
            add_bytes(1, width, weights + k, rows + k, sums + left)
    for k in range(term.size):
        sums[term.columns[k]] = 0
    return unit * 256 / ONE


cdef inline void list_largest(const Screen* screen, Search* search, int16_t level, bint refine,
                              double least) noexcept nogil:
    """Of the sums above `level`; to `refine`, by their products in single precision."""
    cdef Index n = screen.design.n, d = screen.design.d, first, j
    cdef double key
    search.count = 0
    for first from 0 <= first < d by SCAN:
        if first + SCAN <= d and not any_size_above(SCAN, search.sums + first, level):
            continue
        for j in range(first, min(first + SCAN, d)):
            if abs(search.sums[j]) <= level or search.limits[j] >= 1e300:
                continue
            key = abs(search.sums[j])
            if refine:
                key = fabs(single_dot(n, search.residual, screen.units + j * n))
            if key > least:
                search.count = keep_largest(
                    key, j, search.keys, search.picks, search.count, search.batch)
            if search.count == search.batch and not refine:
                level = <int16_t> search.keys[search.count - 1]


cdef cloned check(const Screen* screen, const Combination* term, Search* search) noexcept nogil:
    cdef double step = add_cosines(screen, term, search.sums), error = coarse_error(screen, term)
    cdef int16_t doubtful = <int16_t> min(max(search.threshold - error, 0) / step, WHOLE)
    list_largest(screen, search, doubtful, False, 0)
    if search.count and search.keys[0] * step <= search.threshold + error:  # none is certain
        single_residual(screen, term, search.residual)
        list_largest(screen, search, doubtful, True,
                     (search.threshold - fine_error(screen, term)) / node_norm(screen, term))


cdef Index coarse_violators(const Screen* screen, const Combination* term,
                            Search search) noexcept nogil:
    """List the columns that should join the working set, and return their number."""
    check(screen, term, &search)
    return search.count
