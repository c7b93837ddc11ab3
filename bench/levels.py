"""The level and power of every test, region and band.

python bench/levels.py [--samples 1000] [--jobs -1] [--scenarios] [design ...]
"""

import warnings

import numpy as np
import pandas as pd
from harness.arguments import study_parser

import plsim
from plsim.simulation import Method, Sample, draw
from plsim.simulation.field import GAUSSIAN
from plsim.support.parallel import map_batches

DEFAULT = ["low", "sine", "linear", "square", "toeplitz9", "hetero", "skewed_noise", "clustered"]
NEW_ROWS = 50
#: Power is measured this far from the truth, in each restricted coefficient.
SHIFT = 0.1


def inside(low: np.ndarray, truth: np.ndarray, high: np.ndarray) -> np.ndarray:
    return (low <= truth) & (truth <= high)


def judge_tests(sample: Sample, result: plsim.Inference, truth: np.ndarray) -> dict[str, float]:
    p = len(sample.alpha)
    beta = p + np.flatnonzero(sample.beta)[:3]
    zeros, signals = np.flatnonzero(truth == 0), np.flatnonzero(truth)
    null_beta = zeros[zeros >= p][:5]
    contrast = {int(beta[0]): 1, int(beta[1]): -1}
    difference = truth[beta[0]] - truth[beta[1]]
    mixed = [int(signals[0]), int(beta[0])]
    low, high = result.conf_int(simultaneous=True).T
    record = {
        "level: t test of a zero": (result.p_value[zeros] < 0.05).mean(),
        "level: Wald, 3 non-zero beta": result.wald_test(beta, truth[beta]).p_value < 0.05,
        "level: Wald, 5 zero beta": result.wald_test(null_beta).p_value < 0.05,
        "level: Wald, all of alpha": result.wald_test(range(p), truth[:p]).p_value < 0.05,
        "level: Wald, a contrast": result.wald_test(contrast, difference).p_value < 0.05,
        "level: group of all zeros": result.group_test(zeros).p_value < 0.05,
        "power: Wald, 3 beta off by 0.1": result.wald_test(beta, truth[beta] + SHIFT).p_value
        < 0.05,
        "power: all zeros and the last signal": (
            result.group_test([*zeros, signals[-1]]).p_value < 0.05
        ),
        "covers: a contrast": inside(
            *np.insert(result.linear_combination(contrast).conf_int()[0], 1, difference)
        ),
        "covers: region of an alpha and a beta": result.region(mixed).contains(truth[mixed]),
        "covers: simultaneous intervals": inside(low, truth, high).all(),
    }
    for method in ("romano-wolf", "bh"):
        found = result.adjusted_p_value(method) < 0.05
        false = (
            found[zeros].any()
            if method == "romano-wolf"
            else found[zeros].sum() / max(found.sum(), 1)
        )
        record |= {f"errors: {method}": false, f"power: {method}": found[signals].mean()}
    return record


def judge_bands(sample: Sample, fit: plsim.Fit) -> dict[str, float]:
    grid = np.linspace(*np.quantile(sample.Z @ sample.alpha, [0.05, 0.95]), 25)
    curve, at = sample.link(grid), orientation(sample, fit) * grid
    pointwise, joint = fit.link_band(at), fit.link_band(at, simultaneous=True)
    return {
        "covers: link, pointwise": inside(pointwise.low, curve, pointwise.high).mean(),
        "covers: link, simultaneous": inside(joint.low, curve, joint.high).all(),
    }


def orientation(sample: Sample, fit: plsim.Fit) -> float:
    return np.sign(np.cov(sample.Z @ fit.alpha, sample.Z @ sample.alpha)[0, 1])


def judge_link(
    sample: Sample, fresh: Sample, index: np.ndarray, result: plsim.Inference
) -> dict[str, float]:
    fit = result.fit
    rows = np.arange(NEW_ROWS) * (len(fresh.y) // NEW_ROWS)
    Z, X = fresh.Z[rows], fresh.X.take(rows, axis=0)
    new = fit.predict_interval(Z, X)
    mean = fit.predict_interval(Z, X, kind="mean")
    coded = pd.get_dummies(pd.DataFrame(X), drop_first=True).to_numpy(float)
    true_mean = sample.link(Z @ sample.alpha) + coded @ sample.beta
    effects = sample.alpha * np.mean(sample.link(index + 1e-4) - sample.link(index - 1e-4)) / 2e-4
    upper = np.argsort(Z @ sample.alpha)[-NEW_ROWS // 5 :]
    observed = inside(new.low, fresh.y[rows], new.high)
    marginal = result.marginal_effects()
    low, high = marginal.conf_int().T
    return {
        "rejects: linear link": fit.linearity_test().p_value < 0.05,
        **judge_bands(sample, fit),
        "covers: mean": inside(mean.low, true_mean, mean.high).mean(),
        "covers: new observation": observed.mean(),
        "covers: new observation, top fifth of the index": observed[upper].mean(),
        "covers: marginal effects": inside(low, effects, high)[sample.alpha != 0].mean(),
        "rejects: zero marginal effect": (marginal.p_value[sample.alpha != 0] < 0.05).mean(),
    }


def judge(job: tuple[str, np.ndarray], seed: int) -> dict[str, float]:
    name, population = job
    sample, fresh = draw(name, seed), draw(name, seed + 10**6)
    result = Method().infer(sample)
    truth = np.concatenate([orientation(sample, result.fit) * sample.alpha, sample.beta])
    with warnings.catch_warnings(action="ignore", category=plsim.ExtrapolationWarning):
        record = judge_link(sample, fresh, population, result)
    return record if name in GAUSSIAN else judge_tests(sample, result, truth) | record


def population_index(name: str) -> np.ndarray:
    """Many values of the index, which define the average effects."""
    samples = (draw(name, 10**9 + k) for k in range(1 + 40_000 // len(draw(name, 0).y)))
    return np.concatenate([sample.Z @ sample.alpha for sample in samples])


def main() -> None:
    parser = study_parser(__doc__, samples=1000)
    parser.add_argument("designs", nargs="*", default=DEFAULT)
    parser.add_argument("--scenarios", action="store_true", help="the link's intervals on each")
    arguments = parser.parse_args()
    if arguments.scenarios:
        arguments.designs = [name for name in arguments.designs if name in GAUSSIAN] or list(
            GAUSSIAN
        )
    seeds = range(arguments.seed, arguments.seed + arguments.samples)
    rows: dict[str, list[str]] = {}
    for name in arguments.designs:
        records = list(map_batches(judge, (name, population_index(name)), seeds, arguments.jobs))
        for key in records[0]:
            values = np.array([record[key] for record in records], float)
            error = values.std(ddof=1) / np.sqrt(len(values))
            rows.setdefault(key, []).append(f"{values.mean():.3f} ({1000 * error:.0f})")
    keys = sorted(rows, key=lambda key: key.split(":")[0])
    keys = [key for key in keys if key.startswith("covers") or not arguments.scenarios]
    table = [
        ["", *(f"`{name}`" for name in arguments.designs)],
        *([key, *rows[key]] for key in keys),
    ]
    if arguments.scenarios:
        table = [list(line) for line in zip(*table, strict=True)]
    table.insert(1, ["---"] * len(table[0]))
    print("\n".join("| " + " | ".join(line) + " |" for line in table))


if __name__ == "__main__":
    main()
