"""Dependence in time, by the equal-weighted cosine estimator of the long-run variance.

The scores are summed within each period and projected on the slowest cosines. Those projections
are nearly independent, so their number is the variance's degrees of freedom, and the t law holds
where Newey and West's normal one does not (Lazarus, Lewis, Stock and Watson, 2018).
"""

import math

import numpy as np
lazy from scipy.fft import dct

from plsim.data.dependence.base import Dependence
from plsim.data.dependence.clusters import Clustered
from plsim.support.types import Floats, Ints

FEWEST_COSINES = 4
#: The share of the variance that the window may miss, were the scores as persistent as the noise.
BIAS = 0.1


class Serial(Clustered):
    """The units are runs of periods, one more than there are cosines."""

    def __init__(self, periods: Ints, cosines: int | None = None) -> None:
        """`periods` are codes in the order of time. Across a gap, periods count as neighbours."""
        self._periods = Clustered(periods)
        count = self._periods.units
        self.cosines = cosines or max(round(0.4 * count ** (2 / 3)), FEWEST_COSINES)
        super().__init__(periods.astype(np.int64) * (self.cosines + 1) // count)

    def reordered(self, order: Ints) -> Dependence:
        return Serial(self._periods.labels[order], self.cosines)

    def adapted(self, residual: Floats) -> Dependence:
        """Under autocorrelation rho, frequencies up to f miss f^2 rho / (3 (1 - rho)^2) of it."""
        series = self._periods.unit_sums(residual)
        if series @ series < 1e-6 * (residual @ residual):  # the periods' effects are fitted
            return self
        rho = max(float(series[1:] @ series[:-1]) / float(series @ series + 1e-300), 1e-3)
        most = len(series) * math.sqrt(3 * BIAS / rho) * (1 - rho) / math.pi
        return Serial(self._periods.labels, max(min(self.cosines, int(most)), FEWEST_COSINES))

    def pool(self, products: Floats) -> Floats:
        series = self._periods.unit_sums(products)
        slowest = dct(series, axis=0, norm="ortho", overwrite_x=True)[1 : self.cosines + 1]
        return slowest * math.sqrt(len(series) / self.cosines)
