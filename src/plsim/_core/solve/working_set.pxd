from plsim._core.base.runtime cimport Arena, Buffer, Index
from plsim._core.solve.descent cimport Penalty, Quadratic
from plsim._core.solve.gram cimport Gram

# A penalised least-squares solution that moves from one penalty level to the next.
cdef struct WorkingSet:
    Gram* gram
    Penalty penalty
    const char* roles
    Quadratic reduced       # the problem on the working set
    Buffer storage
    int* members            # the working set's columns
    char* is_member
    double* gradient        # of every column
    double* keys
    int* candidates
    Index max_sweeps        # at one level
    Index pause_at          # `advance` returns early once the set has this many members
    bint is_paused          # and more want to enter
    # Once columns enter in numbers, whole Gram columns cost more than gradients from the residual.
    bint may_gather         # only for an unscaled Gram matrix whose columns no one else needs
    Index gathered          # how many members have a copy in `copies`; zero until the switch
    Buffer copies           # the residual, then those columns

cdef WorkingSet new_working_set(Arena* arena, Gram* gram, Penalty penalty,
                                Index max_sweeps) noexcept nogil
cdef void free_working_set(WorkingSet* ws) noexcept nogil
cdef int restart(WorkingSet* ws, const char* roles) noexcept nogil
cdef int resume(WorkingSet* ws, const double* coef) noexcept nogil
cdef double entry_level(const WorkingSet* ws) noexcept nogil
cdef int advance(WorkingSet* ws, double lam, double tolerance) noexcept nogil
