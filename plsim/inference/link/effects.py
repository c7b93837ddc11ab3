"""Average marginal effects of the index columns: alpha_j times the link's mean slope."""

import numpy as np

from plsim.inference.coefficients import Coefficients
from plsim.inference.linearization import SLOPE_FACTOR, Linearization
from plsim.inference.link.spline import SplineFit
from plsim.support.types import Floats, Ints


def marginal_effects(coefficients: Coefficients, places: Ints) -> tuple[Floats, Floats, Floats]:
    """(estimate, standard error, degrees of freedom) for index entries at these places."""
    debiased = coefficients.debiased
    model, noise = debiased.model, debiased.noise
    problem, spline = (
        model.problem,
        SplineFit(Linearization(model.solution, SLOPE_FACTOR), noise.robust),
    )
    shares = model.weights / problem.n
    knots = spline.splines.size
    slopes = spline.splines.slopes(model.index)
    pointwise = slopes @ spline.regression.coef[:knots]
    mean_slope = shares @ pointwise
    slope_row = spline.regression.rows[:, :knots] @ (shares @ slopes)

    alpha = debiased.estimate[places]
    rows = mean_slope * debiased.rows[:, places] + np.outer(slope_row, alpha)
    variance, df = noise.variances(rows)
    # The average is over the population, so the sampling of the index counts too.
    sampling = np.square(noise.dependence.pool((shares * (pointwise - mean_slope))[:, None])).sum()
    variance += alpha**2 * sampling

    fixed = coefficients.std_error[places] == 0
    known = coefficients.testable[places] | fixed
    scale = np.where(known, problem.scale[debiased.nodes[places]], 1)
    unit = 1.0 if coefficients.request.standardized else problem.y_scale / scale
    return known * alpha * mean_slope * unit, np.where(known, np.sqrt(variance) * unit, np.inf), df
