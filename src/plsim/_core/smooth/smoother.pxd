from plsim._core.base.runtime cimport Arena, Index, Runner
from plsim._core.smooth.bins cimport Bins
from plsim._core.smooth.sweep cimport Sweep, Window

cdef struct Smoother:
    Bins rows           # and their bins, if they are binned at the present bandwidth
    Sweep points        # the rows or the bins
    const double* at    # the targets; NULL for the rows themselves
    double bandwidth
    double resolution
    double* scratch     # three numbers for each bin

cdef Smoother new_smoother(Arena* arena, Index n, const double* u, const double* weights,
                           Index targets, const double* at, const Runner* runner) noexcept nogil
cdef void set_bandwidth(Smoother* s, double bandwidth, double resolution) noexcept nogil
cdef void reweigh(Smoother* s) noexcept nogil
cdef void smooth(const Smoother* s, const double* v, double* level, double* slope) noexcept nogil
cdef int residualize(const Smoother* s, const double* matrix, const int* rows, Index ld,
                     Index width, double* out, Index ldo) noexcept nogil
cdef int residualize_transposed(const Smoother* s, double* matrix, Index width) noexcept nogil
cdef void diagonal(const Smoother* s, double* out) noexcept nogil
cdef void squared_row_norms(const Smoother* s, double* out) noexcept nogil
cdef void tilts(const Smoother* s, double* out) noexcept nogil


cdef inline Window window_of(const Smoother* s, Index i) noexcept nogil:
    """Row i's window, with its ends counted in rows."""
    if s.rows.count == 0:
        return s.points.windows[i]
    cdef Window window = s.points.windows[s.rows.places[i]]
    window.lo, window.hi = s.rows.starts[window.lo], s.rows.starts[window.hi]
    return window
