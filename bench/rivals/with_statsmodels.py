"""statsmodels' local-linear regression, and its generalised linear models."""

import numpy as np
import statsmodels.api as sm
from statsmodels.nonparametric.kernel_regression import KernelReg

from plsim.support.types import Floats


def local_linear(u: Floats, v: Floats, bandwidth: float) -> tuple[Floats, Floats]:
    """It has no Epanechnikov kernel, so it gets the Gaussian one of the same variance."""
    level, slope = KernelReg(v, u, "c", reg_type="ll", bw=[bandwidth / np.sqrt(5)], rng=0).fit()
    return level, slope[:, 0]


def glm_intervals(y: Floats, X: Floats, family: str) -> Floats:
    law = {"binomial": sm.families.Binomial, "poisson": sm.families.Poisson}[family]()
    return sm.GLM(y, sm.add_constant(X), law).fit(cov_type="HC0").conf_int()[1:]
