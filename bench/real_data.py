"""On real data: does the rows' order matter, and do disjoint halves differ as their errors say?

    python bench/real_data.py [--splits 40]

It needs PLSIM_DATA. Each half's estimates are compared by a z score, which should have a standard
deviation of one. The index enters through its marginal effects, which have no arbitrary sign.
"""

import argparse
import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import plsim

MODELS = {
    "air.csv": ("ozone ~ 1 | radiation + temperature + wind_speed", {}),
    "pension.csv.gz": ("net_tfa ~ e401+db+marr+twoearn+pira+hown | inc+age+educ+fsize", {}),
    "nhanes.csv": ("log(triglyceride) ~ age + C(sex) + C(race) | EXPOSURES", {}),
    "dust.csv": ("bronch ~ smoke | log(1 + dust) + years", {"family": "binomial"}),
    "wagepan.csv": ("lwage ~ union + married + C(year) | expersq + hours", {"cluster": "nr"}),
    "chicago.csv.gz": ("log(death) ~ bs(time, df=98) + pm10median | tmpd+o3median+so2median", {}),
    "schools.csv": ("api00 ~ mobility | ell + meals", {"weights": "pw"}),
    "bardet_biedl.csv": ("TRIM32 ~ . | FIRST", {}),
    "riboflavin.csv.gz": ("y ~ . | FIRST", {}),
}
TERMS = 60


def estimates(formula: str, data: pd.DataFrame, options: dict) -> np.ndarray:
    """Two rows, of estimates and standard errors: marginal effects, then the first linear terms."""
    fit = plsim.fit_formula(formula, data, **options)
    names = [name for name in fit.names[: fit.p + TERMS] if not name.startswith("bs(")]
    result = fit.infer(names)
    effects = result.marginal_effects()
    linear = np.array([result.estimate, result.std_error])[:, fit.p :]
    return np.hstack([[effects.estimate, effects.std_error], linear])


def check(file: str, splits: int) -> str:
    formula, options = MODELS[file]
    data = pd.read_csv(Path(os.environ["PLSIM_DATA"], file)).dropna().reset_index(drop=True)
    others = [name for name in data if name not in formula]
    formula = formula.replace("FIRST", "+".join(f"`{name}`" for name in others[:5]))
    formula = formula.replace("EXPOSURES", "+".join(f"log(`{name}`)" for name in others))
    rng, whole = np.random.default_rng(0), estimates(formula, data, options)
    shuffled = [estimates(formula, data.sample(frac=1, random_state=k), options) for k in range(4)]
    moved = np.nanmax([np.abs(other[0] - whole[0]) / whole[1] for other in shuffled])
    units = (
        pd.factorize(data[options["cluster"]])[0] if "cluster" in options else np.arange(len(data))
    )
    scores = []
    for _ in range(splits):
        is_first = (rng.permutation(units.max() + 1) % 2 == 0)[units]
        one, other = (estimates(formula, data[half], options) for half in (is_first, ~is_first))
        errors = np.hypot(one[1], other[1])
        scores.extend(((one[0] - other[0]) / errors)[np.isfinite(errors)])
    spread, beyond = np.sqrt(np.mean(np.square(scores))), np.mean(np.abs(scores) > 1.96)
    return f"| `{file}` | {len(data):,} | {moved:.0e} | {spread:.2f} | {beyond:.3f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=40)
    splits = parser.parse_args().splits
    warnings.simplefilter("ignore", plsim.ConvergenceWarning)
    print("| file | rows | largest move on shuffling, in errors | sd of z | share beyond 1.96 |")
    print("|---" * 5 + "|")
    for file in MODELS:
        print(check(file, splits), flush=True)


if __name__ == "__main__":
    main()
