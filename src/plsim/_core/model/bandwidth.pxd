from plsim._core.base.runtime cimport Arena
from plsim._core.model.problem cimport Estimate
from plsim._core.model.profile cimport Profile
from plsim._core.smooth.holdout cimport Groups

cdef enum:
    SCAN_ROWS = 20000       # with more, the first choice of bandwidth is the final one
    LOWEST_STEP = -14
    LOWEST_SCANNED = -4
    HIGHEST_STEP = 5

# What the scores of all bandwidths share, at one set of coefficients.
cdef struct Validation:
    Groups groups
    double* precision       # of each row's noise
    double* errors
    double max_df
    double price            # of a degree of freedom

cdef Groups dependent_rows(Arena* arena, const Profile* profile) noexcept nogil
cdef Validation new_validation(Arena* arena, const Profile* profile,
                               const Estimate* fit) noexcept nogil
cdef void held_out_errors(const Profile* profile, const Estimate* fit, const Groups* groups,
                          double* out) noexcept nogil
cdef double bandwidth_score(const Profile* profile, const Estimate* fit,
                            Validation* validation) noexcept nogil
cdef int tune_bandwidth(Profile* profile, Estimate* fit, bint final) noexcept nogil
cdef void noise_sizes(const Profile* profile, double* errors, double* out) noexcept nogil
