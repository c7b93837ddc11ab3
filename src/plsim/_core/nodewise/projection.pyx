"""Project the selected columns out of a design, and form residuals from sparse combinations."""

from libc.string cimport memcpy, memset

from plsim._core.base.linalg cimport cross_products, factorize, matmul, solve_lower, solve_upper
from plsim._core.base.runtime cimport NO_MEMORY, OK, STOPPED, doubles, ints, release, stopped, take
from plsim._core.base.simd cimport cloned
from plsim._core.smooth.matrix cimport gather_matrix, held_matrix, multiply_matrix, scan_matrix

cdef enum:
    TILE_ROWS = 32
    MOST_FORMED = 4000000   # numbers of an implicit matrix, beyond twice the result


cdef cloned add_squares(const double* rows, Index count, Index d, double sign,
                        double* out) noexcept nogil:
    cdef Index i, j
    for i in range(count):
        for j in range(d):
            out[j] += sign * rows[i * d + j] * rows[i * d + j]


cdef void gather(const double* matrix, Index rows, Index d, const int* columns, Index size,
                 double* out) noexcept nogil:
    """out = matrix[:rows, columns], transposed."""
    cdef Index i, k
    for k in range(size):
        for i in range(rows):
            out[k * rows + i] = matrix[i * d + columns[k]]


cdef int form_gram(Projection* design, Arena* arena, const Runner* runner) noexcept nogil:
    """A matrix that is narrow enough for this is held whole from here on."""
    cdef Index n = design.n, d = design.d, j
    cdef double* values
    if design.matrix.width:
        values = doubles(arena, n * d)
        for j in range(d):
            design.position[j] = <int> j
        if arena.failed or gather_matrix(&design.matrix, design.position, d, values) != OK:
            return NO_MEMORY
        design.matrix = held_matrix(values, n, d)
    cross_products(design.matrix.held, n, d, design.gram, runner)
    for j in range(d):
        design.squares[j] = design.gram[j * d + j]
    return OK


cdef int multiply_support(Projection* design, const int* support, Index size,
                          const Runner* runner) noexcept nogil:
    cdef Arena arena = Arena(NULL, False)
    cdef double* columns = doubles(&arena, design.n * size)
    cdef int status = NO_MEMORY if arena.failed else (
        gather_matrix(&design.matrix, support, size, columns)
        or multiply_matrix(&design.matrix, columns, size, design.coordinates, runner))
    release(&arena)
    return status


cdef int project(Projection* design, Arena* arena, const int* support, Index size, bint keep_gram,
                 const Runner* runner) noexcept nogil:
    """Complete a Projection whose matrix is set."""
    cdef Index d = design.matrix.d, a, b
    cdef double* products = doubles(arena, size * d)
    cdef int status
    design.n, design.d = design.matrix.n, d
    design.support, design.position = ints(arena, size), ints(arena, d)
    design.factor, design.ld, design.coordinates = doubles(arena, size * size), size, products
    design.squares, design.remainders = doubles(arena, d), doubles(arena, d)
    design.inverse = doubles(arena, size * size)
    design.gram = doubles(arena, d * d) if keep_gram else NULL
    if arena.failed:
        return NO_MEMORY
    if keep_gram:
        status = form_gram(design, arena, runner)
        for a in range(size):
            memcpy(products + a * d, design.gram + support[a] * d, d * sizeof(double))
    else:
        status = (scan_matrix(&design.matrix, NULL, design.squares, NULL, runner)
                  or multiply_support(design, support, size, runner))
    if status != OK or stopped(runner):
        return status or STOPPED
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


cdef int find_basis(const Projection* design, double* spare, double* out) noexcept nogil:
    """The support's orthonormal basis. Both arrays hold n x rank."""
    cdef Index rank = design.rank
    cdef int status = gather_matrix(&design.matrix, design.support, rank, spare)
    matmul(False, False, design.n, rank, rank, 1, spare, rank, design.inverse, rank, 0, out, rank)
    return status


