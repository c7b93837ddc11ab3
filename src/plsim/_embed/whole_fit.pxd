# The C API's fit: from the caller's arrays to a standardised problem, and back to its units.

from libc.math cimport INFINITY
from libc.string cimport memcpy

cimport plsim._core.model.units as units
from plsim._core.base.runtime cimport Arena, Flag, Index, Runner, doubles, serial, take
from plsim._core.base.simd cimport scale as multiply
from plsim._core.columns.standardize cimport normalize_weights, standardize
from plsim._core.columns.view cimport dense_columns
from plsim._core.family.family cimport (
    Outcome, events_per_unit, family_of, first_outside, stand_in, trials_at)
from plsim._core.model.admissible cimport (
    MIN_EFFECTIVE_ROWS, MIN_INDEX_VALUES, MIN_ROWS, count_index_values, count_unpenalized,
    has_room_for, start_is_usable)
from plsim._core.model.problem cimport (
    Estimate, Problem, Settings, is_linear, new_estimate, new_problem, set_outcome)
from plsim._core.model.profile cimport Profile, fit_link, locate, new_profile, tie_resolution
from plsim._core.search.fit cimport fit_profile
from plsim._core.smooth.table cimport TABLE_SIZE, Table, look_up, tabulate
from plsim._core.solve.descent cimport Penalty
from plsim._core.solve.gram cimport EXCLUDED
from plsim._embed.arguments cimport check_values, copy_shared_fields, copy_weights, require, role
from plsim.cython_api cimport (
    PLSIM_BAD_OPTION, PLSIM_BAD_RESPONSE, PLSIM_CONSTANT_INPUT, PLSIM_NOT_CONVERGED,
    PLSIM_NO_MEMORY, PLSIM_OK, PLSIM_TOO_FEW_ROWS, plsim_fit_info, plsim_options)

cdef struct Job:
    Arena arena
    Problem problem     # the caller sets n, p and d
    double y_scale
    double events       # in one unit of the response
    Estimate fit


cdef inline int count_amounts(Job* job, Outcome* outcome) noexcept nogil:
    cdef Index n = job.problem.n, i
    job.events = events_per_unit(outcome, n)
    if job.events == 1:
        return PLSIM_OK
    cdef double* counts = doubles(&job.arena, 2 * n)
    if job.arena.failed:
        return PLSIM_NO_MEMORY
    for i in range(n):
        counts[i], counts[n + i] = outcome.response[i] * job.events, job.events
    outcome.response, outcome.trials = counts, counts + n
    return PLSIM_OK


cdef inline int read_response(Job* job, Outcome* outcome, const double* shares,
                              double* response, double* level) noexcept nogil:
    """Standardise y; or, since a family's predictor has units of its own, centre its stand-in."""
    cdef Index n = job.problem.n
    cdef int status = (
        check_values(outcome.offset, n if outcome.offset else 0)
        or check_values(outcome.response, 0 if outcome.family.is_linear else n)
        or check_values(outcome.trials, n if outcome.trials else 0)
        or require(first_outside(outcome, n) < 0, PLSIM_BAD_RESPONSE)
        or count_amounts(job, outcome))
    if status != PLSIM_OK:
        return status
    stand_in(outcome, shares, n, response)
    status = standardize(response, n, 1, shares, level, &job.y_scale, NULL)
    if status == PLSIM_OK and job.y_scale > 0 and not outcome.family.is_linear:
        multiply(n, job.y_scale, response)
        job.y_scale = 1
    return status


cdef inline int copy_data(Job* job, const double* y, const double* Z, const double* X,
                          const double* weights, const plsim_options* options) noexcept nogil:
    cdef Index n = job.problem.n, p = job.problem.p, d = job.problem.d, i, j
    cdef double* data = doubles(&job.arena, n * d)
    cdef double* response = doubles(&job.arena, n)
    cdef double* shares = doubles(&job.arena, n) if weights else NULL
    cdef double* mean = doubles(&job.arena, d)
    cdef double* scale = doubles(&job.arena, d)
    cdef char* roles = <char*> take(&job.arena, d, 1)
    cdef Outcome outcome = Outcome(family_of(options.family), y, options.offset, options.trials)
    cdef double level = 0
    cdef int status = PLSIM_NO_MEMORY if job.arena.failed else copy_weights(weights, n, shares)
    if status != PLSIM_OK:
        return status
    normalize_weights(shares, n if weights else 0)
    for i in range(n):
        if p > 0:
            memcpy(data + i * d, Z + i * p, p * sizeof(double))
        if d > p:
            memcpy(data + i * d + p, X + i * (d - p), (d - p) * sizeof(double))
    status = (read_response(job, &outcome, shares, response, &level)
              or standardize(data, n, d, shares, mean, scale, NULL))
    for j in range(d if status == PLSIM_OK else 0):
        roles[j] = role(options, j) if scale[j] > 0 else <char> EXCLUDED
    job.problem = new_problem(dense_columns(data, n, d), p, response, shares, scale, roles)
    set_outcome(&job.problem, outcome, level)
    return status


