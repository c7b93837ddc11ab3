"""Project the selected columns out of a design, and form residuals from sparse combinations."""

from libc.string cimport memcpy, memset

from plsim._core.base.linalg cimport cross_products, factorize, matmul, solve_lower, solve_upper
from plsim._core.base.runtime cimport NO_MEMORY, OK, STOPPED, doubles, ints, release, stopped
from plsim._core.base.simd cimport cloned

cdef enum:
    TILE_ROWS = 32


cdef cloned add_squares(const double* rows, Index count, Index d, double sign,
                        double* out) noexcept nogil:
    cdef Index i, j
    for i in range(count):
        for j in range(d):
            out[j] += sign * rows[i * d + j] * rows[i * d + j]


cdef void gather(const Projection* design, Index first, Index rows, const int* columns, Index size,
                 double* out) noexcept nogil:
    """out = matrix[first:first + rows, columns], transposed."""
    cdef Index i, k
    for k in range(size):
        for i in range(rows):
            out[k * rows + i] = design.matrix[(first + i) * design.d + columns[k]]


cdef int project(Projection* design, Arena* arena, const int* support, Index size, bint keep_gram,
                 const Runner* runner) noexcept nogil:
    """Complete a Projection whose matrix, n and d are set."""
    cdef Index n = design.n, d = design.d, first, rows, a, b
    cdef double* tile = doubles(arena, 8 * TILE_ROWS * size)
    cdef double* products = doubles(arena, size * d)
    design.support, design.position = ints(arena, size), ints(arena, d)
    design.factor, design.ld, design.coordinates = doubles(arena, size * size), size, products
    design.squares, design.remainders = doubles(arena, d), doubles(arena, d)
    design.inverse = doubles(arena, size * size)
    design.gram = doubles(arena, d * d) if keep_gram else NULL
    if arena.failed:
        return NO_MEMORY
    if keep_gram:
        cross_products(design.matrix, n, d, design.gram, runner)
        for a in range(d):
            design.squares[a] = design.gram[a * d + a]
        for a in range(size):
            memcpy(products + a * d, design.gram + support[a] * d, d * sizeof(double))
    else:
        memset(design.squares, 0, d * sizeof(double))
        for first from 0 <= first < n by 8 * TILE_ROWS:
            rows = 0 if stopped(runner) else min(8 * TILE_ROWS, n - first)
            add_squares(design.matrix + first * d, rows, d, 1, design.squares)
            gather(design, first, rows, support, size, tile)
            matmul(False, False, size, d, rows, 1, tile, rows, design.matrix + first * d, d,
                   first > 0, products, d)
    if stopped(runner):
        return STOPPED
    for a in range(size):
        for b in range(a + 1):
            design.factor[a * size + b] = products[a * d + support[b]]
    design.rank = factorize(design.factor, size, size, design.support)
    for a in range(d):
        design.position[a] = -1
    for a in range(design.rank):
        if design.support[a] != a:
            memcpy(products + a * d, products + design.support[a] * d, d * sizeof(double))
        design.support[a] = support[design.support[a]]
        design.position[design.support[a]] = <int> a
    solve_lower(design.factor, size, design.rank, products, d)
    memcpy(design.remainders, design.squares, d * sizeof(double))
    add_squares(products, design.rank, d, -1, design.remainders)
    memset(design.inverse, 0, design.rank * design.rank * sizeof(double))
    for a in range(design.rank):
        design.inverse[a * design.rank + a] = 1
    solve_upper(design.factor, size, design.rank, design.inverse, design.rank)
    design.has_others = False
    for a in range(d):
        design.has_others |= design.position[a] < 0 and design.squares[a] > 0
    if keep_gram and design.rank > 0 and design.has_others:
        matmul(True, False, d, d, design.rank, -1, products, d, products, d, 1, design.gram, d)
    return OK


cdef void project_rows(const Projection* design, Index first, Index rows, double* spare,
                       double* out) noexcept nogil:
    """Some rows of every column, without the support. `spare` holds rank x rows."""
    cdef Index d = design.d, rank = design.rank
    memcpy(out, design.matrix + first * d, rows * d * sizeof(double))
    if rank > 0:
        gather(design, first, rows, design.support, rank, spare)
        solve_lower(design.factor, design.ld, rank, spare, rows)
        matmul(True, False, rows, d, rank, -1, spare, rows, design.coordinates, d, 1, out, d)


cdef cloned sparse_rows(const double* matrix, Index rows, Index d, const Combination* terms,
                        Index count, double* out) noexcept nogil:
    cdef Index first, i, j, k
    cdef double sums[4]
    cdef const double* tops[4]
    cdef double weight
    cdef int column
    for first in range(0, rows, 4):  # four rows share each weight; `out` has room for the excess
        for i in range(4):
            tops[i] = matrix + min(first + i, rows - 1) * d
        for j in range(count):
            sums[0] = sums[1] = sums[2] = sums[3] = 0
            for k in range(terms[j].size):
                column, weight = terms[j].columns[k], terms[j].weights[k]
                for i in range(4):
                    sums[i] += weight * tops[i][column]
            for i in range(4):
                out[(first + i) * count + j] = sums[i]


cdef int combine(const Projection* design, const Combination* terms, Index count, double* out,
                 double* leverage, double* basis, const Runner* runner) noexcept nogil:
    """Write the n x count residuals, a tile of rows at a time, so `out` may be the matrix."""
    cdef Arena arena = Arena(NULL, False)
    cdef Index rank = design.rank, first, rows, i, k
    # A large support makes this a matrix product, which needs more rows to reach full speed.
    cdef Index tile_rows = TILE_ROWS * (8 if rank > TILE_ROWS else 1)
    cdef double* tile = doubles(&arena, tile_rows * count)
    cdef double* selected = doubles(&arena, tile_rows * rank)
    cdef double* adjustments = doubles(&arena, rank * count)
    cdef int status = NO_MEMORY if arena.failed else OK
    for i in range(count if status == OK else 0):
        for k in range(rank):
            adjustments[k * count + i] = terms[i].adjustment[k]
    if status == OK:
        solve_upper(design.factor, design.ld, rank, adjustments, count)
    for first from 0 <= first < design.n by tile_rows:
        status = STOPPED if stopped(runner) else status
        if status != OK:
            break
        rows = min(tile_rows, design.n - first)
        sparse_rows(design.matrix + first * design.d, rows, design.d, terms, count, tile)
        gather(design, first, rows, design.support, rank, selected)
        if rank > 0:
            matmul(True, False, rows, count, rank, -1, selected, rows, adjustments, count, 1, tile,
                   count)
        memcpy(out + first * count, tile, rows * count * sizeof(double))
        if leverage != NULL or basis != NULL:
            solve_lower(design.factor, design.ld, rank, selected, rows)
        if leverage != NULL:
            memset(leverage + first, 0, rows * sizeof(double))
            add_squares(selected, rank, rows, 1, leverage + first)
        for i in range(rows if basis != NULL else 0):
            for k in range(design.ld):
                basis[(first + i) * design.ld + k] = selected[k * rows + i] if k < rank else 0
    release(&arena)
    return status
