# What data can be fitted at all. Python and the C API word their refusals from these.

from libc.math cimport isfinite

from plsim._core.base.runtime cimport Index
from plsim._core.model.problem cimport Problem
from plsim._core.solve.gram cimport FORCED

cdef enum:
    MIN_ROWS = 8
    MIN_EFFECTIVE_ROWS = 4
    MIN_INDEX_VALUES = 4
    MANY_VALUES = 11    # a column with fewer counts as discrete


cdef inline double negligible_weight() noexcept nogil:
    """A weight below this share of the largest is zero for every purpose."""
    return 1e-100


cdef inline Index count_values(const double* data, Index n, Index d, Index p,
                               Index most) noexcept nogil:
    """The number of different rows in the first p columns, counted up to most <= MANY_VALUES."""
    cdef const double* seen[MANY_VALUES]
    cdef Index count = 0, i, j, k
    for i in range(n):
        for k in range(count):
            j = 0
            while j < p and data[i * d + j] == seen[k][j]:
                j += 1
            if j == p:
                break
        else:
            seen[count] = data + i * d
            count += 1
            if count == most:
                break
    return count


cdef inline Index count_index_values(const double* data, Index n, Index d, Index p) noexcept nogil:
    return count_values(data, n, d, p, MIN_INDEX_VALUES)


cdef inline Index count_unpenalized(const Problem* problem, double lam) noexcept nogil:
    cdef Index count = 0, j
    for j in range(problem.d):
        count += problem.scale[j] > 0 if lam == 0 else problem.roles[j] == FORCED
    return count


cdef inline bint has_room_for(const Problem* problem, Index columns) noexcept nogil:
    """The link takes two rows, or a constant one, and the residual needs one more."""
    return columns <= problem.free_rows - (3 if problem.p else 2)


cdef inline bint start_is_usable(const Problem* problem, const double* start) noexcept nogil:
    """Finite, and not zero in every column that varies."""
    cdef Index j
    cdef bint moves = False
    for j in range(problem.p):
        if not isfinite(start[j] * problem.scale[j]):
            return False
        moves = moves or start[j] * problem.scale[j] != 0
    return moves
