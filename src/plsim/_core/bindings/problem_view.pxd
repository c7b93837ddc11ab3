from plsim._core.base.runtime cimport Arena, Index
from plsim._core.model.problem cimport Estimate, Problem
from plsim._core.smooth.absorb cimport Effects


cdef class ProblemView:
    cdef Problem problem
    cdef tuple arrays

    cdef Estimate read_estimate(self, Arena* arena, estimate) except *
    cdef dict describe(self, const Estimate* fit)


cdef Effects read_effects(effects, Index n) except *
cdef object copy_of(const double* values, Index n)
