from plsim._core.base.runtime cimport Arena, Runner
from plsim._core.model.problem cimport Estimate, Problem, Settings
from plsim._core.model.profile cimport Profile
from plsim._core.select.selector cimport Selector
from plsim._core.solve.gram cimport Gram

# One thread's scratch memory. It points into itself, so it is set up in place.
cdef struct Workspace:
    const Settings* settings
    Profile profile
    Gram gram
    Selector selector
    Estimate candidate
    char* roles
    double* response
    double* last_step
    double* squares
    const Estimate* evaluated    # the fit that the profile describes, if known

cdef void open_workspace(Workspace* w, Arena* arena, const Problem* problem,
                         const Settings* settings, const Runner* runner) noexcept nogil
cdef void close_workspace(Workspace* w) noexcept nogil
cdef void visit(Workspace* w, Estimate* fit) noexcept nogil
cdef void rate(Workspace* w, Estimate* fit) noexcept nogil
cdef double score_at(Workspace* w, const Estimate* fit, double bandwidth) noexcept nogil
cdef int pose_linear(Workspace* w, Estimate* empty) noexcept nogil
cdef int pose(Workspace* w, Estimate* fit) noexcept nogil
cdef void adopt(Workspace* w, const Estimate* fit, Estimate* chosen) noexcept nogil
cdef int note_widest(Workspace* w, Estimate* fit) noexcept nogil
cdef int select(Workspace* w, const Estimate* fit, Estimate* chosen, double patience) noexcept nogil
