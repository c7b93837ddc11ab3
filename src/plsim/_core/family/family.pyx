"""The laws of the response, g(E y) = predictor. No other kernel knows which one it is fitting.

    family              g       variance
    gaussian            none    constant
    binomial            logit   mu (1 - mu) / trials
    poisson             log     mu
    negative binomial   log     mu + k mu^2
    gamma               log     a constant times mu^2
"""

from libc.math cimport exp, fabs, floor, log, log1p

# A count's weight is a number of expected events, so this floor is harmless in any units.
cdef double LEAST_WEIGHT = 1e-9
cdef double EVENTS_IN_AN_AMOUNT = 1e4   # on average
cdef double LARGEST_PREDICTOR = 250


cdef inline double x_log_x(double x) noexcept nogil:
    return x * log(x) if x > 0 and x != 1 else 0


cdef double unchanged(double value) noexcept nogil:
    return value


cdef Local expand_gaussian(double y, double predictor, double excess) noexcept nogil:
    return Local(1, y - predictor, 0)


cdef double gaussian_deviance(double y, double predictor, double excess) noexcept nogil:
    return (y - predictor) * (y - predictor)


cdef double soften_gaussian(double y, double trials, double mean) noexcept nogil:
    return y


cdef bint allows_gaussian(double response, double trials) noexcept nogil:
    return True


cdef double exponential(double predictor) noexcept nogil:
    return exp(max(-LARGEST_PREDICTOR, min(predictor, LARGEST_PREDICTOR)))


cdef double logarithm(double mean) noexcept nogil:
    return log(mean)


cdef double logistic(double predictor) noexcept nogil:
    return 1 / (1 + exponential(-predictor))


cdef double logit(double mean) noexcept nogil:
    return log(mean / (1 - mean))


cdef Local expand_binomial(double y, double predictor, double excess) noexcept nogil:
    cdef double mean = logistic(predictor), weight = max(mean * (1 - mean), LEAST_WEIGHT)
    return Local(weight, (y - mean) / weight, 0.5 - mean)


cdef double binomial_deviance(double y, double predictor, double excess) noexcept nogil:
    cdef double softplus = max(predictor, 0) + log(1 + exponential(-fabs(predictor)))
    return 2 * (softplus - y * predictor + x_log_x(y) + x_log_x(1 - y))


cdef double soften_binomial(double y, double trials, double mean) noexcept nogil:
    return (trials * y + mean) / (trials + 1)


cdef bint allows_binomial(double response, double trials) noexcept nogil:
    return (0 <= response <= trials and trials >= 1 and response == floor(response)
            and trials == floor(trials))


cdef Local expand_count(double y, double predictor, double excess) noexcept nogil:
    cdef double mean = max(exponential(predictor), LEAST_WEIGHT), share = 1 / (1 + excess * mean)
    return Local(mean * share, y / mean - 1, 0.5 * share)


cdef double count_deviance(double y, double predictor, double excess) noexcept nogil:
    cdef double mean = exponential(predictor), rest = y - mean
    if excess > 0:
        rest = (y + 1 / excess) * (log1p(excess * y) - log1p(excess * mean))
    return 2 * (x_log_x(y) - y * min(predictor, LARGEST_PREDICTOR) - rest)


cdef double soften_count(double y, double trials, double mean) noexcept nogil:
    cdef double prior = min(mean, 1 if trials == 1 else mean / 10)
    return (y + prior) / (1 + prior / mean)


cdef bint allows_count(double response, double trials) noexcept nogil:
    return 0 <= response < 1e50


cdef Local expand_gamma(double y, double predictor, double excess) noexcept nogil:
    return Local(1, y / exponential(predictor) - 1, 0)


cdef double gamma_deviance(double y, double predictor, double excess) noexcept nogil:
    cdef double gap = log(y) - predictor
    return 2 * (exponential(gap) - 1 - gap)


cdef double soften_gamma(double y, double trials, double mean) noexcept nogil:
    return 0.9 * y + 0.1 * mean


cdef bint allows_gamma(double response, double trials) noexcept nogil:
    return 1e-50 < response < 1e50


cdef Family family_of(int kind) noexcept nogil:
    if kind == GAUSSIAN:
        return Family(
            expand_gaussian, gaussian_deviance, unchanged, unchanged, soften_gaussian,
            allows_gaussian, is_linear=True, counts_events=False, has_trials=False,
            has_excess=False)
    if kind == BINOMIAL:
        return Family(
            expand_binomial, binomial_deviance, logistic, logit, soften_binomial, allows_binomial,
            is_linear=False, counts_events=True, has_trials=True, has_excess=False)
    if kind == GAMMA:
        return Family(
            expand_gamma, gamma_deviance, exponential, logarithm, soften_gamma, allows_gamma,
            is_linear=False, counts_events=False, has_trials=False, has_excess=False)
    return Family(
        expand_count, count_deviance, exponential, logarithm, soften_count, allows_count,
        is_linear=False, counts_events=True, has_trials=False,
        has_excess=kind == NEGATIVE_BINOMIAL)


cdef Index first_outside(const Outcome* outcome, Index n) noexcept nogil:
    """The first row whose response the family cannot give, or -1."""
    cdef Index i
    for i in range(n):
        if not outcome.family.allows(outcome.response[i], trials_at(outcome, i)):
            return i
    return -1


cdef double events_per_unit(const Outcome* outcome, Index n) noexcept nogil:
    """One, unless a Poisson response is not whole. Such amounts have no unit event, and their own
    units must not set a least variance. They are counted in very small events, as `trials`.
    """
    cdef Index i
    cdef double total = 0
    cdef bint is_whole = True
    if (outcome.trials or outcome.family.has_trials or outcome.family.has_excess
            or not outcome.family.counts_events):
        return 1
    for i in range(n):
        total += outcome.response[i]
        is_whole &= outcome.response[i] == floor(outcome.response[i])
    return 1 if is_whole else EVENTS_IN_AN_AMOUNT * n / total


cdef void stand_in(const Outcome* outcome, const double* weights, Index n,
                   double* out) noexcept nogil:
    """g(y) - offset, with y moved towards its mean so that g is finite. The search starts on it.

    All zeros if every response lies on one edge of the family's range.
    """
    cdef const Family* family = &outcome.family
    cdef double total = 0, size = 0, shift = 0, share, trials, mean
    cdef Index i
    for i in range(n):
        share = (weights[i] if weights else 1.0) / n
        total += share * outcome.response[i]
        size += share * trials_at(outcome, i)
        shift += share * offset_at(outcome, i)
    cdef double level = family.link(total / size) - shift
    cdef bint on_edge = not family.is_linear and not fabs(level + shift) < LARGEST_PREDICTOR
    mean = total / size
    for i in range(n):
        trials = trials_at(outcome, i)
        if outcome.offset:
            mean = family.mean(level + outcome.offset[i])
            mean = min(mean, 1 - LEAST_WEIGHT) if family.has_trials else mean
        out[i] = 0 if on_edge else family.link(
            family.soften(outcome.response[i] / trials, trials, mean)) - offset_at(outcome, i)
