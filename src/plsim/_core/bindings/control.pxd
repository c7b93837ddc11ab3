from plsim._core.base.runtime cimport Flag, Runner


cdef class Control:
    cdef Runner runner
    cdef Flag flag
    cdef object fan_out
    cdef object failure
    cdef readonly double progress

    cdef int check(self, int status) except -1


cdef int check_memory(int status) except -1
cdef int check_absorbed(int status) except -1
