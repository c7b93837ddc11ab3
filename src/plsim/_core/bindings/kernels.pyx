"""The kernels that work on plain arrays."""

import numpy as np

cimport plsim._core.smooth.absorb as effects
cimport plsim._core.smooth.curve as curve
cimport plsim._core.smooth.table as tables
cimport plsim._core.solve.path as path
from plsim._core.base.runtime cimport NOT_CONVERGED, NOT_FINITE, OK, Index
from plsim._core.bindings.arrays cimport address, corner, insist
from plsim._core.bindings.control cimport Control, check_absorbed, check_memory
from plsim._core.bindings.problem_view cimport read_effects
from plsim._core.model.profile cimport tie_resolution
from plsim._core.solve.descent cimport Penalty
from plsim._core.solve.gram cimport PENALIZED

PATH_TOLERANCE, TABLE_SIZE = path.default_tolerance(), tables.TABLE_SIZE


def local_linear(const double[::1] u not None, const double[::1] v not None,
                 const double[::1] weights, double bandwidth, const double[::1] at,
                 bint merge_near_ties=False):
    cdef Index n = u.shape[0], m = n if at is None else at.shape[0]
    insist(0 < n == v.shape[0] and (weights is None or weights.shape[0] == n))
    level, slope = np.empty(m), np.empty(m)
    cdef double* heights = address(level)
    cdef double* slopes = address(slope)
    cdef int status = OK
    if m > 0:
        with nogil:
            status = curve.local_linear(
                address(u), address(v), address(weights), n, bandwidth,
                tie_resolution(bandwidth) if merge_near_ties else 0, address(at), m, heights,
                slopes)
    check_memory(status)
    return level, slope


def look_up(const double[::1] edges not None, const double[::1] levels not None,
            const double[::1] at not None):
    insist(edges.shape[0] == 4 and levels.shape[0] == tables.TABLE_SIZE)
    cdef tables.Table table = tables.Table(address(edges), address(levels))
    out = np.empty(at.shape[0])
    cdef double[::1] values = out
    cdef Index i
    with nogil:
        for i in range(at.shape[0]):
            values[i] = tables.look_up(table, at[i])
    return out


def absorb(double[:, ::1] matrix not None, absorbed, const double[::1] weights, double tolerance):
    """Take fixed effects out of the matrix, in place."""
    cdef Index n = matrix.shape[0]
    insist(weights is None or weights.shape[0] == n)
    cdef effects.Absorber job = effects.Absorber(
        read_effects(absorbed, n), n, address(weights), NULL, NULL)
    cdef int status
    with nogil:
        status = effects.absorb(&job, corner(matrix), matrix.shape[1], tolerance, NULL)
    check_absorbed(status)


def solve_path(array, const double[::1] response not None, int kind, double l1_ratio,
               const double[::1] lams not None, double tolerance, Control control not None):
    """(coefficients, converged), a row for each level; None if the matrix's squares are not finite.

    The matrix is contiguous in either order.
    """
    cdef bint by_column = not array.flags.c_contiguous
    cdef const double[:, ::1] matrix = array.T if by_column else array
    insist(0 < array.shape[0] == response.shape[0] and array.shape[1] > 0)
    cdef const signed char[::1] roles = np.full(array.shape[1], PENALIZED, np.int8)
    cdef path.LeastSquares data = path.LeastSquares(
        corner(matrix), by_column, address(response), array.shape[0], array.shape[1],
        <const char*> &roles[0])
    coef = np.empty((lams.shape[0], data.d))
    cdef double* out = corner(coef)
    cdef int status
    with nogil:
        status = path.solve_path(data, Penalty(kind, l1_ratio), address(lams), lams.shape[0],
                                 tolerance, &control.runner, out)
    return None if control.check(status) == NOT_FINITE else (coef, status != NOT_CONVERGED)
