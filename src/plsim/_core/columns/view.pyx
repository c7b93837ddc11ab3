"""One view of dense, narrow and sparse columns."""

from libc.stdint cimport int8_t, int16_t, uint8_t
from libc.string cimport memcpy, memset

from plsim._core.base.linalg cimport matmul
from plsim._core.base.runtime cimport (
    NO_MEMORY, Arena, doubles, release, run_all, stopped, workers_for)
from plsim._core.base.simd cimport axpy, cloned, prefetch

cdef enum:
    TILE_ROWS = 32
    TILE_WIDTH = 480            # rows a power of two apart would evict each other from the cache
    LOOKAHEAD = 8
    CACHED = 100000             # numbers that need no fetching ahead
    PANEL_NUMBERS = 4000000     # between two looks at the stop flag

ctypedef fused Number:
    int8_t
    uint8_t
    int16_t
    float
    double

cdef struct Product:
    const Columns* columns
    const double* vectors   # count x n
    Index count
    double* out
    double* scratch
    Index room              # in that, for each worker
    const Runner* runner
    int workers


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


cdef inline const char* start_of_row(const Compact* run, Index i, Index left) noexcept nogil:
    return run.values + (run.picks[i] if run.picks else i) * run.row_step + left * run.column_step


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


cdef void multiply_tiles(const Product* job, Index left, Index width,
                         double* scratch) noexcept nogil:
    cdef Index n = job.columns.n, top, rows, k
    cdef double* sums = scratch + TILE_ROWS * TILE_WIDTH
    for top from 0 <= top < n by TILE_ROWS:
        rows = min(TILE_ROWS, n - top)
        read_block(job.columns, top, rows, left, width, scratch, width)
        matmul(False, False, job.count, width, rows, 1, job.vectors + top, n, scratch, width,
               top > 0, sums, width)
    for k in range(job.count):
        memcpy(job.out + k * job.columns.d + left, sums + k * width, width * sizeof(double))


cdef cloned multiply_sparse(const Product* job, double* by_row) noexcept nogil:
    """The zeros of a column enter through its mean alone. `by_row` holds (n + 2) x count."""
    cdef const Compact* run = &job.columns.compact
    cdef Index n = job.columns.n, count = job.count, i, j, k, entry
    cdef double* totals = by_row + n * count
    cdef double* sums = totals + count
    memset(totals, 0, count * sizeof(double))
    for i in range(n):
        for k in range(count):
            by_row[i * count + k] = job.vectors[k * n + i]
        axpy(count, 1, by_row + i * count, totals)
    for j in range(run.width):
        memset(sums, 0, count * sizeof(double))
        for entry in range(run.starts[j], run.starts[j + 1]):
            i = row_of_entry(run, entry)
            if i >= 0:
                axpy(count, (<const double*> run.values)[entry], by_row + i * count, sums)
        for k in range(count):
            job.out[k * job.columns.d + run.first + j] = (
                (sums[k] - run.mean[j] * totals[k]) * run.factor[j])


cdef void multiply_share(void* argument, int worker) noexcept nogil:
    """Every `workers`-th tile of the columns that are not sparse."""
    cdef const Product* job = <Product*> argument
    cdef const Compact* run = &job.columns.compact
    cdef Index skipped = run.first if run.kind == SPARSE else -1, left = 0, end, tile = 0
    while left < job.columns.d and not stopped(job.runner):
        if left == skipped:
            left += run.width
            continue
        end = min(left + TILE_WIDTH, skipped if left < skipped else job.columns.d)
        if tile % job.workers == worker:
            multiply_tiles(job, left, end - left, job.scratch + worker * job.room)
        left, tile = end, tile + 1


cdef void multiply_dense(void* argument, int worker) noexcept nogil:
    cdef const Product* job = <Product*> argument
    cdef Index n = job.columns.n, d = job.columns.d, top, step = max(64, PANEL_NUMBERS // d)
    for top from 0 <= top < n by step:
        if not stopped(job.runner):
            matmul(False, False, job.count, d, min(step, n - top), 1, job.vectors + top, n,
                   job.columns.dense + top * d, d, top > 0, job.out, d)


cdef int multiply_columns(const Columns* columns, const double* vectors, Index count, double* out,
                          const Runner* runner) noexcept nogil:
    """The count x d products of the columns with vectors that are stored as rows."""
    cdef Product job = Product(columns, vectors, count, out, NULL, 0, runner, 1)
    if columns.compact.width == 0:
        return run_all(runner, multiply_dense, &job, 1)
    cdef Arena arena = Arena(NULL, False)
    cdef bint is_sparse = columns.compact.kind == SPARSE
    job.workers = 1 if is_sparse else workers_for(runner, columns.d // TILE_WIDTH)
    job.room = max((TILE_ROWS + count) * TILE_WIDTH, is_sparse * (columns.n + 2) * count)
    job.scratch = doubles(&arena, job.workers * job.room)
    if arena.failed:
        return NO_MEMORY
    if is_sparse:
        multiply_sparse(&job, job.scratch)
    cdef int status = run_all(runner, multiply_share, &job, job.workers)
    release(&arena)
    return status
