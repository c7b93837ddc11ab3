"""The level of `fit.check()` under right models, and its power beside the coverage that is lost.

python bench/checks.py [--samples 400] [--seed 0] [--jobs -1]
"""

import warnings

import numpy as np
from harness.arguments import study_parser
from harness.tables import figures_table

import plsim
from plsim.simulation import Method, draw
from plsim.support.parallel import map_batches

RIGHT = [
    "low", "sine", "hetero", "skewed_noise", "heavy_columns", "confounded", "fan", "costs",
    "mixture_lognormal", "proxy", "few_clusters", "binary_low", "binary_rare", "count_zeros",
    "count_overdispersed", "gamma", "panel", "series_persistent", "curved_control",
]  # fmt: skip
ROWS = 400
SIZES = {
    "curved": (0.05, 0.1, 0.15, 0.2, 0.3),
    "second_index": (0.05, 0.1, 0.15, 0.2, 0.3),
    "serial": (0.1, 0.2, 0.4),
}


def judge_level(name: str, seed: int) -> dict[str, float]:
    with warnings.catch_warnings(action="ignore"):
        found = Method(infer_options={"terms": [0]}).infer(draw(name, seed)).fit.check()
    return dict(zip(found.names, found.p_value < 0.05, strict=True)) | {
        "any note": bool(found.notes)
    }


def judge_power(job: tuple[str, float], seed: int) -> dict[str, float]:
    """A treatment follows what the model misses, or persists in time as the noise does."""
    (kind, size), rng = job, np.random.default_rng(seed)
    Z, X, noise = rng.normal(size=(ROWS, 5)), rng.normal(size=(ROWS, 10)), rng.normal(size=ROWS)
    missed = {"curved": X[:, 1] ** 2, "second_index": (Z[:, 3] + Z[:, 4]) ** 2 / 2}.get(kind, 0)
    X[:, 0] += 0.5 * missed
    for t in range(1, ROWS if kind == "serial" else 0):
        X[t, 0] = 0.9 * X[t - 1, 0] + 0.44 * X[t, 0]
        noise[t] += size * noise[t - 1]
    y = 2 * np.sin((Z[:, 0] - Z[:, 1] + Z[:, 2]) / 3**0.5) + 0.5 * X[:, 0] + size * missed + noise
    fit = plsim.fit(y, Z, X, n_jobs=1)
    (low, high), found = fit.infer("x0").conf_int()[0], fit.check()
    return {
        "treatment covered": low <= 0.5 <= high,
        "found": found.p_value[found.names.index(kind)] < 0.05,
    }


def main() -> None:
    parser = study_parser(__doc__, samples=400)
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.samples)
    figures_table((name, map_batches(judge_level, name, seeds, arguments.jobs)) for name in RIGHT)
    print()
    figures_table(
        (f"{kind}, {size}", map_batches(judge_power, (kind, size), seeds, arguments.jobs))
        for kind, sizes in SIZES.items()
        for size in sizes
    )


if __name__ == "__main__":
    main()
