"""The whole sparse fit. It minimises, over supports and the coefficients on them,

    n log(|(I - S_alpha) (y - X beta)|^2 / n) + the criterion's price for the support and the link.

For another family the first term is its deviance, over the dispersion; see select/criterion.pxd.
That is not convex in alpha, so several starts are compared and the best is finished.
"""

from libc.math cimport INFINITY

from plsim._core.base.ordering cimport keep_largest
from plsim._core.base.runtime cimport (
    NO_MEMORY, OK, STOPPED, Arena, Index, doubles, release, stopped)
from plsim._core.base.simd cimport dot
from plsim._core.model.admissible cimport MANY_VALUES, count_values
from plsim._core.model.problem cimport copy_estimate, default_settings, model_df, new_estimate
from plsim._core.model.profile cimport evaluate
from plsim._core.model.rounds cimport finish, fit_linear, refit_support
from plsim._core.model.workspace cimport rate, visit
from plsim._core.search.directions cimport (
    MAX_DIRECTIONS, Directions, first_directions, further_directions, leaves_a_bend)
from plsim._core.search.multistart cimport Starts, add_start, close_starts, keep_best, open_starts
from plsim._core.search.pilot cimport TALL, carry_over, draw_pilot
from plsim._core.select.criterion cimport AIC, Criterion, score

cdef enum:
    SCREENING_STEP = -1     # on the bandwidth grid
    SCREENED = 4            # how many further directions become starts
    MAX_WORKERS = 4

cdef double CLEAR_LINK = 25     # lead in score over the constant link


cdef int fit_pilot(const Problem* problem, const Settings* settings, const Runner* runner,
                   Estimate* fit) noexcept nogil:
    """Fit the pilot rows, if any. Leaves the lead over a constant link in `fit.score`."""
    cdef Arena arena = Arena(NULL, False)
    cdef Estimate found, flat
    cdef Settings automatic = default_settings()
    cdef Problem pilot
    cdef int status = draw_pilot(problem, &arena, &pilot)
    automatic.penalty = settings.penalty
    if status == OK and pilot.n > 0:
        found, flat = new_estimate(&arena, &pilot), new_estimate(&arena, &pilot)
        status = NO_MEMORY if arena.failed else search(
            &pilot, &automatic, NULL, runner, problem.n >= TALL, &found, &flat)
        if status == OK:
            carry_over(&pilot, &found, problem, fit)
            fit.score = flat.score - found.score
    release(&arena)
    return status


cdef bint differs(const Problem* problem, const Estimate* one,
                  const Estimate* other) noexcept nogil:
    """Whether `one` has a direction, which `other` lacks."""
    cdef Index p = problem.p
    cdef double square = dot(p, one.coef, one.coef), product = dot(p, one.coef, other.coef)
    return square > 0 and product * product <= 0.8 * square * dot(p, other.coef, other.coef)


cdef int try_first_directions(Starts* starts, const Estimate* linear, Directions* directions,
                              Estimate* best) noexcept nogil:
    cdef Index k
    cdef int status = first_directions(starts.problem, linear, starts.runner, directions)
    for k in range(directions.count):
        add_start(starts, linear, directions.rows + k * starts.problem.p)
    return status or keep_best(starts, best)


cdef int try_further_directions(Starts* starts, const Estimate* linear, Directions* directions,
                                Estimate* best) noexcept nogil:
    """Start from those of many directions that look best as they stand."""
    cdef double keys[SCREENED]
    cdef int picks[SCREENED + 1]
    cdef Index k, count = 0, p = starts.problem.p
    cdef Estimate* fit
    cdef Criterion screening = Criterion(
        AIC, starts.problem.dispersion, starts.problem.effective_n, 0, 0, 1)
    cdef int status = further_directions(
        starts.problem, linear, best.coef if best.score < INFINITY else NULL, starts.runner,
        directions)
    starts.spaces.evaluated = NULL
    for k in range(directions.count):
        if status != OK or stopped(starts.runner):
            return status or STOPPED
        fit = add_start(starts, linear, directions.rows + k * p)
        fit.grid_step = SCREENING_STEP
        evaluate(&starts.spaces.profile, fit)
        count = keep_largest(-score(&screening, fit.mean_square, model_df(fit), 0, 0), k, keys,
                             picks, count, SCREENED)
        starts.count = 0
    # The last is the bend of y itself, which looks poor while X stands in for the link.
    picks[count] = <int> directions.count - 1
    for k in range(count + 1 if count else 0):
        add_start(starts, linear, directions.rows + picks[k] * p).grid_step = SCREENING_STEP
    return status or keep_best(starts, best)


