"""How often do the intervals of effects cover the truth, in each family and kind of dependence?

python bench/effects.py [--samples 400] [--seed 0] [--jobs -1] [scenario ...]
"""

import warnings

import numpy as np
from harness.arguments import study_parser
from harness.tables import figures_table
from scipy.special import expit

import plsim
from plsim.simulation import Method, Sample, draw
from plsim.support.parallel import map_batches

DEFAULT = [
    "mixture", "mixture_lognormal", "costs", "wide_confounders", "confounded_exposure",
    "confounded_index", "few_clusters", "binary_low", "binary_wide", "binary_rare",
    "binomial_trials", "count_low", "count_wide", "count_overdispersed", "negative_binomial",
    "gamma", "series_persistent", "panel", "panel_counts", "two_way", "survey", "curved_control",
]  # fmt: skip
MEANS = {"gaussian": np.positive, "binomial": expit}
ROWS, STEP = 20, 1e-4


class Truth:
    """Averages over many rows of a scenario."""

    def __init__(self, name: str) -> None:
        count = 1 + 30_000 // len(draw(name, 0).y)
        samples = [draw(name, 10**9 + k) for k in range(count)]
        self.alpha, self.link = samples[0].alpha, samples[0].link
        self.mean = MEANS.get(samples[0].options.get("family", "gaussian"), np.exp)
        self.Z = np.vstack([sample.Z for sample in samples])
        self.rest = np.concatenate([s.predictor - self.link(s.Z @ s.alpha) for s in samples])

    def at(self, z: np.ndarray) -> float:
        return self.mean(self.link(z @ self.alpha) + self.rest).mean()

    def slopes(self, beta: float, rows: np.ndarray) -> np.ndarray:
        """Of the first index column, and of a linear column."""
        index, rest = self.Z[rows] @ self.alpha, self.rest[rows]
        moved = [(STEP * self.alpha[0], 0), (0, STEP * beta)]
        start = self.mean(self.link(index) + rest)
        return (
            np.array(
                [np.mean(self.mean(self.link(index + a) + rest + b) - start) for a, b in moved]
            )
            / STEP
        )


def covers(estimates: plsim.Estimates, truth: np.ndarray) -> float:
    low, high = estimates.conf_int().T
    return np.mean((low <= truth) & (truth <= high))


def judge(job: tuple[str, Truth], seed: int) -> dict[str, float]:
    with warnings.catch_warnings(action="ignore"):
        sample, fresh = draw(job[0], seed), draw(job[0], seed + 10**6)
        fit = Method(infer_options={"terms": [0]}).infer(sample).fit
        return judge_averages(fit, sample, job[1]) | judge_rows(fit, sample, fresh, job[1])


def judge_averages(fit: plsim.Fit, sample: Sample, truth: Truth) -> dict[str, float]:
    known = fit._variables
    low, middle, high = np.array(
        [known.quantiles(z, np.array([0.25, 0.5, 0.75])) for z in known.exposures]
    ).T

    def with_first(value: float) -> float:
        return truth.at(np.r_[value, middle[1:]])

    values = np.quantile(sample.Z[:, 0], [0.05, 0.3, 0.9])
    curve = np.array([with_first(value) for value in values]) - with_first(middle[0])
    overall = np.array([truth.at(middle), truth.at(high)]) - truth.at(low)
    groups = [truth.slopes(sample.beta[0], (truth.Z[:, 0] > 0) == side) for side in (False, True)]
    return {
        "overall": covers(fit.overall_effect([0.5, 0.75]), overall),
        "curve": covers(fit.response_curve("z0", values), curve),
        "interquartile": covers(
            fit.interquartile_effects("z0"), with_first(high[0]) - with_first(low[0])
        ),
        "marginal": covers(
            fit.marginal_effects(["z0", "x0"]), truth.slopes(sample.beta[0], slice(None))
        ),
        "by group": covers(
            fit.marginal_effects(["z0", "x0"], by=sample.Z[:, 0] > 0), np.ravel(groups, "F")
        ),
    }


def judge_rows(fit: plsim.Fit, sample: Sample, fresh: Sample, truth: Truth) -> dict[str, float]:
    """Fresh rows have fixed effects of their own, so a panel is judged on the predictor alone."""
    rows = np.arange(ROWS) * (len(fresh.y) // ROWS)
    Z, X, is_panel = fresh.Z[rows], fresh.X[rows], "absorb" in sample.options
    given = {key: fresh.options[key][rows] for key in ("offset", "trials") if key in fresh.options}
    other_Z, other_X = np.roll(Z, 1, axis=0), X.copy()
    other_X[:, 0] += 1
    predictor = fresh.predictor[rows] - given.get("offset", 0)
    other = (
        predictor + truth.link(other_Z @ truth.alpha) - truth.link(Z @ truth.alpha) + sample.beta[0]
    )
    mean = np.positive if is_panel else truth.mean
    scale = "predictor" if is_panel else "response"
    found = fit.contrast((Z, X), (other_Z, other_X), scale=scale)
    record = {"contrast": covers(found, mean(predictor) - mean(other)), "mean": np.nan}
    if not (is_panel or "strata" in sample.options):
        band, means = fit.predict_interval(Z, X, kind="mean", **given), mean(fresh.predictor[rows])
        record["mean"] = np.mean((band.low <= means) & (means <= band.high))
    band, observed = fit.predict_interval(Z, X, **given), fresh.y[rows] / given.get("trials", 1)
    return record | {"observation": np.mean((band.low <= observed) & (observed <= band.high))}


def judge_pooling(name: str, seed: int) -> dict[str, float]:
    """A third of one column is missing at random, and is drawn five times from a normal regression.

    The regression is given the true link, so that a poor imputation is not what is measured.
    """
    sample, rng = draw(name, seed), np.random.default_rng(seed)
    absent, results = rng.random(len(sample.y)) < 1 / 3, []
    response = np.log(sample.y + 0.5) if name.startswith("count") else sample.y
    others = np.c_[
        np.ones(len(absent)),
        response,
        sample.Z,
        sample.link(sample.Z @ sample.alpha),
        sample.X[:, 1:],
    ]
    for _ in range(5):
        rows, X = rng.choice(np.flatnonzero(~absent), np.count_nonzero(~absent)), sample.X.copy()
        coef, squares = np.linalg.lstsq(others[rows], X[rows, 0], rcond=None)[:2]
        spread = np.sqrt(squares[0] / (len(rows) - 2 * len(coef)))
        X[absent, 0] = others[absent] @ coef + spread * rng.normal(size=absent.sum())
        results.append(
            plsim.fit(sample.y, sample.Z, X, **getattr(sample, "options", {}), n_jobs=1).infer()
        )
    sign = np.sign(results[0].fit.alpha @ sample.alpha)
    low, high = plsim.pool(results).conf_int().T
    truth, p = np.r_[sign * sample.alpha, sample.beta], len(sample.alpha)
    covered = (low <= truth) & (truth <= high)
    return {
        "alpha": covered[:p].mean(),
        "the imputed column": covered[p],
        "other beta": covered[p + 1 :].mean(),
    }


def main() -> None:
    parser = study_parser(__doc__, samples=400)
    parser.add_argument("scenarios", nargs="*", default=DEFAULT)
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.samples)
    figures_table(
        (name, map_batches(judge, (name, Truth(name)), seeds, arguments.jobs))
        for name in arguments.scenarios
    )
    print("\nPooled over five imputations:\n")
    figures_table(
        (name, map_batches(judge_pooling, name, seeds, arguments.jobs))
        for name in ("low", "binary_low", "count_low")
    )


if __name__ == "__main__":
    main()
