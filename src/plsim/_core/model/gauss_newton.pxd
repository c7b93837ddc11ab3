from plsim._core.model.problem cimport Estimate
from plsim._core.model.profile cimport Profile

cdef int polish(Profile* profile, Estimate* fit, double tolerance, double min_turn,
                int max_steps) noexcept nogil
