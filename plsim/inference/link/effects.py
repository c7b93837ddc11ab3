"""Average marginal effects of the index columns: alpha_j times the link's mean slope.

Only the product has a meaning, so both factors are scaled to keep the index's variance fixed. At
unit length, near copies in Z would give each a huge error for the other to cancel.
"""

import numpy as np

from plsim.inference.coefficients import Coefficients
from plsim.inference.debias import Debiased
from plsim.inference.link.spline import SplineFit
from plsim.support.types import Floats, Ints


def marginal_effects(coefficients: Coefficients, places: Ints) -> tuple[Floats, Floats, Floats]:
    """(estimate, standard error, degrees of freedom) for index entries at these places."""
    debiased = coefficients.debiased
    model, noise, problem = debiased.model, debiased.noise, debiased.model.problem
    slope, slope_row, sampling = _mean_slope(SplineFit(model, noise.robust))
    alpha, alpha_rows = _at_fixed_variance(debiased, places)
    variance, df = noise.variances(slope * alpha_rows + np.outer(slope_row, alpha))
    # What the linearisation leaves out acts on both factors.
    variance = variance * debiased.widening**2 + alpha**2 * sampling

    fixed = coefficients.std_error[places] == 0
    known = coefficients.testable[places] | fixed
    scale = np.where(known, problem.scale[debiased.nodes[places]], 1)
    unit = 1.0 if coefficients.request.standardized else problem.y_scale / scale
    return known * alpha * slope * unit, np.where(known, np.sqrt(variance) * unit, np.inf), df


def _at_fixed_variance(debiased: Debiased, places: Ints) -> tuple[Floats, Floats]:
    """The entries of alpha, and the rows of their errors before any widening."""
    fitted, free = debiased.model.estimate.coef[debiased.nodes], debiased.free_index
    stretch = debiased.model.stretch
    growth = (debiased.estimate - fitted)[free] @ stretch
    rows = debiased.rows[:, places] - np.outer(debiased.rows[:, free] @ stretch, fitted[places])
    return debiased.estimate[places] - growth * fitted[places], rows / debiased.widening**0.5


def _mean_slope(spline: SplineFit) -> tuple[float, Floats, float]:
    """The estimate, the row of its error, and its variance from the sampling of the index."""
    model, regression, knots = spline.model, spline.regression, spline.splines.size
    shares, slopes = model.weights / model.problem.n, spline.splines.slopes(model.index)
    pointwise = slopes @ regression.coef[:knots]
    slope = shares @ pointwise
    sampling = np.square(model.dependence.pool(shares * (pointwise - slope))).sum()
    return float(slope), regression.rows[:, :knots] @ (shares @ slopes), sampling
