from plsim._core.base.runtime cimport Index
from plsim._core.smooth.sweep cimport Sweep

cdef int residualize(const Sweep* s, const double* matrix, const int* rows, Index ld,
                     Index width, double* out, Index ldo) noexcept nogil
cdef int residualize_transposed(const Sweep* s, double* matrix, Index width) noexcept nogil
