"""A Gram matrix whose columns are computed in batches, when a solver first asks for them."""

from libc.math cimport sqrt
from libc.stdlib cimport free
from libc.string cimport memcpy

from plsim._core.base.linalg cimport cross_products, matmul
from plsim._core.base.runtime cimport NO_MEMORY, OK, STOPPED, doubles, ints, reserve, stopped
from plsim._core.base.simd cimport cloned, dot
from plsim._core.smooth.matrix cimport gather_matrix, held_matrix, multiply_matrix, scan_matrix

cdef enum:
    PANEL_NUMBERS = 4000000
    TILE_ROWS = 16
    MAX_BATCH = 128

# Standardised columns whose mean square falls below this hold nothing but rounding error.
cdef double NULL_COLUMN = 1e-20


cdef Gram new_gram(Arena* arena, Index n, Index d, const Runner* runner) noexcept nogil:
    return Gram(n, d, NULL, False, NULL, NULL, doubles(arena, d), doubles(arena, d), 0,
                ints(arena, d), ints(arena, d), 0, Buffer(NULL, 0), Buffer(NULL, 0), runner)


cdef void free_gram(Gram* gram) noexcept nogil:
    free(gram.columns.data)
    free(gram.panel.data)


cdef cloned scan_by_column(Gram* gram) noexcept nogil:
    cdef Index n = gram.n, j
    cdef const double* line
    for j in range(gram.d):
        line = gram.matrix + j * n
        gram.scale[j], gram.correlation[j] = dot(n, line, line), dot(n, line, gram.response)


cdef void scale_columns(Gram* gram, bint normalize) noexcept nogil:
    """From the columns' sums of squares and products with the response."""
    cdef Index j
    cdef double square
    gram.total, gram.cached = dot(gram.n, gram.response, gram.response) / gram.n, 0
    for j in range(gram.d):
        square = gram.scale[j] / gram.n
        gram.total += 0 * square  # NaN, for the caller to see, if the matrix is not finite
        if normalize:
            gram.scale[j] = 1 / sqrt(square) if square > NULL_COLUMN else 0
        else:
            gram.scale[j] = square > 0
        gram.correlation[j] *= gram.scale[j] / gram.n
        gram.slot[j] = -1


cdef void load(Gram* gram, const double* matrix, const double* response) noexcept nogil:
    """Start on a new problem, with the columns as they are."""
    cdef Matrix held = held_matrix(matrix, gram.n, gram.d)
    gram.matrix, gram.implicit, gram.response = matrix, NULL, response
    if gram.by_column:
        scan_by_column(gram)
    else:
        scan_matrix(&held, response, gram.scale, gram.correlation, NULL)
    scale_columns(gram, False)


cdef int load_normalized(Gram* gram, const Matrix* matrix, const double* response) noexcept nogil:
    """Start on a new problem, with each column scaled to a mean square of one."""
    gram.matrix, gram.implicit = matrix.held, matrix if matrix.width else NULL
    gram.response = response
    cdef int status = scan_matrix(matrix, response, gram.scale, gram.correlation, gram.runner)
    if status == OK:
        scale_columns(gram, True)
    return status


cdef void gather(const Gram* gram, const int* columns, Index count, Index first, Index rows,
                 double* out) noexcept nogil:
    """Copy some rows of some unscaled columns; each column becomes a row of `out`."""
    cdef Index i, k, top
    if gram.by_column:
        for k in range(count):
            memcpy(out + k * rows, gram.matrix + columns[k] * gram.n + first, rows * sizeof(double))
        return
    for top from 0 <= top < rows by TILE_ROWS:
        for k in range(count):
            for i in range(top, min(top + TILE_ROWS, rows)):
                out[k * rows + i] = gram.matrix[(first + i) * gram.d + columns[k]]


cdef inline void multiply_rows(const Gram* gram, const double* vectors, Index count, Index first,
                               Index rows, double* out) noexcept nogil:
    """Add to `out` the products of `count` vectors with these rows; the first rows clear it."""
    if gram.by_column:
        matmul(False, True, count, gram.d, rows, 1, vectors, rows, gram.matrix + first, gram.n,
               first > 0, out, gram.d)
    else:
        matmul(False, False, count, gram.d, rows, 1, vectors, rows, gram.matrix + first * gram.d,
               gram.d, first > 0, out, gram.d)


cdef void correlate(const Gram* gram, const double* vector, double* out) noexcept nogil:
    """The unscaled columns' products with a vector."""
    multiply_rows(gram, vector, 1, 0, gram.n, out)


cdef int multiply(Gram* gram, const int* batch, Index count, double* out) noexcept nogil:
    cdef Index first, rows, step = min(gram.n, 1024, max(64, PANEL_NUMBERS // gram.d))
    if not reserve(&gram.panel, (gram.n if gram.implicit else step) * count):
        return NO_MEMORY
    if gram.implicit:
        return (gather_matrix(gram.implicit, batch, count, gram.panel.data)
                or multiply_matrix(gram.implicit, gram.panel.data, count, out, gram.runner))
    for first from 0 <= first < gram.n by step:
        if stopped(gram.runner):
            return STOPPED
        rows = min(step, gram.n - first)
        gather(gram, batch, count, first, rows, gram.panel.data)
        multiply_rows(gram, gram.panel.data, count, first, rows, out)
    return OK


cdef int require(Gram* gram, const int* wanted, Index needed, Index offered) noexcept nogil:
    """Cache wanted[:needed]. If that takes a pass over the data, wanted[:offered] share it."""
    cdef Index d = gram.d, count = 0, j, k
    cdef int status = OK
    cdef double factor
    for k in range(offered):
        if k == needed and count == 0:
            break
        if gram.slot[wanted[k]] < 0:
            gram.missing[count] = wanted[k]
            count += 1
    if count == 0 or needed == 0:
        return OK
    cdef bint whole = d <= NARROW or (gram.cached == 0 and 2 * count > d)
    if whole:
        count = d
        for j in range(d):
            gram.missing[j] = <int> j
    if not reserve(&gram.columns, (gram.cached + count) * d):
        return NO_MEMORY
    cdef double* out = gram.columns.data + gram.cached * d
    if whole and not (gram.by_column or gram.implicit):
        cross_products(gram.matrix, gram.n, d, out, gram.runner)
        status = STOPPED if stopped(gram.runner) else OK
    else:
        for k from 0 <= k < count by MAX_BATCH:
            status = status or multiply(gram, gram.missing + k, min(MAX_BATCH, count - k),
                                        out + k * d)
    if status != OK:
        return status
    for k in range(count):
        factor = gram.scale[gram.missing[k]] / gram.n
        for j in range(d):
            out[k * d + j] *= factor * gram.scale[j]
        gram.slot[gram.missing[k]] = <int> gram.cached
        gram.cached += 1
    return OK