cdef bint has_few_values(const Problem* problem, Index column) noexcept nogil:
    return MANY_VALUES > count_values(
        problem.columns.dense + column, problem.n, problem.columns.ld, 1, MANY_VALUES)


cdef int is_doubtful(Starts* starts, Estimate* fit, const Estimate* flat,
                     bint* found) noexcept nogil:
    """Whether the link is faint, rests on a discrete column, or leaves a pattern.

    Unless Z is elliptical, even a wrong direction can give a clear link.
    """
    cdef const Problem* problem = starts.problem
    cdef Index j
    found[0] = fit.score > flat.score - CLEAR_LINK
    for j in range(problem.p):
        found[0] = found[0] or (fit.active[j] and has_few_values(problem, j))
    if found[0] or problem.p < 2:
        return OK
    visit(starts.spaces, fit)
    return leaves_a_bend(&starts.spaces.profile, found)


cdef int find_index(Starts* starts, Arena* arena, const double* start, const Estimate* pilot,
                    Estimate* best, Estimate* flat) noexcept nogil:
    """Try ever more starts, until one clearly beats a constant link and leaves no pattern."""
    cdef const Problem* problem = starts.problem
    cdef Estimate linear = new_estimate(arena, problem)
    cdef Estimate dense = new_estimate(arena, problem)
    cdef Directions directions = Directions(doubles(arena, MAX_DIRECTIONS * problem.p), 0)
    cdef int status = (
        NO_MEMORY if arena.failed else fit_linear(starts.spaces, flat, &linear, &dense))
    best.score = INFINITY
    if status != OK:
        return status
    if start != NULL:
        add_start(starts, &linear, start)
        return keep_best(starts, best)
    if pilot.pivot >= 0:
        add_start(starts, pilot, pilot.coef)
        if problem.n >= TALL and pilot.score > CLEAR_LINK:
            return keep_best(starts, best)
    if differs(problem, &dense, &linear):
        add_start(starts, &dense, dense.coef)
    cdef bint goes_on = False
    status = (try_first_directions(starts, &linear, &directions, best)
              or is_doubtful(starts, best, flat, &goes_on))
    if status == OK and goes_on:
        status = try_further_directions(starts, &linear, &directions, best)
    return status


cdef int search(const Problem* problem, const Settings* settings, const double* start,
                const Runner* runner, bint use_pilot, Estimate* fit, Estimate* flat) noexcept nogil:
    cdef Arena arena = Arena(NULL, False)
    cdef Starts starts
    cdef Estimate pilot = new_estimate(&arena, problem)
    cdef int status = NO_MEMORY if arena.failed else OK
    if status == OK and use_pilot and problem.p > 1 and start == NULL:
        status = fit_pilot(problem, settings, runner, &pilot)
    # In a large problem the threads share each pass over the data, and else they share the starts.
    cdef bint is_large = problem.n >= TALL or problem.columns.compact.width > 0
    open_starts(&starts, &arena, problem, settings, runner,
                min(runner.workers, 1 if is_large or problem.p < 2 else MAX_WORKERS))
    if status != OK or arena.failed:
        status = status or NO_MEMORY
    elif problem.p == 0:
        status = fit_linear(starts.spaces, flat, NULL, NULL)
        copy_estimate(flat, fit, problem)
    else:
        status = find_index(&starts, &arena, start, &pilot, fit, flat)
    if status == OK:
        status = finish(starts.spaces, fit)
        rate(starts.spaces, fit)
    if status == OK and problem.p and fit.excess > 0:  # deviances compare only at one k
        flat.excess = fit.excess
        status = refit_support(starts.spaces, flat)
        rate(starts.spaces, flat)
    close_starts(&starts)
    release(&arena)
    return status


cdef int fit_profile(const Problem* problem, const Settings* settings, const double* start,
                     const Runner* runner, Estimate* fit, Estimate* flat) noexcept nogil:
    """Fit the model into `fit`, and X alone under a constant link into `flat`.

    `start` is NULL, or the one standardised direction to start from. If p > 0, at least one index
    column must not be excluded. The result does not depend on the number of workers.
    """
    return search(problem, settings, start, runner, True, fit, flat)
