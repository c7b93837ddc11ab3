from plsim._core.base.runtime cimport Arena, Index
from plsim._core.columns.standardize cimport Shape
from plsim._core.columns.view cimport Columns

cdef int measure_compact(const Columns* columns, const double* weights, double* mean,
                         double* scale, Shape* shapes) noexcept nogil
cdef int standardized_rows(const Columns* whole, const int* rows, Index n, const double* weights,
                           Index clipped, Arena* arena, Columns* out,
                           double* scales) noexcept nogil
