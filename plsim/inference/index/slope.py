"""Guards on the link's slope. The information on alpha is sum(eta'^2 z z'), so a slope that is
too steep, by noise or by bias, makes alpha's intervals too short.
"""

import math

import numpy as np

from plsim import constants
from plsim.support.types import Floats

#: The integral of K^2 x^2 over that of K x^2, for the Epanechnikov kernel.
KERNEL_RATIO = 4 / 7
#: With more rows than this, neighbours share a secant.
SECANTS = 50_000


def without_noise(slope: Floats, precision: Floats, noise_size: Floats) -> Floats:
    """slope / (1 + (SLOPE_T_SQUARED / t^2)^2), where t is the slope over its standard error.

    In a flat, sparse tail the slopes are pure noise, yet the rows there lie far out in Z.
    """
    fourth = np.square(np.square(slope))
    doubt = np.square(constants.SLOPE_T_SQUARED * KERNEL_RATIO * precision * noise_size**2)
    return slope * (fourth / (fourth + doubt + 1e-300))


def without_spikes(slope: Floats, index: Floats, link: Floats, bandwidth: float) -> Floats:
    """Where rows are sparse, keep a slope only as far as the sqrt(n) rows on each side bear it out.

    The search can line up a few noisy rows of a long tail into a spike, whose steep sides then seem
    to pin alpha down. A true rise persists over more rows, and a spike does not.
    """
    reach = math.isqrt(len(index))
    run, rise = _across(index, reach), _across(link, reach)
    allowed = np.maximum(constants.SPIKE_RATIO * rise * slope, 0)
    claimed = run * slope * slope
    return slope * np.where((run > bandwidth) & (claimed > allowed), allowed / (claimed + 1e-300), 1)


def _across(values: Floats, reach: int) -> Floats:
    """The change from `reach` places before each to as many after it, or to the ends."""
    padded = np.concatenate([values[:1].repeat(reach), values, values[-1:].repeat(reach)])
    return padded[2 * reach :] - padded[: len(values)]


def within_secants(
    slope: Floats, index: Floats, link: Floats, bandwidth: float, information: Floats
) -> Floats:
    """Scale the slope down, if the link's own secants are flatter where the information is.

    A local line has the slope of its window's centre of mass, so under a skewed index the sparse
    tail, whose rows say most about alpha, borrows the slope of the bulk.
    """
    # A run of neighbouring rows shares the secant of its middle.
    step, n = len(index) // SECANTS + 1, len(index)
    starts = np.arange(0, n, step)
    at, weights = index[np.minimum(starts + step // 2, n - 1)], information * slope
    low, high = np.maximum(at - bandwidth / 3, index[0]), np.minimum(at + bandwidth / 3, index[-1])
    secants = (np.interp(high, index, link) - np.interp(low, index, link)) / (high - low + 1e-300)
    rise = np.add.reduceat(weights, starts) @ secants
    ratio = float(rise + 1e-300) / float(weights @ slope + 1e-300)
    excess = min(max(1 - ratio, 0), 0.5)
    return slope * (1 - excess * min(excess / constants.SLOPE_EXCESS, 1))
