from plsim._core.model.problem cimport Estimate
from plsim._core.model.profile cimport Profile

cdef enum:
    LOWEST_STEP = -14
    LOWEST_SCANNED = -4
    HIGHEST_STEP = 5

cdef double bandwidth_score(const Profile* profile, const Estimate* fit) noexcept nogil
cdef bint tune_bandwidth(Profile* profile, Estimate* fit, bint scan) noexcept nogil
