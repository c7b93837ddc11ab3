"""The link refitted as a natural cubic spline.

The local-linear fit is tuned for prediction, so its bias is as large as its noise. A spline with a
few more degrees of freedom has next to none. Bands, effects and the linearity test use it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from plsim import constants
from plsim.data.dependence import Hat
from plsim.inference.linearization import Linearization
from plsim.inference.variance import Noise, whitener_of
from plsim.support.splines import NaturalSplines
from plsim.support.types import Floats

MAX_KNOTS = 40
#: A larger gain is that of a link which is hardly there.
MAX_GAIN = 0.5


@dataclass(frozen=True)
class Regression:
    """Weighted least squares, with each coefficient's error equal to rows[:, k] @ eps."""

    coef: Floats
    rows: Floats  # or a Tall that stands in for them
    noise: Noise


def link_splines(model: Linearization, least: float = 2) -> NaturalSplines:
    room = (model.problem.free_rows - model.estimate.free_size) // 3
    df, most = model.estimate.link_df, max(2, min(MAX_KNOTS, room))
    count = min(max(math.ceil(1.2 * df) + 2, round(least)), most)
    # A faint link gets a wide bandwidth however sharp it is, so those knots would miss a step.
    for_faint = min(round(2.5 * df), round(2 * model.problem.effective_size**0.25), most)
    inner = max(for_faint - count, 0) if count > 3 else 0
    return NaturalSplines.over(model.index, count + inner, inner=inner)


def index_error(model: Linearization) -> float:
    """The variance that alpha's error gives the index of a typical row."""
    turns = np.count_nonzero(model.free_columns < model.problem.p)
    precision = model.weights / (1 if model.levels is None else model.levels)
    return float(turns * model.noise_variance / (precision @ np.square(model.slope) + 1e-150))


def link_widening(model: Linearization) -> float:
    """The factor on the link's variance, because alpha is fitted to its chance wiggles too.

    Each row's index can move within its error to where a wiggle suits it, which deepens the wiggle.
    The gain grows with the variance of that error, over the squared bandwidth.
    """
    gain = constants.WIGGLE_GAIN * index_error(model) / model.estimate.bandwidth**2
    return float((1 - min(gain, MAX_GAIN)) ** -2)


def weighted_within(matrix: Floats, model: Linearization, rows: slice = slice(None)) -> Floats:
    """In place: take out any fixed effects but not the mean, and scale by the weights' roots."""
    if model.problem.absorbed is not None:
        mean = model.weights @ matrix / model.weights.sum()
        model.absorb(matrix, under_link=False)
        matrix += mean
    if model.is_weighted:
        matrix *= model.root_weights[rows, None]
    return matrix


def regress(make: Callable[[slice], Floats], width: int, model: Linearization) -> Regression:
    """y - X beta on the design whose rows `make` gives. Dependent columns get the least norm."""
    design = model.tall(lambda b: weighted_within(np.ascontiguousarray(make(b)), model, b), width)
    residual = weighted_within(model.partial_residual[:, None].copy(), model)[:, 0]
    gram, products = np.zeros((width, width)), np.zeros(width)
    for block in model.blocks(design):
        part = design[block]
        gram += part.T @ part
        products += residual[block] @ part
    whitener, leverage = whitener_of(gram), np.empty(len(residual))
    coordinates = products @ whitener
    for block in model.blocks(design):
        basis = design[block] @ whitener
        residual[block] -= basis @ coordinates
        leverage[block] = np.einsum("ij,ij->i", basis, basis)
    # Only dependent rows need the basis, and they come in one block.
    hat = Hat(leverage, basis, model.absorbed_leverage)
    inflated = model.dependence.inflate(residual, hat) * model.noise_factors(leverage)
    df = max(model.problem.free_rows - len(coordinates), 1)
    variance = model.dispersion(float(residual @ residual), df)
    noise = Noise(inflated, variance, df, True, model.dependence, model.levels, model.events)
    del hat, basis
    inverse = whitener @ whitener.T
    rows = model.tall(lambda b: design[b] @ inverse * model.root_shares[b, None], width)
    return Regression(whitener @ coordinates, rows, noise)
