"""The profile criterion at given coefficients.

With u = Z alpha, the smoother S in u and sampling weights w, the link is profiled out:

    r(alpha, beta) = (I - S) (y - X beta)        criterion = sum(w r^2) / n

Fixed effects are profiled out of r too (see smooth/absorb.pyx). For a family that is not linear, y
and w are those of local scoring (see scoring.pyx), and the criterion is the mean deviance.
"""

from libc.math cimport INFINITY, fabs, pow, sqrt

from plsim._core.base.ordering cimport keep_largest, sort_keys
from plsim._core.base.runtime cimport OK, doubles, ints, stopped
from plsim._core.base.simd cimport axpy, scale
from plsim._core.columns.view cimport add_columns
from plsim._core.family.family cimport offset_at
from plsim._core.model.problem cimport index_row, is_linear
from plsim._core.model.scoring cimport (
    adjust, conclude, expand, gather_rows, move_point, new_scoring)
from plsim._core.model.units cimport index_length
from plsim._core.select.criterion cimport dispersion_of
from plsim._core.smooth.absorb cimport Absorber, absorb, effect_at
from plsim._core.smooth.matrix cimport held_matrix
from plsim._core.smooth.smoother cimport diagonal, new_smoother, reweigh, set_bandwidth, smooth

cdef enum:
    MAX_SCORINGS = 15

cdef double GRID_CENTRE = 1.1   # times the index's spread, at 200 rows
cdef double GRID_RATIO = 4.0 / 3
cdef double CLUMP_REACH = 1.3
cdef double NORMAL_90_RANGE = 3.29
# In units of the dispersion. Scoring's next move would be about the square of its last one.
cdef double SMALL_MOVE = 1
cdef double UNABSORBED = 0.01
# Without an index the fit is a plain regression, which is cheap to solve to rounding error.
cdef double EXACT = 1e-16


cdef Profile new_profile(Arena* arena, const Problem* problem, double given_bandwidth,
                         const Runner* runner) noexcept nogil:
    cdef Index n = problem.n
    cdef double* u = doubles(arena, n)
    cdef double* shares = doubles(arena, n) if problem.weights else NULL
    cdef double* weights = shares if is_linear(problem) else doubles(arena, n)
    cdef Effects effects = problem.effects
    effects.codes = ints(arena, n * effects.sets)
    cdef Smoother smoother = new_smoother(  # implicit scores share their strips among the workers
        arena, n, u, weights, n, NULL, runner if not spares_scores(problem) else NULL)
    return Profile(
        problem, runner, given_bandwidth, smoother,
        ints(arena, n), ints(arena, n), u, shares, weights, doubles(arena, n), doubles(arena, n),
        doubles(arena, n), 0, 0, False, ints(arena, problem.d), 0, 0, doubles(arena, problem.p),
        Buffer(NULL, 0), held_matrix(NULL, n, 0), new_scoring(arena, problem, shares), effects, OK)


cdef void normalize(Profile* profile, Estimate* fit) noexcept nogil:
    """List the support, scale alpha to unit length and name its pivot."""
    cdef Index j, p = profile.problem.p
    cdef double squares = 0, largest = 0
    profile.size = profile.index_size = 0
    if not fit.pinned:
        fit.pivot = -1
    for j in range(profile.problem.d):
        if fit.active[j]:
            profile.support[profile.size] = <int> j
            profile.size += 1
            if j < p:
                profile.index_size += 1
                squares += fit.coef[j] * fit.coef[j]
                if fabs(fit.coef[j]) > largest and not fit.pinned:
                    fit.pivot, largest = j, fabs(fit.coef[j])
    fit.free_size = profile.size - (fit.pivot >= 0)
    if squares > 0 and fabs(squares - 1) > 1e-14:  # so that a second call changes no bit
        scale(p, 1 / sqrt(squares), fit.coef)


