"""Coefficients between standardised and original units."""

from libc.math cimport fabs, hypot


cdef double index_length(const Problem* problem, const double* coef) noexcept nogil:
    """The length in original units of a standardised alpha."""
    cdef Index j
    cdef double length = 0
    for j in range(problem.p):
        if coef[j] != 0:
            length = hypot(length, coef[j] / problem.scale[j])
    return length


cdef void orient(double* alpha, Index p, Index anchor) noexcept nogil:
    """Make the anchor's entry positive or, if it is zero or -1, the first non-zero entry."""
    cdef Index j
    if anchor < 0 or alpha[anchor] == 0:
        anchor = 0
        while anchor < p and alpha[anchor] == 0:
            anchor += 1
    if anchor < p and alpha[anchor] < 0:
        for j in range(p):
            alpha[j] = 0.0 - alpha[j]


cdef void to_original(const Problem* problem, const double* coef, double y_scale, double* alpha,
                      double* beta) noexcept nogil:
    cdef Index j
    cdef double length = index_length(problem, coef)
    for j in range(problem.p):
        alpha[j] = coef[j] / problem.scale[j] / length if coef[j] != 0 else 0
    for j in range(problem.p, problem.d):
        beta[j - problem.p] = coef[j] * (y_scale / problem.scale[j]) if coef[j] != 0 else 0


cdef void to_standardized(const Problem* problem, const double* alpha, double* coef) noexcept nogil:
    """A direction in original units, as a standardised one whose largest entry is one."""
    cdef Index j
    cdef double largest = 0
    for j in range(problem.p):
        coef[j] = alpha[j] * problem.scale[j]
        largest = max(largest, fabs(coef[j]))
    for j in range(problem.p if largest > 0 else 0):
        coef[j] /= largest
