from plsim._core.base.runtime cimport Arena, Index, Runner

# Runs of sorted rows, each within one cell of a lattice.
cdef struct Bins:
    Index n
    const double* u         # ascending
    const double* weights   # positive; NULL if equal
    const Runner* runner    # whose workers share a pass over many rows; may be NULL
    Index count             # zero while the rows are not binned
    int* starts             # and after the last, n
    int* places             # each row's bin
    double* centres         # the weighted means of u
    double* masses

cdef Bins new_bins(Arena* arena, Index n, const double* u, const double* weights,
                   const Runner* runner) noexcept nogil
cdef Index most_bins(Index n) noexcept nogil
cdef void cut_bins(Bins* bins, double bandwidth) noexcept nogil
cdef void weigh_bins(Bins* bins) noexcept nogil
cdef void average(const Bins* bins, const double* v, double* means) noexcept nogil
cdef void interpolate(const Bins* bins, const double* values, double* out) noexcept nogil
cdef void copy_and_average(const Bins* bins, const double* matrix, const int* rows, Index ld,
                           Index width, double* out, Index ldo, double* means) noexcept nogil
cdef void subtract_interpolated(const Bins* bins, const double* values, Index width,
                                double* matrix, Index ld) noexcept nogil
cdef void interpolate_transposed(const Bins* bins, const double* matrix, Index width,
                                 double* spare, double* out) noexcept nogil
cdef void subtract_averaged_transposed(const Bins* bins, const double* values, Index width,
                                       double* matrix) noexcept nogil
