"""Run whole analyses on small odd inputs: each gives numbers without NaN, or a ValueError.

Usage: python .ci/odd_inputs.py [first seed] [number of seeds]
"""

import sys
import traceback
import warnings

import numpy as np

import plsim


def odd_columns(rng: np.random.Generator, n: int, d: int) -> np.ndarray:
    matrix = rng.normal(size=(n, d))
    for j in np.flatnonzero(rng.random(d) < rng.choice([0, 0.2, 0.9])):
        column = matrix[:, j]
        spike = np.arange(n) == rng.integers(n)
        variants = [
            column.round(),
            column > 0,
            spike,
            np.full(n, 3.0),
            -2 * matrix[:, rng.integers(d)],
            matrix[:, 0] + 1e-9 * column,
            column + 1e6 * spike,
            column * 10.0 ** rng.integers(-9, 10),
            column**5,
        ]
        matrix[:, j] = variants[rng.integers(len(variants))]
    return matrix[np.arange(n) // 2] if rng.random() < 0.15 else matrix


def analyse(seed: int) -> list[np.ndarray]:
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    n = pick(5, 8, 9, 10, 11, 12, 15, 20, 33, 70, 130, 1100)
    p, q = pick(0, 1, 2, 3, 7, 40), pick(0, 1, 2, 9, 80, 300)
    if n > 1000:  # enough rows for the smoother's bins
        p, q = min(p, 4), min(q, 9)
    data = np.hstack([odd_columns(rng, n, p), odd_columns(rng, n, q if p else q + 1)])
    signal = np.sin(data[:, 0]) + data[:, -1]
    y = pick(0, 1, 1) * signal + pick(0, 0.1, 0.1, 1, 1) * odd_columns(rng, n, 1)[:, 0]
    weights = pick(
        None, None, rng.random(n) + 0.1, 10.0 ** -(rng.integers(9, size=n) * (rng.random(n) < 0.3))
    )
    cluster = pick(None, None, None, np.arange(n) // 2)
    penalty = pick("scad", "lasso", "mcp", "elastic_net")
    results = [
        *plsim.local_linear(data[:, 0], y, pick(1e-9, 0.5, 1e9), pick(None, y[:3]), weights),
        plsim.penalized_path(data, y, penalty, [1, 0.1, 0.01]),
    ]
    Z, X = data[:, :p] if p else None, data[:, p:] if data.shape[1] > p else None
    family = pick(*["gaussian"] * 4, "binomial", "poisson", "negative_binomial", "gamma")
    size = np.exp(np.clip(y, -8, 8))
    y = {"gaussian": y, "binomial": y > 0, "gamma": size}.get(family, np.floor(size))
    absorb = pick(None, None, np.arange(n) // 3, rng.integers(3, size=(n, 2)))
    fit = plsim.fit(
        y,
        Z,
        X,
        family=family,
        absorb=absorb if family in ("gaussian", "poisson") else None,
        penalty=penalty,
        lam=pick("ebic", "ebic", "bic", "aic", "cv", 0, 1e-3, 0.1, 10),
        bandwidth=pick("auto", "auto", "auto", 1e-6, 0.5, 1e6),
        refit=pick(None, True, False),
        weights=weights,
        unpenalized=pick(None, None, [0], [data.shape[1] - 1]),
        start=pick(None, None, rng.normal(size=p)) if p else None,
        cluster=cluster,
    )
    result = fit.infer(
        pick(None, None, [0]),
        method=pick("orthogonal", "classic"),
        cov=pick("robust", "constant") if cluster is None else "robust",
    )
    results += [fit.alpha, fit.beta, fit.sigma, fit.residuals, fit.path.coef, fit.predict(Z, X)]
    return [*results, result.estimate, result.std_error, result.p_value, result.conf_int()]


def main(first: int = 0, count: int = 1000) -> int:
    warnings.simplefilter("ignore", plsim.ConvergenceWarning)
    warnings.simplefilter("ignore", plsim.ExtrapolationWarning)
    warnings.simplefilter("error", RuntimeWarning)
    refused = failed = 0
    for seed in range(first, first + count):
        # If a sanitizer ends the process, this line names the input.
        print(f"seed {seed}", end="\r", flush=True)
        try:
            with_nan = [k for k, values in enumerate(analyse(seed)) if np.isnan(values).any()]
            assert not with_nan, f"NaN in the results {with_nan}"
        except Exception as error:
            if type(error) is ValueError:
                refused += 1
            else:
                failed += 1
                print(f"seed {seed}: {traceback.format_exc(limit=-2)}")
    print(f"{count - refused - failed} analysed, {refused} refused, {failed} failed")
    return int(failed > 0 or 2 * refused > count)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
