"""The link refitted as a natural cubic spline.

The local-linear fit is tuned for prediction, so its bias is as large as its noise. A spline with a
few more degrees of freedom has next to none. Bands, effects and the linearity test use it.
"""

import math
from dataclasses import dataclass

import numpy as np

from plsim.data.dependence import Hat
from plsim.inference.linearization import Linearization
from plsim.inference.variance import Noise, orthonormalize
from plsim.support.splines import NaturalSplines
from plsim.support.types import Floats

MAX_KNOTS = 40


@dataclass(frozen=True)
class Regression:
    """Weighted least squares, with each coefficient's error equal to rows[:, k] @ eps."""

    coef: Floats
    rows: Floats
    noise: Noise


def link_splines(model: Linearization, least: int = 2) -> NaturalSplines:
    room = (model.problem.free_rows - model.estimate.free_size) // 3
    count = max(2, min(max(math.ceil(1.2 * model.estimate.link_df) + 2, least), MAX_KNOTS, room))
    return NaturalSplines.over(model.index, count)


def weighted_within(matrix: Floats, model: Linearization) -> Floats:
    """In place: take out any fixed effects but not the mean, and scale by the weights' roots."""
    if model.problem.absorbed is not None:
        mean = model.weights @ matrix / model.weights.sum()
        model.absorb(matrix, under_link=False)
        matrix += mean
    if model.is_weighted:
        matrix *= model.root_weights[:, None]
    return matrix


def regress(design: Floats, model: Linearization) -> Regression:
    """y - X beta on the design, which is overwritten. Dependent columns get the least norm."""
    design = np.ascontiguousarray(design)
    response = weighted_within(model.partial_residual[:, None].copy(), model)[:, 0]
    basis, whitener = orthonormalize(weighted_within(design, model))
    coordinates = response @ basis
    residual = response - basis @ coordinates
    hat = Hat(np.einsum("ij,ij->i", basis, basis), basis, model.absorbed_leverage)
    inflated = model.dependence.inflate(residual, hat) * model.noise_factors(hat.leverage)
    df = max(model.problem.free_rows - basis.shape[1], 1)
    variance = model.dispersion(float(residual @ residual), df)
    noise = Noise(inflated, variance, df, True, model.dependence, model.levels, model.events)
    rows = np.matmul(basis, whitener.T, out=design)
    rows *= model.root_shares[:, None]
    return Regression(whitener @ coordinates, rows, noise)
