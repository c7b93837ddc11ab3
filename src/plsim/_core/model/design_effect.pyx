"""How many clustered rows tell as much of the link, and of alpha, as one independent row does.

It is the fitted link's variance over that with independent rows. With i and j running over
different rows of one cluster, that is

    1 + sum(S_ij cov(eps_i, eps_j)) / (sigma^2 tr S)

So it is one where a cluster's rows are spread along the index, and Moulton's factor where they are
tied. The link's mean is left out of both sums, since it tells nothing of alpha.
"""

from plsim._core.base.runtime cimport Index, doubles
from plsim._core.smooth.holdout cimport held_out_residuals, smooth_within_groups
from plsim._core.smooth.smoother cimport diagonal

cdef double BULK = 0.9  # the share of the rows that are not in the tails


cdef inline double weight_at(const Profile* profile, Index i) noexcept nogil:
    return profile.weights[i] if profile.weights else 1


cdef double part_of_mean(const Profile* profile, const Groups* groups,
                         const double* errors) noexcept nogil:
    """What sum(S_ij cov(eps_i, eps_j)) would be under a constant link."""
    cdef Index k, place, i, first = 0
    cdef double pooled, term, total = 0, mass = 0
    for k in range(groups.count):
        pooled = 0
        for place in range(first, groups.ends[k]):
            i = groups.members[place]
            term = weight_at(profile, i) * errors[i]
            pooled, total, mass = pooled + term, total - term * term, mass + weight_at(profile, i)
        total, first = total + pooled * pooled, groups.ends[k]
    return total / mass


cdef double design_effect(Arena* arena, const Profile* profile,
                          const Groups* groups) noexcept nogil:
    """Check `arena.failed` afterwards."""
    cdef Index n = profile.problem.n, i
    cdef double* errors = doubles(arena, 3 * n if profile.problem.clusters else 0)
    cdef double shared = 0, variance = 1e-300, trace = 0
    if arena.failed or profile.problem.clusters == NULL:
        return 1
    cdef double* from_others = errors + n
    cdef double* own = errors + 2 * n
    # A link that follows the clusters hides what their rows share, and holding out overstates it.
    held_out_residuals(&profile.smoother, groups, profile.residual, errors)
    for i in range(n):
        errors[i] = (errors[i] + profile.residual[i]) / 2
    smooth_within_groups(&profile.smoother, groups, errors, from_others)
    diagonal(&profile.smoother, own)
    # In the tails the link passes through single clusters, which then show nothing.
    cdef Index tail = <Index> ((1 - BULK) / 2 * n)
    for i in range(tail, n - tail):
        shared += weight_at(profile, i) * errors[i] * from_others[i]
        variance += weight_at(profile, i) * errors[i] * errors[i] / (BULK * n)
        trace += own[i]
    shared -= BULK * part_of_mean(profile, groups, errors)
    return 1 + max(shared, 0) / (variance * max(trace - BULK, 0.5))
