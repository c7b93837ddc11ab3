"""A family's functions, for arrays."""

import numpy as np

cimport plsim._core.family.family as families
from plsim._core.bindings.arrays cimport address, insist

FAMILIES = {
    "gaussian": families.GAUSSIAN, "binomial": families.BINOMIAL, "poisson": families.POISSON,
    "negative_binomial": families.NEGATIVE_BINOMIAL, "gamma": families.GAMMA}


cdef Outcome read_outcome(outcome, Index n) except *:
    """The result points into the object's arrays."""
    cdef const double[::1] response = outcome.response, offset = outcome.offset
    cdef const double[::1] trials = outcome.trials
    insist(response.shape[0] == n and (offset is None or offset.shape[0] == n)
           and (trials is None or trials.shape[0] == n))
    return Outcome(families.family_of(FAMILIES[outcome.family.name]), address(response),
                   address(offset), address(trials))


cdef class FamilyView:
    """The core's Family; see family/family.pxd."""

    cdef families.Family family
    cdef readonly str name
    cdef readonly bint is_linear, counts_events, has_trials, has_excess

    def __init__(self, str name):
        self.name, self.family = name, families.family_of(FAMILIES[name])
        self.is_linear, self.counts_events = self.family.is_linear, self.family.counts_events
        self.has_trials, self.has_excess = self.family.has_trials, self.family.has_excess

    def __reduce__(self):
        return FamilyView, (self.name,)

    def first_outside(self, outcome):
        cdef Outcome read = read_outcome(outcome, len(outcome.response))
        return families.first_outside(&read, len(outcome.response))

    def events_per_unit(self, outcome):
        cdef Outcome read = read_outcome(outcome, len(outcome.response))
        return families.events_per_unit(&read, len(outcome.response))

    def stand_in(self, outcome, const double[::1] weights):
        out = np.empty(len(outcome.response))
        insist(weights is None or weights.shape[0] == len(out))
        cdef Outcome read = read_outcome(outcome, len(out))
        families.stand_in(&read, address(weights), len(out), address(out))
        return out

    def mean(self, predictor):
        out = np.array(predictor, float, order="C")
        cdef double[::1] values = out.reshape(-1)
        cdef Index i
        for i in range(values.shape[0]):
            values[i] = self.family.mean(values[i])
        return out

    def information(self, const double[::1] predictor not None, double excess):
        """Of one trial in each row."""
        out = np.empty(predictor.shape[0])
        cdef double[::1] values = out
        cdef Index i
        for i in range(values.shape[0]):
            values[i] = self.family.expand(1, predictor[i], excess).weight
        return out

    def curvature(self, const double[::1] y not None, const double[::1] predictor not None,
                  double excess, const double[::1] leverage not None,
                  const double[::1] weights not None):
        """How fast each row's score falls with its predictor, over its expected information.

        The score has Firth's adjustment for these leverages, which grow with the row's weight.
        """
        insist(y.shape[0] == predictor.shape[0] == leverage.shape[0] == weights.shape[0])
        out = np.empty(y.shape[0])
        cdef double[::1] values = out
        cdef double step = 1e-4, own, adjustment
        cdef families.Local low, high
        cdef Index i
        for i in range(values.shape[0]):
            low = self.family.expand(y[i], predictor[i] - step, excess)
            high = self.family.expand(y[i], predictor[i] + step, excess)
            own = (low.weight * low.residual - high.weight * high.residual) / (
                step * (low.weight + high.weight))
            adjustment = leverage[i] * (2 * (1 - leverage[i]) * low.tilt * high.tilt
                                        + (high.tilt - low.tilt) / (2 * step))
            values[i] = max(own - adjustment / weights[i], 0)
        return out

    def mean_derivatives(self, const double[::1] predictor not None):
        """The first and second, with respect to the predictor, by central differences."""
        cdef double step = 1e-4
        low, middle, high = [self.mean(np.add(predictor, k * step)) for k in (-1, 0, 1)]
        return (high - low) / (2 * step), (high - 2 * middle + low) / step ** 2

    def deviance(self, const double[::1] y not None, const double[::1] predictor not None,
                 double excess):
        """Of one trial in each row."""
        insist(y.shape[0] == predictor.shape[0])
        out = np.empty(y.shape[0])
        cdef double[::1] values = out
        cdef Index i
        for i in range(values.shape[0]):
            values[i] = max(self.family.deviance(y[i], predictor[i], excess), 0)
        return out
