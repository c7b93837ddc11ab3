"""glmstar's lasso path, which selects among linear terms and gives no intervals."""

import glmnet

from plsim.support.types import Floats


def path(y: Floats, X: Floats, family: str) -> Floats:
    return {"binomial": glmnet.LogNet, "poisson": glmnet.FishNet}[family]().fit(X, y).coefs_
