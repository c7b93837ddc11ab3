from plsim._core.base.runtime cimport Index, Runner
from plsim._core.smooth.smoother cimport Smoother

# Sets of fixed effects. The levels of all sets are numbered together.
cdef struct Effects:
    Index sets          # zero if there are none
    Index levels
    Index rank          # the degrees of freedom that they take, beyond the intercept
    const int* codes    # n x sets

cdef struct Absorber:
    Effects effects     # with its codes in the order of the rows below
    Index n
    const double* weights       # may be NULL
    const Smoother* smoother    # NULL under a constant link
    const Runner* runner        # may be NULL

cdef int absorb(const Absorber* job, double* matrix, Index width, double tolerance,
                double* coef) noexcept nogil


cdef inline double effect_at(const Effects* effects, const double* coef, Index i) noexcept nogil:
    cdef Index k
    cdef double total = 0
    for k in range(effects.sets):
        total += coef[effects.codes[i * effects.sets + k]]
    return total
