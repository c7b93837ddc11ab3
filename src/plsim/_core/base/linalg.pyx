"""Dense linear algebra on row-major matrices, and the only calls to BLAS and LAPACK."""

from blas_types cimport blas_int  # written by meson.build
from libc.math cimport fabs, sqrt
from libc.string cimport memcpy, memset
from scipy.linalg.cython_blas cimport dgemm, dgemv, dsyrk, dtrsm, sgemm
from scipy.linalg.cython_lapack cimport dsygv

from plsim._core.base.runtime cimport run, stopped, workers_for
from plsim._core.base.simd cimport HAS_WIDE_VECTORS, add_panel, axpy, cloned, cross4x8, dot, scale

# A column whose squared distance from the others' span is below this share counts as dependent.
cdef double DEPENDENT = 1e-10

cdef enum:
    TILE = 512
    ROWS_PER_CALL = 4096
    NARROW = 48
    NARROW_ROWS = 128
    FEW = 24
    PANEL_ROWS = 32

cdef struct FewRows:
    const double* values
    Index count
    Index down      # from one row to the next
    Index across    # and along a row


cdef inline int add_some(FewRows a, Index inner, const double* b, Index ldb, double* out,
                         Index ldo) noexcept nogil:
    """Multiply as many of the rows as the registers hold, and return their number."""
    if a.count >= 6 and a.count != 8:
        add_panel(6, inner, a.values, a.down, a.across, b, ldb, out, ldo)
        return 6
    if a.count >= 4:
        add_panel(4, inner, a.values, a.down, a.across, b, ldb, out, ldo)
        return 4
    if a.count >= 2:
        add_panel(2, inner, a.values, a.down, a.across, b, ldb, out, ldo)
        return 2
    add_panel(1, inner, a.values, a.down, a.across, b, ldb, out, ldo)
    return 1


cdef cloned add_few_products(FewRows a, Index columns, Index inner, const double* b, Index ldb,
                             double* out, Index ldo) noexcept nogil:
    """out += A B. For a few rows, BLAS would spend half its time on repacking B."""
    cdef Index top, height, left, i, k, whole = columns - columns % 8
    cdef double total
    for top from 0 <= top < inner by PANEL_ROWS:
        height = min(PANEL_ROWS, inner - top)
        for left from 0 <= left < whole by 8:
            k = 0
            while k < a.count:
                k += add_some(
                    FewRows(a.values + k * a.down + top * a.across, a.count - k, a.down, a.across),
                    height, b + top * ldb + left, ldb, out + k * ldo + left, ldo)
        for left in range(whole, columns):
            for k in range(a.count):
                total = 0
                for i in range(top, top + height):
                    total += a.values[k * a.down + i * a.across] * b[i * ldb + left]
                out[k * ldo + left] += total


cdef void matmul(bint flip_a, bint flip_b, Index rows, Index columns, Index inner, double factor,
                 const double* a, Index lda, const double* b, Index ldb, double keep,
                 double* out, Index ldo) noexcept nogil:
    """out = factor * A B + keep * out, where a flip transposes the stored matrix."""
    cdef blas_int m = <blas_int> columns, n = <blas_int> rows, k = <blas_int> inner, one = 1
    cdef blas_int ia = <blas_int> lda, ib = <blas_int> ldb, io = <blas_int> ldo
    cdef char ta = b"T" if flip_a else b"N"
    cdef char tb = b"T" if flip_b else b"N"
    cdef Index row
    if rows == 0 or columns == 0:
        return
    if rows == 1 and inner > 0:
        dgemv(&tb, &k if flip_b else &m, &m if flip_b else &k, &factor, <double*> b, &ib,
              <double*> a, &ia if flip_a else &one, &keep, out, &one)
    elif (HAS_WIDE_VECTORS and rows <= FEW and columns >= 4 * rows + 16 and not flip_b
          and factor == 1 and keep in (0, 1)):
        for row in range(rows if keep == 0 else 0):
            memset(out + row * ldo, 0, columns * sizeof(double))
        add_few_products(FewRows(a, rows, 1 if flip_a else lda, lda if flip_a else 1), columns,
                         inner, b, ldb, out, ldo)
    else:
        ia, ib = max(ia, 1), max(ib, 1)
        dgemm(&tb, &ta, &m, &n, &k, &factor, <double*> b, &ib, <double*> a, &ia, &keep, out, &io)


cdef struct CrossJob:
    const double* matrix
    Index n
    Index d
    double* out
    const Runner* runner
    int workers


cdef void cross_tiles(void* argument, int worker) noexcept nogil:
    cdef CrossJob* job = <CrossJob*> argument
    cdef blas_int d = <blas_int> job.d, width, height
    cdef Index first = worker * TILE, row, i, j
    cdef double one = 1, keep
    cdef const double* block
    while first < d:
        width = <blas_int> min(TILE, d - first)
        row = 0
        while row < job.n:
            if stopped(job.runner):
                return
            height = <blas_int> min(ROWS_PER_CALL, job.n - row)
            keep = row > 0
            block = job.matrix + row * d
            dsyrk("U", "N", &width, &height, &one, <double*> block + first, &d, &keep,
                  job.out + first * d + first, &d)
            matmul(True, False, width, first, height, 1, block + first, d, block, d, keep,
                   job.out + first * d, d)
            row += height
        for row from first <= row < first + width by 8:  # a cache line of the transpose
            for j in range(min(row + 8, first + width)):
                for i in range(max(row, j + 1), min(row + 8, first + width)):
                    job.out[j * d + i] = job.out[i * d + j]
        first += job.workers * TILE


