"""What fitting many columns takes from a family's residuals, beyond what their leverage says.

Leave one column out. Its estimate's error is then x'r / x'Mx, where r, the residuals of the rest,
do not depend on x, and x'Mx is the observed information that the rest leave. The sandwich agrees
with that if the weights are fixed. But they come from the fit: a row with an event draws its mean
up, and with it its weight and leverage, so that just the largest residuals count too little.
"""

import numpy as np

from plsim.data.dependence import MAX_LEVERAGE
from plsim.support.types import Floats


def residual_factors(leverage: Floats, weights: Floats, curvature: Floats) -> Floats:
    """Factors on the sandwich's residuals. `curvature` is observed over expected information."""
    leverage = np.minimum(leverage, MAX_LEVERAGE)
    rest = 1 - leverage
    # A row's entry of the column, once the others are taken out, has a mean square of
    # rest * (rest + leverage * typical / weight). The sandwich allows for the first factor. A light
    # row gets no credit, since its leverage may be that of a rare column.
    typical = (leverage * rest) @ weights / (leverage @ rest + 1e-300)
    ratio = np.minimum(typical / weights, 1)
    return _information_ratio(leverage, weights, curvature) / np.sqrt(rest + leverage * ratio)


def _information_ratio(leverage: Floats, weights: Floats, curvature: Floats) -> float:
    """Expected over observed, of what is left for one more column."""
    odds = curvature * leverage / (1 - leverage)
    for _ in range(4):  # until the observed leverages have the same sum
        odds *= (leverage.sum() + 1e-300) / ((odds / (1 + odds)).sum() + 1e-300)
    observed = float((weights * curvature) @ (1 / (1 + odds)) / weights.sum())
    return float(np.average(1 - leverage, weights=weights) / max(observed, 1 - MAX_LEVERAGE))
