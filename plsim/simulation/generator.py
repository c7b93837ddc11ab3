"""Random scenarios, for finding the kinds of data on which the intervals fail."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logit

from plsim.simulation.designs import COVARIATES, LINKS, NOISES, correlated_normals
from plsim.simulation.responses import Response
from plsim.simulation.scenarios import Scenario
from plsim.support.types import Floats

#: The most entries in a sample, so that hundreds of scenarios take minutes.
MAX_ENTRIES = 250_000
SPREADS: dict[str, Callable[[Floats, Floats], Floats] | None] = {
    "even": None,
    "index": lambda u, X: np.exp(0.6 * np.clip(u, -3, 3)) / 1.4,
    "column": lambda u, X: np.sqrt(0.2 + 0.8 * X[:, 0] ** 2),
}
RESPONSES = {
    "binary": Response("binomial"),
    "trials": Response("binomial", trials=10),
    "poisson": Response("poisson", exposure=True),
    "overdispersed": Response("poisson", 0.5),
    "negative_binomial": Response("negative_binomial", 0.7, exposure=True),
    "gamma": Response("gamma", 0.6),
}
BINOMIAL = ("binary", "trials")


def random_scenario(
    seed: int, families: bool = False, structures: bool = False
) -> tuple[Scenario, dict[str, Any]]:
    """Cross sizes, sparsity, signal, link, laws, factors, weights and clusters at random.

    Parameters
    ----------
    seed : int
    families : bool
        The response is binary, a count or positive.
    structures : bool
        The rows form a series, a panel, crossed clusters or a survey, or a control is curved.

    Returns
    -------
    Scenario, dict
        The recipe, and the choices that made it.
    """
    rng = np.random.default_rng([seed, 2016])

    def pick(*choices: Any) -> Any:
        return choices[rng.integers(len(choices))]

    def size(low: float, high: float) -> int:
        return round(np.exp(rng.uniform(np.log(low), np.log(max(low, high)))))

    n = size(60, 20_000)
    widest = MAX_ENTRIES / n
    p = size(3, min(pick(n / 8, n / 8, n / 8, n), 40 * pick(1, 1, 1, 4), widest / 2))
    q = size(pick(3, min(n, widest) / 4), min(4 * n, widest))
    choices = {
        "n": n,
        "p": p,
        "q": q,
        "alpha_terms": min(p, pick(3, 3, max(3, p // 3), p)),
        "beta_terms": min(q, pick(3, 3, 10, max(3, q // 4), q)),
        "link_r2": pick(0.1, 0.3, 0.6, 0.9),
        "linear_r2": pick(0.1, 0.3, 0.6, 0.9),
        "link": pick(*(name for name in LINKS if name != "flat")),
        "covariates": pick("normal", *COVARIATES),
        "structure": pick("toeplitz", "equi"),
        "rho": pick(0, 0.3, 0.6, 0.8),
        "noise": pick("normal", *NOISES),
        "spread": pick("even", *SPREADS),
        "levels": pick(0, 0, 0, size(3, min(n / 8, widest, 100))),
        "weight_spread": pick(0, 0, 0, 0.6),
        "clusters": pick(0, 0, 0, size(15, n / 4)),
        "unevenness": pick(0, 1),
    }
    if families:
        choices |= {"noise": "normal", "spread": "even", "family": pick(*RESPONSES)}
        choices |= {
            "mean": pick(0.1, 0.3, 0.5) if choices["family"] in BINOMIAL else pick(0.3, 2, 30)
        }
    if structures:
        may_absorb = not families or RESPONSES[choices["family"]].family == "poisson"
        rows = pick("series", "crossed", "survey", "curve", *["panel"] * may_absorb)
        choices |= {"rows": rows, "levels": 0} | (
            {} if rows in ("survey", "curve") else {"clusters": 0}
        )
    if choices.get("rows") == "curve" and choices["covariates"] == "genotype":
        choices["covariates"] = "bounded"  # three values have no slope to average
    scenario = _build(choices, rng)
    if structures:
        scenario = replace(scenario, **_structure(choices, pick, size))
    return _in_family(scenario, choices) if families else scenario, choices


def _structure(choices: dict[str, Any], pick: Any, size: Any) -> dict[str, Any]:
    """The scenario's fields, which are also added to the choices."""
    n, found = choices["n"], dict[str, Any]()
    match choices["rows"]:
        case "series":
            found = {"persistence": pick(0.3, 0.6, 0.8)}
        case "panel":
            found = {"periods": size(3, min(n / 15, 30)), "persistence": pick(0, 0.6)}
        case "crossed":
            found = {"clusters": size(15, n / 4), "crossed": size(10, n / 4)}
        case "survey":
            found = {"strata": size(2, min((choices["clusters"] or n) // 2, 50))}
    choices |= found
    return found or {"curve": pick(np.cos, np.tanh, lambda x: np.sqrt(0.2 + x**2))}


def _in_family(scenario: Scenario, choices: dict[str, Any]) -> Scenario:
    """Shrink a log mean until it spans what counts and costs do; the level sets the mean."""
    sample, is_binomial = scenario(0), choices["family"] in BINOMIAL
    columns = np.asarray(sample.X)[:, : len(scenario.beta)].astype(float)
    link = scenario.link(sample.Z @ sample.alpha)
    predictor = link - link.mean() + columns @ scenario.beta
    size = 1 if is_binomial else min(0.8 / predictor.std(), 3 / np.abs(predictor).max(), 1)
    level, centre = (logit if is_binomial else np.log)(choices["mean"]), link.mean()
    return replace(
        scenario,
        link=lambda u: level + 5 * np.tanh(size * (scenario.link(u) - centre) / 5),
        beta=size * scenario.beta,
        response=RESPONSES[choices["family"]],
    )


def _coefficients(width: int, terms: int, rng: np.random.Generator) -> Floats:
    """Of one sign or of both; all of a size, or falling off."""
    values = np.arange(1.0, terms + 1) ** -rng.choice([0, 0.7])
    if rng.random() < 0.5:
        values *= rng.choice([-1, 1], terms)
    coef = rng.permutation(np.append(values, np.zeros(width - terms)))
    return coef / np.linalg.norm(coef)


def _build(choices: dict[str, Any], rng: np.random.Generator) -> Scenario:
    """Scale both parts so that each, beside the noise alone, has its chosen R-squared."""
    p, q = choices["p"], choices["q"]
    alpha = _coefficients(p, choices["alpha_terms"], rng)
    beta = _coefficients(q, choices["beta_terms"], rng)
    normals = correlated_normals(rng, 2000, p + q, choices["rho"], choices["structure"])
    columns = COVARIATES[choices["covariates"]](normals)
    index, shape = columns[:, :p] @ alpha, LINKS[choices["link"]]
    unit, spread = index.std(), SPREADS[choices["spread"]]

    def curve(u: Floats) -> Floats:
        """Levelled off far out, where a power or an exponential would leave one row to matter."""
        return shape(6 * np.tanh(u / unit / 6))

    height = np.sqrt(choices["link_r2"] / (1 - choices["link_r2"])) / curve(index).std()
    beta *= (
        np.sqrt(choices["linear_r2"] / (1 - choices["linear_r2"])) / (columns[:, p:] @ beta).std()
    )
    direct = ("rho", "structure", "covariates", "noise", "clusters", "unevenness", "weight_spread")
    return Scenario(
        choices["n"],
        lambda u: height * curve(u),
        alpha,
        beta,
        spread=None if spread is None else lambda u, X: spread(u / unit, X),
        factor=0.5 * rng.standard_normal(choices["levels"]),
        factor_pull=float(choices["levels"] > 0),
        **{name: choices[name] for name in direct},
    )
