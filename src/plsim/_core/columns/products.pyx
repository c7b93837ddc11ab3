"""The products of all the columns with a few vectors, for each way of storing them."""

from libc.string cimport memcpy, memset

from plsim._core.base.linalg cimport matmul
from plsim._core.base.runtime cimport (
    NO_MEMORY, OK, Arena, doubles, release, run_all, stopped, workers_for)
from plsim._core.base.simd cimport axpy, cloned
from plsim._core.columns.tally cimport LEVELS, MOST_TERMS, TALLY_ROOM, TALLY_WIDTH, tally
from plsim._core.columns.view cimport SPARSE, Compact, read_block, row_of_entry

cdef enum:
    TILE_ROWS = 32
    TILE_WIDTH = 480            # rows a power of two apart would evict each other from the cache
    PANEL_NUMBERS = 4000000     # between two looks at the stop flag

cdef struct Product:
    const Columns* columns
    const double* vectors   # count x n
    Index count
    double* out
    double* scratch
    Index room              # in that, for each worker
    const Runner* runner
    int workers
    double* terms           # for a tally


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


cdef inline Index in_fours(Index count) noexcept nogil:
    return (count + 3) // 4 * 4


cdef void tally_share(void* argument, int worker) noexcept nogil:
    """The terms' last row holds the vectors' totals, through which the columns' means enter."""
    cdef const Product* job = <Product*> argument
    cdef const Compact* run = &job.columns.compact
    cdef Index n = job.columns.n, padded = in_fours(job.count), left = worker * TALLY_WIDTH
    cdef Index width, j, k
    cdef const double* sums
    cdef const double* totals = job.terms + n * LEVELS * padded
    while left < run.width and not stopped(job.runner):
        width = min(TALLY_WIDTH, run.width - left)
        sums = tally(run, n, left, width, job.terms, padded, job.scratch + worker * job.room)
        for k in range(job.count):
            for j in range(left, left + width):
                job.out[k * job.columns.d + run.first + j] = run.factor[j] * (
                    sums[(j - left) * padded + k] + (run.lowest - run.mean[j]) * totals[k])
        left += job.workers * TALLY_WIDTH


cdef int multiply_tallied(Product job) noexcept nogil:
    """As many vectors at a time as the tables have room for."""
    cdef Index n = job.columns.n, remaining = job.count, padded, i, k
    cdef int status = OK, level
    while remaining and status == OK:
        job.count = min(remaining, MOST_TERMS)
        padded = in_fours(job.count)
        memset(job.terms, 0, (n + 1) * LEVELS * padded * sizeof(double))
        for i in range(n):
            for k in range(job.count):
                job.terms[n * LEVELS * padded + k] += job.vectors[k * n + i]
                for level in range(1, LEVELS):
                    job.terms[(i * LEVELS + level) * padded + k] = level * job.vectors[k * n + i]
        status = run_all(job.runner, tally_share, &job, job.workers)
        job.vectors, job.out = job.vectors + job.count * n, job.out + job.count * job.columns.d
        remaining -= job.count
    return status


cdef void multiply_share(void* argument, int worker) noexcept nogil:
    """Every `workers`-th tile of the columns that are neither sparse nor tallied."""
    cdef const Product* job = <Product*> argument
    cdef const Compact* run = &job.columns.compact
    cdef Index skipped = run.first if run.kind == SPARSE or run.levels else -1
    cdef Index left = 0, end, tile = 0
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
    cdef Product job = Product(columns, vectors, count, out, NULL, 0, runner, 1, NULL)
    if columns.compact.width == 0:
        return run_all(runner, multiply_dense, &job, 1)
    cdef Arena arena = Arena(NULL, False)
    cdef bint is_sparse = columns.compact.kind == SPARSE
    job.workers = 1 if is_sparse else workers_for(runner, columns.d // TILE_WIDTH)
    job.room = max((TILE_ROWS + count) * TILE_WIDTH, is_sparse * (columns.n + 2) * count)
    if columns.compact.levels:
        job.room = max(job.room, TALLY_ROOM)
        job.terms = doubles(&arena, (columns.n + 1) * LEVELS * MOST_TERMS)
    job.scratch = doubles(&arena, job.workers * job.room)
    if arena.failed:
        release(&arena)
        return NO_MEMORY
    if is_sparse:
        multiply_sparse(&job, job.scratch)
    cdef int status = run_all(runner, multiply_share, &job, job.workers)
    if columns.compact.levels:
        status = status or multiply_tallied(job)
    release(&arena)
    return status
