"""The C API, documented in plsim.h: checked entry points to the core, and their capsule."""

from cpython.pycapsule cimport PyCapsule_New
from libc.limits cimport INT_MAX
from libc.math cimport INFINITY

cimport plsim._core.nodewise.schedule as schedule
cimport plsim._core.smooth.curve as curve
cimport plsim._core.solve.path as path
from plsim._core.base.runtime cimport (
    Arena, Flag, Index, Runner, doubles, ints, release, serial, take)
from plsim._core.model.problem cimport Settings, default_settings
from plsim._core.smooth.matrix cimport held_matrix
from plsim._core.solve.descent cimport Penalty
from plsim._core.solve.gram cimport FORCED
from plsim._embed.arguments cimport (
    check_options, check_pointer, check_shape, check_values, copy_shared_fields, copy_weights,
    require, role)
from plsim._embed.whole_fit cimport Job, check_problem, copy_data, report, solve

cdef extern from "plsim.h":
    const char* PLSIM_CAPSULE_NAME

    # The C compiler checks each function against the header's signature.
    struct plsim_api:
        int version
        void (*default_options)(plsim_options*) noexcept nogil
        const char* (*status_message)(int) noexcept nogil
        int (*local_linear)(ptrdiff_t, const double*, const double*, const double*, double,
                            ptrdiff_t, const double*, double*, double*) noexcept nogil
        int (*penalized_path)(ptrdiff_t, ptrdiff_t, const double*, const double*, ptrdiff_t,
                              const double*, const plsim_options*, double*) noexcept nogil
        int (*nodewise_lasso)(ptrdiff_t, ptrdiff_t, const double*, ptrdiff_t, const ptrdiff_t*,
                              double, const plsim_options*, double*, double*) noexcept nogil
        int (*fit)(ptrdiff_t, ptrdiff_t, ptrdiff_t, const double*, const double*, const double*,
                   const double*, const plsim_options*, double*, double*, double*,
                   plsim_fit_info*) noexcept nogil


cdef plsim_options defaults() noexcept nogil:
    cdef Settings settings = default_settings()
    return plsim_options(
        size=sizeof(plsim_options),
        penalty=settings.penalty.kind, criterion=settings.criterion, refit=settings.refit,
        l1_ratio=settings.penalty.l1_ratio, lam=settings.lam, bandwidth=settings.bandwidth,
        tolerance=path.default_tolerance(), anchor=-1, start=NULL, unpenalized=NULL, stop=NULL,
        family=PLSIM_GAUSSIAN, offset=NULL, trials=NULL)


cdef void _default_options(plsim_options* options) noexcept nogil:
    cdef plsim_options whole = defaults()
    if options:
        copy_shared_fields(options, &whole)


cdef int read_options(const plsim_options* given, plsim_options* options) noexcept nogil:
    options[0] = defaults()
    if given:
        if not sizeof(size_t) < given.size <= sizeof(plsim_options):
            return PLSIM_BAD_OPTION
        copy_shared_fields(options, given)
    return check_options(options)


cdef const char* status_message(int status) noexcept nogil:
    if status == PLSIM_OK:
        return "success"
    if status == PLSIM_NO_MEMORY:
        return "out of memory"
    if status == PLSIM_STOPPED:
        return "the stop flag was raised"
    if status == PLSIM_NOT_CONVERGED:
        return "the solver did not converge; the outputs hold its last iterate"
    if status == PLSIM_NOT_FINITE:
        return "an input holds NaN, infinity or a value too large to square"
    if status == PLSIM_BAD_ARGUMENT:
        return ("the bandwidth must be positive, penalty levels descending and not negative, "
                "and nodes columns of the matrix")
    if status == PLSIM_CONSTANT_INPUT:
        return "y is constant, or Z has fewer than four different rows"
    if status == PLSIM_NULL_POINTER:
        return "a required array is NULL"
    if status == PLSIM_BAD_SIZE:
        return "a size is too small, above 2**31 - 1, or at odds with another"
    if status == PLSIM_BAD_OPTION:
        return "an option is out of range; start from default_options"
    if status == PLSIM_BAD_WEIGHTS:
        return "weights must be positive and finite"
    if status == PLSIM_TOO_FEW_ROWS:
        return "there are too few rows for a fit, or for this many unpenalised columns"
    if status == PLSIM_BAD_RESPONSE:
        return "a response, or its number of trials, is outside the range of the family"
    return "unknown status"


cdef int local_linear(ptrdiff_t n, const double* u, const double* v, const double* weights,
                      double bandwidth, ptrdiff_t m, const double* at, double* level,
                      double* slope) noexcept nogil:
    cdef int status = (
        check_shape(n, 1, 1) or check_shape(m, 1, 0)
        or require(at != NULL or m == n or m == 0, PLSIM_BAD_SIZE)
        or check_pointer(level, m) or check_pointer(slope, m)
        or require(0 < bandwidth < INFINITY, PLSIM_BAD_ARGUMENT)
        or check_values(u, n) or check_values(v, n) or check_values(at, m if at else 0))
    if status != PLSIM_OK or m == 0:
        return status
    cdef Arena arena = Arena(NULL, False)
    cdef double* shares = doubles(&arena, n) if weights else NULL
    status = (require(not arena.failed, PLSIM_NO_MEMORY) or copy_weights(weights, n, shares)
              or curve.local_linear(u, v, shares, n, bandwidth, 0, at, m, level, slope))
    release(&arena)
    return status


