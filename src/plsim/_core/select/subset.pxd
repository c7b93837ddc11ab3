from plsim._core.base.runtime cimport Arena, Buffer, Index
from plsim._core.select.criterion cimport Criterion
from plsim._core.solve.gram cimport Gram

# A least-squares fit on some of a Gram matrix's columns.
cdef struct Subset:
    Index size
    int* columns
    double* coef
    double mean_square
    double score

cdef struct Scorer:
    Gram* gram
    const char* roles
    Criterion criterion
    Index p             # the columns below p belong to the index
    Index pivots        # index columns that count as chosen, whatever their role
    Index cap           # the largest support allowed
    Buffer factor
    Buffer projections
    int* kept

cdef Subset new_subset(Arena* arena, Index d) noexcept nogil
cdef void copy_subset(const Subset* source, Subset* target) noexcept nogil
cdef int refit(Scorer* scorer, Subset* subset) noexcept nogil
cdef int improve(Scorer* scorer, Subset* subset) noexcept nogil
cdef double score_of_larger(const Scorer* scorer, const Subset* subset,
                            double mean_square) noexcept nogil
