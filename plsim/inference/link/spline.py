"""The link refitted as a natural cubic spline, jointly with the working model's coefficients.

The local-linear fit is tuned for prediction, so its bias is as large as its noise. A spline with a
few more degrees of freedom has next to none, and as one least-squares fit with the linearised
coefficients it carries their error too. Bands, marginal effects and the linearity test use it.
"""

import math
from dataclasses import dataclass

import numpy as np

from plsim.data.dependence import Hat
from plsim.inference.linearization import Linearization
from plsim.inference.variance import Noise, orthonormalize
from plsim.support.types import Floats

MAX_KNOTS = 40


class NaturalSplines:
    """The natural cubic splines that are 1 at one knot and 0 at the others."""

    def __init__(self, sorted_index: Floats, count: int) -> None:
        # Quantiles that crowd towards the ends, where the rows are sparse but the link still bends.
        shares = (1 - np.cos(np.linspace(0, np.pi, count))) / 2
        knots = sorted_index[np.rint(shares * (len(sorted_index) - 1)).astype(int)]
        bulk = knots[-2] - knots[1] if count > 3 else 0
        self.knots = knots[np.diff(knots, prepend=-np.inf) > 0.1 * bulk / count + 1e-12]
        self.size = len(self.knots)
        if self.size > 1:
            from scipy.interpolate import CubicSpline

            self._curve = CubicSpline(self.knots, np.eye(self.size), bc_type="natural")

    def values(self, at: Floats) -> Floats:
        if self.size == 1:
            return np.ones((len(at), 1))
        inside = np.clip(at, self.knots[0], self.knots[-1])
        values, beyond = self._curve(inside), inside != at
        values[beyond] += (at - inside)[beyond, None] * self.slopes(at[beyond])
        return values

    def slopes(self, at: Floats) -> Floats:
        if self.size == 1:
            return np.zeros((len(at), 1))
        return self._curve(np.clip(at, self.knots[0], self.knots[-1]), 1)


@dataclass(frozen=True)
class Regression:
    """Weighted least squares, with each coefficient's error equal to rows[:, k] @ eps."""

    coef: Floats
    rows: Floats
    noise: Noise


def regress(design: Floats, model: Linearization, robust: bool) -> Regression:
    """y - X beta on the design, which is overwritten. Dependent columns get the least norm."""
    roots, response = model.root_weights, model.root_weights * model.partial_residual
    design *= roots[:, None]
    basis, whitener = orthonormalize(design)
    coordinates = response @ basis
    residual = response - basis @ coordinates
    hat = Hat(np.einsum("ij,ij->i", basis, basis), basis)
    inflated = model.dependence.inflate(residual, hat) / roots
    df = max(len(design) - basis.shape[1], 1)
    noise = Noise(
        inflated, float(residual @ residual) / df, df, robust, model.dependence, model.levels
    )
    rows = np.matmul(basis, whitener.T, out=design)
    rows *= roots[:, None]
    return Regression(whitener @ coordinates, rows, noise)


class SplineFit:
    """The coefficients are the spline's values at its knots, then corrections to the support's."""

    def __init__(self, model: Linearization, robust: bool = True) -> None:
        estimate, self.model = model.estimate, model
        room = (model.problem.n - estimate.free_size) // 3
        count = max(2, min(math.ceil(1.2 * estimate.link_df) + 2, MAX_KNOTS, room))
        self.splines = NaturalSplines(model.index, count)
        self.support = np.flatnonzero(estimate.active)
        self.in_index = int(self.support.searchsorted(model.problem.p))
        self._fitted = estimate.coef[self.support]
        alpha = self._fitted[: self.in_index]
        # alpha turns at a fixed variance of the index, since a stretch is the spline's to fit.
        self._tangent = np.eye(self.in_index) - np.outer(alpha, model.stretch)
        design = self._design(model.index, model.slope, model.columns(self.support))
        self.regression = regress(design, model, robust)

    def _design(self, index: Floats, slope: Floats, columns: Floats) -> Floats:
        turning = (columns[:, : self.in_index] @ self._tangent) * slope[:, None]
        return np.hstack([self.splines.values(index), turning, columns[:, self.in_index :]])

    def slope(self, index: Floats) -> Floats:
        return self.splines.slopes(index) @ self.regression.coef[: self.splines.size]

    def index_of(self, columns: Floats) -> Floats:
        return columns[:, : self.in_index] @ self._fitted[: self.in_index]

    def mean(self, columns: Floats) -> tuple[Floats, Floats]:
        """The mean of standardised y at these values of the support, and its gradient."""
        k = self.in_index
        index = self.index_of(columns)
        gradient = self._design(index, self.slope(index), columns)
        return gradient @ self.regression.coef + columns[:, k:] @ self._fitted[k:], gradient

    def noise_variance(self, columns: Floats) -> Floats | float:
        """Of a new observation at these values of the support."""
        noise = self.regression.noise
        if noise.levels is None:
            return noise.variance
        levels = np.interp(self.index_of(columns), self.model.index, noise.levels)
        return noise.variance * levels
