from plsim._core.base.runtime cimport Index, Runner
from plsim._core.model.problem cimport Estimate, Problem
from plsim._core.model.profile cimport Profile

cdef enum:
    AXES = 8
    MAX_DIRECTIONS = AXES * AXES + AXES + 8

# Candidate index directions, each a row of p numbers.
cdef struct Directions:
    double* rows        # room for MAX_DIRECTIONS
    Index count

cdef int first_directions(const Problem* problem, const Estimate* linear, const Runner* runner,
                          Directions* out) noexcept nogil
cdef int further_directions(const Problem* problem, const Estimate* linear, const double* leader,
                            const Runner* runner, Directions* out) noexcept nogil
cdef int leaves_a_bend(const Profile* profile, bint* found) noexcept nogil
