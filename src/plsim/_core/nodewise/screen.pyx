"""Check a node's residual against every column, in less than full precision.

The fine check multiplies in single precision; the coarse one (coarse.pyx) adds up rounded
cosines. Either only says which columns to put in the working set. It takes in each that rounding
could have hidden, and the set is solved in double precision, so the solution is the same.
"""

from libc.float cimport FLT_EPSILON
from libc.math cimport sqrt
from libc.string cimport memset

from plsim._core.base.linalg cimport single_products
from plsim._core.base.runtime cimport (
    NO_MEMORY, OK, STOPPED, doubles, ints, release, run_all, stopped, take, workers_for)
from plsim._core.base.simd cimport cloned
from plsim._core.columns.view cimport strip_width
from plsim._core.nodewise.projection cimport find_basis, projected_columns

cdef enum:
    MAX_COSINES = 500000000     # bytes
    WIDEST = 64                 # columns for each row; beyond, the cosines would dwarf the data
    MAX_COPY = 10000000         # 80 MB
    TILE = 512
    BLOCK = 64                  # a cache line of cosines

cdef struct Tiles:
    Screen* screen
    float* scratch
    const Runner* runner
    int workers


cdef bint keeps_cosines(Index n, Index d) noexcept nogil:
    return d <= WIDEST * n and <double> d * d <= MAX_COSINES


cdef bint keeps_columns(Index n, Index d) noexcept nogil:
    return n * d <= MAX_COPY


cdef cloned round_tile(const float* tile, Index rows, Index columns, int8_t* out,
                       Index d) noexcept nogil:
    cdef Index i, j
    cdef float one = ONE, shift = ONE + 1.5     # so that truncating rounds to the nearest
    for i in range(rows):
        for j in range(columns):
            out[i * d + j] = <int8_t> (
                min(max(<int> (one * tile[i * columns + j] + shift), 1), 2 * ONE + 1) - ONE - 1)


cdef cloned mirror(const int8_t* tile, Index rows, Index columns, int8_t* out,
                   Index d) noexcept nogil:
    cdef Index top, i, j
    for top from 0 <= top < rows by BLOCK:
        for j in range(columns):
            for i in range(top, min(top + BLOCK, rows)):
                out[j * d + i] = tile[i * d + j]


cdef void fill_cosines(void* argument, int worker) noexcept nogil:
    cdef Tiles* job = <Tiles*> argument
    cdef int8_t* out = job.screen.cosines
    cdef const float* units = job.screen.units
    cdef float* tile = job.scratch + worker * TILE * TILE
    cdef Index n = job.screen.design.n, d = job.screen.design.d
    cdef Index top, left, rows, columns, count = 0
    for top from 0 <= top < d by TILE:
        for left from 0 <= left <= top by TILE:
            count += 1
            if count % job.workers != worker or stopped(job.runner):
                continue
            rows, columns = min(TILE, d - top), min(TILE, d - left)
            single_products(rows, columns, n, units + top * n, units + left * n, tile, columns)
            round_tile(tile, rows, columns, out + top * d + left, d)
            if left < top:
                mirror(out + top * d + left, rows, columns, out + left * d + top, d)


cdef void store_strip(Screen* screen, const double* strip, Index left, Index width) noexcept nogil:
    cdef Index n = screen.design.n, top, i, j
    cdef double factor
    for top from 0 <= top < n by BLOCK:
        for j in range(left, left + width):
            factor = 1 / screen.norms[j] if screen.norms[j] > 0 else 0
            for i in range(top, min(top + BLOCK, n)):
                screen.units[j * n + i] = <float> (factor * strip[i * width + j - left])
            for i in range(top, min(top + BLOCK, n) if screen.columns else 0):
                screen.columns[j * n + i] = strip[i * width + j - left]


cdef int fill_columns(Screen* screen, const Runner* runner) noexcept nogil:
    cdef const Projection* design = screen.design
    cdef Index n = design.n, d = design.d, step = strip_width(n), left, width, j
    cdef Arena arena = Arena(NULL, False)
    cdef double* strip = doubles(&arena, n * max(step, design.rank))
    cdef double* basis = doubles(&arena, n * design.rank)
    cdef int* columns = ints(&arena, step)
    cdef int status = NO_MEMORY if arena.failed else find_basis(design, strip, basis)
    for left from 0 <= left < d by step:
        if status != OK or stopped(runner):
            break
        width = min(step, d - left)
        for j in range(width):
            columns[j] = <int> (left + j)
        status = projected_columns(design, basis, columns, width, strip)
        store_strip(screen, strip, left, width)
    release(&arena)
    return STOPPED if stopped(runner) else status


cdef int build_screen(Screen* screen, Arena* arena, const Projection* design, bint for_many,
                      const Runner* runner) noexcept nogil:
    cdef Index n = design.n, d = design.d, j
    cdef Tiles job = Tiles(screen, NULL, runner, workers_for(runner, d // TILE))
    screen[0] = Screen(
        design, doubles(arena, d), <float*> take(arena, d * n, sizeof(float)), NULL, NULL)
    if for_many and keeps_cosines(n, d):
        screen.cosines = <int8_t*> take(arena, d * d, 1)
        job.scratch = <float*> take(arena, job.workers * TILE * TILE, sizeof(float))
    if keeps_columns(n, d):
        screen.columns = doubles(arena, d * n)
    if arena.failed:
        return NO_MEMORY
    for j in range(d):  # what is left of a column in the support is rounding error
        screen.norms[j] = sqrt(max(design.remainders[j], 1e-12 * design.squares[j]))
    cdef int status = fill_columns(screen, runner)
    if status == OK and screen.cosines:
        status = run_all(runner, fill_cosines, &job, job.workers)
    return status


cdef cloned add_units(const Screen* screen, const Combination* term, float* out) noexcept nogil:
    cdef Index n = screen.design.n, k, i
    cdef float weight
    cdef const float* row
    memset(out, 0, n * sizeof(float))
    for k in range(term.size):
        weight = <float> (term.weights[k] * screen.norms[term.columns[k]] / node_norm(screen, term))
        row = screen.units + term.columns[k] * n
        for i in range(n if weight != 0 else 0):
            out[i] += weight * row[i]


cdef void single_residual(const Screen* screen, const Combination* term, float* out) noexcept nogil:
    """The term's projected columns, combined, over the node's norm."""
    add_units(screen, term, out)


cdef cloned widen(const Screen* screen, const float* products, double factor,
                  double* out) noexcept nogil:
    cdef Index j
    for j in range(screen.design.d):
        out[j] = factor * screen.norms[j] * products[j]


cdef void fine_gradient(const Screen* screen, const Combination* term, const float* products,
                        double* out) noexcept nogil:
    """The term's products with the projected columns, from its residual's with the units."""
    widen(screen, products, node_norm(screen, term), out)


cdef double fine_error(const Screen* screen, const Combination* term) noexcept nogil:
    """A bound on the error of any entry, over its column's norm: one rounding for each sum."""
    return total_size(screen, term) * (screen.design.n + term.size + 4) * FLT_EPSILON
