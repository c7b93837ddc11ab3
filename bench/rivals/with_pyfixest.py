"""pyfixest's linear model with fixed effects."""

import numpy as np
import pandas
import pyfixest


def intervals(y: np.ndarray, X: np.ndarray, labels: np.ndarray) -> pandas.DataFrame:
    data = pandas.DataFrame(X, copy=False).add_prefix("x")
    formula = f"y ~ {' + '.join(data.columns)} | unit + period"
    data = data.assign(y=y, unit=labels[:, 0], period=labels[:, 1])
    return pyfixest.feols(formula, data, vcov={"CRV1": "unit"}).confint()
