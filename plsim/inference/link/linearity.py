"""Tests that the link, or a smooth term, is a straight line."""

import numpy as np
from scipy.special import chdtrc

from plsim.inference.coefficients import Coefficients
from plsim.inference.index.identification import Evidence
from plsim.inference.joint import wald
from plsim.inference.joint.wald import TestResult
from plsim.inference.linearization import Linearization
from plsim.inference.link.spline import regress, weighted_within
from plsim.inference.variance import orthonormalize
from plsim.inference.working.confounders import link_confounders
from plsim.support.splines import NaturalSplines

#: Knots, and their weight in the statistic: most on smooth bends, some on wiggly ones. They are
#: fixed, because a count chosen from the data would favour bends that noise has made.
ALTERNATIVES = ((4, 1.0), (6, 0.5), (12, 0.15))


def linearity_test(model: Linearization, evidence: Evidence) -> TestResult:
    """How much of the linear fit's residuals do splines in the index explain?

    The null law is that of the wild bootstrap, matched in mean and variance to a scaled chi-square.
    """
    if model.problem.p == 0:
        raise ValueError("the model has no index, so there is no link to test")
    terms = np.array([*np.flatnonzero(model.estimate.active), *link_confounders(model.solution)])
    roots, columns = model.root_weights, model.columns(terms)
    design = np.column_stack([np.ones(len(roots)), columns])
    linear = orthonormalize(weighted_within(design.copy(), model))[0]
    noise = regress(lambda rows: design[rows].copy(), design.shape[1], model).noise
    blocks = []
    for knots, weight in ALTERNATIVES:
        splines = NaturalSplines.over(model.index, max(3, min(knots, int(noise.df) // 2)))
        bends = weighted_within(splines.values(model.index)[:, 1:-1].copy(), model)
        bends -= linear @ (linear.T @ bends)
        blocks.append(orthonormalize(bends)[0] * (np.sqrt(weight) * model.root_shares[:, None]))
    directions = np.hstack(blocks)
    influence = noise.influence(directions)
    covariance, own = influence.T @ influence, np.einsum("ij,ij->i", influence, influence)
    mean = model.dependence.variances(directions * noise.residual[:, None]).sum()
    variance = 2 * (np.square(covariance).sum() - own @ own) * (mean / (own.sum() + 1e-300)) ** 2
    scores = (model.partial_residual * roots / model.root_shares) @ directions
    if not (variance > 0 and noise.variance > 1e-20):
        return TestResult(0.0, 0, 1.0)
    df = float(2 * mean**2 / variance)
    # The fainter the link, the more the index was chosen for bends that noise has made.
    statistic = float(scores @ scores * df / mean) / evidence.optimism
    return TestResult(statistic, df, max(float(chdtrc(df, statistic)), evidence.p_value))


def bends_test(coefficients: Coefficients) -> TestResult:
    """That a smooth term's bends, the terms of these coefficients, are all zero.

    Wald's test; or that of the largest t, if they are too many for the degrees of freedom.
    """
    debiased, places = coefficients.debiased, coefficients.places
    places = places[coefficients.testable[places]]
    if 0 < len(places) <= debiased.noise.score_df / 2:
        combined = wald.contrasts(coefficients, places, None)
        return wald.ellipsoid(combined, debiased.noise).test(np.zeros(1))
    largest = float(np.abs(coefficients.statistic[places]).max(initial=0))
    p_value = float((coefficients.p_value[places] * len(places)).min(initial=1))
    return TestResult(largest, len(places), p_value)
