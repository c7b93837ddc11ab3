"""Standardising, and the tests of what data can be fitted."""

import numpy as np

cimport plsim._core.columns.standardize as kernels
cimport plsim._core.model.admissible as admissible
from plsim._core.base.runtime cimport NOT_FINITE, Index
from plsim._core.bindings.arrays cimport address, corner, insist
from plsim._core.bindings.control cimport check_memory

MIN_ROWS, MIN_EFFECTIVE_ROWS = admissible.MIN_ROWS, admissible.MIN_EFFECTIVE_ROWS
MIN_INDEX_VALUES = admissible.MIN_INDEX_VALUES
NEGLIGIBLE_WEIGHT = admissible.negligible_weight()


def standardize(double[:, ::1] matrix not None, const double[::1] weights):
    """Standardise in place and return (mean, scale); or None, changing nothing, if not finite."""
    cdef Index n = matrix.shape[0], d = matrix.shape[1]
    insist(n > 0 and (weights is None or weights.shape[0] == n))
    mean, scale = np.empty(d), np.empty(d)
    cdef double* means = address(mean)
    cdef double* scales = address(scale)
    cdef int status
    with nogil:
        status = kernels.standardize(corner(matrix), n, d, address(weights), means, scales)
    return None if check_memory(status) == NOT_FINITE else (mean, scale)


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
