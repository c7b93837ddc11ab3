from plsim._core.base.runtime cimport Arena, Index, Runner

# The local line at one target. x is a point's distance from its block's origin.
cdef struct Window:
    int lo              # the points lo <= i < hi have positive weight
    int hi
    double curvature    # 1 / half-width^2
    double mass         # 1 / sum(K)
    double centre       # sum(K x) / sum(K)
    double precision    # 1 / sum(K (x - centre)^2); zero where no slope exists

cdef struct Smoother:
    Index n
    const double* u         # ascending
    const double* weights   # positive, in u's order; NULL if equal
    Index targets
    const double* at        # ascending, within u's range; u itself for the square smoother
    Window* windows
    int* block_ends
    Index blocks
    double trace            # of the square smoother
    double* block_traces
    const Runner* runner    # whose workers share the blocks of a long sweep; may be NULL

cdef Smoother new_smoother(Arena* arena, Index n, const double* u, const double* weights,
                           Index targets, const double* at) noexcept nogil
cdef void set_bandwidth(Smoother* s, double bandwidth, double resolution) noexcept nogil
cdef void reweigh(Smoother* s) noexcept nogil
cdef void smooth(const Smoother* s, const double* v, double* level, double* slope) noexcept nogil
cdef void residualize(const Smoother* s, const double* matrix, const int* rows, Index ld,
                      Index width, double* out, Index ldo) noexcept nogil
cdef int residualize_transposed(const Smoother* s, double* matrix, Index width) noexcept nogil
cdef void diagonal(const Smoother* s, double* out) noexcept nogil
cdef void squared_row_norms(const Smoother* s, double* out) noexcept nogil
cdef void tilts(const Smoother* s, double* out) noexcept nogil
