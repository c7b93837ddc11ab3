"""Least squares on the efficient score of a fit's support."""

from libc.string cimport memset

from plsim._core.base.linalg cimport cross_products, factorize, matmul, solve_lower, solve_upper
from plsim._core.base.runtime cimport (
    NO_MEMORY, OK, STOPPED, doubles, ints, provide, release, stopped)
from plsim._core.base.simd cimport dot
from plsim._core.columns.view cimport gather_columns, gather_dense
from plsim._core.model.problem cimport Problem, state_size
from plsim._core.model.scores cimport held_width, linearize

cdef enum:
    TILE_ROWS = 256


cdef Step new_step(Arena* arena, const Profile* profile) noexcept nogil:
    cdef Index room = profile.size + 4
    return Step(0, 0, ints(arena, room), ints(arena, room), doubles(arena, room * room),
                doubles(arena, room), NULL, doubles(arena, room),
                doubles(arena, room + state_size(profile.problem)), 0)


cdef int factor_scores(Profile* profile, const Estimate* fit, Step* step) noexcept nogil:
    """Form W, and factor the Gram matrix of its independent columns."""
    cdef const Problem* problem = profile.problem
    cdef Index n = problem.n, size = 0, k
    cdef bint is_compact = problem.columns.compact.width > 0
    cdef bint is_whole = profile.size == problem.d and not is_compact  # the data need no copy
    cdef int status
    for k in range(profile.size):
        if is_whole or profile.support[k] != fit.pivot:
            step.columns[size] = profile.support[k]
            size += 1
    step.size = size
    if size == 0:
        return OK
    cdef Index width = size if is_whole else (size + 3) // 4 * 4  # whole vectors
    cdef bint in_place = is_whole or profile.smoother.rows.count and not is_compact
    # The score of every column will be needed too, and fresh memory is slow to touch.
    if not provide(&profile.scores, n * max(width + (1 if in_place else width),
                                            held_width(problem))):
        return NO_MEMORY
    cdef double* scores = profile.scores.data
    cdef double* gathered = scores if in_place else scores + n * width
    step.width, step.rows = width, scores + n * width
    if is_whole:
        status = linearize(profile, problem.columns.dense, profile.order, width, width, problem.p,
                           scores)
    else:
        memset(gathered, 0, n * width * sizeof(double) if size < width else 0)
        if is_compact:
            gather_columns(&problem.columns, step.columns, size, gathered, width)
        else:
            gather_dense(&problem.columns, profile.order, n, step.columns, size, gathered, width)
        status = linearize(profile, gathered, profile.order if is_compact else NULL, width, width,
                           profile.index_size - (fit.pivot >= 0), scores)
    cross_products(scores, n, width, step.factor, profile.runner)
    if status != OK or stopped(profile.runner):
        return status or STOPPED
    for k in range(size):
        if step.factor[k * width + k] < 1e-20 * n or step.columns[k] == fit.pivot:
            step.factor[k * width + k] = 0
    step.size = factorize(step.factor, width, size, step.kept)
    for k in range(step.size):
        step.columns[k] = step.columns[step.kept[k]]
    return OK


cdef double regress(const Profile* profile, Step* step, const double* response) noexcept nogil:
    """Put the coefficients in `direction`, and return the sum of squares that they explain."""
    cdef Index n = profile.problem.n, width = step.width, k
    matmul(False, False, 1, width, n, 1, response, n, profile.scores.data, width, 0, step.products,
           width)
    for k in range(step.size):
        step.direction[k] = step.products[step.kept[k]]
    solve_lower(step.factor, width, step.size, step.direction, 1)
    cdef double explained = dot(step.size, step.direction, step.direction)
    solve_upper(step.factor, width, step.size, step.direction, 1)
    return explained


cdef void fitted_values(const Profile* profile, Step* step, double* out) noexcept nogil:
    """W direction."""
    cdef Index n = profile.problem.n, width = step.width, k
    memset(step.products, 0, width * sizeof(double))
    for k in range(step.size):
        step.products[step.kept[k]] = step.direction[k]
    matmul(False, True, 1, n, width, 1, step.products, width, profile.scores.data, width, 0, out, n)


cdef int hat_values(const Profile* profile, const Step* step, double* out) noexcept nogil:
    cdef Index n = profile.problem.n, size = step.size, width = step.width, first, rows, k
    cdef Arena arena = Arena(NULL, False)
    cdef double* whitener = doubles(&arena, size * width)
    cdef double* tile = doubles(&arena, TILE_ROWS * size)
    if not arena.failed:
        memset(whitener, 0, size * width * sizeof(double))
        for k in range(size):
            whitener[k * width + step.kept[k]] = 1
        solve_lower(step.factor, width, size, whitener, width)
        for first from 0 <= first < n by TILE_ROWS:
            rows = min(TILE_ROWS, n - first)
            matmul(False, True, rows, size, width, 1, profile.scores.data + first * width, width,
                   whitener, width, 0, tile, size)
            for k in range(rows):
                out[first + k] = dot(size, tile + k * size, tile + k * size)
    release(&arena)
    return NO_MEMORY if arena.failed else OK
