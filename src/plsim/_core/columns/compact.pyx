"""The moments of compact columns, and views of some of the rows."""

from libc.string cimport memcpy, memset

from plsim._core.base.runtime cimport NO_MEMORY, OK, doubles, ints, release
from plsim._core.base.simd cimport scale as scale_by
from plsim._core.columns.standardize cimport standardize
from plsim._core.columns.tally cimport LEVELS, TALLY_ROOM, TALLY_WIDTH, tally
from plsim._core.columns.view cimport SPARSE, Compact, read_block, row_of_entry, strip_width

cdef double BULK = 2    # standard deviations


cdef Index list_values(const Compact* run, Index j, Index n, const double* weights, double* values,
                       double* shares) noexcept nogil:
    """A sparse column's entries, and one zero for all the rest, with weights of mean one."""
    cdef Index count = 0, entry, i
    cdef double rest = n
    for entry in range(run.starts[j], run.starts[j + 1]):
        i = row_of_entry(run, entry)
        if i >= 0:
            values[count] = (<const double*> run.values)[entry]
            shares[count] = weights[i] if weights else 1
            rest, count = rest - shares[count], count + 1
    if count < n:
        values[count], shares[count], count = 0, max(rest, 0), count + 1
    for i in range(count):
        shares[i] *= <double> count / n
    return count


cdef int measure_tallied(const Compact* run, Index n, const double* weights, double* mean,
                         double* scale, Shape* shapes) noexcept nogil:
    """From the weight that each level has in each column."""
    cdef Arena arena = Arena(NULL, False)
    cdef double* terms = doubles(&arena, n * LEVELS * LEVELS)
    cdef double* room = doubles(&arena, TALLY_ROOM)
    cdef const double* masses = NULL
    cdef double values[LEVELS]
    cdef double shares[LEVELS]
    cdef Index i, j, level, count
    cdef int status = NO_MEMORY if arena.failed else OK
    for i in range(n * LEVELS if status == OK else 0):
        memset(terms + i * LEVELS, 0, LEVELS * sizeof(double))
        terms[i * LEVELS + i % LEVELS] = weights[i // LEVELS] if weights else 1
    for j in range(run.width if status == OK else 0):
        if j % TALLY_WIDTH == 0:
            masses = tally(run, n, j, min(TALLY_WIDTH, run.width - j), terms, LEVELS, room)
        count = 0
        for level in range(LEVELS):
            values[count] = run.lowest + level
            shares[count] = masses[j % TALLY_WIDTH * LEVELS + level]
            count += shares[count] > 0
        scale_by(count, <double> count / n, shares)
        status = status or standardize(
            values, count, 1, shares, mean + j, scale + j, shapes + j if shapes else NULL)
    release(&arena)
    return status


cdef int measure_compact(const Columns* columns, const double* weights, double* mean,
                         double* scale, Shape* shapes) noexcept nogil:
    """What `standardize` would report of the compact run's stored values."""
    if columns.compact.levels:
        return measure_tallied(&columns.compact, columns.n, weights, mean, scale, shapes)
    cdef Arena arena = Arena(NULL, False)
    cdef Columns raw = columns[0]
    cdef bint is_sparse = raw.compact.kind == SPARSE
    cdef Index n = raw.n, total = raw.compact.width, j, count, width
    cdef Index step = 1 if is_sparse else strip_width(n)
    cdef double* zeros = doubles(&arena, 2 * total)
    cdef double* values = doubles(&arena, n * max(step, 2))
    cdef int status = NO_MEMORY if arena.failed else OK
    for j in range(total if status == OK else 0):
        zeros[j], zeros[total + j] = 0, 1
        raw.compact.mean, raw.compact.factor = zeros, zeros + total
    for j from 0 <= j < total by step:
        if status != OK:
            break
        count, width = n, min(step, total - j)
        if is_sparse:
            count = list_values(&raw.compact, j, n, weights, values, values + n)
        else:
            read_block(&raw, 0, n, raw.compact.first + j, width, values, width)
        status = standardize(values, count, width, weights if not is_sparse else values + n,
                             mean + j, scale + j, shapes + j if shapes else NULL)
    release(&arena)
    return status


cdef void pick_rows(Compact* run, const int* rows, Index n, int* picks, int* places) noexcept nogil:
    cdef Index i
    for i in range(run.stored_rows):
        places[i] = -1
    for i in range(n):
        picks[i] = run.picks[rows[i]] if run.picks else rows[i]
        places[picks[i]] = <int> i
    run.picks, run.places = picks, places


cdef int standardized_rows(const Columns* whole, const int* rows, Index n, const double* weights,
                           Index clipped, Arena* arena, Columns* out,
                           double* scales) noexcept nogil:
    """Some rows, standardised anew; `scales` get their standard deviations in the whole's units.

    The first `clipped` columns lose their tails.
    """
    cdef Index ld = whole.ld, first = whole.compact.first, width = whole.compact.width, i, j
    cdef double* dense = doubles(arena, n * ld)
    cdef double* mean = doubles(arena, max(ld, width))
    cdef double* factor = doubles(arena, width)
    cdef int* picks = ints(arena, n + whole.compact.stored_rows if width else 0)
    if arena.failed:
        return NO_MEMORY
    for i in range(n):
        memcpy(dense + i * ld, whole.dense + rows[i] * ld, ld * sizeof(double))
        for j in range(clipped):
            dense[i * ld + j] = max(-BULK, min(BULK, dense[i * ld + j]))
    out[0] = whole[0]
    out.n, out.dense = n, dense
    cdef int status = standardize(dense, n, ld, weights, mean, scales, NULL)
    if status != OK or width == 0:
        return status
    for j in range(ld - 1, first - 1, -1):
        scales[j + width] = scales[j]
    pick_rows(&out.compact, rows, n, picks, picks + n)
    status = measure_compact(out, weights, mean, factor, NULL)
    for j in range(width if status == OK else 0):
        scales[first + j] = factor[j] * whole.compact.factor[j]
        factor[j] = 1 / factor[j] if scales[first + j] > 0 else 0
    out.compact.mean, out.compact.factor = mean, factor
    return status
