from plsim._core.smooth.matrix cimport Matrix


cdef class MatrixView:
    cdef Matrix matrix
    cdef tuple owners


cdef object gathered(const Matrix* matrix, const int[::1] columns)
