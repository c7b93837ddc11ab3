"""Choose the support of a linear problem: by a criterion along the path, or at a given level."""

from libc.math cimport INFINITY, ceil, log, pow, sqrt
from libc.stdlib cimport free
from libc.string cimport memcmp

from plsim._core.base.runtime cimport NOT_CONVERGED, OK, Buffer, Index, ints
from plsim._core.select.subset cimport copy_subset, improve, new_subset, refit, score_of_larger
from plsim._core.solve.gram cimport EXCLUDED, NARROW
from plsim._core.solve.working_set cimport (
    advance, entry_level, free_working_set, new_working_set, restart, resume)

cdef enum:
    MAX_SWEEPS = 1500

# The levels are powers of STEP, so that paths on different rows can be compared level by level.
cdef double STEP = 0.8
cdef double SUPPORT_TOLERANCE = 1e-2    # of lam: enough to tell which columns are in
cdef double VALUE_TOLERANCE = 1e-9      # of the response
cdef double LOWEST_LEVEL = 1e-8


cdef Selector new_selector(Arena* arena, Gram* gram, Penalty penalty) noexcept nogil:
    cdef Selector selector
    selector.ws = new_working_set(arena, gram, penalty, MAX_SWEEPS)
    selector.scorer.gram, selector.scorer.kept = gram, ints(arena, gram.d)
    selector.scorer.factor = selector.scorer.projections = Buffer(NULL, 0)
    selector.best, selector.trial = new_subset(arena, gram.d), new_subset(arena, gram.d)
    selector.whole = new_subset(arena, gram.d)
    return selector


cdef void free_selector(Selector* selector) noexcept nogil:
    free_working_set(&selector.ws)
    free(selector.scorer.factor.data)
    free(selector.scorer.projections.data)


cdef void read_solution(const WorkingSet* ws, Subset* subset) noexcept nogil:
    cdef Index k
    subset.size = 0
    for k in range(ws.reduced.size):
        if ws.reduced.coef[k] != 0 or k < ws.reduced.unpenalized:
            subset.columns[subset.size] = ws.members[k]
            subset.coef[subset.size] = ws.reduced.coef[k]
            subset.size += 1


cdef void store(const Subset* subset, const Gram* gram, double* row) noexcept nogil:
    cdef Index k
    for k in range(subset.size):
        row[subset.columns[k]] = subset.coef[k] * gram.scale[subset.columns[k]]


cdef inline int tolerate(Selector* selector, int status) noexcept nogil:
    selector.converged = status != NOT_CONVERGED
    return OK if status == NOT_CONVERGED else status


cdef inline double top_level(const WorkingSet* ws) noexcept nogil:
    return pow(STEP, ceil(log(max(entry_level(ws), LOWEST_LEVEL)) / log(STEP)) - 1)


cdef inline Index turning_size(const Subset* best) noexcept nogil:
    return best.size * 3 // 2 + 5