cdef int projected_columns(const Projection* design, const double* basis, const int* columns,
                           Index count, double* out) noexcept nogil:
    """Some consecutive columns, without the support."""
    cdef int status = gather_matrix(&design.matrix, columns, count, out)
    if design.rank > 0:
        matmul(False, False, design.n, count, design.rank, -1, basis, design.rank,
               design.coordinates + columns[0], design.d, 1, out, count)
    return status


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


cdef int combine_held(const Projection* design, const Combination* terms, Index count, double* out,
                      Index ldo, double* leverage, double* basis,
                      const Runner* runner) noexcept nogil:
    """A tile of rows at a time, so `out` may be the matrix."""
    cdef const double* matrix = design.matrix.held
    cdef Arena arena = Arena(NULL, False)
    cdef Index rank = design.rank, first, rows, i, k
    # A large support makes this a matrix product, which needs more rows to reach full speed.
    cdef Index tile_rows = TILE_ROWS * (8 if rank > TILE_ROWS else 1 if count > TILE_ROWS else 4)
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
        sparse_rows(matrix + first * design.d, rows, design.d, terms, count, tile)
        gather(matrix + first * design.d, rows, design.d, design.support, rank, selected)
        if rank > 0:
            matmul(True, False, rows, count, rank, -1, selected, rows, adjustments, count, 1, tile,
                   count)
        for i in range(rows if count else 0):  # else `out` may be NULL
            memcpy(out + (first + i) * ldo, tile + i * count, count * sizeof(double))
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


cdef Index list_used(const Projection* design, const Combination* terms, Index count, int* used,
                     int* places) noexcept nogil:
    """The columns that the support and the terms involve, and each one's place among them."""
    cdef Index size = 0, j, k
    for j in range(design.d):
        places[j] = design.position[j] >= 0
    for j in range(count):
        for k in range(terms[j].size):
            places[terms[j].columns[k]] = True
    for j in range(design.d):
        if places[j]:
            used[size], places[j] = <int> j, <int> size
            size += 1
    return size


cdef int* renumbered(Arena* arena, const int* columns, Index count,
                     const int* places) noexcept nogil:
    cdef int* out = ints(arena, count)
    cdef Index k
    for k in range(count if out else 0):
        out[k] = places[columns[k]]
    return out


cdef int combine_implicit(const Projection* design, const Combination* terms, Index count,
                          double* out, Index ldo, double* leverage, double* basis,
                          const Runner* runner) noexcept nogil:
    """Only the columns in use are formed, and if they are many, for half the terms at a time."""
    cdef Arena arena = Arena(NULL, False)
    cdef int* used = ints(&arena, 2 * design.d)
    if arena.failed:
        return NO_MEMORY
    cdef int* places = used + design.d
    cdef Projection part = design[0]
    part.d = list_used(design, terms, count, used, places)
    cdef Index half = count // 2
    if half and design.n * (part.d - 2 * count - 2 * design.rank) > MOST_FORMED:
        release(&arena)
        return (combine_implicit(design, terms, half, out, ldo, leverage, basis, runner)
                or combine_implicit(design, terms + half, count - half, out + half, ldo, NULL, NULL,
                                    runner))
    cdef double* values = out if part.d == count == ldo else doubles(&arena, design.n * part.d)
    cdef Combination* own = <Combination*> take(&arena, count, sizeof(Combination))
    cdef Index k
    part.matrix = held_matrix(values, design.n, part.d)
    part.support = renumbered(&arena, design.support, design.rank, places)
    for k in range(count if own else 0):
        own[k] = terms[k]
        own[k].columns = renumbered(&arena, terms[k].columns, terms[k].size, places)
    cdef int status = NO_MEMORY if arena.failed else OK
    status = (status or gather_matrix(&design.matrix, used, part.d, values)
              or combine_held(&part, own, count, out, ldo, leverage, basis, runner))
    release(&arena)
    return status


cdef int combine(const Projection* design, const Combination* terms, Index count, double* out,
                 double* leverage, double* basis, const Runner* runner) noexcept nogil:
    """Write the n x count residuals."""
    if design.matrix.width:
        return combine_implicit(design, terms, count, out, count, leverage, basis, runner)
    return combine_held(design, terms, count, out, count, leverage, basis, runner)