cdef double clump_spacing(const double* u, Index n) noexcept nogil:
    """The third widest gap: the step of a discrete index, and next to nothing for a smooth one."""
    cdef double gaps[3]
    cdef int places[3]
    cdef Index i, count = 0
    for i in range(1, n):
        count = keep_largest(u[i] - u[i - 1], i, gaps, places, count, 3)
    return gaps[2] if count == 3 else 0


cdef void sort_rows(Profile* profile, const Estimate* fit, const double* rest) noexcept nogil:
    """Put what is known of each row in the order of the index. `rest` is y - X beta."""
    cdef const Problem* problem = profile.problem
    cdef const int* order = profile.order
    cdef int* codes = <int*> profile.effects.codes
    cdef Index n = problem.n, sets = problem.effects.sets, i, k
    for i in range(n):
        profile.partial[i] = rest[order[i]]
    for i in range(n if problem.weights else 0):
        profile.shares[i] = problem.weights[order[i]]
    for i in range(n if sets else 0):
        for k in range(sets):
            codes[i * sets + k] = problem.effects.codes[order[i] * sets + k]
    for i in range(n if sets else 0):
        profile.partial[i] -= effect_at(&profile.effects, fit.effects, i)
    if not is_linear(problem):
        gather_rows(&profile.scoring, fit, order)
        for i in range(n):
            profile.scoring.base[i] = (
                problem.y[order[i]] - profile.partial[i] + offset_at(&problem.outcome, order[i]))


