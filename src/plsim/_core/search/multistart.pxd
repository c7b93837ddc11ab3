from plsim._core.base.runtime cimport Arena, Index, Runner
from plsim._core.model.problem cimport Estimate, Problem, Settings
from plsim._core.model.workspace cimport Workspace

cdef enum:
    MAX_STARTS = 6      # that are compared at once

cdef struct Starts:
    const Problem* problem
    const Runner* runner
    Runner alone            # what each of several workers runs on
    Workspace* spaces       # one for each worker
    int workers
    Estimate fits[MAX_STARTS]
    int statuses[MAX_STARTS]
    Index count
    int stage

cdef void open_starts(Starts* starts, Arena* arena, const Problem* problem,
                      const Settings* settings, const Runner* runner, int workers) noexcept nogil
cdef void close_starts(Starts* starts) noexcept nogil
cdef Estimate* add_start(Starts* starts, const Estimate* base,
                         const double* direction) noexcept nogil
cdef int keep_best(Starts* starts, Estimate* best) noexcept nogil
