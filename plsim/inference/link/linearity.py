"""The test that the link is a straight line."""

import numpy as np
from scipy.special import chdtrc

from plsim.inference.index.identification import Evidence
from plsim.inference.joint.wald import TestResult
from plsim.inference.linearization import Linearization
from plsim.inference.link.spline import NaturalSplines, regress
from plsim.inference.variance import orthonormalize

#: Knots, and their weight in the statistic: most on smooth bends, some on wiggly ones. They are
#: fixed, because a count chosen from the data would favour bends that noise has made.
ALTERNATIVES = ((4, 1.0), (6, 0.5), (12, 0.15))


def linearity_test(model: Linearization, evidence: Evidence) -> TestResult:
    """How much of the linear fit's residuals do splines in the index explain?

    The null law is that of the wild bootstrap, matched in mean and variance to a scaled chi-square.
    """
    if model.problem.p == 0:
        raise ValueError("the model has no index, so there is no link to test")
    roots, columns = model.root_weights, model.columns(np.flatnonzero(model.estimate.active))
    design = np.column_stack([np.ones(len(roots)), columns])
    linear = orthonormalize(design * roots[:, None])[0]
    noise = regress(design, model, robust=True).noise
    blocks = []
    for knots, weight in ALTERNATIVES:
        splines = NaturalSplines(model.index, max(3, min(knots, int(noise.df) // 2)))
        bends = splines.values(model.index)[:, 1:-1] * roots[:, None]
        bends -= linear @ (linear.T @ bends)
        blocks.append(orthonormalize(bends)[0] * (np.sqrt(weight) * roots[:, None]))
    directions = np.hstack(blocks)
    influence = noise.influence(directions)
    covariance, own = influence.T @ influence, np.einsum("ij,ij->i", influence, influence)
    mean, variance = own.sum(), 2 * (np.square(covariance).sum() - own @ own)
    if not (variance > 0 and noise.variance > 1e-20):
        return TestResult(0.0, 0, 1.0)
    df = float(2 * mean**2 / variance)
    # The fainter the link, the more the index was chosen for bends that noise has made.
    statistic = (
        float(np.square(model.partial_residual @ directions).sum() * df / mean) / evidence.optimism
    )
    return TestResult(statistic, df, max(float(chdtrc(df, statistic)), evidence.p_value))