cdef void locate(Profile* profile, Estimate* fit) noexcept nogil:
    """Compute the index and y - X beta, and sort the rows by the index."""
    cdef const Problem* problem = profile.problem
    cdef const double* row
    cdef const int* support = profile.support
    cdef double* u = profile.u
    cdef Index n = problem.n, i, k
    cdef double index, rest, squares = 0
    normalize(profile, fit)
    cdef Index dense = profile.index_size if problem.columns.compact.width else profile.size
    for i in range(n):
        row, index, rest = index_row(problem, i), 0, problem.y[i]
        for k in range(profile.index_size):
            index += row[support[k]] * fit.coef[support[k]]
        for k in range(profile.index_size, dense):
            rest -= row[support[k]] * fit.coef[support[k]]
        u[i], profile.residual[i] = index, rest
        squares += index * index
    if dense < profile.size:
        add_columns(&problem.columns, support + dense, profile.size - dense, fit.coef, -1,
                    profile.slope, profile.residual)
    sort_keys(n, u, profile.order, profile.slope, profile.spare_order)
    sort_rows(profile, fit, profile.residual)
    # The quantiles take over from the standard deviation only where outliers inflate it.
    cdef double bulk = 1.5 * (u[n - 1 - n // 20] - u[n // 20]) / NORMAL_90_RANGE
    profile.spread = min(sqrt(squares / n), bulk if bulk > 0 else INFINITY)
    if not profile.holds_spacing:
        profile.spacing = clump_spacing(u + n // 20, n - 2 * (n // 20))


cdef double bandwidth_at(const Profile* profile, const Estimate* fit, int grid_step) noexcept nogil:
    if fit.pivot < 0 or profile.spread == 0:
        return 1
    if profile.given_bandwidth > 0:
        return min(profile.given_bandwidth * index_length(profile.problem, fit.coef), 1e100)
    # A window that spans only two clumps interpolates them, and then every alpha fits alike. With
    # one column there is no alpha to find, so a window need only touch the next clumps.
    cdef double reach = CLUMP_REACH if profile.problem.p > 1 else 1.02
    cdef double rows = profile.problem.n / profile.problem.design_effect
    return max(GRID_CENTRE * profile.spread * pow(rows / 200, -0.2) * pow(GRID_RATIO, grid_step),
               reach * profile.spacing)


cdef bint is_clumped(const Profile* profile, const Estimate* fit) noexcept nogil:
    return fit.pivot >= 0 and fit.bandwidth == CLUMP_REACH * profile.spacing


cdef double tie_resolution(double bandwidth) noexcept nogil:
    """Discrete columns give clumps of nearly tied indices, within which no slope can be told."""
    return 0.2 * bandwidth


cdef double subtract_link(Profile* profile) noexcept nogil:
    """Replace the link's levels in `residual` by the residuals, and return their sum of squares."""
    cdef Index i
    cdef double squares = 0, r
    for i in range(profile.problem.n):
        r = profile.partial[i] - profile.residual[i]
        profile.residual[i] = r
        squares += r * r * (profile.weights[i] if profile.weights else 1)
    return squares


cdef void smooth_link(Profile* profile, Estimate* fit, double bandwidth) noexcept nogil:
    """Try another bandwidth, with the working response and the effects held as they are."""
    set_bandwidth(&profile.smoother, bandwidth, tie_resolution(bandwidth))
    smooth(&profile.smoother, profile.partial, profile.residual, profile.slope)
    subtract_link(profile)
    fit.bandwidth, fit.link_df = bandwidth, profile.smoother.points.trace


cdef int remove_effects(const Profile* profile, bint under_link, double* matrix, Index width,
                        double tolerance, double* coef) noexcept nogil:
    """`absorb`, for rows in this order that the link, if `under_link`, has been taken out of."""
    cdef Absorber job = Absorber(
        profile.effects, profile.problem.n, profile.weights, NULL, profile.runner)
    if under_link:
        job.smoother = &profile.smoother
    return absorb(&job, matrix, width, tolerance if under_link else EXACT, coef)


cdef void fit_effects(Profile* profile, Estimate* fit) noexcept nogil:
    """Bring the effects up to date, and take their change out of the partial residuals."""
    cdef Index n = profile.problem.n, i
    cdef double* change = profile.slope
    smooth(&profile.smoother, profile.partial, profile.residual, NULL)
    subtract_link(profile)
    for i in range(n):
        change[i] = -effect_at(&profile.effects, fit.effects, i)
    profile.status = profile.status or remove_effects(
        profile, profile.index_size > 0, profile.residual, 1, UNABSORBED / n, fit.effects)
    for i in range(n):
        change[i] += effect_at(&profile.effects, fit.effects, i)
        profile.partial[i] -= change[i]
    if not is_linear(profile.problem):
        axpy(n, 1, change, profile.scoring.base)


cdef void fit_link(Profile* profile, Estimate* fit, double bandwidth) noexcept nogil:
    """Fit the link and the effects to the located rows."""
    cdef const Problem* problem = profile.problem
    cdef Scoring* rows = &profile.scoring
    cdef double deviance = 0, enough = SMALL_MOVE * dispersion_of(problem.dispersion, 1e-3)
    cdef int step
    for step in range(MAX_SCORINGS):
        if not is_linear(problem):
            expand(rows, fit.excess, profile.weights, profile.partial)
        if step == 0:
            set_bandwidth(&profile.smoother, bandwidth, tie_resolution(bandwidth))
        else:
            reweigh(&profile.smoother)
        if problem.outcome.family.counts_events and (fit.pivot >= 0 or fit.adjusted):
            diagonal(&profile.smoother, profile.residual)
            adjust(rows, profile.residual, profile.partial)
        if problem.effects.sets:
            fit_effects(profile, fit)
        smooth(&profile.smoother, profile.partial, profile.residual, profile.slope)
        if (is_linear(problem) or stopped(profile.runner)
                or move_point(rows, profile.weights, profile.residual)
                < (enough if problem.p else 1e-9)):
            break
    if not is_linear(problem):
        deviance = conclude(rows, profile.residual, profile.order, fit)
    cdef double squares = subtract_link(profile)
    fit.bandwidth, fit.link_df = bandwidth, profile.smoother.points.trace
    fit.mean_square = max((squares if is_linear(problem) else deviance) / problem.n, 1e-28)


cdef void evaluate(Profile* profile, Estimate* fit) noexcept nogil:
    locate(profile, fit)
    fit_link(profile, fit, bandwidth_at(profile, fit, fit.grid_step))
