"""`fit_formula`, for models written as "response ~ linear part | index part"."""

from collections.abc import Mapping
from typing import Any

from plsim.api.fitting import fit_problem
from plsim.api.keywords import split_keywords
from plsim.api.model import Fit
from plsim.support.types import Table
lazy from plsim.data.formulas.preparation import prepare_formula


def fit_formula(
    formula: str, data: Table, *, context: Mapping[str, Any] | None = None, **options: Any
) -> Fit:
    """Fit a model written as ``"response ~ linear part | index part"``.

    Parameters
    ----------
    formula : str
        Each part is in formulaic's notation. ``.`` stands for every column that the response, the
        other part and the keywords do not use, and ``s(x)`` gives a linear term a curve of its own.
        Without ``|`` the model is linear, and
        ``"y ~ 1 | z1 + z2"`` has no linear part. A formula runs as Python code.
    data : pandas or polars data frame, or dict of columns
    context : dict, optional
        Functions and constants that the formula uses.
    **options
        The keywords of `fit`. Those with a value for each row, such as `weights`, `offset` and
        `cluster`, may name columns of `data`.

    Returns
    -------
    Fit
        Its `predict` takes one data frame. A factor's name stands for all of its dummies.

    Examples
    --------
    >>> import numpy as np, pandas as pd, plsim
    >>> rng = np.random.default_rng(0)
    >>> data = pd.DataFrame(rng.normal(size=(200, 3)), columns=["x", "z1", "z2"])
    >>> data["site"] = rng.choice(["a", "b", "c"], 200)
    >>> data["y"] = np.sin(data.z1 - data.z2) + data.x + 0.3 * rng.normal(size=200)
    >>> plsim.fit_formula("y ~ x + site | z1 + z2", data).names
    ('z1', 'z2', 'x', 'site[T.b]', 'site[T.c]')
    """
    settings, about_data = split_keywords(options)
    return fit_problem(prepare_formula(formula, data, context or {}, about_data), settings)
