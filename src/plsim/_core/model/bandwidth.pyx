"""The choice of bandwidth, by cross-validation of the link at fixed coefficients.

With e the held-out residuals, s(u) a smooth estimate of the noise's size and w the weights:

    score = (sum(w min(e^2 / s(u)^2, CAP)) + price tr S) / n

So a noisy stretch of the index counts no more than a quiet one, and an outlier no more than CAP
rows. For other families e^2 is the held-out deviance, which for events is not capped: a rare one
is no outlier. Each function expects the profile to be evaluated at the fit, and leaves it so.
"""

from plsim import constants

from libc.math cimport INFINITY, cbrt, fabs, log, sqrt

from plsim._core.base.runtime cimport NO_MEMORY, OK, Index, doubles, release, stopped
from plsim._core.base.simd cimport cloned
from plsim._core.model.problem cimport is_linear, model_df, rows_for_index
from plsim._core.model.profile cimport bandwidth_at, fit_link, smooth_link
from plsim._core.model.scoring cimport root_deviances
from plsim._core.select.criterion cimport dispersion_of
from plsim._core.smooth.holdout cimport group_by_label, group_ties, held_out_residuals
from plsim._core.smooth.smoother cimport smooth

cdef double CAP = 9             # three standard deviations
cdef double DF_PRICE = constants.LINK_DF_PRICE    # the widest of the nearly best then wins
cdef double DF_GROWTH = 3       # the link has at most this many times n^(1/3) degrees of freedom
cdef double QUIETEST = 0.25     # of the mean size of the noise
cdef double NORMAL_SD_PER_MEAN = 1.2533


cdef inline double max_link_df(const Profile* profile) noexcept nogil:
    return DF_GROWTH * cbrt(rows_for_index(profile.problem))


cdef Groups dependent_rows(Arena* arena, const Profile* profile) noexcept nogil:
    """The clusters; or else tied rows, unless the index has so few values that each is fitted."""
    cdef Index n = profile.problem.n
    if profile.problem.clusters:
        return group_by_label(arena, profile.problem.clusters, profile.order, n)
    cdef Groups ties = group_ties(arena, profile.u, n)
    if ties.count <= max_link_df(profile):
        ties.count = 0
    return ties


cdef void held_out_errors(const Profile* profile, const Estimate* fit, const Groups* groups,
                          double* out) noexcept nogil:
    held_out_residuals(&profile.smoother, groups, profile.residual, out)
    if not is_linear(profile.problem):
        root_deviances(&profile.scoring, profile.partial, fit.excess, out)


cdef void noise_sizes(const Profile* profile, double* errors, double* out) noexcept nogil:
    """s(u), from the smoothed sizes of the held-out errors, which replace the errors."""
    cdef Index n = profile.problem.n, i
    cdef double mean = 0
    for i in range(n):
        errors[i] = fabs(errors[i])
        mean += errors[i]
    smooth(&profile.smoother, errors, out, NULL)
    for i in range(n):
        out[i] = NORMAL_SD_PER_MEAN * max(out[i], QUIETEST * mean / n, 1e-13)
    for i in range(n if profile.problem.dispersion.least else 0):
        out[i] = sqrt(dispersion_of(profile.problem.dispersion, out[i] * out[i]))


cdef Validation new_validation(Arena* arena, const Profile* profile,
                               const Estimate* fit) noexcept nogil:
    """Check `arena.failed` afterwards."""
    cdef Index n = profile.problem.n, i
    cdef Validation made = Validation(
        dependent_rows(arena, profile), doubles(arena, n), doubles(arena, n), max_link_df(profile),
        DF_PRICE)
    if not arena.failed:
        held_out_errors(profile, fit, &made.groups, made.errors)
        noise_sizes(profile, made.errors, made.precision)
        for i in range(n):
            made.precision[i] = 1 / (made.precision[i] * made.precision[i])
    return made


cdef cloned add_losses(const Profile* profile, const Validation* validation,
                       double* total) noexcept nogil:
    cdef Index i
    cdef double loss, running = 0
    cdef double cap = INFINITY if profile.problem.outcome.family.counts_events else CAP
    for i in range(profile.problem.n):
        loss = min(validation.errors[i] * validation.errors[i] * validation.precision[i], cap)
        running += loss * profile.shares[i] if profile.shares else loss
    total[0] = running


cdef double bandwidth_score(const Profile* profile, const Estimate* fit,
                            Validation* validation) noexcept nogil:
    """Infinite if the link is too rich for the rows."""
    cdef double loss, n = rows_for_index(profile.problem)
    if fit.link_df > validation.max_df or model_df(fit) >= profile.problem.free_rows - 3:
        return INFINITY
    held_out_errors(profile, fit, &validation.groups, validation.errors)
    add_losses(profile, validation, &loss)
    return loss / profile.problem.n + validation.price * fit.link_df / n


cdef void walk_grid(Profile* profile, Estimate* fit, Validation* validation,
                    bint scan) noexcept nogil:
    cdef int start = fit.grid_step, step = start, direction, last = start
    cdef double best = bandwidth_score(profile, fit, validation), value
    for direction in range(-1, 2, 2):
        step = start + direction
        while (LOWEST_STEP <= step <= HIGHEST_STEP and not stopped(profile.runner)
               and (scan or direction < 0 or fit.grid_step == start or step > start + 1)):
            smooth_link(profile, fit, bandwidth_at(profile, fit, step))
            last, value = step, bandwidth_score(profile, fit, validation)
            if value < best - 1e-9 or (best == INFINITY and direction > 0):
                best, fit.grid_step = value, step
            elif (not scan and (value > best or direction < 0)) or step <= LOWEST_SCANNED:
                break
            step += direction
    if last != start or fit.grid_step != start:
        fit_link(profile, fit, bandwidth_at(profile, fit, fit.grid_step))


cdef int tune_bandwidth(Profile* profile, Estimate* fit, bint final) noexcept nogil:
    """Walk the grid downhill; for the `final` choice, over all its usual range.

    While alpha is still sought, the price is BIC's: under a rough link alpha would fit the noise.
    With very many rows a pilot has found alpha already, so the first choice is the final one.
    """
    cdef bint is_large = profile.problem.n > SCAN_ROWS
    if profile.given_bandwidth > 0 or fit.pivot < 0 or (final and is_large):
        return OK
    cdef Arena arena = Arena(NULL, False)
    cdef Validation validation = new_validation(&arena, profile, fit)
    if not (final or is_large):
        validation.price = log(rows_for_index(profile.problem))
    if not arena.failed:
        walk_grid(profile, fit, &validation, final)
    release(&arena)
    return NO_MEMORY if arena.failed else OK
