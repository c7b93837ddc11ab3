"""Minimise |y - X b|^2 / (2 n) + penalty(b) along given levels, on data as they are."""

from libc.math cimport isfinite, sqrt
from libc.string cimport memset

from plsim._core.base.runtime cimport (
    NOT_CONVERGED, NOT_FINITE, NO_MEMORY, OK, Arena, doubles, release)
from plsim._core.solve.descent cimport MCP, SCAD, total_cost
from plsim._core.solve.gram cimport Gram, free_gram, load, new_gram
from plsim._core.solve.working_set cimport (
    WorkingSet, advance, entry_level, free_working_set, new_working_set, restart)

cdef enum:
    MAX_SWEEPS = 50000
    FRUITLESS = 2       # levels without a gain that end the way back

# Folded-concave penalties never step down by more than this factor, so they stay on their path.
cdef double WARM_STEP = 0.8


cdef inline bint has_local_minima(Penalty penalty) noexcept nogil:
    return penalty.kind == SCAD or penalty.kind == MCP


cdef inline bint can_go_on(int status) noexcept nogil:
    return status == OK or status == NOT_CONVERGED


cdef int approach(WorkingSet* ws, double previous, double lam, double tolerance) noexcept nogil:
    cdef int status = OK
    cdef double level = previous * WARM_STEP, lowest = max(lam * 1.05, 1e-4 * previous)
    while level > lowest and has_local_minima(ws.penalty) and can_go_on(status):
        status = advance(ws, level, max(tolerance, 1e-4 * sqrt(ws.gram.total)))
        level *= WARM_STEP
    return advance(ws, lam, tolerance) if can_go_on(status) else status


cdef double objective(const WorkingSet* ws, double lam) noexcept nogil:
    cdef Index k
    cdef double explained = 0
    for k in range(ws.reduced.size):
        explained += ws.reduced.coef[k] * (
            ws.gram.correlation[ws.members[k]] + ws.reduced.gradient[k])
    return 0.5 * (ws.gram.total - explained) + total_cost(&ws.reduced, ws.penalty, lam)


cdef void store(const WorkingSet* ws, double* row) noexcept nogil:
    cdef Index k
    for k in range(ws.reduced.size):
        row[ws.members[k]] = ws.reduced.coef[k] + 0.0  # never minus zero


cdef int walk(WorkingSet* ws, const double* lams, Index count, double tolerance, double* objectives,
              double* out) noexcept nogil:
    """Go down the levels and then, where minima are local, back up while that finds lower ones."""
    cdef Index step, d = ws.gram.d, fruitless = 0
    cdef double top = entry_level(ws)
    cdef int status = OK, outcome
    for step in range(count):
        outcome = approach(ws, min(top, lams[step - 1]) if step else top, lams[step], tolerance)
        if not can_go_on(outcome):
            return outcome
        status, objectives[step] = outcome or status, objective(ws, lams[step])
        store(ws, out + step * d)
    step = count - 2
    while step >= 0 and fruitless < FRUITLESS and has_local_minima(ws.penalty):
        outcome = advance(ws, lams[step], tolerance)
        if not can_go_on(outcome):
            return outcome
        fruitless += 1
        if outcome == OK and objective(ws, lams[step]) < (1 - 1e-7) * objectives[step]:
            store(ws, out + step * d)
            fruitless = 0
        step -= 1
    return status


cdef int solve_path(LeastSquares data, Penalty penalty, const double* lams, Index count,
                    double tolerance, const Runner* runner, double* out) noexcept nogil:
    """Fill the count x d matrix `out`. `tolerance` is relative to the response's size."""
    cdef Arena arena = Arena(NULL, False)
    cdef Gram gram = new_gram(&arena, data.n, data.d, runner)
    cdef WorkingSet ws = new_working_set(&arena, &gram, penalty, MAX_SWEEPS)
    cdef double* objectives = doubles(&arena, count)
    cdef int status = NO_MEMORY
    if not arena.failed:
        gram.by_column, ws.may_gather = data.by_column, True
        load(&gram, data.matrix, data.response)
        status = restart(&ws, data.roles) if isfinite(gram.total) else NOT_FINITE
    if can_go_on(status) and count > 0:
        memset(out, 0, count * data.d * sizeof(double))
        status = walk(&ws, lams, count, tolerance * sqrt(gram.total), objectives, out) or status
    free_working_set(&ws)
    free_gram(&gram)
    release(&arena)
    return status
