"""glmstar's lasso path, which selects among linear terms and gives no intervals."""

import glmnet
import numpy as np


def path(y: np.ndarray, X: np.ndarray, family: str) -> np.ndarray:
    return {"binomial": glmnet.LogNet, "poisson": glmnet.FishNet}[family]().fit(X, y).coefs_
