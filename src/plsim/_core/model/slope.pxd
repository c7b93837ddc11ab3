from plsim._core.base.runtime cimport Index
from plsim._core.model.problem cimport Estimate
from plsim._core.model.profile cimport Profile

cdef int guard_slope(const Profile* profile, const Estimate* fit, const double* smoothed, Index ld,
                     const double* levels, double* slope) noexcept nogil
