"""The link profiled out at one estimate, with the smoother's operators."""

import numpy as np

from libc.stdlib cimport free

cimport plsim._core.smooth.smoother as smoother
from plsim._core.base.runtime cimport NO_MEMORY, OK, Arena, Buffer, Index, release
from plsim._core.bindings.arrays cimport address, corner, insist
from plsim._core.bindings.control cimport check_absorbed, check_memory
from plsim._core.bindings.lending cimport lend_doubles, lend_ints
from plsim._core.bindings.matrix_view cimport MatrixView, gathered
from plsim._core.bindings.problem_view cimport ProblemView, copy_of
from plsim._core.model.bandwidth cimport (
    HIGHEST_STEP, LOWEST_SCANNED, Validation, bandwidth_score, dependent_rows, new_validation)
from plsim._core.model.design_effect cimport design_effect
from plsim._core.model.problem cimport Estimate, Problem, state_size
from plsim._core.model.profile cimport (
    Profile, bandwidth_at, fit_link, locate, new_profile, remove_effects, smooth_link,
    tie_resolution)
from plsim._core.model.scores cimport held_width, score_matrix, turn_into_scores, working_problem
from plsim._core.model.slope cimport guard_slope
from plsim._core.smooth.holdout cimport Groups, held_out_residuals
from plsim._core.smooth.table cimport TABLE_SIZE, Table, tabulate

WIDEST_STEP = HIGHEST_STEP

# For absorbing scores. A standard error is then right to about this.
cdef double TOLERANCE = 1e-4


