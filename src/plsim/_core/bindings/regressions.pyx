"""The nodewise regressions of one matrix."""

import numpy as np

cimport plsim._core.nodewise.schedule as schedule
from plsim._core.base.runtime cimport OK, Arena, Index, release
from plsim._core.bindings.arrays cimport address, corner, insist, positions
from plsim._core.bindings.control cimport Control
from plsim._core.bindings.matrix_view cimport MatrixView
from plsim._core.nodewise.projection cimport Projection
from plsim._core.smooth.matrix cimport Matrix, held_matrix


def screen_bytes(Index n, Index d):
    return schedule.screen_bytes(n, d)


cdef check_columns(const int[::1] columns, Index d):
    cdef Index k
    for k in range(columns.shape[0]):
        insist(0 <= columns[k] < d)


cdef class Regressor:
    """For an array or a MatrixView, and the columns that are always fitted.

    The first regressions decide whether a Gram matrix is formed, and later ones use it too.
    """

    cdef object source
    cdef const int[::1] support
    cdef Matrix matrix
    cdef Arena arena
    cdef Projection design
    cdef bint is_projected

    def __init__(self, matrix not None, const int[::1] support not None):
        cdef const double[:, ::1] array = None if isinstance(matrix, MatrixView) else matrix
        self.source, self.support = matrix, support
        self.matrix = (<MatrixView> matrix).matrix if array is None else held_matrix(
            corner(array), array.shape[0], array.shape[1])
        insist(self.matrix.n > 0)
        check_columns(support, self.matrix.d)

    def __dealloc__(self):
        release(&self.arena)

    cdef object room_for(self, Index count, bint is_last):
        """The last residuals may take an array's own memory, if they would fill most of it."""
        cdef Index n = self.matrix.n
        if is_last and isinstance(self.source, np.ndarray) and 2 * count > self.matrix.d:
            return self.source.reshape(-1)[:n * count].reshape(n, count)
        return np.empty((n, count))

    def regress(self, const int[::1] nodes not None, lam, bint refit, bint keep_basis,
                Control control not None, const double[::1] importance=None, bint is_last=True):
        """(residuals, products, converged, faint, leverage, basis); see schedule.pxd.

        `lam` is one level, or one for each node.
        """
        cdef Index n = self.matrix.n, d = self.matrix.d, count = nodes.shape[0]
        cdef Index size = self.support.shape[0]
        insist(count <= d and (importance is None or importance.shape[0] == d))
        check_columns(nodes, d)
        residuals, lams = self.room_for(count, is_last), np.full(count, lam, float)
        products, faint, leverage = np.empty(count), np.empty(count), np.empty(n)
        basis, converged = np.empty((n, size)) if keep_basis else None, np.empty(count, np.bool_)
        cdef unsigned char[::1] flags = converged.view(np.uint8)
        cdef unsigned char* first_flag = NULL
        if count:
            first_flag = &flags[0]
        cdef schedule.Regressions job = schedule.Regressions(
            matrix=self.matrix, support=positions(self.support), support_size=size,
            nodes=positions(nodes), count=count, lams=address(lams), refit=refit,
            residuals=corner(residuals), products=address(products), converged=first_flag,
            leverage=address(leverage), basis=corner(basis), importance=address(importance),
            faint=address(faint))
        cdef int status = OK
        with nogil:
            if not self.is_projected:
                status = schedule.project_for(&job, &self.design, &self.arena, &control.runner)
                self.is_projected = status == OK
            status = status or schedule.regress_projected(&job, &self.design, &control.runner)
        control.check(status)
        return residuals, products, converged, faint, leverage, basis
