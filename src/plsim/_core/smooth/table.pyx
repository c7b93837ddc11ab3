"""The smoothed link as a table of fixed size, from which every prediction is read.

A table holds nothing of any one row, so it can be saved and shared. Its ends lie beyond the data,
where the link is a straight line, so that line continues from its outermost cells.
"""

from libc.math cimport floor, ilogb, ldexp

from plsim._core.base.runtime cimport NO_MEMORY, OK, Arena, doubles, release
from plsim._core.smooth.smoother cimport Smoother, new_smoother, set_bandwidth, smooth


cdef inline Index cells_in(int run) noexcept nogil:
    return BULK_CELLS if run == 1 else TAIL_CELLS


cdef void place_edges(const double* u, Index n, double* edges) noexcept nogil:
    """They are rounded outwards, since all the digits of an index could give its row away."""
    cdef double low = u[n // 100], high = u[n - 1 - n // 100]
    cdef double unit = ldexp(1, ilogb(high - low) - 10) if high > low else 1
    edges[0] = unit * floor((u[0] - (low - u[0]) / 128) / unit - 2)
    edges[1] = unit * floor(low / unit)
    edges[2] = unit * floor(high / unit + 1)
    edges[3] = unit * floor((u[n - 1] + (u[n - 1] - high) / 128) / unit + 3)


cdef int tabulate(const double* u, const double* v, const double* weights, Index n,
                  double bandwidth, double resolution, Table table) noexcept nogil:
    """u is ascending, and both it and v are standardised."""
    cdef Arena arena = Arena(NULL, False)
    cdef double* at = doubles(&arena, 3 * TABLE_SIZE)
    cdef Smoother smoother = new_smoother(&arena, n, u, weights, TABLE_SIZE, at + TABLE_SIZE, NULL)
    cdef Index first = 0, k
    cdef int run
    if arena.failed:
        return NO_MEMORY
    place_edges(u, n, table.edges)
    for run in range(3):
        for k in range(cells_in(run) + 1):
            at[first + k] = table.edges[run] + (
                table.edges[run + 1] - table.edges[run]) * k / cells_in(run)
        first += cells_in(run)
    cdef double* inside = at + TABLE_SIZE
    cdef double* slope = at + 2 * TABLE_SIZE
    for k in range(TABLE_SIZE):
        inside[k] = max(u[0], min(u[n - 1], at[k]))
    set_bandwidth(&smoother, bandwidth, resolution)
    smooth(&smoother, v, table.levels, slope)
    for k in range(TABLE_SIZE):
        table.levels[k] += (at[k] - inside[k]) * slope[k]
    release(&arena)
    return OK


cdef double look_up(Table table, double at) noexcept nogil:
    cdef int run = (at >= table.edges[1]) + (at >= table.edges[2])
    cdef const double* levels = table.levels + (run > 0) * TAIL_CELLS + (run > 1) * BULK_CELLS
    cdef double place = cells_in(run) * (at - table.edges[run]) / (
        table.edges[run + 1] - table.edges[run])
    cdef Index cell = <Index> min(place, cells_in(run) - 1) if place > 0 else 0
    return levels[cell] + (place - cell) * (levels[cell + 1] - levels[cell])
