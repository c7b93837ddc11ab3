from plsim._core.model.problem cimport Estimate
from plsim._core.model.profile cimport Profile

cdef struct Effort:
    double tolerance    # of the predicted gain
    int max_steps
    double min_turn     # in radians; for a linear family, a step that turns alpha less is the last
    bint may_adjust     # apply Firth's adjustment where it matters

cdef int polish(Profile* profile, Estimate* fit, Effort effort) noexcept nogil
