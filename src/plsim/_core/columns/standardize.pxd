from plsim._core.base.runtime cimport Index

# Of a standardised column, for the checks on the data.
cdef struct Shape:
    double low
    double high
    double distance     # the mean of its sizes

cdef int standardize(double* matrix, Index n, Index d, const double* weights, double* mean,
                     double* scale, Shape* shapes) noexcept nogil
cdef void normalize_weights(double* weights, Index n) noexcept nogil
cdef double effective_size(const double* weights, Index n) noexcept nogil
