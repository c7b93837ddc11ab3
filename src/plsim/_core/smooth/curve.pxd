from plsim._core.base.runtime cimport Index

cdef int local_linear(const double* u, const double* v, const double* weights, Index n,
                      double bandwidth, double resolution, const double* at, Index targets,
                      double* level, double* slope) noexcept nogil
