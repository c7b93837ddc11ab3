"""Five-fold R-squared on real data, beside LassoCV and an additive spline model.

python bench/prediction.py [--repeats 5]

It needs PLSIM_DATA. Every method gets the same folds, and a figure is the mean over the repeats.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from harness import inputs
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LassoCV, RidgeCV
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer, StandardScaler

from plsim import PLSIMRegressor

#: The knots of the rival's splines; a season needs many.
KNOTS = {"time": 100}


def r_squared(model: Any, X: Any, y: Any, repeats: int) -> str:
    folds = (KFold(5, shuffle=True, random_state=seed) for seed in range(repeats))
    errors = [np.mean((y - cross_val_predict(model, X, y, cv=cv, n_jobs=-1)) ** 2) for cv in folds]
    return f"{1 - np.mean(errors) / np.var(y):.3f}"


def print_table(rows: dict[str, dict[str, str]]) -> None:
    headings = list(next(iter(rows.values())))
    print("| data | " + " | ".join(headings) + " |\n" + "|---" * (len(headings) + 1) + "|")
    print(
        "\n".join(f"| {name} | {' | '.join(row.values())} |" for name, row in rows.items()),
        end="\n\n",
    )


def wide(file: str, score: Callable[..., str]) -> dict[str, str]:
    y, Z, X = inputs.real(file)
    index = list(range(Z.shape[1]))
    models = {
        "default": PLSIMRegressor(index),
        '`lam="cv"`': PLSIMRegressor(index, lam="cv"),
        "that, without an index": PLSIMRegressor([], lam="cv"),
        "that, all in the index": PLSIMRegressor(lam="cv"),
        "`LassoCV`": LassoCV(tol=1e-3),
        "that, standardised": make_pipeline(StandardScaler(), LassoCV(tol=1e-3)),
    }
    return {name: score(model, np.hstack([Z, X]), y) for name, model in models.items()}


def curved(X: pd.DataFrame, y: Any, index: list[str], score: Callable[..., str]) -> dict[str, str]:
    """Every column with many values, outside the index, is smooth."""
    numeric = [name for name in X if X[name].nunique() > 10]
    splines = [
        (SplineTransformer(KNOTS.get(name, 6), knots="quantile", extrapolation="linear"), [name])
        for name in numeric
    ]
    additive = make_column_transformer(*splines, remainder="passthrough")
    models = {
        "the index alone": PLSIMRegressor(index, lam="cv"),
        "with smooth terms": PLSIMRegressor(
            index, lam="cv", smooth=[v for v in numeric if v not in index]
        ),
        "smooth terms alone": PLSIMRegressor([], lam="cv", smooth=numeric),
        "additive splines": make_pipeline(additive, RidgeCV(np.logspace(-3, 2, 11))),
    }
    return {name: score(model, X, y) for name, model in models.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    score = partial(r_squared, repeats=parser.parse_args().repeats)
    warnings.simplefilter("ignore")
    files = {"riboflavin": inputs.RIBOFLAVIN, "Bardet-Biedl": inputs.BARDET_BIEDL}
    print_table({name: wide(file, score) for name, file in files.items()})
    nhanes, pension, chicago = (
        pd.read_csv(inputs.data_file(name)).dropna()
        for name in ("nhanes.csv", "pension.csv.gz", "chicago.csv.gz")
    )
    lipids, exposures = np.log(nhanes.pop("triglyceride")), nhanes.columns[:10].tolist()
    nhanes[exposures] = np.log(nhanes[exposures])
    nhanes = pd.get_dummies(nhanes, columns=["sex", "race"], drop_first=True, dtype=float)
    wealth = pension[
        ["inc", "age", "educ", "fsize", "e401", "db", "marr", "twoearn", "pira", "hown"]
    ]
    deaths = np.log(chicago.pop("death"))
    print_table(
        {
            "nhanes": curved(nhanes, lipids, exposures, score),
            "pension": curved(wealth, pension.net_tfa, ["inc", "educ", "fsize"], score),
            "chicago": curved(chicago, deaths, ["tmpd", "o3median", "so2median"], score),
        }
    )


if __name__ == "__main__":
    main()
