"""The core's vectors as read-only arrays, without a copy."""

import numpy as np

from cpython.buffer cimport PyBUF_WRITABLE


cdef class Lent:
    """A read-only vector that keeps its owner alive."""

    cdef object owner
    cdef Py_buffer layout
    cdef Py_ssize_t length

    def __getbuffer__(self, Py_buffer* buffer, int flags):
        if flags & PyBUF_WRITABLE:
            raise BufferError("the vector is read-only")
        buffer.buf, buffer.obj, buffer.format = self.layout.buf, self, self.layout.format
        buffer.itemsize, buffer.len = self.layout.itemsize, self.length * self.layout.itemsize
        buffer.readonly, buffer.ndim, buffer.shape = True, 1, &self.length
        buffer.strides, buffer.suboffsets, buffer.internal = &self.layout.itemsize, NULL, NULL


cdef object lend(owner, const void* values, Index n, char* code, Index size):
    cdef Lent vector = Lent()
    vector.owner, vector.length = owner, n
    vector.layout.buf, vector.layout.format, vector.layout.itemsize = <void*> values, code, size
    return np.asarray(vector)


cdef object lend_doubles(owner, const double* values, Index n):
    return lend(owner, values, n, b"d", sizeof(double))


cdef object lend_ints(owner, const int* values, Index n):
    return lend(owner, values, n, b"i", sizeof(int))
