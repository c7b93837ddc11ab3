"""A Cython extension that calls plsim's core without linking to it, and without the GIL."""

import numpy as np

cimport plsim.cython_api as core


cdef check(int status):
    if status != core.PLSIM_OK:
        raise ValueError(core.status_message(status).decode())


def smooth(const double[::1] u, const double[::1] v, double bandwidth):
    """The local-linear level and slope at u."""
    cdef Py_ssize_t n = u.shape[0]
    cdef double[:, ::1] out = np.empty((2, n))
    cdef int status = core.PLSIM_BAD_SIZE
    if v.shape[0] == n:
        with nogil:
            status = core.local_linear(n, &u[0], &v[0], NULL, bandwidth, n, NULL,
                                       &out[0, 0], &out[1, 0])
    check(status)
    return np.asarray(out)


def lasso_path(const double[:, ::1] X, const double[::1] y, const double[::1] lams):
    """One row of coefficients for each of the descending levels."""
    cdef double[:, ::1] coef = np.empty((lams.shape[0], X.shape[1]))
    cdef core.plsim_options options
    cdef int status = core.PLSIM_BAD_SIZE
    core.default_options(&options)
    options.penalty = core.PLSIM_LASSO
    if y.shape[0] == X.shape[0]:
        with nogil:
            status = core.penalized_path(X.shape[0], X.shape[1], &X[0, 0], &y[0], lams.shape[0],
                                         &lams[0], &options, &coef[0, 0])
    check(status)
    return np.asarray(coef)


def nodewise_residuals(const double[:, ::1] X, double lam):
    """What is left of each column after its sparse regression on the others."""
    cdef Py_ssize_t n = X.shape[0], d = X.shape[1]
    cdef double[:, ::1] residuals = np.empty((n, d))
    cdef double[::1] products = np.empty(d)
    cdef int status
    with nogil:
        status = core.nodewise_lasso(n, d, &X[0, 0], d, NULL, lam, NULL, &residuals[0, 0],
                                     &products[0])
    check(status)
    return np.asarray(residuals)


def fit_with_tuning(const double[::1] y, const double[:, ::1] Z, const double[:, ::1] X):
    """alpha and beta, and the penalty level and bandwidth that were chosen."""
    cdef Py_ssize_t n = y.shape[0], p = Z.shape[1], q = X.shape[1]
    cdef double[::1] alpha = np.empty(p), beta = np.empty(q)
    cdef core.plsim_fit_info info
    cdef int status = core.PLSIM_BAD_SIZE
    if Z.shape[0] == X.shape[0] == n:
        with nogil:
            status = core.fit(n, p, q, &y[0], &Z[0, 0], &X[0, 0], NULL, NULL, &alpha[0], &beta[0],
                              NULL, &info)
    check(status)
    return np.asarray(alpha), np.asarray(beta), info.lam, info.bandwidth


def fit(y, Z, X):
    """alpha and beta alone."""
    return fit_with_tuning(y, Z, X)[:2]
