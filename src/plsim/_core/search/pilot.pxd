from plsim._core.base.runtime cimport Arena
from plsim._core.model.problem cimport Estimate, Problem

cdef enum:
    TALL = 8000         # from this many rows on, the starts are compared on a share of them

cdef int draw_pilot(const Problem* whole, Arena* arena, Problem* pilot) noexcept nogil
cdef void carry_over(const Problem* pilot, const Estimate* found, const Problem* whole,
                     Estimate* fit) noexcept nogil
