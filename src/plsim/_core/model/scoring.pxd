from plsim._core.base.runtime cimport Arena, Index
from plsim._core.model.problem cimport Estimate, Problem

# The rows of a family that is not linear, in the order of the index.
cdef struct Scoring:
    const Problem* problem
    const double* shares    # the sampling weights; may be NULL
    double* y
    double* trials
    double* base            # the predictor without the link
    double* point           # the predictor at which the likelihood is expanded
    double* leverage        # of the coefficients, for Firth's adjustment
    double* tilt            # what a unit of leverage adds to the working response

cdef Scoring new_scoring(Arena* arena, const Problem* problem, const double* shares) noexcept nogil
cdef void gather_rows(Scoring* rows, const Estimate* fit, const int* order) noexcept nogil
cdef void expand(Scoring* rows, double excess, double* weights, double* partial) noexcept nogil
cdef void adjust(const Scoring* rows, const double* own_leverage, double* partial) noexcept nogil
cdef double move_point(Scoring* rows, const double* weights, const double* link) noexcept nogil
cdef double conclude(const Scoring* rows, const double* link, const int* order,
                     Estimate* fit) noexcept nogil
cdef double firth_penalty(const Scoring* rows, const Estimate* fit) noexcept nogil
cdef void root_deviances(const Scoring* rows, const double* partial, double excess,
                         double* errors) noexcept nogil
