"""Piecewise cubics at many points. Piece k starts at knot k - 1, and piece 0 ends at knot 0."""

import numpy as np

from plsim._core.base.runtime cimport Index
from plsim._core.bindings.arrays cimport address, insist


cdef inline Index locate(const double* knots, Index count, double at, double* step) noexcept nogil:
    """The piece, and the distance from its knot. The bisection has no branch to mispredict."""
    cdef Index piece = 0, half
    while count > 1:
        half = count // 2
        piece, count = piece + half * (knots[piece + half - 1] <= at), count - half
    piece += knots[piece] <= at
    step[0] = at - knots[piece - (piece > 0)]
    return piece


def piece_values(const double[::1] knots not None, const double[:, :, ::1] pieces not None,
                 const double[:] at not None):
    """A column for each curve; `pieces` is indexed by power, piece and curve."""
    insist(pieces.shape[0] == 4 and pieces.shape[1] == knots.shape[0] + 1 > 1)
    out = np.empty((at.shape[0], pieces.shape[2]))
    cdef double[:, ::1] values = out
    cdef Index i, j, k
    cdef double t
    with nogil:
        for i in range(at.shape[0]):
            k = locate(address(knots), knots.shape[0], at[i], &t)
            for j in range(pieces.shape[2]):
                values[i, j] = pieces[0, k, j] + t * (
                    pieces[1, k, j] + t * (pieces[2, k, j] + t * pieces[3, k, j]))
    return out


def piece_curve(const double[::1] knots not None, const double[:, ::1] pieces not None,
                const double[:] at not None):
    """(level, slope) of one curve."""
    insist(pieces.shape[0] == 4 and pieces.shape[1] == knots.shape[0] + 1 > 1)
    level, slope = np.empty(at.shape[0]), np.empty(at.shape[0])
    cdef double[::1] levels = level, slopes = slope
    cdef Index i, k
    cdef double t
    with nogil:
        for i in range(at.shape[0]):
            k = locate(address(knots), knots.shape[0], at[i], &t)
            levels[i] = pieces[0, k] + t * (pieces[1, k] + t * (pieces[2, k] + t * pieces[3, k]))
            slopes[i] = pieces[1, k] + t * (2 * pieces[2, k] + 3 * t * pieces[3, k])
    return level, slope


def piece_moments(const double[::1] knots not None, const double[:] at not None,
                  const double[:] weights not None):
    """The weighted sums of each power of the distance from the knot, by power and piece."""
    insist(knots.shape[0] > 0 and at.shape[0] == weights.shape[0])
    out = np.zeros((4, knots.shape[0] + 1))
    cdef double[:, ::1] sums = out
    cdef Index i, k, power
    cdef double t, term
    with nogil:
        for i in range(at.shape[0]):
            k, term = locate(address(knots), knots.shape[0], at[i], &t), weights[i]
            for power in range(4):
                sums[power, k] += term
                term *= t
    return out
