from plsim._core.base.runtime cimport Index

cdef object lend_doubles(owner, const double* values, Index n)
cdef object lend_ints(owner, const int* values, Index n)
