"""Coordinate descent on a small Gram matrix, sped up by Anderson and Newton steps."""

from libc.math cimport copysign, fabs
from libc.string cimport memcpy, memset

from plsim._core.base.linalg cimport factorize, solve_lower, solve_upper
from plsim._core.base.runtime cimport Arena, doubles, ints, release
from plsim._core.base.simd cimport axpy, cloned, dot

cdef enum:
    NEWTON_PRICE = 2    # a factorisation of k columns costs about k^2 / this many row updates
    MAX_NEWTON = 2000
    MAX_CROSSINGS = 4

cdef double SCAD_SHAPE = 3.7
cdef double MCP_SHAPE = 3.0
cdef double RIDGE = 1e-9    # turns a dependence into a long step, which a crossing then ends


cdef inline double cost(Penalty penalty, double lam, double size) noexcept nogil:
    if penalty.kind == ELASTIC_NET:
        return lam * size * (penalty.l1_ratio + 0.5 * (1 - penalty.l1_ratio) * size)
    if penalty.kind == MCP:
        size = min(size, MCP_SHAPE * lam)
        return size * (lam - 0.5 * size / MCP_SHAPE)
    if penalty.kind == SCAD and size > lam:
        size = min(size, SCAD_SHAPE * lam)
        return lam * size - 0.5 * (size - lam) * (size - lam) / (SCAD_SHAPE - 1)
    return lam * size


cdef inline double slope(Penalty penalty, double lam, double size, double* bend) noexcept nogil:
    """The cost's first derivative; the second goes to `bend`, unless it is zero."""
    cdef double shape = MCP_SHAPE if penalty.kind == MCP else SCAD_SHAPE
    if penalty.kind == ELASTIC_NET:
        bend[0] = lam * (1 - penalty.l1_ratio)
        return threshold(penalty, lam) + bend[0] * size
    if penalty.kind == LASSO or (penalty.kind == SCAD and size <= lam):
        return lam
    if size < shape * lam:
        bend[0] = -1 / (shape - (penalty.kind == SCAD))
    return bend[0] * (size - shape * lam)


cdef double total_cost(const Quadratic* q, Penalty penalty, double lam) noexcept nogil:
    cdef Index j
    cdef double total = 0
    for j in range(q.unpenalized, q.size):
        total += cost(penalty, lam, fabs(q.coef[j]))
    return total


cdef inline double shrink(Penalty penalty, double lam, double pull, double stiffness,
                          double now) noexcept nogil:
    """A local minimum over b >= 0 of stiffness b^2 / 2 - pull b + cost(b), downhill from `now`."""
    cdef double knee, shape, bend
    if penalty.kind == ELASTIC_NET:
        return max(pull - threshold(penalty, lam), 0) / (stiffness + lam * (1 - penalty.l1_ratio))
    if penalty.kind == LASSO:
        return max(pull - lam, 0) / stiffness
    # The penalty's slope is lam up to the knee, then falls at rate `bend` to zero at shape * lam.
    if penalty.kind == SCAD:
        knee, shape, bend = lam, SCAD_SHAPE, 1 / (SCAD_SHAPE - 1)
    else:
        knee, shape, bend = 0, MCP_SHAPE, 1 / MCP_SHAPE
    cdef bint has_low = pull - lam <= stiffness * knee
    cdef bint has_high = pull >= stiffness * shape * lam
    if has_low and has_high:  # a column of small norm: two minima with a ridge between them
        has_low = pull - stiffness * now <= min(lam, bend * (shape * lam - now))
    if has_low:
        return max(pull - lam, 0) / stiffness
    if has_high:
        return pull / stiffness
    return (pull - bend * shape * lam) / (stiffness - bend)


cdef inline double sweep(Quadratic* q, Penalty penalty, double lam) noexcept nogil:
    """Update every coordinate once, and return the largest squared move in the Gram norm."""
    cdef Index j
    cdef double largest = 0, old, new, pull, stiffness, entry = threshold(penalty, lam)
    for j in range(q.size):
        old = q.coef[j]
        if old == 0 and fabs(q.gradient[j]) <= entry and j >= q.unpenalized:
            continue
        stiffness = q.gram[j * q.ld + j]
        pull = q.gradient[j] + stiffness * old
        if j < q.unpenalized:
            new = pull / stiffness
        else:
            new = copysign(
                shrink(penalty, lam, fabs(pull), stiffness, fabs(old) if old * pull > 0 else 0),
                pull)
        if new != old:
            q.coef[j] = new
            axpy(q.size, old - new, q.gram + j * q.ld, q.gradient)
            largest = max(largest, stiffness * (new - old) * (new - old))
    return largest


cdef inline bint leap(Quadratic* q, Penalty penalty, double lam, const double* step,
                      double length) noexcept nogil:
    """Move along a step of (coef, gradient), if that lowers the objective."""
    cdef Index size = q.size, j
    cdef double change = 0
    for j in range(size):
        change -= length * step[j] * (q.gradient[j] + 0.5 * length * step[size + j])
        if j >= q.unpenalized and step[j] != 0:
            change += (cost(penalty, lam, fabs(q.coef[j] + length * step[j]))
                       - cost(penalty, lam, fabs(q.coef[j])))
    if change < 0:
        axpy(size, length, step, q.coef)
        axpy(size, length, step + size, q.gradient)
    return change < 0


