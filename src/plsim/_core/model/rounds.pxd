from plsim._core.model.problem cimport Estimate, Problem
from plsim._core.model.workspace cimport Workspace

cdef int fit_linear(Workspace* w, Estimate* flat, Estimate* linear, Estimate* dense) noexcept nogil
cdef int warm_up(Workspace* w, Estimate* fit) noexcept nogil
cdef int next_round(Workspace* w, Estimate* fit) noexcept nogil
cdef int finish(Workspace* w, Estimate* fit) noexcept nogil
cdef bint take_widest(const Problem* problem, Estimate* fit) noexcept nogil
cdef int refit_support(Workspace* w, Estimate* fit) noexcept nogil