cdef inline int check_problem(const Job* job, const plsim_options* options) noexcept nogil:
    cdef const Problem* problem = &job.problem
    cdef bint enough_rows = (problem.n >= MIN_ROWS and problem.effective_n >= MIN_EFFECTIVE_ROWS
                             and has_room_for(problem, count_unpenalized(problem, options.lam)))
    cdef bint index_varies = problem.p == 0 or MIN_INDEX_VALUES == count_index_values(
        problem.columns.dense, problem.n, problem.columns.ld, problem.p)
    return (require(enough_rows, PLSIM_TOO_FEW_ROWS)
            or require(job.y_scale > 0 and index_varies, PLSIM_CONSTANT_INPUT)
            or require(-1 <= options.anchor < problem.p
                       and (options.start == NULL or start_is_usable(problem, options.start)),
                       PLSIM_BAD_OPTION))


cdef inline int solve(Job* job, const plsim_options* options) noexcept nogil:
    cdef Settings settings = Settings(Penalty(options.penalty, options.l1_ratio), options.criterion,
                                      options.lam, options.bandwidth, options.refit != 0)
    cdef Runner runner = serial(<const Flag*> options.stop)
    cdef double* start = doubles(&job.arena, job.problem.p) if options.start else NULL
    cdef Estimate flat = new_estimate(&job.arena, &job.problem)
    job.fit = new_estimate(&job.arena, &job.problem)
    if job.arena.failed:
        return PLSIM_NO_MEMORY
    if start:
        units.to_standardized(&job.problem, options.start, start)
    return fit_profile(&job.problem, &settings, start, &runner, &job.fit, &flat)


cdef inline int write_residuals(Job* job, double* residuals) noexcept nogil:
    """From the link's table, as every prediction is."""
    cdef const Outcome* outcome = &job.problem.outcome
    cdef Profile profile = new_profile(&job.arena, &job.problem, 0, NULL)
    cdef Table table = Table(doubles(&job.arena, 4), doubles(&job.arena, TABLE_SIZE))
    cdef double bandwidth = job.fit.bandwidth, squares = 0, link
    cdef Index i, row
    if job.arena.failed:
        return PLSIM_NO_MEMORY
    locate(&profile, &job.fit)
    fit_link(&profile, &job.fit, bandwidth)
    cdef int status = tabulate(profile.u, profile.partial, profile.weights, job.problem.n,
                               bandwidth, tie_resolution(bandwidth), table)
    for i in range(job.problem.n if status == PLSIM_OK else 0):
        row, link = profile.order[i], look_up(table, profile.u[i])
        if is_linear(&job.problem):
            residuals[row] = (profile.partial[i] - link) * job.y_scale
            squares += (profile.partial[i] - link) ** 2 * (
                profile.weights[i] if profile.weights else 1)
        else:
            residuals[row] = (outcome.response[row] / trials_at(outcome, row)
                              - outcome.family.mean(profile.scoring.base[i] + link))
    if is_linear(&job.problem):
        job.fit.mean_square = squares / job.problem.n
    return status


cdef inline int report(Job* job, const plsim_options* options, double* alpha, double* beta,
                       double* residuals, plsim_fit_info* info) noexcept nogil:
    cdef Estimate* fit = &job.fit
    cdef plsim_fit_info whole
    units.orient(fit.coef, job.problem.p, options.anchor)
    units.to_original(&job.problem, fit.coef, job.y_scale, alpha, beta)
    if info and not residuals:
        residuals = doubles(&job.arena, job.problem.n)
    cdef int status = write_residuals(job, residuals) if residuals or info else PLSIM_OK
    if info:
        whole = plsim_fit_info(sizeof(plsim_fit_info), fit.lam, INFINITY, fit.link_df,
                               fit.mean_square * job.y_scale ** 2 / job.events, fit.saturated,
                               fit.excess)
        if job.problem.p > 0:
            whole.bandwidth = (options.bandwidth
                               or fit.bandwidth / units.index_length(&job.problem, fit.coef))
        copy_shared_fields(info, &whole)
    return status or require(fit.converged, PLSIM_NOT_CONVERGED)
