"""Single passes over a matrix, for which NumPy needs several or is slow on short rows."""

import numpy as np

from plsim._core.base.runtime cimport Index
from plsim._core.base.simd cimport axpy, cloned
from plsim._core.bindings.arrays cimport address, corner, insist


cdef cloned add_square_sums(const double* matrix, Index n, Index d, const double* first,
                            const double* second, double* sums) noexcept nogil:
    cdef Index i, j
    cdef double square, a, b
    for i in range(n):
        a, b = first[i] * first[i], second[i] if second else 1
        for j in range(d):
            square = matrix[i * d + j] * matrix[i * d + j]
            sums[j] += a * square
            sums[d + j] += b * square
            sums[2 * d + j] += (b * square) * (b * square)


def square_sums(const double[:, ::1] matrix not None, const double[::1] a not None,
                const double[::1] b):
    """Down each column m, the sums of (a m)^2, of b m^2 and of (b m^2)^2. None stands for ones."""
    cdef Index n = matrix.shape[0], d = matrix.shape[1]
    insist(a.shape[0] == n and (b is None or b.shape[0] == n))
    sums = np.zeros((3, d))
    cdef double* values = corner(sums)
    with nogil:
        add_square_sums(corner(matrix), n, d, address(a), address(b), values)
    return sums


cdef cloned multiply_leading(double* matrix, Index n, Index ld, const double* factors,
                             Index count) noexcept nogil:
    cdef Index i, j
    for i in range(n):
        for j in range(count):
            matrix[i * ld + j] *= factors[j]


def scale_columns(double[:, ::1] matrix not None, const double[::1] factors not None):
    """In place, multiply the leading columns by a factor each."""
    insist(factors.shape[0] <= matrix.shape[1])
    with nogil:
        multiply_leading(
            corner(matrix), matrix.shape[0], matrix.shape[1], address(factors), factors.shape[0])


cdef struct Runs:
    const double* matrix
    Index d
    const double* factors
    const Index* order      # may be NULL


cdef cloned add_run(Runs job, Index first, Index end, double* sums, double* squares,
                    double* mass) noexcept nogil:
    cdef Index place, i, j
    cdef double factor, value, total = 0
    for place in range(first, end):
        i = job.order[place] if job.order else place
        factor = job.factors[i]
        total += (factor * factor) * (factor * factor)
        for j in range(job.d):
            value = factor * job.matrix[i * job.d + j]
            sums[j] += value
            squares[j] += value * value
    mass[0] = total


cdef void add_chi_squares(Index count, Index d, const double* sums, const double* squares,
                          const double* masses, double* typical, double* out) noexcept nogil:
    cdef Index k, j
    cdef double mass = 0
    for k in range(count):
        mass += masses[k]
        axpy(d, 1, squares + k * d, typical)
    for k in range(count):
        for j in range(d):
            out[j] += sums[k * d + j] * sums[k * d + j] / (
                max(squares[k * d + j], masses[k] / mass * typical[j]) + 1e-300)


def between_runs(const double[:, ::1] matrix not None, const double[::1] roots not None,
                 const Index[::1] order, const Index[::1] starts not None):
    """For each column of sqrt(w) x, the chi-square of sum(w x) over runs of the rows in `order`.

    `roots` are sqrt(w). A run without a rare column's large values has tiny squares, so its
    variance is at least what its share of sum(w^2) implies.
    """
    cdef Index n = matrix.shape[0], d = matrix.shape[1], count = starts.shape[0], k
    insist(roots.shape[0] == n > 0 and (order is None or order.shape[0] == n))
    for k in range(count):
        insist(0 <= starts[k] <= n)
    for k in range(0 if order is None else n):
        insist(0 <= order[k] < n)
    cdef Runs job = Runs(corner(matrix), d, address(roots), NULL)
    if order is not None:
        job.order = &order[0]
    out, scratch = np.zeros(d), np.zeros((2 * count + 1) * d + count)
    cdef double* found = address(out)
    cdef double* sums = address(scratch)
    cdef double* squares = sums + count * d
    cdef double* masses = squares + count * d
    with nogil:
        for k in range(count):
            add_run(job, starts[k], starts[k + 1] if k + 1 < count else n, sums + k * d,
                    squares + k * d, masses + k)
        add_chi_squares(count, d, sums, squares, masses, masses + count, found)
    return out
