"""A matrix of smoothed columns, which need not exist.

    W = sqrt(w) (I - S) X        W'v = X' (I - S)' sqrt(w) v

So a product costs what it would with X. Only the columns' norms take a pass over strips of W.
"""

from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from plsim._core.base.linalg cimport matmul
from plsim._core.base.runtime cimport (
    NO_MEMORY, OK, STOPPED, Arena, doubles, release, run_all, stopped, workers_for)
from plsim._core.base.simd cimport axpy, cloned, scale
from plsim._core.columns.products cimport multiply_columns
from plsim._core.columns.view cimport gather_columns, read_block, strip_width
from plsim._core.smooth.smoother cimport residualize, residualize_transposed

cdef enum:
    PANEL_NUMBERS = 4000000     # between two looks at the stop flag

cdef struct Scan:
    const Matrix* matrix
    const double* response  # may be NULL
    double* squares
    double* products
    double* scratch
    const Runner* runner
    int workers
    bint failed


cdef inline bint is_implicit(const Matrix* matrix, Index j) noexcept nogil:
    return matrix.first <= j < matrix.first + matrix.width


cdef inline Index held_place(const Matrix* matrix, Index j) noexcept nogil:
    return j if j < matrix.first else j - matrix.width


cdef int make_columns(const Matrix* matrix, const int* columns, Index count, double* strip,
                      double* out, Index ld) noexcept nogil:
    cdef Index i
    cdef int status = OK
    if matrix.smoother:
        gather_columns(matrix.source, columns, count, strip, count)
        status = residualize(matrix.smoother, strip, matrix.order, count, count, out, ld)
    else:
        gather_columns(matrix.source, columns, count, out, ld)
    for i in range(matrix.n if matrix.weights else 0):
        scale(count, sqrt(matrix.weights[i]), out + i * ld)
    return status


cdef int gather_matrix(const Matrix* matrix, const int* columns, Index count,
                       double* out) noexcept nogil:
    """out = matrix[:, columns]."""
    cdef Index n = matrix.n, ld = matrix.d - matrix.width, step = strip_width(n), k = 0, end, i, j
    cdef Arena arena = Arena(NULL, False)
    cdef double* strip = doubles(&arena, n * min(step, count)) if matrix.width else NULL
    while k < count and not arena.failed:
        end = k + 1
        while (end < count and (end - k < step or not matrix.width)
               and is_implicit(matrix, columns[end]) == is_implicit(matrix, columns[k])):
            end += 1
        if is_implicit(matrix, columns[k]):
            arena.failed = make_columns(matrix, columns + k, end - k, strip, out + k, count) != OK
        else:
            for i in range(n):
                for j in range(k, end):
                    out[i * count + j] = matrix.held[i * ld + held_place(matrix, columns[j])]
        k = end
    release(&arena)
    return NO_MEMORY if arena.failed else OK


cdef int multiply_implicit(const Matrix* matrix, const double* vectors, Index count, double* out,
                           const Runner* runner) noexcept nogil:
    """Of each row of `out`, only the implicit run is meaningful afterwards."""
    cdef Index n = matrix.n, d = matrix.source.d, i, k
    cdef Arena arena = Arena(NULL, False)
    cdef double* traced = doubles(&arena, 2 * n * count)
    if arena.failed:
        return NO_MEMORY
    cdef double* rows = traced + n * count
    memcpy(traced, vectors, n * count * sizeof(double))
    for i in range(n if matrix.weights else 0):
        scale(count, sqrt(matrix.weights[i]), traced + i * count)
    cdef int status = OK
    if matrix.smoother:
        status = residualize_transposed(matrix.smoother, traced, count)
    for i in range(n):
        for k in range(count):
            rows[k * n + (matrix.order[i] if matrix.smoother else i)] = traced[i * count + k]
    status = status or multiply_columns(matrix.source, rows, count, out, runner)
    for k in range(count - 1 if d < matrix.d else 0, 0, -1):  # make room for the last held columns
        for i in range(d - 1, -1, -1):
            out[k * matrix.d + i] = out[k * d + i]
    release(&arena)
    return status


