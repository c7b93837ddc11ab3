from libc.math cimport fabs
from libc.stdint cimport int8_t

from plsim._core.base.runtime cimport Arena, Index, Runner
from plsim._core.nodewise.projection cimport Combination, Projection

cdef enum:
    ONE = 127           # a cosine of one, once rounded

# The projected columns, each stored as a row.
cdef struct Screen:
    const Projection* design
    double* norms
    float* units        # d x n: the columns over their norms
    int8_t* cosines     # d x d, times ONE; NULL when it would be too large
    double* columns     # d x n, in full precision; NULL when it would be too large

cdef bint keeps_cosines(Index n, Index d) noexcept nogil
cdef bint keeps_columns(Index n, Index d) noexcept nogil
cdef int build_screen(Screen* screen, Arena* arena, const Projection* design, bint for_many,
                      const Runner* runner) noexcept nogil
cdef void single_residual(const Screen* screen, const Combination* term, float* out) noexcept nogil
cdef void fine_gradient(const Screen* screen, const Combination* term, const float* products,
                        double* out) noexcept nogil
cdef double fine_error(const Screen* screen, const Combination* term) noexcept nogil


cdef inline double node_norm(const Screen* screen, const Combination* term) noexcept nogil:
    return max(screen.norms[term.columns[0]], 1e-300)


cdef inline double total_size(const Screen* screen, const Combination* term) noexcept nogil:
    cdef Index k
    cdef double size = 0
    for k in range(term.size):
        size += fabs(term.weights[k]) * screen.norms[term.columns[k]]
    return size
