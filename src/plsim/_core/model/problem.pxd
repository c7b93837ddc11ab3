# The standardised problem, the settings and an estimate, as every stage sees them.

from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from plsim._core.base.runtime cimport Arena, Index, doubles, take
from plsim._core.columns.standardize cimport effective_size
from plsim._core.select.criterion cimport EBIC
from plsim._core.solve.descent cimport SCAD, Penalty

cdef struct Problem:
    Index n
    Index p
    Index d                 # p + q
    const double* data      # [Z, X], n x d, each column of weighted mean 0 and variance 1
    const double* y         # likewise
    const double* weights   # of mean 1; NULL if equal
    const double* scale     # the columns' standard deviations before that
    const char* roles
    double effective_n
    const int* clusters     # codes from zero; NULL if the rows are independent

cdef struct Settings:
    Penalty penalty
    int criterion
    double lam              # negative: chosen by the criterion
    double bandwidth        # zero: chosen from the data; else in units of Z alpha, |alpha| = 1
    bint refit

cdef struct Estimate:
    double* coef            # alpha, of unit length, then beta
    char* active
    Index pivot             # alpha's largest entry; -1 under a constant link
    Index free_size         # the active columns other than the pivot
    int grid_step           # the place on the bandwidth grid
    double bandwidth
    double link_df          # the trace of the smoother
    double mean_square
    double refitted_square  # the mean square before any shrinking
    double score
    double lam
    int rounds
    bint settled            # another round would change nothing
    bint converged
    bint saturated
    bint pinned             # keep the pivot even if another entry outgrows it


cdef inline Problem new_problem(Index n, Index p, Index d, const double* data, const double* y,
                                const double* weights, const double* scale,
                                const char* roles) noexcept nogil:
    return Problem(n, p, d, data, y, weights, scale, roles, effective_size(weights, n), NULL)


cdef inline Settings default_settings() noexcept nogil:
    """The defaults of every interface."""
    return Settings(penalty=Penalty(SCAD, 0.5), criterion=EBIC, lam=-1, bandwidth=0, refit=True)


cdef inline Estimate new_estimate(Arena* arena, Index d) noexcept nogil:
    """No columns, under a constant link."""
    cdef Estimate fit
    memset(&fit, 0, sizeof(Estimate))
    fit.coef, fit.active = doubles(arena, d), <char*> take(arena, d, 1)
    fit.pivot, fit.score, fit.converged = -1, INFINITY, True
    if not arena.failed:
        memset(fit.coef, 0, d * sizeof(double))
        memset(fit.active, 0, d)
    return fit


cdef inline void copy_estimate(const Estimate* source, Estimate* target, Index d) noexcept nogil:
    cdef double* coef = target.coef
    cdef char* active = target.active
    memcpy(coef, source.coef, d * sizeof(double))
    memcpy(active, source.active, d)
    target[0] = source[0]
    target.coef, target.active = coef, active


cdef inline double model_df(const Estimate* fit) noexcept nogil:
    """The degrees of freedom that the link and the coefficients use together."""
    return fit.link_df + fit.free_size
