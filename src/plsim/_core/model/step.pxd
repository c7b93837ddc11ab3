from plsim._core.base.runtime cimport Arena, Index
from plsim._core.model.problem cimport Estimate
from plsim._core.model.profile cimport Profile

# The regression of the residual on the support's efficient score W.
cdef struct Step:
    Index size
    Index width         # of W, which lies in the profile's buffer
    int* columns
    int* kept           # the places in W of those columns
    double* factor      # Cholesky's, of their Gram matrix
    double* products    # scratch, one for each column of W
    double* rows        # scratch, one for each row
    double* direction
    double* origin      # the coefficients and the state before the step
    double gain         # the predicted fall in the deviance, in units of the dispersion

cdef Step new_step(Arena* arena, const Profile* profile) noexcept nogil
cdef int factor_scores(Profile* profile, const Estimate* fit, Step* step) noexcept nogil
cdef double regress(const Profile* profile, Step* step, const double* response) noexcept nogil
cdef int hat_values(const Profile* profile, const Step* step, double* out) noexcept nogil
cdef void fitted_values(const Profile* profile, Step* step, double* out) noexcept nogil
