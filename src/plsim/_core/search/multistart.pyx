"""Improve several starts side by side, dropping those that fall behind after each stage.

The first stage polishes each start on its own support; each later one is a round.
"""

from libc.math cimport fabs

from plsim._core.base.runtime cimport OK, STOPPED, run, take
from plsim._core.base.simd cimport dot
from plsim._core.model.problem cimport copy_estimate, new_estimate
from plsim._core.model.rounds cimport next_round, warm_up
from plsim._core.model.workspace cimport close_workspace, open_workspace, score_at
from plsim._core.select.criterion cimport Dispersion, misfit
from plsim._core.solve.gram cimport FORCED

cdef enum:
    STAGES = 3
    SURVIVORS = 3       # the most starts that go on to select columns

cdef double SAME_DIRECTION = 0.97


cdef void open_starts(Starts* starts, Arena* arena, const Problem* problem,
                      const Settings* settings, const Runner* runner, int workers) noexcept nogil:
    """Check `arena.failed` afterwards, and call `close_starts` either way."""
    cdef Index k
    starts.problem, starts.runner, starts.count, starts.workers = problem, runner, 0, 0
    starts.alone = runner[0]
    starts.alone.workers = 1
    starts.spaces = <Workspace*> take(arena, workers, sizeof(Workspace))
    for k in range(MAX_STARTS):
        starts.fits[k] = new_estimate(arena, problem)
    while starts.workers < workers and not arena.failed:
        open_workspace(starts.spaces + starts.workers, arena, problem, settings,
                       runner if workers == 1 else &starts.alone)
        starts.workers += 1


cdef void close_starts(Starts* starts) noexcept nogil:
    cdef Index k
    for k in range(starts.workers):
        close_workspace(starts.spaces + k)


cdef void run_stage(void* argument, int worker) noexcept nogil:
    cdef Starts* starts = <Starts*> argument
    cdef Workspace* w = starts.spaces + worker
    cdef Index k = worker
    while k < starts.count:
        if starts.stage == 0:
            starts.statuses[k] = warm_up(w, starts.fits + k)
        elif starts.fits[k].settled:
            starts.statuses[k] = OK
        else:
            starts.statuses[k] = next_round(w, starts.fits + k)
        k += starts.workers


cdef bint supersedes(const Starts* starts, const Estimate* leader,
                     const Estimate* other) noexcept nogil:
    """Whether `other` has reached the same direction as a better fit, or lags hopelessly."""
    cdef Dispersion bounds = starts.problem.dispersion
    cdef double n = starts.problem.n
    cdef double lag = n * (misfit(bounds, other.mean_square) - misfit(bounds, leader.mean_square))
    return (fabs(dot(starts.problem.p, leader.coef, other.coef)) > SAME_DIRECTION
            or lag > max(40, n * (0.5 if starts.stage == 0 else 0.2)))


cdef bint leads_by_bandwidth(Starts* starts) noexcept nogil:
    """Whether the first fit trails a later one, at that one's bandwidth, by more than it leads.

    A wrong direction can split the clumps of a discrete index, which allows it a finer link.
    """
    cdef const Estimate* first = starts.fits
    cdef const Estimate* other
    cdef Index k
    for k in range(1, starts.count):
        other = starts.fits + k
        if other.clumped and other.bandwidth > first.bandwidth and (
                score_at(starts.spaces, first, other.bandwidth) - other.score
                > other.score - first.score):
            return True
    return False


cdef void eliminate(Starts* starts) noexcept nogil:
    """Order the fits by score, and keep those that no better one supersedes."""
    cdef Index k, j, kept = 1
    # Which fit a workspace last saw depends on the number of workers, and the numbers must not.
    for k in range(starts.workers):
        if starts.count > 1 or k > 0:
            starts.spaces[k].evaluated = NULL
    for k in range(1, starts.count):
        for j in range(k, 0, -1):
            if starts.fits[j].score < starts.fits[j - 1].score - 1e-6:
                starts.fits[j], starts.fits[j - 1] = starts.fits[j - 1], starts.fits[j]
    while leads_by_bandwidth(starts):
        starts.count -= 1
        for k in range(starts.count):
            starts.fits[k], starts.fits[k + 1] = starts.fits[k + 1], starts.fits[k]
    for k in range(1, starts.count):
        for j in range(kept):
            if supersedes(starts, starts.fits + j, starts.fits + k):
                break
        else:
            starts.fits[kept], starts.fits[k] = starts.fits[k], starts.fits[kept]
            kept += 1
    starts.count = min(kept, SURVIVORS)


cdef int keep_best(Starts* starts, Estimate* best) noexcept nogil:
    """Run the stages, put the winner in `best` if it scores lower, and empty the list."""
    cdef Index k
    cdef int stage
    for stage in range(STAGES if starts.count else 0):
        starts.stage = stage
        for k in range(starts.count):
            starts.statuses[k] = STOPPED  # until a worker has run it
        run(starts.runner, run_stage, starts, <int> min(starts.workers, starts.count))
        for k in range(starts.count):
            if starts.statuses[k] != OK:
                return starts.statuses[k]
        eliminate(starts)
    if starts.count and starts.fits[0].score < best.score - 1e-6:
        copy_estimate(starts.fits, best, starts.problem)
        starts.spaces.evaluated = best if starts.spaces.evaluated == starts.fits else NULL
    starts.count = 0
    return OK


cdef Estimate* add_start(Starts* starts, const Estimate* base,
                         const double* direction) noexcept nogil:
    """Add a start with this direction, and the linear part and bandwidth of `base`.

    In a full list it replaces the last one.
    """
    starts.count = min(starts.count + 1, MAX_STARTS)
    cdef const Problem* problem = starts.problem
    cdef Estimate* fit = starts.fits + starts.count - 1
    cdef Index j
    copy_estimate(base, fit, problem)
    for j in range(problem.p):
        fit.coef[j] = direction[j]
        fit.active[j] = direction[j] != 0 or problem.roles[j] == FORCED
    return fit
