from plsim._core.base.runtime cimport Index

cdef int standardize(double* matrix, Index n, Index d, const double* weights, double* mean,
                     double* scale) noexcept nogil
cdef void normalize_weights(double* weights, Index n) noexcept nogil
cdef double effective_size(const double* weights, Index n) noexcept nogil
