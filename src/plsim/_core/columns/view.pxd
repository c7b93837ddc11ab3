from plsim._core.base.runtime cimport Index

cdef enum:  # how a compact run is stored
    INT8, UINT8, INT16, FLOAT32, FLOAT64, SPARSE

# A run of columns that stay as the user stored them, and are standardised as they are read.
cdef struct Compact:
    Index first
    Index width             # zero if there is none
    int kind
    Index stored_rows
    const char* values
    Index row_step          # in bytes
    Index column_step
    const Index* starts     # if sparse: where each column begins in `values` and `rows`
    const int* rows
    const int* picks        # the stored row of each row; NULL if they are the same
    const int* places       # the inverse of that, with -1 for a row that is left out
    const double* mean
    const double* factor    # 1 / the standard deviation; zero for a constant column
    int lowest              # if the run can be tallied: its values are this and the next few
    int levels              # and else zero

# The standardised columns [Z, X]. The index columns are always dense, and come first.
cdef struct Columns:
    Index n
    Index d
    const double* dense     # the columns outside the compact run, row by row
    Index ld
    Compact compact

cdef Columns dense_columns(const double* matrix, Index n, Index d) noexcept nogil
cdef void read_block(const Columns* columns, Index top, Index rows, Index left, Index width,
                     double* out, Index ld) noexcept nogil
cdef void gather_dense(const Columns* columns, const int* rows, Index height, const int* wanted,
                       Index count, double* out, Index ld) noexcept nogil
cdef void gather_columns(const Columns* columns, const int* wanted, Index count, double* out,
                         Index ld) noexcept nogil
cdef void add_columns(const Columns* columns, const int* wanted, Index count, const double* coef,
                      double sign, double* spare, double* out) noexcept nogil


cdef inline Index strip_width(Index n) noexcept nogil:
    """How many columns to work on together: enough for vectors, few enough for the cache."""
    return 32 * max(1, min(8, 3000 // n))


cdef inline const char* start_of_row(const Compact* run, Index i, Index left) noexcept nogil:
    return run.values + (run.picks[i] if run.picks else i) * run.row_step + left * run.column_step


cdef inline Index row_of_entry(const Compact* run, Index entry) noexcept nogil:
    """Of a sparse run's entry; -1 if its row is left out."""
    return run.places[run.rows[entry]] if run.places else run.rows[entry]


cdef inline bint are_consecutive(const int* columns, Index count) noexcept nogil:
    cdef Index k
    for k in range(1, count):
        if columns[k] != columns[0] + k:
            return False
    return True
