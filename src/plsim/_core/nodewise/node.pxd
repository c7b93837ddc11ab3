from libc.stdint cimport int16_t

from plsim._core.base.runtime cimport Arena, Buffer, Index
from plsim._core.nodewise.projection cimport Combination, Projection
from plsim._core.nodewise.screen cimport Screen

# One worker's view of the node in hand. For a node in the support, `restored` is the part of
# every column along the direction that only the node spans.
cdef struct Node:
    const Projection* design
    const Screen* screen        # may be NULL
    bint refit
    const double* importance    # of each column; may be NULL
    Index column
    bint is_selected
    double* direction
    double* restored
    double* shared_limits   # each column's projected squared norm; huge if it cannot enter
    double* own_limits      # the same, for a node in the support
    double square
    double* keys
    int* picks
    float* residual         # these two are for a screen
    int16_t* sums
    Buffer scratch

# One regression's state. Column 0 of the term is the node, with weight 1; then its working set.
cdef struct Progress:
    double lam
    double noise            # the residual mean square, relative to the node's
    double product          # residual . node, once finished; zero if the node is fully explained
    double faint            # see `weigh_faint`
    bint exact              # solved to the full tolerance
    bint converged          # and that tolerance was reached
    bint finished

cdef Node new_node(Arena* arena, const Projection* design, const Screen* screen, bint refit,
                   const double* importance) noexcept nogil
cdef int begin(Node* node, Index column, double lam, Combination* term,
               Progress* progress) noexcept nogil
cdef bint may_check_coarsely(const Node* node, const Combination* term,
                             const Progress* progress) noexcept nogil
cdef int advance(Node* node, Combination* term, Progress* progress, double* gradient,
                 const float* products) noexcept nogil
