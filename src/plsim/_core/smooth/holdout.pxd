from plsim._core.base.runtime cimport Arena, Index
from plsim._core.smooth.smoother cimport Smoother

# Rows that must not predict each other. Rows are places in the order of the index.
cdef struct Groups:
    Index count         # zero if every row stands alone
    int* members        # group by group, ascending within each
    int* ends
    double* tilts       # scratch

cdef Groups group_by_label(Arena* arena, const int* labels, const int* order,
                           Index n) noexcept nogil
cdef Groups group_ties(Arena* arena, const double* u, Index n) noexcept nogil
cdef void held_out_residuals(const Smoother* s, const Groups* groups, const double* residual,
                             double* out) noexcept nogil
cdef void smooth_within_groups(const Smoother* s, const Groups* groups, const double* residual,
                               double* out) noexcept nogil
