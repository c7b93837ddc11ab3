from plsim._core.base.runtime cimport Arena, Buffer, Index, Runner
from plsim._core.model.problem cimport Estimate, Problem
from plsim._core.model.scoring cimport Scoring
from plsim._core.smooth.absorb cimport Effects
from plsim._core.smooth.matrix cimport Matrix, is_worth_sparing
from plsim._core.smooth.smoother cimport Smoother

# The profiled link at one fit. Every vector is in the order of the index.
cdef struct Profile:
    const Problem* problem
    const Runner* runner
    double given_bandwidth
    Smoother smoother
    int* order
    int* spare_order
    double* u
    double* shares          # the sampling weights; NULL if equal
    double* weights         # those times the family's working weights
    double* partial         # the working response, less every term but the link
    double* residual
    double* slope
    double spread           # of u
    double spacing          # between clumps of u
    bint holds_spacing      # see `hold_spacing` in rounds.pyx
    int* support            # the active columns, those of the index first
    Index size
    Index index_size
    double* stretch         # scratch, for each index column
    Buffer scores           # holds the linearised design
    Matrix design           # and this describes it
    Scoring scoring
    Effects effects         # the problem's, with the codes in this order
    int status              # the first failure to absorb them

cdef Profile new_profile(Arena* arena, const Problem* problem, double given_bandwidth,
                         const Runner* runner) noexcept nogil
cdef void locate(Profile* profile, Estimate* fit) noexcept nogil
cdef double bandwidth_at(const Profile* profile, const Estimate* fit, int grid_step) noexcept nogil
cdef bint is_clumped(const Profile* profile, const Estimate* fit) noexcept nogil
cdef double tie_resolution(double bandwidth) noexcept nogil
cdef void smooth_link(Profile* profile, Estimate* fit, double bandwidth) noexcept nogil
cdef void fit_link(Profile* profile, Estimate* fit, double bandwidth) noexcept nogil
cdef void evaluate(Profile* profile, Estimate* fit) noexcept nogil
cdef int remove_effects(const Profile* profile, bint under_link, double* matrix, Index width,
                        double tolerance, double* coef) noexcept nogil


cdef inline bint spares_scores(const Problem* problem) noexcept nogil:
    """Whether the linear columns' scores stay implicit. Absorbing effects would be too dear."""
    return problem.columns.compact.width or (
        is_worth_sparing(problem.n, problem.d - problem.p) and not problem.effects.sets)