cdef inline bint blend_steps(Index size, const double* steps, double* jump) noexcept nogil:
    """Anderson's jump: to the blend of recent iterates whose step would be smallest."""
    cdef double factor[HISTORY * HISTORY]
    cdef double blend[HISTORY]
    cdef int kept[HISTORY]
    cdef Index pair = 2 * size, a, b
    cdef double total = 0
    for a in range(HISTORY):
        for b in range(a + 1):
            factor[a * HISTORY + b] = dot(size, steps + a * pair, steps + b * pair)
        factor[a * HISTORY + a] *= 1 + 1e-9
        blend[a] = 1
    if factorize(factor, HISTORY, HISTORY, kept) < HISTORY:
        return False
    solve_lower(factor, HISTORY, HISTORY, blend, 1)
    solve_upper(factor, HISTORY, HISTORY, blend, 1)
    for a in range(HISTORY):
        total += blend[a]
    memset(jump, 0, pair * sizeof(double))
    for a in range(1, HISTORY):
        axpy(pair, blend[a - 1] / total, steps + a * pair, jump)
        blend[a] += blend[a - 1]
    return True


cdef inline double first_crossing(const Quadratic* q, const double* step) noexcept nogil:
    """The share of a step at which a coefficient first reaches zero, or one."""
    cdef Index j
    cdef double share = 1
    for j in range(q.unpenalized, q.size):
        if step[j] * q.coef[j] < 0 and fabs(q.coef[j]) < share * fabs(step[j]):
            share = fabs(q.coef[j] / step[j])
    return share


cdef inline void extrapolate(Quadratic* q, Penalty penalty, double lam) noexcept nogil:
    cdef Index pair = 2 * q.size, a
    cdef double* steps = q.scratch  # pairs (coef, gradient), turned into backward steps
    cdef double* jump = q.scratch + (HISTORY + 1) * pair
    for a in range(HISTORY):
        axpy(pair, -1, steps + (a + 1) * pair, steps + a * pair)
    if blend_steps(q.size, steps, jump) and not leap(q, penalty, lam, jump, 1):
        leap(q, penalty, lam, jump, first_crossing(q, jump))


cdef inline bint newton_step(Quadratic* q, Penalty penalty, double lam, int* active,
                             double* factor) noexcept nogil:
    """Solve on the present signs, and go as far as they hold. True if one of them ended the step.

    This crosses the flat valleys between nearly dependent columns, where coordinates crawl.
    """
    cdef Index size = q.size, count = 0, a, b, j
    cdef double* step = q.scratch
    cdef double* solution = q.scratch + 2 * size
    cdef double* row
    cdef double bend, share
    for j in range(size):
        if q.coef[j] != 0 or j < q.unpenalized:
            active[count] = <int> j
            count += 1
    for a in range(count):
        j, row, bend = active[a], factor + a * count, 0
        solution[a] = q.gradient[j]
        if j >= q.unpenalized:
            solution[a] -= copysign(slope(penalty, lam, fabs(q.coef[j]), &bend), q.coef[j])
        for b in range(a + 1):
            row[b] = q.gram[j * q.ld + active[b]]
        row[a] = row[a] * (1 + RIDGE) + bend
    if factorize(factor, count, count, active + count) < count:
        return False
    solve_lower(factor, count, count, solution, 1)
    solve_upper(factor, count, count, solution, 1)
    memset(step, 0, 2 * size * sizeof(double))
    for a in range(count):
        step[active[a]] = solution[a]
        axpy(size, -solution[a], q.gram + active[a] * q.ld, step + size)
    share = first_crossing(q, step)
    if not leap(q, penalty, lam, step, share) or share == 1:
        return False
    for j in range(q.unpenalized, size):
        if fabs(q.coef[j]) <= 1e-12 * fabs(share * step[j]):
            q.coef[j] = 0
    return True


cdef inline bint newton_steps(Quadratic* q, Penalty penalty, double lam,
                              Index sweeps) noexcept nogil:
    """Take them if the sweeps since the last ones have cost as much. True if so."""
    cdef Index count = 0, j, _
    for j in range(q.size):
        count += q.coef[j] != 0 or j < q.unpenalized
    if count > MAX_NEWTON or count * count > NEWTON_PRICE * sweeps * q.size:
        return False
    cdef Arena arena = Arena(NULL, False)
    cdef int* active = ints(&arena, 2 * count)
    cdef double* factor = doubles(&arena, count * count)
    for _ in range(0 if arena.failed else MAX_CROSSINGS):
        if not newton_step(q, penalty, lam, active, factor):
            break
    release(&arena)
    return True


cdef cloned iterate(Quadratic* q, Penalty penalty, double lam, double tolerance, Index max_sweeps,
                    bint* converged) noexcept nogil:
    cdef Index count, slot, last_newton = 0
    for count in range(max_sweeps):
        if sweep(q, penalty, lam) <= tolerance * tolerance:
            converged[0] = True
            return
        slot = count % (HISTORY + 1)
        memcpy(q.scratch + 2 * slot * q.size, q.coef, q.size * sizeof(double))
        memcpy(q.scratch + (2 * slot + 1) * q.size, q.gradient, q.size * sizeof(double))
        if slot == HISTORY and count + 1 < max_sweeps:
            extrapolate(q, penalty, lam)
            if newton_steps(q, penalty, lam, count - last_newton):
                last_newton = count


cdef bint descend(Quadratic* q, Penalty penalty, double lam, double tolerance,
                  Index max_sweeps) noexcept nogil:
    """Descend from the present coefficients. True once no coordinate moves the fit by more than
    `tolerance`. The Gram matrix's diagonal must be positive.
    """
    cdef bint converged = False
    iterate(q, penalty, lam, tolerance, max_sweeps, &converged)
    return converged
