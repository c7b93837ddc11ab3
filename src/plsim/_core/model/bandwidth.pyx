"""The choice of bandwidth. It expects the profile to be evaluated at the fit, and leaves it so."""

from libc.math cimport INFINITY, log

from plsim._core.base.runtime cimport stopped
from plsim._core.model.problem cimport model_df
from plsim._core.model.profile cimport bandwidth_at, fit_link


cdef double bandwidth_score(const Profile* profile, const Estimate* fit) noexcept nogil:
    """Corrected AIC, log(mean square) + 2 (df + 1) / (n - df - 2), or infinity."""
    cdef double used = model_df(fit) + 1, n = profile.problem.effective_n
    return log(fit.mean_square) + 2 * (used + 1) / (n - used - 2) if used < n - 2 else INFINITY


cdef bint tune_bandwidth(Profile* profile, Estimate* fit, bint scan) noexcept nogil:
    """Walk the grid downhill, or over its usual range if `scan`. True if the step changed."""
    if profile.given_bandwidth > 0 or fit.pivot < 0:
        return False
    cdef int start = fit.grid_step, step = start, direction, last = start
    cdef double best = bandwidth_score(profile, fit), value
    for direction in range(-1, 2, 2):
        step = start + direction
        while (LOWEST_STEP <= step <= HIGHEST_STEP and not stopped(profile.runner)
               and (scan or direction < 0 or fit.grid_step == start)):
            fit_link(profile, fit, bandwidth_at(profile, fit, step))
            last, value = step, bandwidth_score(profile, fit)
            if value < best - 1e-9 or (best == INFINITY and direction > 0):
                best, fit.grid_step = value, step
            elif (not scan and (value > best or direction < 0)) or step <= LOWEST_SCANNED:
                break
            step += direction
    if last != fit.grid_step:
        fit_link(profile, fit, bandwidth_at(profile, fit, fit.grid_step))
    return fit.grid_step != start
