"""Coverage on real columns, which confound each other as no simulated ones do.

    python bench/real_columns.py [--samples 200] [--seed 0] [--jobs -1] [table ...]

It needs PLSIM_DATA. Each sample draws its index columns, its true coefficients, a link and the
noise afresh, so a figure is an average over truths. Ten rows are held out for the means.
"""

import os
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from harness.arguments import study_parser
from harness.tables import figures_table
from levels import inside, judge_bands, orientation
from sklearn import datasets

import plsim
from plsim.simulation import Sample
from plsim.simulation.designs import LINKS
from plsim.support.parallel import map_batches

#: The most rows and columns that a sample takes from each table.
TABLES = {
    "bardet_biedl.csv": (120, 200),
    "riboflavin.csv.gz": (71, 500),
    "nhanes.csv": (300, 14),
    "breast_cancer": (300, 30),
    "digits": (110, 64),
}
SHAPES = ["linear", "sine", "exp", "square"]
INDEX_COLUMNS, NEW_ROWS = 4, 10


class Recipe(NamedTuple):
    values: np.ndarray
    limits: tuple[int, int]
    terms: int  # of the linear part


def table(name: str) -> np.ndarray:
    """Columns that are nearly constant are left out. Two tables come with scikit-learn."""
    if "." in name:
        values = pd.read_csv(Path(os.environ["PLSIM_DATA"], name)).to_numpy(float)
    else:
        values = getattr(datasets, f"load_{name}")().data
    values = values[:, np.subtract(*np.quantile(values, [0.9, 0.1], axis=0)) > 0]
    return (values - values.mean(axis=0)) / values.std(axis=0)


def draw(recipe: Recipe, has_link: bool, seed: int) -> tuple[Sample, Sample]:
    """The link and the linear part each explain as much as the noise. All signs are positive."""
    rng, (values, limits, terms) = np.random.default_rng(seed), recipe
    rows, columns = (
        rng.permutation(size)[:most] for size, most in zip(values.shape, limits, strict=True)
    )
    Z, X = np.hsplit(values[np.ix_(rows, columns)], [INDEX_COLUMNS])
    alpha, beta = np.append(rng.uniform(0.5, 1, INDEX_COLUMNS - 1), 0), np.zeros(X.shape[1])
    alpha /= np.linalg.norm(alpha)
    beta[:terms] = rng.uniform(0.5, 1, len(beta[:terms]))
    beta /= (X @ beta).std()
    unit, shape = (Z @ alpha).std(), LINKS[rng.choice(SHAPES)]
    height = has_link / shape(np.clip(Z @ alpha / unit, -3, 3)).std()

    def link(u: np.ndarray) -> np.ndarray:
        return height * shape(3 * np.tanh(u / unit / 3))

    y = link(Z @ alpha) + X @ beta + rng.standard_normal(len(Z))
    parts = np.s_[NEW_ROWS:], np.s_[:NEW_ROWS]
    return tuple(Sample(y[own], Z[own], X[own], alpha, beta, link, None) for own in parts)


def covers(estimates: plsim.Estimates, truth: np.ndarray) -> np.ndarray:
    low, high = estimates.conf_int().T
    return inside(low, truth, high) | np.isinf(estimates.std_error)


def judge(recipe: Recipe, seed: int) -> dict[str, float]:
    with warnings.catch_warnings(action="ignore"):
        flat = draw(recipe, False, seed)[0]
        false_link = plsim.fit(flat.y, flat.Z, flat.X, n_jobs=1).flat_link_p_value() < 0.05
        return judge_fit(*draw(recipe, True, seed)) | {"false link": false_link}


def judge_fit(sample: Sample, fresh: Sample) -> dict[str, float]:
    fit = plsim.fit(sample.y, sample.Z, sample.X, n_jobs=1)
    result, index, link = fit.infer(), sample.Z @ sample.alpha, sample.link
    truth = np.append(orientation(sample, fit) * sample.alpha, sample.beta)
    covered, is_alpha = covers(result, truth), np.arange(len(truth)) < fit.p
    is_used = sample.alpha != 0
    slope = np.mean(link(index + 1e-4) - link(index - 1e-4)) / 2e-4
    overall = np.diff(link(np.quantile(sample.Z, [0.25, 0.75], axis=0) @ sample.alpha))
    means = link(fresh.Z @ sample.alpha) + fresh.X @ sample.beta
    mean, new = (fit.predict_interval(fresh.Z, fresh.X, kind=k) for k in ("mean", "observation"))
    return {
        "alpha": covered[is_alpha & (truth != 0)].mean(),
        "beta": covered[~is_alpha & (truth != 0)].mean(),
        "zeros": covered[truth == 0].mean(),
        "marginal": covers(result.marginal_effects(), slope * sample.alpha)[is_used].mean(),
        "overall": covers(fit.overall_effect(), overall).mean(),
        "simultaneous band": judge_bands(sample, fit)["covers: link, simultaneous"],
        "mean": inside(mean.low, means, mean.high).mean(),
        "observation": inside(new.low, fresh.y, new.high).mean(),
        "unidentified": np.isinf(result.std_error[: fit.p]).all(),
    }


def main() -> None:
    parser = study_parser(__doc__, samples=200)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.samples)
    figures_table(
        (
            f"{name}, {terms}",
            map_batches(judge, Recipe(table(name), TABLES[name], terms), seeds, arguments.jobs),
        )
        for name in arguments.tables
        for terms in (3, 20)
    )


if __name__ == "__main__":
    main()
