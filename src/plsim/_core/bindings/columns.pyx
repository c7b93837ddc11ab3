"""Columns: standardising them, reading them, and the tests of what data can be fitted."""

import numpy as np

cimport plsim._core.columns.products as products
cimport plsim._core.columns.standardize as kernels
cimport plsim._core.columns.view as view
cimport plsim._core.model.admissible as admissible
cimport plsim._core.smooth.matrix as matrices
from plsim._core.base.runtime cimport NOT_FINITE, Index
from plsim._core.bindings.arrays cimport address, corner, insist, positions
from plsim._core.bindings.control cimport check_memory
from plsim._core.columns.compact cimport measure_compact
from plsim._core.columns.standardize cimport Shape
from plsim._core.columns.tally cimport LEVELS

MIN_ROWS, MIN_EFFECTIVE_ROWS = admissible.MIN_ROWS, admissible.MIN_EFFECTIVE_ROWS
MIN_INDEX_VALUES = admissible.MIN_INDEX_VALUES
NEGLIGIBLE_WEIGHT = admissible.negligible_weight()
TALLIED_LEVELS = LEVELS
COMPACT_TYPES = {
    np.dtype(name): kind for name, kind in [
        ("bool", view.UINT8), ("int8", view.INT8), ("uint8", view.UINT8), ("int16", view.INT16),
        ("float32", view.FLOAT32), ("float64", view.FLOAT64)]}


cdef const char* start_of(array) except? NULL:
    return <const char*> <size_t> array.ctypes.data


cdef Columns read_columns(const double[:, ::1] dense, compact) except *:
    """The result points into the arrays. `compact` is None, or has the fields of Compact."""
    cdef Columns columns = view.dense_columns(corner(dense), dense.shape[0], dense.shape[1])
    if compact is None:
        return columns
    cdef view.Compact* run = &columns.compact
    values, mean, factor = compact.values, compact.mean, compact.factor
    run.first, run.stored_rows, run.width = compact.first, values.shape[0], values.shape[1]
    insist(run.stored_rows == columns.n and 0 <= run.first <= columns.ld)
    insist(run.width == len(mean) == len(factor))
    columns.d, run.mean, run.factor = columns.ld + run.width, address(mean), address(factor)
    if isinstance(values, np.ndarray):
        insist(values.flags.aligned)
        run.kind, run.values = COMPACT_TYPES[values.dtype], start_of(values)
        run.row_step, run.column_step = values.strides
        run.lowest, run.levels = compact.lowest, compact.levels
        insist(run.levels == 0 or 0 < run.levels <= LEVELS and run.column_step == 1)
    else:
        starts, rows = compact.starts, compact.rows
        insist(starts.dtype == np.intp and starts.flags.aligned and len(starts) == run.width + 1)
        insist(starts[run.width] == len(rows) == len(values.data))
        run.kind, run.values = view.SPARSE, <const char*> address(values.data)
        run.starts, run.rows = <const Index*> start_of(starts), positions(rows)
    return columns


def is_worth_sparing(Index n, Index d):
    """Whether so many columns are better left as they are stored."""
    return matrices.is_worth_sparing(n, d)


def standardize(double[:, ::1] matrix not None, const double[::1] weights, compact=None):
    """Standardise in place and return (mean, scale, shapes); or None if not all is finite.

    Given a compact run, measure that instead. `shapes` has the rows low, high and distance.
    """
    cdef Columns columns = read_columns(matrix, compact)
    cdef Index n = columns.n, d = columns.d if compact is None else columns.compact.width
    insist(n > 0 and (weights is None or weights.shape[0] == n))
    mean, scale, shapes = np.empty(d), np.empty(d), np.empty((d, 3))
    cdef double* means = address(mean)
    cdef double* scales = address(scale)
    cdef Shape* found = <Shape*> corner(shapes)
    cdef int status = 0
    with nogil:
        if columns.compact.width:
            status = measure_compact(&columns, address(weights), means, scales, found)
        elif d:
            status = kernels.standardize(
                corner(matrix), n, d, address(weights), means, scales, found)
    return None if check_memory(status) == NOT_FINITE else (mean, scale, shapes.T)


def gather_columns(const double[:, ::1] dense not None, compact, const int[::1] wanted not None,
                   const int[::1] rows):
    cdef Columns columns = read_columns(dense, compact)
    cdef Index count = wanted.shape[0], k
    cdef bint picks_rows = rows is not None and compact is None
    for k in range(count):
        insist(0 <= wanted[k] < columns.d)
    for k in range(rows.shape[0] if picks_rows else 0):
        insist(0 <= rows[k] < columns.n)
    out = np.empty((rows.shape[0] if picks_rows else columns.n, count))
    cdef double* values = corner(out)
    with nogil:
        if picks_rows:
            view.gather_dense(
                &columns, positions(rows), rows.shape[0], positions(wanted), count, values, count)
        else:
            view.gather_columns(&columns, positions(wanted), count, values, count)
    return out if picks_rows or rows is None else out[np.asarray(rows)]


def multiply_columns(const double[:, ::1] dense not None, compact,
                     const double[:, ::1] vectors not None):
    """vectors @ the columns."""
    cdef Columns columns = read_columns(dense, compact)
    insist(vectors.shape[1] == columns.n)
    out = np.empty((vectors.shape[0], columns.d))
    cdef double* values = corner(out)
    cdef int status = 0
    if vectors.shape[0]:
        with nogil:
            status = products.multiply_columns(
                &columns, corner(vectors), vectors.shape[0], values, NULL)
    check_memory(status)
    return out


def normalize_weights(double[::1] weights not None):
    """Scale positive weights in place, to a mean of one."""
    kernels.normalize_weights(address(weights), weights.shape[0])


def effective_size(const double[::1] weights, Index n):
    """Kish's effective size of n rows, whose weights have mean one or are None."""
    insist(weights is None or weights.shape[0] == n)
    return kernels.effective_size(address(weights), n)


def count_index_values(const double[:, ::1] data not None, Index p):
    """The number of different rows in the first p columns, counted up to MIN_INDEX_VALUES."""
    insist(0 < p <= data.shape[1])
    return admissible.count_index_values(corner(data), data.shape[0], data.shape[1], p)
