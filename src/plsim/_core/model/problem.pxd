# The standardised problem, the settings and an estimate, as every stage sees them.

from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from plsim._core.base.runtime cimport Arena, Index, doubles, take
from plsim._core.columns.standardize cimport effective_size
from plsim._core.columns.view cimport Columns
from plsim._core.family.family cimport GAUSSIAN, Outcome, family_of, offset_at
from plsim._core.select.criterion cimport EBIC, Dispersion
from plsim._core.smooth.absorb cimport Effects
from plsim._core.solve.descent cimport SCAD, Penalty

cdef struct Problem:
    Index n
    Index p
    Index d                 # p + q
    Columns columns         # [Z, X], each of weighted mean 0 and variance 1
    const double* y         # likewise; for a family that is not linear, its `stand_in`, centred
    const double* weights   # of mean 1; NULL if equal
    const double* scale     # the columns' standard deviations before that
    const char* roles
    double effective_n
    const int* clusters     # codes from zero; NULL if the rows are independent
    double design_effect    # of those on the index, which multiplies its prices
    Outcome outcome         # its arrays are read only if the family is not linear
    double level            # what centring took from the stand-in
    Dispersion dispersion   # as a mean square over all n rows
    Effects effects
    Index free_rows         # n less the effects' degrees of freedom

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
    double mean_square      # the mean deviance
    double refitted_square  # the mean square before any shrinking
    double score
    double lam
    int rounds
    bint settled            # another round would change nothing
    bint converged
    bint saturated
    bint clumped            # the gaps of a discrete index set the bandwidth
    bint pinned             # keep the pivot even if another entry outgrows it
    double excess           # the negative binomial's k
    bint adjusted           # by Firth's rule; then `leverage` is not zero
    double* widest          # one least-squares step on every column, if a round found it
    double widest_square    # and its mean square; else zero
    # What an evaluation finds by iteration, kept as the start of the next. They share one block.
    double* effects         # of each absorbed level
    double* predictor       # of each row, in the data's order, if the family is not linear
    double* leverage        # likewise


cdef inline Problem new_problem(Columns columns, Index p, const double* y, const double* weights,
                                const double* scale, const char* roles) noexcept nogil:
    """A Gaussian problem with independent rows and no fixed effects."""
    cdef Index n = columns.n
    return Problem(
        n, p, columns.d, columns, y, weights, scale, roles, effective_size(weights, n), NULL, 1,
        Outcome(family_of(GAUSSIAN), NULL, NULL, NULL), 0, Dispersion(0, INFINITY),
        Effects(0, 0, 0, NULL), n)


cdef inline void set_outcome(Problem* problem, Outcome outcome, double level) noexcept nogil:
    """Events may cluster, and so vary more than their family says; a single trial cannot."""
    cdef Index i
    cdef bint is_single = outcome.family.has_trials
    for i in range(problem.n if outcome.trials else 0):
        is_single &= outcome.trials[i] == 1
    problem.outcome, problem.level = outcome, level
    problem.dispersion = Dispersion(outcome.family.counts_events, 1 if is_single else INFINITY)


cdef inline void set_effects(Problem* problem, Effects effects) noexcept nogil:
    """Call this after `set_outcome`."""
    problem.effects, problem.free_rows = effects, problem.n - effects.rank
    problem.effective_n *= <double> problem.free_rows / problem.n
    problem.dispersion.least *= <double> problem.free_rows / problem.n


cdef inline double rows_for_index(const Problem* problem) noexcept nogil:
    """The independent rows that would tell as much of the link and of alpha."""
    return problem.effective_n / problem.design_effect


cdef inline const double* index_row(const Problem* problem, Index i) noexcept nogil:
    """Row i of Z, and of X too unless that is compact."""
    return problem.columns.dense + i * problem.columns.ld


cdef inline bint is_linear(const Problem* problem) noexcept nogil:
    return problem.outcome.family.is_linear


cdef inline Settings default_settings() noexcept nogil:
    """The defaults of every interface."""
    return Settings(penalty=Penalty(SCAD, 0.5), criterion=EBIC, lam=-1, bandwidth=0, refit=True)


cdef inline Index state_size(const Problem* problem) noexcept nogil:
    return problem.effects.levels + (0 if is_linear(problem) else 2 * problem.n)


cdef inline void reset_state(Estimate* fit, const Problem* problem) noexcept nogil:
    cdef Index i
    fit.predictor = fit.effects + problem.effects.levels
    fit.leverage = fit.predictor + (0 if is_linear(problem) else problem.n)
    fit.excess, fit.adjusted = 0, False
    memset(fit.effects, 0, state_size(problem) * sizeof(double))
    for i in range(0 if is_linear(problem) else problem.n):
        fit.predictor[i] = problem.level + problem.y[i] + offset_at(&problem.outcome, i)


cdef inline Estimate new_estimate(Arena* arena, const Problem* problem) noexcept nogil:
    """No columns, under a constant link."""
    cdef Estimate fit
    cdef Index d = problem.d
    memset(&fit, 0, sizeof(Estimate))
    fit.coef, fit.active = doubles(arena, 2 * d + state_size(problem)), <char*> take(arena, d, 1)
    fit.pivot, fit.score, fit.converged = -1, INFINITY, True
    if not arena.failed:
        memset(fit.coef, 0, 2 * d * sizeof(double))
        memset(fit.active, 0, d)
        fit.widest, fit.effects = fit.coef + d, fit.coef + 2 * d
        reset_state(&fit, problem)
    return fit


cdef inline void copy_estimate(const Estimate* source, Estimate* target,
                               const Problem* problem) noexcept nogil:
    cdef Estimate own = target[0]
    memcpy(own.coef, source.coef, (2 * problem.d + state_size(problem)) * sizeof(double))
    memcpy(own.active, source.active, problem.d)
    target[0] = source[0]
    target.coef, target.active, target.effects = own.coef, own.active, own.effects
    target.predictor, target.leverage, target.widest = own.predictor, own.leverage, own.widest


cdef inline double model_df(const Estimate* fit) noexcept nogil:
    """The degrees of freedom that the link and the coefficients use together."""
    return fit.link_df + fit.free_size
