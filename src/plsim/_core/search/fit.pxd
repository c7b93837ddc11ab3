from plsim._core.base.runtime cimport Runner
from plsim._core.model.problem cimport Estimate, Problem, Settings

cdef int fit_profile(const Problem* problem, const Settings* settings, const double* start,
                     const Runner* runner, Estimate* fit, Estimate* flat) noexcept nogil