cdef int penalized_path(ptrdiff_t n, ptrdiff_t d, const double* X, const double* y,
                        ptrdiff_t count, const double* lams, const plsim_options* options,
                        double* coef) noexcept nogil:
    cdef plsim_options chosen
    cdef Index k
    cdef int status = (
        check_shape(n, d, 1) or check_shape(count, d, 0) or check_pointer(coef, count)
        or read_options(options, &chosen)
        or check_values(X, n * d) or check_values(y, n) or check_values(lams, count))
    if status != PLSIM_OK or count == 0:
        return status
    for k in range(count):
        if lams[k] < 0 or k > 0 and lams[k] > lams[k - 1]:
            return PLSIM_BAD_ARGUMENT
    cdef Arena arena = Arena(NULL, False)
    cdef Runner runner = serial(<const Flag*> chosen.stop)
    cdef char* roles = <char*> take(&arena, d, 1)
    if arena.failed:
        return PLSIM_NO_MEMORY
    for k in range(d):
        roles[k] = role(&chosen, k)
    status = path.solve_path(
        path.LeastSquares(X, False, y, n, d, roles), Penalty(chosen.penalty, chosen.l1_ratio),
        lams, count, chosen.tolerance, &runner, coef)
    release(&arena)
    return status


cdef int nodewise_lasso(ptrdiff_t n, ptrdiff_t d, const double* X, ptrdiff_t count,
                        const ptrdiff_t* nodes, double lam, const plsim_options* options,
                        double* residuals, double* products) noexcept nogil:
    cdef plsim_options chosen
    cdef Index support_size = 0, k
    cdef int status = (
        check_shape(n, d, 1) or check_shape(n, count, 0)
        or require(nodes != NULL or count == d or count == 0, PLSIM_BAD_SIZE)
        or check_pointer(residuals, count) or check_pointer(products, count)
        or require(0 <= lam < INFINITY, PLSIM_BAD_ARGUMENT) or read_options(options, &chosen)
        or check_values(X, n * d))
    if status != PLSIM_OK or count == 0:
        return status
    for k in range(count if nodes else 0):
        if not 0 <= nodes[k] < d:
            return PLSIM_BAD_ARGUMENT
    cdef Arena arena = Arena(NULL, False)
    cdef Runner runner = serial(<const Flag*> chosen.stop)
    cdef int* columns = ints(&arena, count + d)
    cdef double* lams = doubles(&arena, count)
    if arena.failed:
        release(&arena)
        return PLSIM_NO_MEMORY
    cdef int* support = columns + count
    for k in range(count):
        columns[k], lams[k] = <int> (nodes[k] if nodes else k), lam
    for k in range(d):
        support[support_size] = <int> k
        support_size += role(&chosen, k) == FORCED
    cdef schedule.Regressions job = schedule.Regressions(
        matrix=held_matrix(X, n, d), support=support, support_size=support_size, nodes=columns,
        count=count, lams=lams, refit=chosen.refit != 0, residuals=residuals, products=products,
        converged=NULL, leverage=NULL, basis=NULL, importance=NULL, faint=NULL)
    status = schedule.regress_nodes(&job, &runner)
    release(&arena)
    return status


cdef int _fit(ptrdiff_t n, ptrdiff_t p, ptrdiff_t q, const double* y, const double* Z,
              const double* X, const double* weights, const plsim_options* options, double* alpha,
              double* beta, double* residuals, plsim_fit_info* info) noexcept nogil:
    cdef plsim_options chosen
    cdef int status = (
        require(0 <= p <= INT_MAX and 0 <= q <= INT_MAX - p, PLSIM_BAD_SIZE)
        or check_shape(n, p + q, 1)
        or check_pointer(y, n) or check_pointer(Z, p) or check_pointer(X, q)
        or check_pointer(alpha, p) or check_pointer(beta, q) or read_options(options, &chosen))
    if status != PLSIM_OK:
        return status
    cdef Job job
    job.arena, job.problem.n, job.problem.p, job.problem.d = Arena(NULL, False), n, p, p + q
    status = (copy_data(&job, y, Z, X, weights, &chosen)
              or check_problem(&job, &chosen) or solve(&job, &chosen)
              or report(&job, &chosen, alpha, beta, residuals, info))
    release(&job.arena)
    return status


cdef plsim_api table = plsim_api(PLSIM_API_VERSION, &_default_options, &status_message,
                                 &local_linear, &penalized_path, &nodewise_lasso, &_fit)
capsule = PyCapsule_New(&table, PLSIM_CAPSULE_NAME, NULL)
