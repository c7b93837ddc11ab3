"""Least-squares refits of a support, and the search over its neighbours."""

from libc.string cimport memcpy, memset

from plsim._core.base.linalg cimport factorize, solve_lower, solve_upper
from plsim._core.base.runtime cimport NO_MEMORY, OK, STOPPED, doubles, ints, reserve, stopped
from plsim._core.base.simd cimport axpy, cloned, dot
from plsim._core.select.criterion cimport score
from plsim._core.solve.gram cimport PENALIZED, column, require

# Below this share of the response, a residual computed from the Gram matrix is rounding error.
cdef double EXACT_FIT = 1e-13
cdef double MIN_NOVELTY = 1e-8

cdef struct Move:
    Index drop      # a position in the support, or -1
    Index add       # a column, or -1
    double score


cdef Subset new_subset(Arena* arena, Index d) noexcept nogil:
    return Subset(0, ints(arena, d), doubles(arena, d), 0, 0)


cdef void copy_subset(const Subset* source, Subset* target) noexcept nogil:
    target.size, target.mean_square, target.score = source.size, source.mean_square, source.score
    memcpy(target.columns, source.columns, source.size * sizeof(int))
    memcpy(target.coef, source.coef, source.size * sizeof(double))


cdef inline void count_parts(const Scorer* scorer, const Subset* subset,
                             Index* parts) noexcept nogil:
    cdef Index k
    parts[0], parts[1] = scorer.pivots, 0
    for k in range(subset.size):
        if scorer.roles[subset.columns[k]] == PENALIZED:
            parts[subset.columns[k] >= scorer.p] += 1


cdef inline double rate(const Scorer* scorer, double mean_square, Index size,
                        const Index* parts) noexcept nogil:
    return score(&scorer.criterion, max(mean_square, EXACT_FIT * scorer.gram.total + 1e-28), size,
                 parts[0], parts[1])


cdef double score_of_larger(const Scorer* scorer, const Subset* subset,
                            double mean_square) noexcept nogil:
    """The least that a support of more columns can score, if it leaves this much."""
    cdef Index parts[2]
    count_parts(scorer, subset, parts)
    return rate(scorer, mean_square, subset.size + 1, parts)


cdef int refit(Scorer* scorer, Subset* subset) noexcept nogil:
    """Fit and score subset.columns, dropping any that depend on earlier ones."""
    cdef Index size = subset.size, a, b
    cdef Index parts[2]
    cdef const double* products
    cdef int status = require(scorer.gram, subset.columns, size, size)
    if status != OK or not reserve(&scorer.factor, size * size):
        return status or NO_MEMORY
    cdef double* factor = scorer.factor.data
    for a in range(size):
        products = column(scorer.gram, subset.columns[a])
        for b in range(a + 1):
            factor[a * size + b] = products[subset.columns[b]]
    subset.size = factorize(factor, size, size, scorer.kept)
    for a in range(subset.size):
        subset.columns[a] = subset.columns[scorer.kept[a]]
        subset.coef[a] = scorer.gram.correlation[subset.columns[a]]
    if subset.size < size:
        return refit(scorer, subset)  # leaves a factor of the new size for `best_move`
    solve_lower(factor, size, size, subset.coef, 1)
    subset.mean_square = scorer.gram.total - dot(size, subset.coef, subset.coef)
    solve_upper(factor, size, size, subset.coef, 1)
    count_parts(scorer, subset, parts)
    subset.score = rate(scorer, subset.mean_square, size, parts)
    return OK


cdef inline Index best_entrant(Index begin, Index end, const double* pull, const double* novelty,
                               const double* overlap, double shift, double release,
                               double* gain) noexcept nogil:
    """The column that lowers the residual most, after a drop that `overlap` describes."""
    cdef Index j, best = -1
    cdef double numerator, denominator, top = 0
    for j in range(begin, end):
        numerator = pull[j] + shift * overlap[j]
        denominator = novelty[j] + release * overlap[j] * overlap[j]
        if numerator * numerator > top * denominator and novelty[j] > MIN_NOVELTY:
            top, best = numerator * numerator / denominator, j
    gain[0] = top
    return best


