"""Intervals for the entries of alpha = a / |a|, by inverting a test on the ratio.

Entry j is a_j / hypot(a_j, R), where R is the length of the other free entries. Fieller's
interval for a_j / R stays honest where the delta method fails: near +-1, and when one noisy
entry dominates the length. The omitted entry that could add most to the length then pulls the
inner limit towards zero, and the outer limit is +-1 unless R is shown to be positive.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import fdtrc

from plsim.inference.debias import Debiased
from plsim.inference.joint.adjustment import bonferroni
from plsim.inference.student import NORMAL_975
from plsim.inference.variance import hotelling
from plsim.support.types import Floats, Ints, Mask

#: No search makes a t statistic this large out of noise.
CERTAIN = 10


@dataclass(frozen=True)
class Sphere:
    """The corrected index entries in one system of units, scaled so that |a[members]| = 1."""

    members: Ints  # the entries that make up the length
    unit: Floats  # from the standardised entries to these
    a: Floats
    variance: Floats  # of a_j
    rest: Floats  # R
    rest_variance: Floats
    covariance: Floats  # of a_j and R
    rest_noise: Floats  # what noise across R's direction adds to R squared, on average
    omitted: Floats  # the largest omitted entry's absolute estimate, and its standard error
    omitted_error: Floats
    alone: Floats  # the p-value against an index that holds this entry alone

    @cached_property
    def length(self) -> Floats:
        return np.hypot(self.a, self.rest)

    @cached_property
    def estimate(self) -> Floats:
        return self.a / self.length

    def std_error(self) -> Floats:
        """The delta method's, or what the omitted entry alone implies if that is more."""
        a, rest = self.estimate, self.rest / self.length
        turn = rest * (rest * self.variance - 2 * a * self.covariance) + a * a * self.rest_variance
        delta = rest * np.sqrt(np.maximum(turn, 0)) / self.length
        return np.maximum(delta, np.abs(self.estimate) * (1 - self._kept(NORMAL_975)) / NORMAL_975)

    def limits(self, critical: Floats, tail: float) -> Floats:
        sign, size, square = np.where(self.a < 0, -1.0, 1.0), np.abs(self.a), critical**2
        # The ratios t that the test accepts satisfy quadratic t^2 - 2 linear t + constant <= 0.
        quadratic = self.rest**2 - square * self.rest_variance
        covariance = sign * self.covariance
        linear = size * self.rest - square * covariance
        constant = size**2 - square * self.variance
        root = np.sqrt(np.maximum(linear**2 - quadratic * constant, 0))
        inner = np.sin(np.arctan2(constant, np.maximum(linear + root, 0)))
        outer = np.where(quadratic > 0, np.sin(np.arctan2(linear + root, quadratic)), 1)
        outer = self._without_noise(outer, size, covariance)
        outer[self.alone > tail] = 1
        inner[(quadratic <= 0) & (constant <= 0)] = -1
        centre, kept = np.abs(self.estimate), self._kept(critical)
        pulled = centre - np.hypot(centre - inner, centre * (1 - kept))
        inner = np.where(inner > 0, np.maximum(pulled, inner * kept), inner)
        inner, outer = sign * inner, sign * outer
        return np.array([np.minimum(inner, outer), np.maximum(inner, outer)]).T

    def _without_noise(self, outer: Floats, size: Floats, covariance: Floats) -> Floats:
        """Noise inflates R. Take it from the R that goes with this limit, which may be lower."""
        sine, cosine = outer, np.sqrt(1 - outer**2)
        gap = cosine * size - sine * self.rest
        pull = sine * self.rest_variance - cosine * covariance
        spread = cosine * (cosine * self.variance - sine * covariance) + sine * pull
        rest = (self.rest + gap * pull / np.maximum(spread, 1e-100)).clip(0, 1e50)
        kept = np.maximum(1 - self.rest_noise / (rest**2 + 1e-100), 1e-12)
        return sine / np.sqrt(sine**2 + cosine**2 * kept)

    def _kept(self, critical: Floats | float) -> Floats:
        """The share of an entry that is left if the omitted one is at its confidence limit."""
        return self.length / np.hypot(self.length, self.omitted + critical * self.omitted_error)