cdef int multiply_matrix(const Matrix* matrix, const double* vectors, Index count, double* out,
                         const Runner* runner) noexcept nogil:
    """out = vectors' matrix, for n x count vectors."""
    cdef Index n = matrix.n, d = matrix.d, first = matrix.first, ld = d - matrix.width
    cdef Index top, rows, step = max(64, PANEL_NUMBERS // max(ld, 1))
    cdef int status = OK
    if matrix.width and count:
        status = multiply_implicit(matrix, vectors, count, out, runner)
    for top from 0 <= top < (n if ld and count else 0) by step:
        rows = min(step, n - top)
        if not stopped(runner):
            matmul(True, False, count, first, rows, 1, vectors + top * count, count,
                   matrix.held + top * ld, ld, top > 0, out, d)
            matmul(True, False, count, ld - first, rows, 1, vectors + top * count, count,
                   matrix.held + top * ld + first, ld, top > 0, out + first + matrix.width, d)
    return STOPPED if stopped(runner) else status


cdef cloned scan_block(const Scan* job, const double* rows, Index ld, Index left, Index width,
                       const double* weights) noexcept nogil:
    cdef double* squares = job.squares + left
    cdef Index i, j
    cdef double weight
    memset(squares, 0, width * sizeof(double))
    if job.response:
        memset(job.products + left, 0, width * sizeof(double))
    for i in range(job.matrix.n):
        weight = weights[i] if weights else 1
        for j in range(width):
            squares[j] += weight * rows[i * ld + j] * rows[i * ld + j]
        if job.response:
            axpy(width, sqrt(weight) * job.response[i], rows + i * ld, job.products + left)


cdef void scan_strips(void* argument, int worker) noexcept nogil:
    cdef Scan* job = <Scan*> argument
    cdef const Matrix* matrix = job.matrix
    cdef Index n = matrix.n, step = strip_width(n), end = matrix.first + matrix.width, width
    cdef Index left = matrix.first + worker * step
    cdef double* strip = job.scratch + 2 * worker * n * step
    cdef double* smoothed = strip + n * step if matrix.smoother else strip
    while left < end and not stopped(job.runner):
        width = min(step, end - left)
        read_block(matrix.source, 0, n, left, width, strip, width)
        if matrix.smoother and residualize(
                matrix.smoother, strip, matrix.order, width, width, smoothed, width) != OK:
            job.failed = True
            return
        scan_block(job, smoothed, width, left, width, matrix.weights)
        left += job.workers * step


cdef int scan_matrix(const Matrix* matrix, const double* response, double* squares,
                     double* products, const Runner* runner) noexcept nogil:
    """Each column's sum of squares, and its product with the response unless that is NULL."""
    cdef Index n = matrix.n, first = matrix.first, ld = matrix.d - matrix.width
    if matrix.squares:
        memcpy(squares, matrix.squares, matrix.d * sizeof(double))
        return multiply_matrix(matrix, response, response != NULL, products, runner)
    cdef Scan job = Scan(matrix, response, squares, products, NULL, runner,
                         workers_for(runner, matrix.width // strip_width(n)), False)
    if first:
        scan_block(&job, matrix.held, ld, 0, first, NULL)
    if ld > first:
        scan_block(&job, matrix.held + first, ld, first + matrix.width, ld - first, NULL)
    if matrix.width == 0:
        return OK
    cdef Arena arena = Arena(NULL, False)
    job.scratch = doubles(&arena, 2 * job.workers * n * strip_width(n))
    cdef int status = NO_MEMORY if arena.failed else run_all(runner, scan_strips, &job, job.workers)
    release(&arena)
    return NO_MEMORY if job.failed else status
