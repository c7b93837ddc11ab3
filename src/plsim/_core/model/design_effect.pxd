from plsim._core.base.runtime cimport Arena
from plsim._core.model.profile cimport Profile
from plsim._core.smooth.holdout cimport Groups

cdef double design_effect(Arena* arena, const Profile* profile, const Groups* groups) noexcept nogil
