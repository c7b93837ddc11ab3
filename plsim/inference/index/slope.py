"""Guards on the link's slope. The information on alpha is sum(eta'^2 z z'), so a slope that is
too steep, by noise or by bias, makes alpha's intervals too short.
"""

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
