from plsim._core.base.runtime cimport Arena, Index, Runner
from plsim._core.nodewise.projection cimport Combination, Projection

# The projected columns, each stored as a row.
cdef struct Screen:
    const Projection* design
    double* norms
    float* units        # d x n: the columns over their norms
    float* cosines      # d x d; NULL when it would be too large
    double* columns     # d x n, in full precision; NULL when it would be too large

cdef int build_screen(Screen* screen, Arena* arena, const Projection* design,
                      const Runner* runner) noexcept nogil
cdef void screen_block(const Screen* screen, const Combination* terms, Index count, float* spare,
                       float* out) noexcept nogil
cdef void screen_gradient(const Screen* screen, const Combination* term, float* products,
                          double* out) noexcept nogil
cdef double screen_error(const Screen* screen, const Combination* term) noexcept nogil
