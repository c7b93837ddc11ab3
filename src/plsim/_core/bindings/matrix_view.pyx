"""A matrix of which some columns are made on demand."""

import numpy as np

from plsim._core.base.runtime cimport Index
from plsim._core.bindings.arrays cimport corner, insist, positions
from plsim._core.bindings.control cimport check_memory
from plsim._core.smooth.matrix cimport gather_matrix, multiply_matrix


cdef object gathered(const Matrix* matrix, const int[::1] columns):
    cdef Index count = columns.shape[0], k
    for k in range(count):
        insist(0 <= columns[k] < matrix.d)
    out = np.empty((matrix.n, count))
    cdef double* values = corner(out)
    cdef int status
    with nogil:
        status = gather_matrix(matrix, positions(columns), count, values)
    check_memory(status)
    return out


cdef class MatrixView:
    """The core's Matrix; see smooth/matrix.pxd. A ProfileView makes it."""

    def take(self, const int[::1] columns not None):
        return gathered(&self.matrix, columns)

    def products(self, const double[:, ::1] vectors not None):
        """vectors.T @ the matrix."""
        insist(vectors.shape[0] == self.matrix.n)
        out = np.empty((vectors.shape[1], self.matrix.d))
        cdef double* values = corner(out)
        cdef int status
        with nogil:
            status = multiply_matrix(&self.matrix, corner(vectors), vectors.shape[1], values, NULL)
        check_memory(status)
        return out