cdef inline void consider(Move* best, Index drop, Index add, double value) noexcept nogil:
    if value < best.score:
        best[0] = Move(drop, add, value)


cdef cloned best_move(Scorer* scorer, const Subset* subset, Move* best) noexcept nogil:
    """Try every addition, removal and swap within a part. Needs the factor left by `refit`."""
    cdef Gram* gram = scorer.gram
    cdef Index size = subset.size, d = gram.d, a, j, part
    cdef Index parts[2]
    cdef Index bounds[3]
    cdef double gain, loss, release
    cdef double* pull = scorer.projections.data
    cdef double* novelty = pull + d
    cdef double* overlaps = novelty + d
    cdef double* inverse = overlaps + size * d
    bounds[0], bounds[1], bounds[2] = 0, scorer.p, d
    count_parts(scorer, subset, parts)
    memcpy(pull, gram.correlation, d * sizeof(double))
    memset(inverse, 0, size * size * sizeof(double))
    for j in range(d):
        novelty[j] = scorer.roles[j] == PENALIZED and gram.scale[j] > 0
    for a in range(size):
        memcpy(overlaps + a * d, column(gram, subset.columns[a]), d * sizeof(double))
        axpy(d, -subset.coef[a], overlaps + a * d, pull)
        inverse[a * size + a] = 1
    solve_lower(scorer.factor.data, size, size, overlaps, d)
    for a in range(size):
        for j in range(d):
            novelty[j] -= overlaps[a * d + j] * overlaps[a * d + j]
    solve_upper(scorer.factor.data, size, size, overlaps, d)
    solve_lower(scorer.factor.data, size, size, inverse, size)
    solve_upper(scorer.factor.data, size, size, inverse, size)

    for part in range(2 if size < scorer.cap else 0):
        j = best_entrant(bounds[part], bounds[part + 1], pull, novelty, pull, 0, 0, &gain)
        if j >= 0:
            parts[part] += 1
            consider(best, -1, j, rate(scorer, subset.mean_square - gain, size + 1, parts))
            parts[part] -= 1
    for a in range(size):
        if scorer.roles[subset.columns[a]] != PENALIZED:
            continue
        part, release = subset.columns[a] >= scorer.p, 1 / inverse[a * size + a]
        loss = subset.coef[a] * subset.coef[a] * release
        parts[part] -= 1
        consider(best, a, -1, rate(scorer, subset.mean_square + loss, size - 1, parts))
        parts[part] += 1
        j = best_entrant(bounds[part], bounds[part + 1], pull, novelty, overlaps + a * d,
                         subset.coef[a] * release, release, &gain)
        if j >= 0 and gain > loss:
            consider(best, a, j, rate(scorer, subset.mean_square + loss - gain, size, parts))


cdef int improve(Scorer* scorer, Subset* subset) noexcept nogil:
    """Add, drop or swap single columns while the score falls."""
    cdef Move move
    cdef double before
    cdef int status = refit(scorer, subset)
    while status == OK:
        if stopped(scorer.gram.runner):
            return STOPPED
        if not reserve(&scorer.projections, (subset.size + 2) * (scorer.gram.d + subset.size)):
            return NO_MEMORY
        before = subset.score
        move = Move(-1, -1, before - 1e-6)
        best_move(scorer, subset, &move)
        if move.drop < 0 and move.add < 0:
            break
        if move.drop >= 0:
            subset.size -= 1
            subset.columns[move.drop] = subset.columns[subset.size]
        if move.add >= 0:
            subset.columns[subset.size] = <int> move.add
            subset.size += 1
        status = refit(scorer, subset)
        if not subset.score < before:  # rounding promised a gain that is not there
            break
    return status
