"""Local scoring: near a predictor, any family's deviance is a weighted sum of squares.

    z = predictor + score / information        deviance = sum(information (z - predictor)^2) + c

So the link is fitted by smoothing z less the other terms, until the predictor stays. Firth's
adjustment adds leverage * (log information)' / 2 to each row's score. It keeps a stretch of the
index, or a column, finite where its responses are all alike.
"""

from libc.math cimport log, sqrt

from plsim._core.base.runtime cimport doubles
from plsim._core.family.family cimport Family, Local, trials_at
from plsim._core.model.problem cimport is_linear

# The expansion is trusted this far; further steps would swing.
cdef double LONGEST_SCORING = 2


cdef Scoring new_scoring(Arena* arena, const Problem* problem, const double* shares) noexcept nogil:
    cdef Index n = 0 if is_linear(problem) else problem.n
    cdef double* block = doubles(arena, 6 * n)
    if arena.failed:
        n = 0
    return Scoring(problem, shares, block, block + n, block + 2 * n, block + 3 * n, block + 4 * n,
                   block + 5 * n)


cdef inline double size_of(const Scoring* rows, Index i) noexcept nogil:
    return rows.trials[i] * rows.shares[i] if rows.shares else rows.trials[i]


cdef void gather_rows(Scoring* rows, const Estimate* fit, const int* order) noexcept nogil:
    cdef const Problem* problem = rows.problem
    cdef Index i
    for i in range(problem.n):
        rows.trials[i] = trials_at(&problem.outcome, order[i])
        rows.y[i] = problem.outcome.response[order[i]] / rows.trials[i]
        rows.point[i] = fit.predictor[order[i]]
        rows.leverage[i] = fit.leverage[order[i]] if fit.adjusted else 0


cdef void expand(Scoring* rows, double excess, double* weights, double* partial) noexcept nogil:
    """The working weights, and the working response less the base."""
    cdef const Family* family = &rows.problem.outcome.family
    cdef Local local
    cdef Index i
    for i in range(rows.problem.n):
        local = family.expand(rows.y[i], rows.point[i], excess)
        weights[i] = local.weight * size_of(rows, i)
        partial[i] = rows.point[i] + local.residual - rows.base[i]
        rows.tilt[i] = local.tilt / weights[i]


cdef void adjust(const Scoring* rows, const double* own_leverage, double* partial) noexcept nogil:
    """`own_leverage` is the smoother's."""
    cdef Index i
    for i in range(rows.problem.n):
        partial[i] += (own_leverage[i] + rows.leverage[i]) * rows.tilt[i]


cdef double move_point(Scoring* rows, const double* weights, const double* link) noexcept nogil:
    """Move towards the fitted predictor, and return the weighted square of the distance."""
    cdef Index i
    cdef double step, distance = 0
    for i in range(rows.problem.n):
        step = rows.base[i] + link[i] - rows.point[i]
        distance += weights[i] * step * step
        rows.point[i] += max(-LONGEST_SCORING, min(step, LONGEST_SCORING))
    return distance


cdef double conclude(const Scoring* rows, const double* link, const int* order,
                     Estimate* fit) noexcept nogil:
    """Store the fitted predictor, and return its deviance."""
    cdef const Family* family = &rows.problem.outcome.family
    cdef Index i
    cdef double predictor, total = 0
    for i in range(rows.problem.n):
        predictor = fit.predictor[order[i]] = rows.base[i] + link[i]
        total += size_of(rows, i) * family.deviance(rows.y[i], predictor, fit.excess)
    return total if total < 1e250 else 1e250


cdef double firth_penalty(const Scoring* rows, const Estimate* fit) noexcept nogil:
    """What the adjustment adds to the deviance, at fixed leverages."""
    cdef const Family* family = &rows.problem.outcome.family
    cdef Index i
    cdef double total = 0
    for i in range(rows.problem.n if fit.adjusted else 0):
        total -= fit.leverage[i] * log(family.expand(1, fit.predictor[i], fit.excess).weight)
    return total


cdef void root_deviances(const Scoring* rows, const double* partial, double excess,
                         double* errors) noexcept nogil:
    """In place, from errors in the working response to the roots of their rows' deviances."""
    cdef const Family* family = &rows.problem.outcome.family
    cdef Index i
    for i in range(rows.problem.n):
        errors[i] = sqrt(rows.trials[i] * min(1e100, max(0, family.deviance(
            rows.y[i], rows.base[i] + partial[i] - errors[i], excess))))
