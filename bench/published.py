"""Two published simulations, for binary and count responses.

python bench/published.py [--samples 1000] [--seed 0] [--jobs -1]

Zu and Yu (2023), R Journal, doi 10.32614/RJ-2023-024, Table 1; and Table 3 of the R Journal's
article on SIHR.
"""

import numpy as np
from harness.arguments import study_parser
from harness.tables import figures_table
from scipy.special import expit

import plsim
from plsim.support.parallel import map_batches

#: Zu and Yu's standard deviations of alpha's three entries, and of beta.
DEVIATIONS = {
    "binomial": [0.1040, 0.1111, 0.1126, 0.1312],
    "poisson": [0.0305, 0.0349, 0.0340, 0.0430],
}


def sine_bump_errors(family: str, seed: int) -> np.ndarray:
    rng, x = np.random.default_rng(seed), np.arange(1000) % 2
    Z = rng.random((1000, 3))
    predictor = np.sin(np.pi * (Z.sum(axis=1) / 3**0.5 - 0.3912) / 0.9497) + 0.3 * x
    y = (
        rng.random(1000) < expit(predictor)
        if family == "binomial"
        else rng.poisson(np.exp(predictor))
    )
    fit = plsim.fit(y, Z, x, family=family, lam=0, n_jobs=1)
    return np.r_[fit.alpha * np.sign(fit.alpha.sum()) - 3**-0.5, fit.beta - 0.3]


def judge_combination(n: int, seed: int) -> dict[str, float]:
    rng, beta, weights = np.random.default_rng(seed), np.array([0.5, 0.75, 0.25]), [1, 0.75, 0.5]
    X = rng.normal(size=(n, 300))
    fit = plsim.fit(rng.random(n) < expit(X[:, :3] @ beta), None, X, family="binomial", n_jobs=1)
    low, high = fit.infer(range(3)).linear_combination(weights).conf_int()[0]
    return {"covers": low <= beta @ weights <= high, "length": high - low}


def main() -> None:
    parser = study_parser(__doc__, samples=1000)
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.samples)
    print("| response | root mean squared errors | Zu and Yu's standard deviations | mean ratio |")
    print("|---" * 4 + "|")
    for family, theirs in DEVIATIONS.items():
        errors = list(map_batches(sine_bump_errors, family, seeds, arguments.jobs))
        ours = np.sqrt(np.mean(np.square(errors), axis=0))
        cells = [", ".join(f"{value:.4f}" for value in side) for side in (ours, theirs)]
        print(f"| {family} | {' | '.join(cells)} | {np.mean(ours / theirs):.2f} |")
    print()
    figures_table(
        (f"n = {n}", map_batches(judge_combination, n, seeds, arguments.jobs)) for n in (200, 400)
    )


if __name__ == "__main__":
    main()
