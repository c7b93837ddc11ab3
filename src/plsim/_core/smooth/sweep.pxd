from plsim._core.base.runtime cimport Arena, Index

cdef enum:
    NEIGHBOURS = 10     # a window reaches at least to this nearest point

# The local line at one target. x is a point's distance from its block's origin.
cdef struct Window:
    int lo              # the points lo <= i < hi have positive weight
    int hi
    double curvature    # 1 / half-width^2
    double mass         # 1 / sum(K)
    double centre       # sum(K x) / sum(K)
    double precision    # 1 / sum(K (x - centre)^2); zero where no slope exists

cdef struct Sweep:
    Index n
    const double* u         # ascending
    const double* weights   # positive, in u's order; NULL if equal
    Index targets
    const double* at        # ascending, within u's range; u itself for the square smoother
    Window* windows
    int* block_ends
    Index blocks
    double trace            # of the square smoother
    double* runs            # scratch: the moments of each run from the origin of a block

cdef Sweep new_sweep(Arena* arena, Index n, const double* u, const double* weights,
                     Index targets, const double* at) noexcept nogil
cdef void set_bandwidth(Sweep* s, double bandwidth, double resolution) noexcept nogil
cdef void reweigh(Sweep* s) noexcept nogil
cdef void smooth(const Sweep* s, const double* v, double* level, double* slope) noexcept nogil
cdef void diagonal(const Sweep* s, double* out) noexcept nogil
cdef void squared_row_norms(const Sweep* s, const double* squared_weights,
                            double* out) noexcept nogil
cdef void tilts(const Sweep* s, double* out) noexcept nogil


cdef inline double weight_of(const Sweep* s, Index i) noexcept nogil:
    return 1 if s.weights == NULL else s.weights[i]


cdef inline void level_polynomial(const Window* window, double offset, double* c) noexcept nogil:
    """The cubic in x that is a point's share in the fitted level, per unit of weight."""
    cdef double k2 = -window.curvature, k1 = -2 * k2 * offset, k0 = 1 + k2 * offset * offset
    cdef double tilt = (offset - window.centre) * window.precision
    cdef double base = window.mass - tilt * window.centre
    c[0] = k0 * base
    c[1] = k0 * tilt + k1 * base
    c[2] = k1 * tilt + k2 * base
    c[3] = k2 * tilt
