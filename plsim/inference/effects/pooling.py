"""Rubin's rules, with the degrees of freedom of Barnard and Rubin (1999)."""

import numpy as np

from plsim.inference.effects.delta import Found
from plsim.support.types import Floats


def rubin(estimates: Floats, errors: Floats, df: Floats) -> Found:
    """Each has a row for every imputation. What one of them cannot estimate is NaN."""
    count, is_known = len(estimates), np.isfinite(errors).all(axis=0)
    estimates, errors = (np.where(is_known, values, 0) for values in (estimates, errors))
    between = (1 + 1 / count) * estimates.var(axis=0, ddof=1)
    total = np.square(errors).mean(axis=0) + between
    lost, complete = between / (total + 1e-300), df.mean(axis=0)
    observed = np.maximum(complete * (complete + 1) / (complete + 3) * (1 - lost), 1)
    return Found(
        np.where(is_known, estimates.mean(axis=0), np.nan),
        np.where(is_known, np.sqrt(total), np.inf),
        1 / (lost**2 / (count - 1) + 1 / observed),
    )
