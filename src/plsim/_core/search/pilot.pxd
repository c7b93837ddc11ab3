from plsim._core.base.runtime cimport Arena
from plsim._core.model.problem cimport Estimate, Problem

cdef enum:
    TALL = 8000         # from this many rows on, the starts are compared on a share of them

# Some rows of a problem, standardised again.
cdef struct Pilot:
    Problem problem     # n is zero if a pilot fit would be of no use
    double y_scale

cdef int draw_pilot(const Problem* whole, Arena* arena, Pilot* pilot) noexcept nogil
cdef void carry_over(const Pilot* pilot, const Problem* whole, Estimate* fit) noexcept nogil
