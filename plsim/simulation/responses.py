"""Responses of each family, drawn so that dependent noise leaves the mean as it is."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammaincinv, ndtr
lazy from scipy import stats

from plsim.data.options import family_named
from plsim.support.types import Floats


@dataclass(frozen=True)
class Response:
    """A law other than the Gaussian.

    Parameters
    ----------
    family : str
        As in `plsim.fit`.
    excess : float
        k in a count's variance mu + k mu^2, or in a gamma's k mu^2. Under "poisson", a positive k
        is overdispersion that the fit is not told of.
    exposure : bool
        Rows are at risk for 0.3 to 3 units of time, whose log is the offset.
    trials : int
        A binomial row has from 1 to this many.
    """

    family: str
    excess: float = 0
    exposure: bool = False
    trials: int = 1

    def draw(
        self, predictor: Floats, noise: Floats, rng: np.random.Generator
    ) -> tuple[Floats, dict[str, Any]]:
        """y, as the quantile that the standard normal noise gives; and the keywords to fit it."""
        options: dict[str, Any] = {"family": self.family}
        if self.exposure:
            options["offset"] = np.log(rng.uniform(0.3, 3, len(noise)))
        if self.trials > 1:
            options["trials"] = rng.integers(1, self.trials + 1, len(noise))
        mean = family_named(self.family).mean(predictor + options.get("offset", 0))
        share, k = ndtr(np.clip(noise, -6, 6)), self.excess
        if self.family == "gamma":
            return mean * k * gammaincinv(1 / k, share), options
        if self.family == "binomial":
            return stats.binom.ppf(share, options.get("trials", 1), mean), options
        law = stats.nbinom(1 / k, 1 / (1 + k * mean)) if k else stats.poisson(mean)
        return law.ppf(share), options
