from plsim._core.base.runtime cimport Index

cdef extern from "plsim.h":
    enum:
        LASSO "PLSIM_LASSO"
        SCAD "PLSIM_SCAD"
        MCP "PLSIM_MCP"
        ELASTIC_NET "PLSIM_ELASTIC_NET"

cdef struct Penalty:
    int kind
    double l1_ratio     # read for the elastic net only

# Minimise b'G b / 2 - c'b + sum_j penalty(|b_j|), leaving the first `unpenalized` entries free.
cdef struct Quadratic:
    Index size
    Index unpenalized
    const double* gram
    Index ld
    double* coef
    double* gradient    # c - G coef, kept up to date
    double* scratch     # SCRATCH_VECTORS * size numbers

cdef enum:
    HISTORY = 5
    SCRATCH_VECTORS = 2 * (HISTORY + 2)

cdef double total_cost(const Quadratic* q, Penalty penalty, double lam) noexcept nogil
cdef bint descend(Quadratic* q, Penalty penalty, double lam, double tolerance,
                  Index max_sweeps) noexcept nogil


cdef inline double threshold(Penalty penalty, double lam) noexcept nogil:
    """The largest gradient at which a zero coefficient is stationary."""
    return lam * penalty.l1_ratio if penalty.kind == ELASTIC_NET else lam
