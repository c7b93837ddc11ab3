from plsim._core.base.runtime cimport Index

cdef extern from "plsim.h":
    enum:
        GAUSSIAN "PLSIM_GAUSSIAN"
        BINOMIAL "PLSIM_BINOMIAL"
        POISSON "PLSIM_POISSON"
        NEGATIVE_BINOMIAL "PLSIM_NEGATIVE_BINOMIAL"
        GAMMA "PLSIM_GAMMA"

# One trial's log-likelihood near a value of the predictor.
cdef struct Local:
    double weight       # Fisher's information
    double residual     # the score over that
    double tilt         # half the derivative of log(weight), which Firth's adjustment needs

# `excess` is k in the variance mu + k mu^2 of a count. A binomial y is a share of its trials.
cdef struct Family:
    Local (*expand)(double y, double predictor, double excess) noexcept nogil
    double (*deviance)(double y, double predictor, double excess) noexcept nogil
    double (*mean)(double predictor) noexcept nogil
    double (*link)(double mean) noexcept nogil
    double (*soften)(double y, double trials, double mean) noexcept nogil
    bint (*allows)(double response, double trials) noexcept nogil
    bint is_linear      # the deviance is a sum of squares, so one step minimises it
    bint counts_events  # the variance is at least that of independent events
    bint has_trials
    bint has_excess

# The response as the user gave it. `offset` and `trials` may be NULL.
cdef struct Outcome:
    Family family
    const double* response
    const double* offset
    const double* trials

cdef Family family_of(int kind) noexcept nogil
cdef Index first_outside(const Outcome* outcome, Index n) noexcept nogil
cdef double events_per_unit(const Outcome* outcome, Index n) noexcept nogil
cdef void stand_in(const Outcome* outcome, const double* weights, Index n,
                   double* out) noexcept nogil


cdef inline double trials_at(const Outcome* outcome, Index i) noexcept nogil:
    return outcome.trials[i] if outcome.trials else 1


cdef inline double offset_at(const Outcome* outcome, Index i) noexcept nogil:
    return outcome.offset[i] if outcome.offset else 0
