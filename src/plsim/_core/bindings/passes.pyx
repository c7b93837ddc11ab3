"""Single passes over a matrix, for which NumPy needs several or is slow on short rows."""

import numpy as np

from plsim._core.base.runtime cimport Index
from plsim._core.base.simd cimport cloned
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


cdef cloned add_run_sums(const double* matrix, Index first, Index end, Index d,
                         const double* factors, double* sums, double* squares) noexcept nogil:
    cdef Index i, j
    cdef double value
    for i in range(first, end):
        for j in range(d):
            value = factors[i] * matrix[i * d + j]
            sums[j] += value
            squares[j] += value * value


def run_sums(const double[:, ::1] matrix not None, const double[::1] factors not None,
             const Index[::1] starts not None):
    """Over each run of rows, the sums of factors * matrix and of its squares."""
    cdef Index n = matrix.shape[0], d = matrix.shape[1], count = starts.shape[0], k
    insist(factors.shape[0] == n)
    for k in range(count):
        insist(0 <= starts[k] <= n)
    sums, squares = np.zeros((2, count, d))
    cdef double* first = corner(sums)
    cdef double* second = corner(squares)
    with nogil:
        for k in range(count):
            add_run_sums(corner(matrix), starts[k], starts[k + 1] if k + 1 < count else n, d,
                         address(factors), first + k * d, second + k * d)
    return sums, squares
