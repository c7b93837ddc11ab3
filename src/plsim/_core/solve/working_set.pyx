"""Penalised least squares at one level, warm-started from the last.

Coordinate descent runs on a working set, which grows until no other column's gradient exceeds the
penalty's threshold.
"""

from libc.math cimport fabs, sqrt
from libc.stdlib cimport free
from libc.string cimport memcpy, memmove, memset

from plsim._core.base.linalg cimport matmul
from plsim._core.base.ordering cimport keep_largest
from plsim._core.base.runtime cimport (
    NOT_CONVERGED, NO_MEMORY, OK, STOPPED, doubles, ints, reserve, stopped, take)
from plsim._core.base.simd cimport axpy, cloned, scale
from plsim._core.solve.descent cimport SCRATCH_VECTORS, descend, threshold
from plsim._core.solve.gram cimport FORCED, PENALIZED, column, correlate, gather, require

cdef enum:
    MIN_BATCH = 12
    MAX_BATCH = 512
    WIDE = 512
    WORK_PER_CALL = 50000000    # multiplications between two looks at the stop flag


cdef WorkingSet new_working_set(Arena* arena, Gram* gram, Penalty penalty,
                                Index max_sweeps) noexcept nogil:
    cdef Index d = gram.d
    cdef Quadratic reduced = Quadratic(
        0, 0, NULL, 0, doubles(arena, d), doubles(arena, d), doubles(arena, SCRATCH_VECTORS * d))
    return WorkingSet(gram, penalty, NULL, reduced, Buffer(NULL, 0), ints(arena, d),
                      <char*> take(arena, d, 1), doubles(arena, d), doubles(arena, d),
                      ints(arena, d), max_sweeps, d, False, False, 0, Buffer(NULL, 0))


cdef void free_working_set(WorkingSet* ws) noexcept nogil:
    free(ws.storage.data)
    free(ws.copies.data)


cdef inline bint should_gather(const WorkingSet* ws, Index entrants) noexcept nogil:
    cdef Index size = ws.reduced.size
    return ws.gathered > 0 or ws.may_gather and ws.gram.d >= WIDE and entrants > 0 and (
        2 * size >= ws.gram.n or (size >= 2 * MIN_BATCH and 2 * entrants >= MIN_BATCH))


cdef int fill_from_copies(WorkingSet* ws, Index size, Index count) noexcept nogil:
    cdef Index n = ws.gram.n, ld = ws.reduced.ld, total = size + count
    if not reserve(&ws.copies, (total + 1) * n):
        return NO_MEMORY
    cdef double* copies = ws.copies.data + n
    gather(ws.gram, ws.members + ws.gathered, total - ws.gathered, 0, n,
           copies + ws.gathered * n)
    ws.gathered = total
    matmul(False, True, count, total, n, 1.0 / n, copies + size * n, n, copies, n, 0,
           ws.storage.data + size * ld, ld)
    return OK


cdef int fill_from_cache(WorkingSet* ws, Index size, Index count, Index offered) noexcept nogil:
    cdef Index a, b
    cdef const double* products
    cdef int status = require(ws.gram, ws.candidates, count, offered)
    for a in range(size, size + count if status == OK else 0):
        products = column(ws.gram, ws.members[a])
        for b in range(a + 1):
            ws.storage.data[a * ws.reduced.ld + b] = products[ws.members[b]]
    return status


