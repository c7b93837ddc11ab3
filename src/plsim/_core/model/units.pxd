from plsim._core.base.runtime cimport Index
from plsim._core.model.problem cimport Problem

cdef double index_length(const Problem* problem, const double* coef) noexcept nogil
cdef void orient(double* alpha, Index p, Index anchor) noexcept nogil
cdef void to_original(const Problem* problem, const double* coef, double y_scale, double* alpha,
                      double* beta) noexcept nogil
cdef void to_standardized(const Problem* problem, const double* alpha, double* coef) noexcept nogil
