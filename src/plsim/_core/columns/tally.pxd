from plsim._core.base.runtime cimport Index
from plsim._core.columns.view cimport Compact

cdef enum:
    LEVELS = 4          # the most values that a tallied run may take
    MOST_TERMS = 12     # for each row and value
    TALLY_WIDTH = 2048  # columns in one call
    TALLY_ROOM = (4 * 256 + TALLY_WIDTH) * MOST_TERMS

cdef const double* tally(const Compact* run, Index n, Index left, Index width, const double* terms,
                         Index count, double* room) noexcept nogil