cdef int admit(WorkingSet* ws, Index count, Index offered) noexcept nogil:
    """Add candidates[:count] to the working set."""
    cdef Quadratic* reduced = &ws.reduced
    cdef Index size = reduced.size, ld = reduced.ld, a, b
    cdef int status
    if size + count > ld:
        ld = min(ws.gram.d, (size + count) * 3 // 2 + 16)
        if not reserve(&ws.storage, ld * ld):
            return NO_MEMORY
        for a in range(size - 1, 0, -1):
            memmove(ws.storage.data + a * ld, ws.storage.data + a * reduced.ld,
                    size * sizeof(double))
        reduced.gram, reduced.ld = ws.storage.data, ld
    for a in range(size, size + count):
        ws.members[a] = ws.candidates[a - size]
        ws.is_member[ws.members[a]] = True
        reduced.coef[a] = 0
        reduced.gradient[a] = ws.gradient[ws.members[a]]
    status = (fill_from_copies(ws, size, count) if should_gather(ws, count)
              else fill_from_cache(ws, size, count, offered))
    if status == OK:
        for b in range(size + count):
            for a in range(max(size, b + 1), size + count):
                ws.storage.data[b * ld + a] = ws.storage.data[a * ld + b]
        reduced.size += count
    return status


cdef cloned refresh_gradient(WorkingSet* ws) noexcept nogil:
    cdef Gram* gram = ws.gram
    cdef Index k, n = gram.n, d = gram.d
    cdef Quadratic* reduced = &ws.reduced
    cdef double* residual = ws.copies.data
    if ws.gathered:
        memcpy(residual, gram.response, n * sizeof(double))
        for k in range(reduced.size):
            if reduced.coef[k] != 0:
                axpy(n, -reduced.coef[k], residual + (k + 1) * n, residual)
        scale(n, 1.0 / n, residual)
        correlate(gram, residual, ws.gradient)
    else:
        memcpy(ws.gradient, gram.correlation, d * sizeof(double))
        for k in range(reduced.size):
            if reduced.coef[k] != 0:
                axpy(d, -reduced.coef[k], column(gram, ws.members[k]), ws.gradient)
    for k in range(reduced.size):
        reduced.gradient[k] = ws.gradient[ws.members[k]]


cdef int solve_working_set(WorkingSet* ws, double lam, double tolerance) noexcept nogil:
    cdef Index size = ws.reduced.size, done = 0
    cdef Index sweeps = max(6, min(ws.max_sweeps, WORK_PER_CALL // (size * size + 1)))
    cdef bint converged = False
    while not converged and done < ws.max_sweeps:
        if stopped(ws.gram.runner):
            return STOPPED
        converged = descend(&ws.reduced, ws.penalty, lam, tolerance, sweeps)
        done += sweeps
    refresh_gradient(ws)
    return OK if converged else NOT_CONVERGED


cdef int restart(WorkingSet* ws, const char* roles) noexcept nogil:
    """Go to the top of the path, where only the forced columns are fitted."""
    cdef Gram* gram = ws.gram
    cdef Index j, forced = 0
    ws.roles, ws.reduced.size, ws.gathered = roles, 0, 0
    ws.pause_at, ws.is_paused = gram.d, False
    memset(ws.is_member, 0, gram.d)
    memcpy(ws.gradient, gram.correlation, gram.d * sizeof(double))
    for j in range(gram.d):
        if roles[j] == FORCED and gram.scale[j] > 0:
            ws.candidates[forced] = <int> j
            forced += 1
    ws.reduced.unpenalized = forced
    if forced == 0:
        return OK
    return admit(ws, forced, forced) or solve_working_set(ws, 0, 1e-9 * sqrt(gram.total))


cdef int resume(WorkingSet* ws, const double* coef) noexcept nogil:
    """After `restart`, move to these coefficients of the unscaled columns."""
    cdef Gram* gram = ws.gram
    cdef Index j, count = 0
    for j in range(gram.d):
        if coef[j] != 0 and ws.roles[j] == PENALIZED and gram.scale[j] > 0:
            ws.candidates[count] = <int> j
            count += 1
    cdef int status = admit(ws, count, count)
    for j in range(ws.reduced.size):
        ws.reduced.coef[j] = coef[ws.members[j]] / gram.scale[ws.members[j]]
    refresh_gradient(ws)
    return status


cdef double entry_level(const WorkingSet* ws) noexcept nogil:
    """The penalty level below which one more column enters."""
    cdef Index j
    cdef double largest = 0
    for j in range(ws.gram.d):
        if ws.roles[j] == PENALIZED and not ws.is_member[j]:
            largest = max(largest, fabs(ws.gradient[j]))
    return largest / threshold(ws.penalty, 1)


cdef Index list_candidates(WorkingSet* ws, double least, Index most) noexcept nogil:
    """The columns outside the set whose gradients are largest, and above `least`."""
    cdef const double* gradient = ws.gradient
    cdef Index j, count = 0
    for j in range(ws.gram.d):
        if (fabs(gradient[j]) > least and ws.roles[j] == PENALIZED and not ws.is_member[j]
                and ws.gram.scale[j] > 0):
            count = keep_largest(fabs(gradient[j]), j, ws.keys, ws.candidates, count, most)
            if count == most:
                least = ws.keys[most - 1]
    return count


cdef int admit_violators(WorkingSet* ws, double entry, Index count, Index batch) noexcept nogil:
    """The runners-up come along, since they cost little now and may be needed next: into the
    cache, or once columns are gathered into the working set itself.
    """
    cdef Index k, offered = count
    if ws.gathered:
        count = offered = list_candidates(ws, 0.9 * entry, min(4 * batch, MAX_BATCH))
    elif count < batch:
        for k in range(count):
            if ws.gram.slot[ws.candidates[k]] < 0:
                offered = list_candidates(ws, 0.2 * entry, batch)
                break
    return admit(ws, count, offered)


cdef int advance(WorkingSet* ws, double lam, double tolerance) noexcept nogil:
    """Solve at `lam`, starting from the present solution."""
    cdef Index violators, batch
    cdef double entry = threshold(ws.penalty, lam)
    cdef bint solved = False
    cdef int status = OK
    while True:
        batch = max(MIN_BATCH, ws.reduced.size // 4)
        violators = list_candidates(ws, entry, batch)
        ws.is_paused = violators > 0 and solved and ws.reduced.size >= ws.pause_at
        if (violators == 0 and solved) or ws.is_paused:
            return status
        status = (admit_violators(ws, entry, violators, batch)
                  or solve_working_set(ws, lam, tolerance))
        if status != OK and status != NOT_CONVERGED:
            return status
        solved = True
