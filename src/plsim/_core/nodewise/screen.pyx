"""Check a node's residual against every column in single precision, which is half the work.

The check only says which columns to put in the working set. It takes in each that rounding could
have hidden, and the set is solved in double precision, so the solution is the same.
"""

from libc.float cimport FLT_EPSILON
from libc.math cimport fabs, sqrt
from libc.string cimport memset

from plsim._core.base.linalg cimport single_products
from plsim._core.base.runtime cimport (
    NO_MEMORY, OK, STOPPED, doubles, release, run, stopped, take)
from plsim._core.base.simd cimport cloned
from plsim._core.nodewise.projection cimport project_rows

cdef enum:
    MAX_COSINES = 100000000     # 400 MB
    WIDEST = 16                 # columns for each row; beyond, products cost less than look-ups
    MAX_COPY = 10000000         # 80 MB
    TILE_ROWS = 32
    TILE = 512

cdef struct Tiles:
    Screen* screen
    const Runner* runner
    int workers


cdef void fill_cosines(void* argument, int worker) noexcept nogil:
    cdef Tiles* job = <Tiles*> argument
    cdef float* out = job.screen.cosines
    cdef const float* units = job.screen.units
    cdef Index n = job.screen.design.n, d = job.screen.design.d
    cdef Index top, left, rows, columns, strip, i, j, count = 0
    for top from 0 <= top < d by TILE:
        for left from 0 <= left <= top by TILE:
            count += 1
            if count % job.workers != worker or stopped(job.runner):
                continue
            rows, columns = min(TILE, d - top), min(TILE, d - left)
            single_products(rows, columns, n, units + top * n, units + left * n,
                            out + top * d + left, d)
            for strip from top <= strip < (top + rows if left < top else 0) by TILE_ROWS:
                for j in range(left, left + columns):
                    for i in range(strip, min(strip + TILE_ROWS, top + rows)):
                        out[j * d + i] = out[i * d + j]


cdef int fill_columns(Screen* screen, const Runner* runner) noexcept nogil:
    cdef const Projection* design = screen.design
    cdef Index n = design.n, d = design.d, first, rows, i, j
    cdef Arena arena = Arena(NULL, False)
    cdef double* tile = doubles(&arena, TILE_ROWS * (d + design.rank))
    cdef double factor
    if arena.failed:
        return NO_MEMORY
    for first from 0 <= first < n by TILE_ROWS:
        if stopped(runner):
            break
        rows = min(TILE_ROWS, n - first)
        project_rows(design, first, rows, tile + TILE_ROWS * d, tile)
        for j in range(d):
            factor = 1 / screen.norms[j] if screen.norms[j] > 0 else 0
            for i in range(rows):
                screen.units[j * n + first + i] = <float> (factor * tile[i * d + j])
            for i in range(rows if screen.columns else 0):
                screen.columns[j * n + first + i] = tile[i * d + j]
    release(&arena)
    return STOPPED if stopped(runner) else OK


cdef int build_screen(Screen* screen, Arena* arena, const Projection* design,
                      const Runner* runner) noexcept nogil:
    cdef Index n = design.n, d = design.d, j
    screen[0] = Screen(
        design, doubles(arena, d), <float*> take(arena, d * n, sizeof(float)), NULL, NULL)
    if d * d <= MAX_COSINES and d <= WIDEST * n:
        screen.cosines = <float*> take(arena, d * d, sizeof(float))
    if d * n <= MAX_COPY:
        screen.columns = doubles(arena, d * n)
    if arena.failed:
        return NO_MEMORY
    for j in range(d):  # what is left of a column in the support is rounding error
        screen.norms[j] = sqrt(max(design.remainders[j], 1e-12 * design.squares[j]))
    cdef int status = fill_columns(screen, runner)
    cdef Tiles job = Tiles(screen, runner, runner.workers)
    if status == OK and screen.cosines:
        run(runner, fill_cosines, &job, job.workers)
    return STOPPED if stopped(runner) else status


cdef cloned weighted_sum(const Screen* screen, const Combination* term, const float* rows,
                         Index width, float* out) noexcept nogil:
    cdef Index k, j
    cdef float weight
    cdef const float* row
    memset(out, 0, width * sizeof(float))
    for k in range(term.size):
        weight = <float> (term.weights[k] * screen.norms[term.columns[k]]
                          / max(screen.norms[term.columns[0]], 1e-300))
        row = rows + term.columns[k] * width
        for j in range(width if weight != 0 else 0):
            out[j] += weight * row[j]


cdef void screen_block(const Screen* screen, const Combination* terms, Index count, float* spare,
                       float* out) noexcept nogil:
    """Without the cosines: each term's products with the units. `spare` holds count x n."""
    cdef Index n = screen.design.n, d = screen.design.d, k
    for k in range(count):
        weighted_sum(screen, terms + k, screen.units, n, spare + k * n)
    single_products(count, d, n, spare, screen.units, out, d)


cdef cloned widen(const Screen* screen, const float* products, double factor,
                  double* out) noexcept nogil:
    cdef Index j
    for j in range(screen.design.d):
        out[j] = factor * screen.norms[j] * products[j]


cdef void screen_gradient(const Screen* screen, const Combination* term, float* products,
                          double* out) noexcept nogil:
    """The term's products with the projected columns: by the cosines, or from `screen_block`."""
    if screen.cosines:
        weighted_sum(screen, term, screen.cosines, screen.design.d, products)
    widen(screen, products, screen.norms[term.columns[0]], out)


cdef double screen_error(const Screen* screen, const Combination* term) noexcept nogil:
    """A bound on the error of any of those, over its column's norm: one rounding for each sum."""
    cdef Index k
    cdef double size = 0
    for k in range(term.size):
        size += fabs(term.weights[k]) * screen.norms[term.columns[k]]
    return size * (screen.design.n + term.size + 4) * FLT_EPSILON