cdef cloned cross_narrow(const double* matrix, Index n, Index d, double* out,
                         const Runner* runner) noexcept nogil:
    """BLAS would spend most of its time on repacking. The last blocks overlap the ones before."""
    cdef double part[NARROW * NARROW]
    cdef Index first, rows, top, left, a, b
    memset(out, 0, d * d * sizeof(double))
    for first from 0 <= first < n by NARROW_ROWS:
        if stopped(runner):
            break
        rows = min(NARROW_ROWS, n - first)
        for top from 0 <= top < d by 4:
            for left from 0 <= left < min(top + 4, d) by 8:
                a, b = min(top, d - 4), min(left, d - 8)
                cross4x8(rows, matrix + first * d + a, matrix + first * d + b, d,
                         min(rows, n - first - rows) * d, part + a * d + b, d)
        for a in range(d):
            axpy(a + 1, 1, part + a * d, out + a * d)
    for a in range(d):
        for b in range(a):
            out[b * d + a] = out[a * d + b]


cdef void cross_products(const double* matrix, Index n, Index d, double* out,
                         const Runner* runner) noexcept nogil:
    """out = matrix' matrix. Incomplete if the runner (which may be NULL) was stopped."""
    cdef CrossJob job = CrossJob(matrix, n, d, out, runner, workers_for(runner, d // TILE))
    if 8 <= d <= NARROW:
        cross_narrow(matrix, n, d, out, runner)
    else:
        run(runner, cross_tiles, &job, job.workers)


cdef void row_products(const double* rows, Index count, Index n, double* out) noexcept nogil:
    """out = rows rows'."""
    cdef blas_int size = <blas_int> count, length = <blas_int> n
    cdef double one = 1, zero = 0
    cdef Index i, j
    dsyrk("U", "T", &size, &length, &one, <double*> rows, &length, &zero, out, &size)
    for i in range(count):
        for j in range(i):
            out[j * count + i] = out[i * count + j]


cdef void single_products(Index rows, Index columns, Index inner, const float* a, const float* b,
                          float* out, Index ldo) noexcept nogil:
    """out = A B', in single precision."""
    cdef blas_int m = <blas_int> columns, n = <blas_int> rows, k = <blas_int> inner
    cdef blas_int io = <blas_int> ldo
    cdef float one = 1, zero = 0
    sgemm(b"T", b"N", &m, &n, &k, &one, <float*> b, &k, <float*> a, &k, &zero, out, &io)


cdef bint eigenvectors(Index size, double* matrix, double* metric, double* values) noexcept nogil:
    """Solve matrix x = value * metric x. The rows of matrix become the x, values ascending."""
    cdef double work[8 * MAX_EIGEN]
    cdef blas_int kind = 1, n = <blas_int> size, length = 8 * MAX_EIGEN, info
    dsygv(&kind, "V", "U", &n, matrix, &n, metric, &n, values, work, &length, &info)
    return info == 0


cdef cloned eliminate(double* matrix, Index ld, Index size, int* kept, Index* found) noexcept nogil:
    """A column of the factor at a time, since its entries do not wait for each other."""
    cdef Index rank = 0, i, later
    cdef double remainder, inverse
    cdef double* row
    cdef double* other
    for i in range(size):
        row = matrix + i * ld
        remainder = row[i] - dot(rank, row, row)
        if not remainder > DEPENDENT * fabs(row[i]):
            continue
        row[rank] = sqrt(remainder)
        inverse = 1 / row[rank]
        for later in range(i + 1, size):
            other = matrix + later * ld
            other[rank] = (other[i] - dot(rank, row, other)) * inverse
        if rank < i:
            memcpy(matrix + rank * ld, row, (rank + 1) * sizeof(double))
        kept[rank] = <int> i
        rank += 1
    found[0] = rank


cdef Index factorize(double* matrix, Index ld, Index size, int* kept) noexcept nogil:
    """Cholesky factor, in place, of the columns that do not depend on earlier ones.

    Reads the lower triangle, lists those columns in `kept` and returns their number.
    """
    cdef Index rank = 0
    eliminate(matrix, ld, size, kept, &rank)
    return rank


cdef cloned substitute(const double* factor, Index ld, Index size, double* rows, Index width,
                       bint upper) noexcept nogil:
    cdef Index i, k
    cdef blas_int m = <blas_int> width, n = <blas_int> size, lead = <blas_int> ld
    cdef double one = 1
    cdef char flip = b"T" if upper else b"N"
    if width == 1 and upper:
        for i in range(size - 1, -1, -1):
            rows[i] /= factor[i * ld + i]
            axpy(i, -rows[i], factor + i * ld, rows)
    elif width == 1:
        for i in range(size):
            rows[i] = (rows[i] - dot(i, factor + i * ld, rows)) / factor[i * ld + i]
    elif size > 24 and width > 0:
        dtrsm("R", "U", &flip, "N", &m, &n, &one, <double*> factor, &lead, rows, &m)
    elif upper:
        for i in range(size - 1, -1, -1):
            for k in range(i + 1, size):
                axpy(width, -factor[k * ld + i], rows + k * width, rows + i * width)
            scale(width, 1 / factor[i * ld + i], rows + i * width)
    else:
        for i in range(size):
            for k in range(i):
                axpy(width, -factor[i * ld + k], rows + k * width, rows + i * width)
            scale(width, 1 / factor[i * ld + i], rows + i * width)


cdef void solve_lower(const double* factor, Index ld, Index size, double* rows,
                      Index width) noexcept nogil:
    """rows = inverse(L) rows, for a size x width matrix."""
    substitute(factor, ld, size, rows, width, False)


cdef void solve_upper(const double* factor, Index ld, Index size, double* rows,
                      Index width) noexcept nogil:
    """rows = inverse(L') rows, for a size x width matrix."""
    substitute(factor, ld, size, rows, width, True)
