"""The link profiled out at one estimate, with the smoother's operators."""

import numpy as np

from libc.string cimport memcpy

cimport plsim._core.smooth.smoother as smoother
from plsim._core.base.runtime cimport Arena, Index, release
from plsim._core.bindings.arrays cimport address, corner, insist, positions
from plsim._core.bindings.control cimport check_memory
from plsim._core.bindings.problem_view cimport ProblemView, copy_of
from plsim._core.model.bandwidth cimport HIGHEST_STEP, LOWEST_SCANNED, bandwidth_score
from plsim._core.model.problem cimport Estimate, Problem
from plsim._core.model.profile cimport (
    Profile, bandwidth_at, fit_link, linearize, locate, new_profile, working_problem)


cdef class ProfileView:
    """The core's Profile; see model/profile.pxd. Rows are in the order of the index.

    The slope comes from a bandwidth that is `slope_factor` times wider than the level's.
    """

    cdef ProblemView view
    cdef Arena arena
    cdef Profile profile
    cdef Estimate fit
    cdef Index n

    def __init__(self, ProblemView view not None, estimate, double slope_factor=1):
        self.view, self.n = view, view.problem.n
        self.profile = new_profile(&self.arena, &view.problem, 0, NULL)
        self.fit = view.read_estimate(&self.arena, estimate)
        cdef double bandwidth = self.fit.bandwidth
        cdef double[::1] slope = np.empty(self.n if slope_factor != 1 else 0)
        with nogil:
            locate(&self.profile, &self.fit)
            if slope_factor != 1:
                fit_link(&self.profile, &self.fit, slope_factor * bandwidth)
                memcpy(address(slope), self.profile.slope, self.n * sizeof(double))
            fit_link(&self.profile, &self.fit, bandwidth)
            if slope_factor != 1:
                memcpy(self.profile.slope, address(slope), self.n * sizeof(double))

    def __dealloc__(self):
        release(&self.arena)

    def order(self):
        out = np.empty(self.n, np.intc)
        memcpy(positions(out), self.profile.order, self.n * sizeof(int))
        return out

    def index(self):
        return copy_of(self.profile.u, self.n)

    def partial_residual(self):
        return copy_of(self.profile.partial, self.n)

    def residual(self):
        return copy_of(self.profile.residual, self.n)

    def slope(self):
        return copy_of(self.profile.slope, self.n)

    def diagonal(self):
        out = np.empty(self.n)
        smoother.diagonal(&self.profile.smoother, address(out))
        return out

    def squared_row_norms(self):
        out = np.empty(self.n)
        smoother.squared_row_norms(&self.profile.smoother, address(out))
        return out

    def scores(self):
        """The efficient score W, with rows multiplied by the square roots of the weights."""
        cdef const Problem* problem = &self.view.problem
        out = np.empty((self.n, problem.d))
        cdef double* values = corner(out)
        with nogil:
            linearize(&self.profile, problem.data, self.profile.order, problem.d, problem.p, values)
        return out

    def working_problem(self):
        """The design and the response of the least-squares problem that selection solves."""
        design, response = np.empty((self.n, self.view.problem.d)), np.empty(self.n)
        cdef double* columns = corner(design)
        cdef double* values = address(response)
        with nogil:
            working_problem(&self.profile, &self.fit, columns, values)
        return design, response

    def residualize(self, const double[:, ::1] matrix not None):
        """(I - S) matrix."""
        cdef Index width = matrix.shape[1]
        insist(matrix.shape[0] == self.n)
        out = np.empty((self.n, width))
        cdef double* values = corner(out)
        with nogil:
            smoother.residualize(&self.profile.smoother, corner(matrix), NULL, width, width, values)
        return out

    def residualize_transposed(self, double[:, ::1] matrix not None):
        """Replace the matrix by (I - S)' matrix."""
        cdef int status
        insist(matrix.shape[0] == self.n)
        with nogil:
            status = smoother.residualize_transposed(
                &self.profile.smoother, corner(matrix), matrix.shape[1])
        check_memory(status)

    def bandwidth_curve(self):
        """(bandwidths, scores) on the grid. A link that is too rich for the rows scores inf."""
        cdef double bandwidth = self.fit.bandwidth
        cdef int step
        rows = []
        for step in range(min(LOWEST_SCANNED, self.fit.grid_step - 1), HIGHEST_STEP + 1):
            fit_link(&self.profile, &self.fit, bandwidth_at(&self.profile, &self.fit, step))
            rows.append((self.fit.bandwidth, bandwidth_score(&self.profile, &self.fit)))
        fit_link(&self.profile, &self.fit, bandwidth)
        return np.array(rows).T
