from plsim._core.base.runtime cimport Arena, Index
from plsim._core.select.subset cimport Scorer, Subset
from plsim._core.solve.descent cimport Penalty
from plsim._core.solve.gram cimport Gram
from plsim._core.solve.working_set cimport WorkingSet

cdef enum:
    MAX_STEPS = 100

# Optional record of a whole path; each matrix has MAX_STEPS zeroed rows of d coefficients.
cdef struct PathRecord:
    double lowest       # the path ends at the first level below this
    double tolerance    # of each level, as a share of it
    int steps
    double* lams
    double* scores
    double* shrunken
    double* refitted

cdef struct Selector:
    WorkingSet ws
    Scorer scorer
    Subset best         # the result; coefficients refer to the Gram matrix's scaled columns
    Subset whole        # on every allowed column, once `select_by_score` has that; else empty
    Subset trial
    double lam
    bint saturated      # the support reached its cap
    bint converged

cdef Selector new_selector(Arena* arena, Gram* gram, Penalty penalty) noexcept nogil
cdef void free_selector(Selector* selector) noexcept nogil
cdef int walk_path(Selector* selector, double patience, PathRecord* record) noexcept nogil
cdef int select_by_score(Selector* selector, const char* incumbent, double patience) noexcept nogil
cdef int select_at(Selector* selector, double lam, bint shrunken) noexcept nogil
cdef int select_near(Selector* selector, double lam, const double* coef) noexcept nogil
cdef int fit_all(Selector* selector, Index first, Index last, Subset* subset) noexcept nogil
