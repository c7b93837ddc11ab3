from plsim._core.base.runtime cimport Index
from plsim._core.family.family cimport Outcome

cdef Outcome read_outcome(outcome, Index n) except *
