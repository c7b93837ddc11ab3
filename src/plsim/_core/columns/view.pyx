"""One view of dense, narrow and sparse columns."""

from libc.stdint cimport int8_t, int16_t, uint8_t
from libc.string cimport memcpy, memset

from plsim._core.base.simd cimport axpy, cloned, prefetch

cdef enum:
    LOOKAHEAD = 8
    CACHED = 100000             # numbers that need no fetching ahead

ctypedef fused Number:
    int8_t
    uint8_t
    int16_t
    float
    double


cdef Columns dense_columns(const double* matrix, Index n, Index d) noexcept nogil:
    cdef Columns columns
    memset(&columns, 0, sizeof(Columns))
    columns.n, columns.d, columns.dense, columns.ld, columns.compact.first = n, d, matrix, d, d
    return columns


cdef inline void convert(const Number* source, Index step, Index width, const double* mean,
                         const double* factor, double* out) noexcept nogil:
    cdef Index j
    if step == sizeof(Number):
        for j in range(width):
            out[j] = (source[j] - mean[j]) * factor[j]
    else:
        for j in range(width):
            out[j] = ((<const Number*> (<const char*> source + j * step))[0] - mean[j]) * factor[j]


cdef cloned read_strided(const Compact* run, Index top, Index rows, Index left, Index width,
                         double* out, Index ld) noexcept nogil:
    cdef const double* mean = run.mean + left
    cdef const double* factor = run.factor + left
    cdef const char* source
    cdef Index i, step = run.column_step
    for i in range(rows):
        source = start_of_row(run, top + min(i + LOOKAHEAD, rows - 1), left)
        prefetch(source)
        prefetch(source + (width - 1) * step)
        source = start_of_row(run, top + i, left)
        if run.kind == INT8:
            convert(<const int8_t*> source, step, width, mean, factor, out + i * ld)
        elif run.kind == UINT8:
            convert(<const uint8_t*> source, step, width, mean, factor, out + i * ld)
        elif run.kind == INT16:
            convert(<const int16_t*> source, step, width, mean, factor, out + i * ld)
        elif run.kind == FLOAT32:
            convert(<const float*> source, step, width, mean, factor, out + i * ld)
        else:
            convert(<const double*> source, step, width, mean, factor, out + i * ld)


cdef cloned read_sparse(const Compact* run, Index top, Index rows, Index left, Index width,
                        double* out, Index ld) noexcept nogil:
    cdef const double* values = <const double*> run.values
    cdef const double* mean = run.mean + left
    cdef const double* factor = run.factor + left
    cdef Index i, j, entry
    for i in range(rows):
        for j in range(width):
            out[i * ld + j] = -mean[j] * factor[j]
    for j in range(width):
        for entry in range(run.starts[left + j], run.starts[left + j + 1]):
            i = row_of_entry(run, entry) - top
            if 0 <= i < rows:
                out[i * ld + j] = (values[entry] - mean[j]) * factor[j]


cdef void read_block(const Columns* columns, Index top, Index rows, Index left, Index width,
                     double* out, Index ld) noexcept nogil:
    """Some consecutive rows and columns."""
    cdef const Compact* run = &columns.compact
    cdef Index before = max(0, min(run.first - left, width)), i
    cdef Index after = max(0, min(left + width - run.first - run.width, width))
    cdef Index inside = width - before - after, first = left + before - run.first
    cdef const double* row
    for i in range(rows if inside < width else 0):
        row = columns.dense + (top + i) * columns.ld
        if i + LOOKAHEAD < rows and before:
            prefetch(row + LOOKAHEAD * columns.ld + left)
        if before:
            memcpy(out + i * ld, row + left, before * sizeof(double))
        if after:
            memcpy(out + i * ld + width - after, row + (left + width - after - run.width),
                   after * sizeof(double))
    if inside and run.kind == SPARSE:
        read_sparse(run, top, rows, first, inside, out + before, ld)
    elif inside:
        read_strided(run, top, rows, first, inside, out + before, ld)


cdef void gather_dense(const Columns* columns, const int* rows, Index height, const int* wanted,
                       Index count, double* out, Index ld) noexcept nogil:
    """Where there is no compact run: some columns, in these rows or, if NULL, in the first ones."""
    cdef Index i, k, ahead, stride = max(1, count // 4 if columns.ld <= 64 else 1)
    cdef const double* row
    for i in range(height):
        ahead = min(i + 2 * LOOKAHEAD, height - 1)
        row = columns.dense + (rows[ahead] if rows else ahead) * columns.ld
        for k from 0 <= k < (count if columns.n * columns.ld > CACHED else 0) by stride:
            prefetch(row + wanted[k])
        row = columns.dense + (rows[i] if rows else i) * columns.ld
        for k in range(count):
            out[i * ld + k] = row[wanted[k]]


cdef void gather_columns(const Columns* columns, const int* wanted, Index count, double* out,
                         Index ld) noexcept nogil:
    cdef Index k = 0, end
    if columns.compact.width == 0 and not (count >= 16 and are_consecutive(wanted, count)):
        gather_dense(columns, NULL, columns.n, wanted, count, out, ld)
        return
    while k < count:
        end = k + 1
        while end < count and wanted[end] == wanted[end - 1] + 1:
            end += 1
        read_block(columns, 0, columns.n, wanted[k], end - k, out + k, ld)
        k = end


cdef void add_columns(const Columns* columns, const int* wanted, Index count, const double* coef,
                      double sign, double* spare, double* out) noexcept nogil:
    """out += sign * columns[:, wanted] coef[wanted]. `spare` holds a column."""
    cdef Index i, k
    cdef double total
    if columns.compact.width:
        for k in range(count):
            read_block(columns, 0, columns.n, wanted[k], 1, spare, 1)
            axpy(columns.n, sign * coef[wanted[k]], spare, out)
        return
    for i in range(columns.n):
        total = 0
        for k in range(count):
            total += columns.dense[i * columns.ld + wanted[k]] * coef[wanted[k]]
        out[i] += sign * total
