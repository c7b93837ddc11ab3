from plsim._core.base.runtime cimport Index, Runner
from plsim._core.columns.view cimport Columns

cdef int multiply_columns(const Columns* columns, const double* vectors, Index count, double* out,
                          const Runner* runner) noexcept nogil
