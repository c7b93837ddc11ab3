from plsim._core.base.runtime cimport Index

cdef double likeliest_excess(Index n, const double* y, const double* mean, const double* weights,
                             double start) noexcept nogil