def free_covariance(debiased: Debiased) -> tuple[Floats, Floats]:
    """The covariance of the free entries of standardised `a`, and the variances of all.

    The length of `a` is arbitrary, and to first order it changes nothing. But `a` is closest to
    normal when it is scaled like a regression coefficient, to keep the index's variance fixed.
    """
    free = debiased.free_index
    block = debiased.noise.covariance(debiased.rows, free)
    floored = np.sqrt(debiased.variance[free] / (block.diagonal() + 1e-300))
    alpha = debiased.model.estimate.coef[debiased.nodes[free]]
    rescale = ((free[:, None] == free) - alpha[:, None] * debiased.model.stretch) * floored
    block = rescale @ block @ rescale.T
    # An entry near +-1 would have no variance, though its column could be mistaken for a
    # correlated one. So the length is allowed the variance of the vaguest omitted entry.
    variances = debiased.variance[: debiased.index_count].copy()
    vaguest = variances[debiased.omitted].max(initial=0)
    variances[free] = np.maximum(block.diagonal(), alpha**2 * vaguest)
    return block, variances


def _joint_p_value(statistic: float, rank: int, wishart_df: float) -> float:
    df, multiple = hotelling(rank, wishart_df)
    return float(fdtrc(rank, df, statistic / multiple))


def _alone_p_values(debiased: Debiased, block: Floats, count: int) -> Floats:
    """Entries that were selected for their noise make R look positive, which would rule out +-1."""
    alone, estimate = np.zeros(count), debiased.estimate[debiased.free_index]
    top = np.abs(estimate).argmax()
    others = np.arange(len(estimate)) != top
    if (estimate**2 > CERTAIN**2 * block.diagonal())[others].any() or not others.any():
        return alone
    estimate, pool = estimate[others], debiased.model.problem.p - 1
    statistic = estimate @ np.linalg.pinv(block[others][:, others], hermitian=True) @ estimate
    df = debiased.df[debiased.free_index[others]].mean()
    searched = bonferroni(_joint_p_value(statistic, len(estimate), df), pool, len(estimate))
    alone[debiased.free_index[top]] = min(searched, _joint_p_value(statistic, pool, df))
    return alone


def _swamping(debiased: Debiased, units: Floats) -> Mask:
    """Free entries that look like zero, and whose noise in these units would be the length."""
    entries = debiased.estimate[debiased.free_index] * units
    variances = debiased.variance[debiased.free_index] * units**2
    is_clear = entries**2 > NORMAL_975**2 * variances
    return ~is_clear & (4 * variances > entries[is_clear] @ entries[is_clear]) & is_clear.any()


def place_on_sphere(
    debiased: Debiased, block: Floats, variances: Floats, scale: Floats | None
) -> Sphere:
    """Takes the results of `free_covariance`, and the columns' units if not standardised."""
    count, free, outside = len(variances), debiased.free_index, debiased.omitted
    unit = np.ones(count) if scale is None else scale[free[0]] / scale
    alone = _alone_p_values(debiased, block, count)
    if (apart := _swamping(debiased, unit[free])).any():
        outside, free = np.union1d(outside, free[apart]), free[~apart]
        block = block[~apart][:, ~apart]
    chosen = debiased.estimate[free] * unit[free]
    length = np.sqrt(chosen @ chosen)
    unit, chosen = unit / length, chosen / length
    a, variances = debiased.estimate[:count] * unit, variances * unit**2
    block = block * unit[free] * unit[free, None]

    others = chosen * (free[:, None] != free)
    lengths = np.sqrt(np.vecdot(others, others))
    others /= lengths[:, None] + 1e-300
    pull = others @ block
    along = np.vecdot(pull, others)
    own, total = block.diagonal(), block.trace()
    radial = (variances[free] - own) / (chosen**2 + 1e-300)

    rest, covariance = np.ones(count), np.zeros(count)
    rest_variance = np.full(count, chosen @ block @ chosen)
    noise = total - rest_variance
    rest[free] = lengths
    rest_variance[free] = along + radial * lengths**2
    covariance[free] = pull.diagonal() + radial * chosen * lengths
    noise[free] = total - own - along

    omitted, omitted_error = np.zeros(count), np.zeros(count)
    if len(outside):
        error = np.sqrt(variances)
        ranked = outside[np.argsort(-np.abs(a[outside]) - error[outside])[:2]]
        omitted[:], omitted_error[:] = abs(a[ranked[0]]), error[ranked[0]]
        share = len(ranked) - 1  # the largest of them allows for the next, if there is one
        omitted[ranked[0]] = share * abs(a[ranked[-1]])
        omitted_error[ranked[0]] = share * error[ranked[-1]]
    return Sphere(
        free,
        unit,
        a,
        variances,
        rest,
        rest_variance,
        covariance,
        noise,
        omitted,
        omitted_error,
        alone,
    )