cdef int walk_path(Selector* selector, double patience, PathRecord* record) noexcept nogil:
    """Keep the path's best refitted support. Stop once it leads by `patience`, or for good."""
    cdef Gram* gram = selector.scorer.gram
    cdef Subset* trial = &selector.trial
    cdef Subset* best = &selector.best
    cdef Index step
    cdef bint has_turned, is_full
    cdef int status = tolerate(selector, restart(&selector.ws, selector.scorer.roles))
    cdef double lam = top_level(&selector.ws)
    for step in range(MAX_STEPS):
        if step > 0:
            lam *= 1 if selector.ws.is_paused else STEP
            # Among many columns one level lets in dozens by chance, each for a product with all
            # the rest. So look at the score as soon as it could have turned.
            if gram.implicit != NULL and record == NULL:
                selector.ws.pause_at = max(turning_size(best), selector.ws.reduced.size * 3 // 2)
            status = tolerate(selector, advance(
                &selector.ws, lam, (record.tolerance if record else SUPPORT_TOLERANCE) * lam))
        read_solution(&selector.ws, trial)
        if status != OK or (step > 0 and trial.size > selector.scorer.cap):
            break
        if record:
            store(trial, gram, record.shrunken + step * gram.d)
        elif step > 0 and trial.size == best.size and memcmp(
                trial.columns, best.columns, trial.size * sizeof(int)) == 0:
            if lam < LOWEST_LEVEL or entry_level(&selector.ws) == 0:
                break
            continue
        status = refit(&selector.scorer, trial)
        if status != OK:
            break
        if record:
            store(trial, gram, record.refitted + step * gram.d)
            record.lams[step], record.scores[step], record.steps = lam, trial.score, <int> step + 1
        if step == 0 or trial.score < best.score - 1e-6:
            copy_subset(trial, best)
            selector.lam = lam
        if step == 0 and entry_level(&selector.ws) == 0:  # nothing is left to penalise
            selector.lam = 0
            break
        has_turned = trial.score > best.score + patience and trial.size >= turning_size(best)
        if record == NULL and selector.whole.size:
            has_turned |= (
                score_of_larger(&selector.scorer, trial, selector.whole.mean_square) > best.score)
        is_full = trial.size == selector.ws.reduced.size and entry_level(&selector.ws) == 0
        if has_turned or is_full or lam < max(LOWEST_LEVEL, record.lowest if record else 0):
            break
    return status


cdef int fit_all(Selector* selector, Index first, Index last, Subset* subset) noexcept nogil:
    """Least squares on the best support, and every allowed column from `first` up to `last`."""
    cdef Index j
    subset.size = 0
    for j in range(selector.best.size):
        if not first <= selector.best.columns[j] < last:
            subset.columns[subset.size] = selector.best.columns[j]
            subset.size += 1
    for j in range(first, last):
        if selector.scorer.roles[j] != EXCLUDED:
            subset.columns[subset.size] = <int> j
            subset.size += 1
    return refit(&selector.scorer, subset)


cdef int select_by_score(Selector* selector, const char* incumbent, double patience) noexcept nogil:
    """Search from the better of the path's best support and the `incumbent` mask (or NULL)."""
    cdef Scorer* scorer = &selector.scorer
    cdef Subset* trial = &selector.trial
    cdef Subset* whole = &selector.whole
    cdef Index j, d = scorer.gram.d
    cdef int status = OK
    whole.size = selector.best.size = 0
    if d <= min(NARROW, scorer.cap):  # no support leaves less, which tells when the path is spent
        status = fit_all(selector, 0, d, whole)
    status = status or walk_path(selector, patience, NULL)
    trial.size, trial.score = 0, INFINITY
    for j in range(d if incumbent else 0):
        if incumbent[j] and scorer.roles[j] != EXCLUDED:
            trial.columns[trial.size] = <int> j
            trial.size += 1
    if status == OK and 0 < trial.size <= scorer.cap:
        status = refit(scorer, trial)
    if trial.score < selector.best.score:
        copy_subset(trial, &selector.best)
    # Many equal terms pay only all together, beyond where the path gives up.
    if status == OK and whole.size == 0 and scorer.gram.cached == d <= scorer.cap:
        status = fit_all(selector, 0, d, whole)
    if status == OK and whole.size and whole.score < selector.best.score:
        copy_subset(whole, &selector.best)
    status = status or improve(scorer, &selector.best)
    selector.saturated, selector.converged = selector.best.size >= scorer.cap, True
    return status


cdef int select_at(Selector* selector, double lam, bint shrunken) noexcept nogil:
    """The solution at `lam`, or at the last level above it whose support fits under the cap."""
    cdef WorkingSet* ws = &selector.ws
    cdef double size = sqrt(selector.scorer.gram.total)
    cdef int status = tolerate(selector, restart(ws, selector.scorer.roles))
    cdef double level = top_level(ws)
    read_solution(ws, &selector.best)
    selector.lam, selector.saturated = max(level, lam), False
    while status == OK and level > lam:
        level *= STEP
        if level <= max(lam, LOWEST_LEVEL):
            level = lam
        status = tolerate(selector, advance(
            ws, level, VALUE_TOLERANCE * size if level == lam else SUPPORT_TOLERANCE * level))
        read_solution(ws, &selector.trial)
        if selector.trial.size > selector.scorer.cap:
            selector.saturated = True
            break
        copy_subset(&selector.trial, &selector.best)
        selector.lam = level
    return status if shrunken else status or refit(&selector.scorer, &selector.best)


cdef int select_near(Selector* selector, double lam, const double* coef) noexcept nogil:
    """The shrunken solution at `lam` that lies downhill from these unscaled coefficients."""
    cdef WorkingSet* ws = &selector.ws
    cdef int status = (
        tolerate(selector, restart(ws, selector.scorer.roles)) or resume(ws, coef)
        or tolerate(selector, advance(ws, lam, VALUE_TOLERANCE * sqrt(ws.gram.total))))
    read_solution(ws, &selector.best)
    return status
