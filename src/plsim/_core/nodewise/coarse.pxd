from libc.stdint cimport int16_t

from plsim._core.base.runtime cimport Index
from plsim._core.nodewise.projection cimport Combination
from plsim._core.nodewise.screen cimport Screen

# The search for the columns whose product with a residual, over their norm, exceeds a threshold.
cdef struct Search:
    double threshold
    const double* limits    # huge for a column that cannot enter
    Index batch             # the most to list
    Index count
    int* picks
    double* keys
    int16_t* sums           # scratch, for each column
    float* residual         # scratch, for each row

cdef double coarse_error(const Screen* screen, const Combination* term) noexcept nogil
cdef Index coarse_violators(const Screen* screen, const Combination* term,
                            Search search) noexcept nogil