cdef class ProfileView:
    """The core's Profile; see model/profile.pxd. Rows are in the order of the index."""

    cdef ProblemView view
    cdef Arena arena
    cdef Profile profile
    cdef Estimate fit
    cdef Index n

    def __init__(self, ProblemView view not None, estimate, bint needs_link=True):
        """Without `needs_link`, only the points that the link is fitted to may be asked for."""
        self.view, self.n = view, view.problem.n
        self.profile = new_profile(&self.arena, &view.problem, 0, NULL)
        self.fit = view.read_estimate(&self.arena, estimate)
        with nogil:
            locate(&self.profile, &self.fit)
            if needs_link or state_size(&view.problem):  # else the points do not depend on it
                fit_link(&self.profile, &self.fit, self.fit.bandwidth)
        check_absorbed(self.profile.status)

    def __dealloc__(self):
        free(self.profile.scores.data)
        release(&self.arena)

    def order(self):
        return lend_ints(self, self.profile.order, self.n)

    def index(self):
        return lend_doubles(self, self.profile.u, self.n)

    def partial_residual(self):
        return lend_doubles(self, self.profile.partial, self.n)

    def residual(self):
        return lend_doubles(self, self.profile.residual, self.n)

    def dispersion_bounds(self):
        """For a sum of squares over its degrees of freedom."""
        cdef const Problem* problem = &self.view.problem
        return problem.dispersion.least * problem.n / problem.free_rows, problem.dispersion.most

    def state(self):
        """The effects, predictor and leverages that belong to this evaluation."""
        return copy_of(self.fit.effects, state_size(&self.view.problem))

    def table(self):
        """(edges, levels) of the link."""
        edges, levels = np.empty(4), np.empty(TABLE_SIZE)
        cdef double bandwidth = self.fit.bandwidth
        check_memory(tabulate(
            self.profile.u, self.profile.partial, self.profile.weights, self.n, bandwidth,
            tie_resolution(bandwidth), Table(address(edges), address(levels))))
        return edges, levels

    def weights(self):
        """The sampling weights times the family's, or None if all are one."""
        return lend_doubles(self, self.profile.weights, self.n) if self.profile.weights else None

    def held_out_residual(self):
        """Each row's residual from a link that is fitted without it and the rows it depends on."""
        out = np.empty(self.n)
        cdef double* values = address(out)
        cdef Arena arena = Arena(NULL, False)
        cdef Groups groups = dependent_rows(&arena, &self.profile)
        if not arena.failed:
            held_out_residuals(&self.profile.smoother, &groups, self.profile.residual, values)
        release(&arena)
        check_memory(NO_MEMORY if arena.failed else OK)
        return out

    def design_effect(self):
        """See model/design_effect.pyx."""
        cdef Arena arena = Arena(NULL, False)
        cdef Groups groups = dependent_rows(&arena, &self.profile)
        cdef double found = design_effect(&arena, &self.profile, &groups)
        release(&arena)
        check_memory(NO_MEMORY if arena.failed else OK)
        return found

    def slope(self):
        return lend_doubles(self, self.profile.slope, self.n)

    def guarded_slope(self, const double[:, ::1] smoothed not None, const double[::1] levels):
        """See model/slope.pyx. `smoothed` is a result of `smoothed_columns`."""
        insist(smoothed.shape[0] == self.n and smoothed.shape[1] >= self.view.problem.p)
        insist(levels is None or levels.shape[0] == self.n)
        out = np.empty(self.n)
        cdef double* values = address(out)
        cdef int status
        with nogil:
            status = guard_slope(&self.profile, &self.fit, corner(smoothed), smoothed.shape[1],
                                 address(levels), values)
        check_memory(status)
        return out

    def diagonal(self):
        out = np.empty(self.n)
        smoother.diagonal(&self.profile.smoother, address(out))
        return out

    def squared_row_norms(self):
        out = np.empty(self.n)
        smoother.squared_row_norms(&self.profile.smoother, address(out))
        return out

    def smoothed_columns(self, bint only_index=False):
        """(I - S) [Z, X]. Of a large one, only the index's columns; see `implicit_scores`."""
        cdef const Problem* problem = &self.view.problem
        cdef Index width = problem.p if only_index else held_width(problem)
        out = np.empty((self.n, width))
        cdef double* values = corner(out)
        cdef int status
        with nogil:
            status = smoother.residualize(
                &self.profile.smoother, problem.columns.dense, self.profile.order,
                problem.columns.ld, width, values, width)
        check_memory(status)
        return out

    def turn_into_scores(self, double[:, ::1] smoothed not None, const double[::1] slope not None):
        """In place, from `smoothed_columns` to the efficient score W under this slope."""
        cdef Index p = self.view.problem.p
        insist(smoothed.shape[0] == slope.shape[0] == self.n and smoothed.shape[1] >= p)
        cdef Profile profile = self.profile
        profile.slope = address(slope)
        cdef int status
        with nogil:
            status = turn_into_scores(&profile, smoothed.shape[1], p, TOLERANCE, corner(smoothed))
        check_absorbed(status)

    def implicit_scores(self, const double[:, ::1] held not None, const double[::1] weights,
                        const double[::1] squares):
        """W as a whole, given the columns that are formed. Further ones come after all of W."""
        cdef MatrixView view = MatrixView()
        view.matrix, view.owners = score_matrix(&self.profile, corner(held)), (
            self, held, weights, squares)
        view.matrix.d = held.shape[1] + view.matrix.width
        insist(held.shape[0] == self.n and held.shape[1] >= view.matrix.first)
        insist(weights is None or weights.shape[0] == self.n)
        insist(squares is None or squares.shape[0] == view.matrix.d)
        view.matrix.weights, view.matrix.squares = address(weights), address(squares)
        return view

    def working_problem(self, bint hold_pivot):
        """The design and the response of the least-squares problem that selection solves."""
        response = np.empty(self.n)
        cdef double* values = address(response)
        cdef int status
        with nogil:
            status = working_problem(&self.profile, &self.fit, hold_pivot, values)
        check_absorbed(status)
        design = gathered(&self.profile.design, np.arange(self.view.problem.d, dtype=np.intc))
        free(self.profile.scores.data)
        self.profile.scores = Buffer(NULL, 0)
        return design, response

    def residualize(self, const double[:, ::1] matrix not None):
        """(I - S) matrix."""
        cdef Index width = matrix.shape[1]
        insist(matrix.shape[0] == self.n)
        out = np.empty((self.n, width))
        cdef double* values = corner(out)
        cdef int status
        with nogil:
            status = smoother.residualize(
                &self.profile.smoother, corner(matrix), NULL, width, width, values, width)
        check_memory(status)
        return out

    def absorb(self, double[:, ::1] matrix not None, bint under_link):
        """Take any effects out of the matrix: beside the link, if that has been taken out."""
        cdef int status
        insist(matrix.shape[0] == self.n)
        with nogil:
            status = remove_effects(&self.profile, under_link and self.profile.index_size > 0,
                                    corner(matrix), matrix.shape[1], TOLERANCE, NULL)
        check_absorbed(status)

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
        cdef Validation validation = new_validation(&self.arena, &self.profile, &self.fit)
        check_memory(NO_MEMORY if self.arena.failed else OK)
        rows = []
        for step in range(min(LOWEST_SCANNED, self.fit.grid_step - 1), HIGHEST_STEP + 1):
            smooth_link(&self.profile, &self.fit, bandwidth_at(&self.profile, &self.fit, step))
            score = bandwidth_score(&self.profile, &self.fit, &validation)
            rows.append((self.fit.bandwidth, score))
        smooth_link(&self.profile, &self.fit, bandwidth)
        return np.array(rows).T
