from plsim._core.base.runtime cimport Index

cdef enum:
    TAIL_CELLS = 256
    BULK_CELLS = 1536
    TABLE_SIZE = BULK_CELLS + 2 * TAIL_CELLS + 1

# Evenly spaced values of a curve over three runs: the lower tail, the bulk and the upper tail.
cdef struct Table:
    double* edges       # the 4 ends of the runs
    double* levels      # TABLE_SIZE of them

cdef int tabulate(const double* u, const double* v, const double* weights, Index n,
                  double bandwidth, double resolution, Table table) noexcept nogil
cdef double look_up(Table table, double at) noexcept nogil
