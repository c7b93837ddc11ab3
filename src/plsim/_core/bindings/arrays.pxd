# Arrays as the kernels take them. Callers check values; the bindings check shapes.

cdef inline int insist(bint condition) except -1:
    if not condition:
        raise ValueError("an array passed to plsim's core has the wrong shape")
    return 0


cdef inline double* address(const double[::1] vector) noexcept nogil:
    return NULL if vector is None or vector.shape[0] == 0 else <double*> &vector[0]


cdef inline double* corner(const double[:, ::1] matrix) noexcept nogil:
    if matrix is None or matrix.shape[0] == 0 or matrix.shape[1] == 0:
        return NULL
    return <double*> &matrix[0, 0]


cdef inline int* positions(const int[::1] vector) noexcept nogil:
    return NULL if vector is None or vector.shape[0] == 0 else <int*> &vector[0]
