# The information criteria that compare supports, rounds and starts.

from libc.math cimport INFINITY, log

from plsim._core.base.runtime cimport Index

cdef extern from "plsim.h":
    enum:
        EBIC "PLSIM_EBIC"
        BIC "PLSIM_BIC"
        AIC "PLSIM_AIC"

# The range in which the noise's variance, or a family's dispersion, is estimated.
cdef struct Dispersion:
    double least
    double most

cdef struct Criterion:
    int kind
    Dispersion dispersion
    double n            # effective sample size
    Index p             # penalised columns of the index, and of the linear part
    Index q
    double design_effect    # an index column counts as this many


cdef inline double dispersion_of(Dispersion bounds, double mean_square) noexcept nogil:
    return min(max(mean_square, bounds.least), bounds.most)


cdef inline double misfit(Dispersion bounds, double mean_square) noexcept nogil:
    """-2 / n times the quasi-likelihood at the best dispersion; if unbounded, log(mean square)."""
    cdef double dispersion = dispersion_of(bounds, mean_square)
    return log(dispersion) + (mean_square - dispersion) / dispersion


cdef inline double log_choose(Index pool, Index chosen) noexcept nogil:
    """Held constant past half of the pool, so that it never rewards a larger model."""
    cdef double total = 0, product = 1
    cdef Index k
    for k in range(min(chosen, pool // 2)):
        product *= (pool - k) / (k + 1.0)
        if product > 1e200:
            total, product = total + log(product), 1
    return total + log(product)


cdef inline double score(const Criterion* criterion, double mean_square, double parameters,
                         Index in_index, Index in_linear) noexcept nogil:
    cdef double n = criterion.n, price = 2 if criterion.kind == AIC else log(n)
    parameters += (criterion.design_effect - 1) * in_index
    if parameters >= n - 1:
        return INFINITY
    cdef double total = n * misfit(criterion.dispersion, mean_square)
    total += price * parameters * n / (n - parameters - 1)
    if criterion.kind == EBIC:
        total += 2 * (criterion.design_effect * log_choose(criterion.p, in_index)
                      + log_choose(criterion.q, in_linear))
    return total
