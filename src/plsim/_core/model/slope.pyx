"""A cautious estimate of the link's slope. The information on alpha is sum(eta'^2 z z'), so a
slope that is too steep, by noise or by bias, would make alpha's intervals too short.
"""

from plsim import constants

from libc.math cimport sqrt

from plsim._core.base.runtime cimport NO_MEMORY, OK, Arena, doubles, release
from plsim._core.model.bandwidth cimport dependent_rows, held_out_errors, noise_sizes
from plsim._core.smooth.holdout cimport Groups
from plsim._core.smooth.smoother cimport smooth, window_of

cdef double T_SQUARED = constants.SLOPE_T_SQUARED
cdef double SPIKE_RATIO = constants.SPIKE_RATIO
cdef double EXCESS = constants.SLOPE_EXCESS
# The integral of K^2 x^2 over that of K x^2, for the Epanechnikov kernel.
cdef double KERNEL_RATIO = 4.0 / 7


cdef void shrink_noise(const Profile* profile, double* sizes) noexcept nogil:
    """Replace the noise's sizes by slope / (1 + (T_SQUARED / t^2)^2), for the slope's t statistic.

    In a flat, sparse tail the slopes are pure noise, yet the rows there lie far out in Z.
    """
    cdef Index i
    cdef double slope, fourth, doubt
    for i in range(profile.problem.n):
        slope = profile.slope[i]
        fourth = slope * slope * slope * slope
        doubt = (T_SQUARED * KERNEL_RATIO * window_of(&profile.smoother, i).precision
                 * profile.problem.design_effect * sizes[i] * sizes[i])
        sizes[i] = slope * (fourth / (fourth + doubt * doubt + 1e-300))


cdef void cut_spikes(Index n, const double* u, const double* link, double bandwidth,
                     double* slope) noexcept nogil:
    """Where rows are sparse, keep a slope only as far as the sqrt(n) rows on each side bear it out.

    The search can line up a few noisy rows of a long tail into a spike, whose steep sides then seem
    to pin alpha down. A true rise persists over more rows, and a spike does not.
    """
    cdef Index reach = <Index> sqrt(n), i, low, high
    cdef double allowed
    for i in range(n):
        low, high = max(i - reach, 0), min(i + reach, n - 1)
        if u[high] - u[low] > bandwidth:
            allowed = SPIKE_RATIO * (link[high] - link[low]) / (u[high] - u[low])
            slope[i] = max(min(allowed, 0), min(slope[i], max(allowed, 0)))


cdef inline double read_link(Index n, const double* u, const double* link, double at,
                             Index* place) noexcept nogil:
    """Between the rows on either side, which lie at `place` or beyond."""
    cdef Index j = place[0]
    while j + 1 < n and u[j + 1] <= at:
        j += 1
    place[0] = j
    if j + 1 == n:
        return link[j]
    return link[j] + (link[j + 1] - link[j]) * (at - u[j]) / (u[j + 1] - u[j])


cdef void scale_to_secants(Index n, const double* u, const double* link, double bandwidth,
                           const double* information, double* slope) noexcept nogil:
    """Scale the slope down, if the link's own secants are flatter where the information is.

    A local line has the slope of its window's centre of mass, so under a skewed index the sparse
    tail, whose rows say most about alpha, borrows the slope of the bulk.
    """
    cdef Index i, below = 0, above = 0
    cdef double low, high, secant = 0, borne = 1e-300, claimed = 1e-300, last = u[0] - bandwidth
    for i in range(n):
        if u[i] - last > 1e-3 * bandwidth:  # among very many rows, neighbours share a secant
            low, high = max(u[i] - bandwidth / 3, u[0]), min(u[i] + bandwidth / 3, u[n - 1])
            secant = read_link(n, u, link, high, &above) - read_link(n, u, link, low, &below)
            secant, last = secant / (high - low + 1e-300), u[i]
        borne += information[i] * slope[i] * secant
        claimed += information[i] * slope[i] * slope[i]
    cdef double excess = min(max(1 - borne / claimed, 0), 0.5)
    cdef double factor = 1 - excess * min(excess / EXCESS, 1)
    for i in range(n):
        slope[i] *= factor


cdef void find_information(const Profile* profile, const Estimate* fit, const double* smoothed,
                           Index ld, const double* levels, double* out) noexcept nogil:
    """What each row would say about alpha under a slope of one."""
    cdef Index i, k
    cdef double total, entry
    for i in range(profile.problem.n):
        total = 0
        for k in range(profile.index_size):
            entry = smoothed[i * ld + profile.support[k]] if profile.support[k] != fit.pivot else 0
            total += entry * entry
        total *= profile.weights[i] if profile.weights else 1
        out[i] = total / levels[i] if levels else total


cdef int guard_slope(const Profile* profile, const Estimate* fit, const double* smoothed, Index ld,
                     const double* levels, double* slope) noexcept nogil:
    """`smoothed` begins with (I - S) Z. `levels` are the noise's relative variances, or NULL."""
    cdef Index n = profile.problem.n, i
    cdef Arena arena = Arena(NULL, False)
    cdef Groups groups = dependent_rows(&arena, profile)
    cdef double* link = doubles(&arena, n)
    cdef double* spare = doubles(&arena, n)
    if not arena.failed:
        held_out_errors(profile, fit, &groups, spare)
        noise_sizes(profile, spare, slope)
        shrink_noise(profile, slope)
        # Smoothing the residuals again and adding them back removes most of the link's bias.
        smooth(&profile.smoother, profile.residual, link, NULL)
        for i in range(n):
            link[i] += profile.partial[i] - profile.residual[i]
        cut_spikes(n, profile.u, link, fit.bandwidth, slope)
        find_information(profile, fit, smoothed, ld, levels, spare)
        scale_to_secants(n, profile.u, link, fit.bandwidth, spare, slope)
    release(&arena)
    return NO_MEMORY if arena.failed else OK
