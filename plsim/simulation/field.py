"""Named scenarios, each of which defeats intervals that rest on the sparsest model."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from plsim.simulation.designs import LINKS
from plsim.simulation.responses import Response
from plsim.simulation.scenarios import Scenario
from plsim.support.types import Floats


def _leading(values: list[float], width: int, step: int = 1) -> Floats:
    coef = np.zeros(width)
    coef[: step * len(values) : step] = values
    return coef


def _sparse(n: int, link: str, p: int = 10, q: int = 20, sigma: float = 0.5) -> Scenario:
    alpha, beta = _leading([1, -1, 1], p, 2), _leading([1, -1, 0.5, 1.5, -0.5], q, 2)
    return Scenario(n, LINKS[link], alpha, beta, sigma=sigma)


def _beside_sine(n: int, beta: Floats, sigma: float = 1) -> Scenario:
    return Scenario(n, LINKS["sine"], _leading([1, -1, 1], 5, 2), beta, sigma=sigma, linear_rho=0)


def _mixture(n: int, p: int, share: float, skewed: bool = False) -> Scenario:
    """Exposures with correlation 0.5 that all matter; the link's share of y - X beta is given."""
    spread, height = np.sqrt(1 + (p - 1) * (0.38 if skewed else 0.5)), np.sqrt(share / (1 - share))

    def link(index: Floats) -> Floats:
        u = index / spread
        return height * (np.tanh(u) / 0.52 if skewed else (u + u**2 / 4) / 1.06)

    covariates, beta = "lognormal" if skewed else "normal", _leading([0.3, -0.2, 0.1], 10)
    return Scenario(
        n, link, np.ones(p), beta, structure="equi", covariates=covariates, linear_rho=0.05
    )


def confounded(n: int, q: int, count: int, to_treatment: float, to_response: float) -> Scenario:
    """A treatment and q controls, of which `count` explain these shares of it and of the noise."""
    on_treatment, on_response = (
        _leading([np.sqrt(share / (1 - share) / count)] * count, q)
        for share in (to_treatment, to_response)
    )
    base = _beside_sine(n, np.append(0.5, on_response))
    return replace(base, confounding=on_treatment, treatment=True)


def _grouped(levels: int, size: int, spread: float) -> Scenario:
    effects = spread * ndtri((np.arange(levels) * 37 % levels + 0.5) / levels)
    base = _beside_sine(levels * size, np.array([0.5]))
    return replace(base, factor=effects, factor_pull=1 / spread, treatment=True)


def _proxied(n: int, height: float) -> Scenario:
    alpha, beta = _leading([1, -1, 1], 8, 2), _leading([0.5], 20)
    return Scenario(n, lambda u: height * u**2, alpha, beta, linear_rho=0, proxy=np.square)


def _outcome(
    response: Response, n: int, p: int, q: int, link: str, height: float, level: float
) -> Scenario:
    beta = [1, -1, 0.7] if response.family == "binomial" else [0.4, -0.4, 0.25, 0.3]
    alpha = _leading([1, -1, 1], p, 2)
    return Scenario(
        n, lambda u: level + height * LINKS[link](u), alpha, _leading(beta, q, 2), response=response
    )


_BINARY, _COUNT = Response("binomial"), Response("poisson")
_SERIES = replace(_sparse(500, "sine", p=5, sigma=1), persistence=0.5)
_PANEL = replace(_sparse(600, "sine", p=5, q=10, sigma=1), periods=6, persistence=0.5)
_CURVED = replace(_beside_sine(400, _leading([0.5], 10)), curve=lambda x: 2 * np.cos(x))
_COUNTS = _outcome(_COUNT, 600, 5, 10, "sine", 0.5, 1)
_FAN = replace(_sparse(2000, "sine"), spread=lambda u, X: np.exp(u))
_DENSE_SQUARE = replace(
    _sparse(500, "square", q=40, sigma=1), alpha=np.resize([1.0, -1], 20), rho=0
)
_CLUSTERED = _beside_sine(400, _leading([1, 0.5], 20), sigma=0.7)

GAUSSIAN = {
    "fan": _FAN,
    "fan_tall": replace(_FAN, n=10_000),
    "costs": replace(
        _sparse(2000, "exp", sigma=1),
        beta=_leading([0.2, -0.2], 20, 2),
        noise="skewed",
        spread=lambda u, X: np.exp(0.7 * u),
    ),
    "low_r2": _sparse(1000, "linear", sigma=3.5),
    "mixture": _mixture(2000, 10, 0.3),
    "mixture_faint": _mixture(2000, 10, 0.05),
    "mixture_small": _mixture(250, 30, 0.7),
    "mixture_lognormal": _mixture(1000, 8, 0.2, skewed=True),
    "dense_square": _DENSE_SQUARE,
    "dense_square_wide": replace(_DENSE_SQUARE, beta=np.append(_DENSE_SQUARE.beta, np.zeros(760))),
    "cubic": _sparse(2000, "cubic", q=40),
    "fast_wave": replace(_sparse(500, "sine", q=40), link=lambda u: 1.5 * np.sin(4 * u)),
    "weak_confounders": confounded(500, 20, 20, 0.2, 0.1),
    "weak_confounders_tall": confounded(5000, 50, 50, 0.05, 0.05),
    "wide_confounders": confounded(200, 200, 5, 0.25, 0.25),
    "confounded_exposure": replace(
        _beside_sine(200, _leading([1] + [0.26] * 5, 200)),
        rho=0,
        exposure_confounding=_leading([0] + [0.26] * 5, 200),
    ),
    "confounded_index": Scenario(
        200,
        lambda u: u + 0.3 * u**2,
        np.ones(5),
        _leading([1] + [0.07] * 10, 300),
        rho=0,
        followers=_leading([0] + [0.6] * 10, 300),
    ),
    "dense_linear": _beside_sine(200, np.ones(50)),
    "dense_faint": replace(_beside_sine(1000, np.full(50, 0.063)), linear_rho=0.3),
    "proxy": _proxied(200, 1),
    "proxy_faint": _proxied(1000, 0.4),
    "bent_column": replace(
        _beside_sine(600, _leading([0.5], 10), sigma=1), proxy=lambda u: 3 * np.sin(2 * u)
    ),
    "arms": replace(_beside_sine(300, np.zeros(0)), factor=np.minimum(np.arange(10.0), 1)),
    "sites": _grouped(50, 20, 0.5),
    "firms": replace(_grouped(100, 5, 1), clusters=100),
    "few_clusters": replace(_CLUSTERED, clusters=20, own_share=0.08),
    "unequal_clusters": replace(_CLUSTERED, n=1000, clusters=30, unevenness=1.2),
    "rare_alleles": replace(
        _beside_sine(500, _leading([1], 50), sigma=2.16),
        allele_shares=(0.01, 0.1),
        noise="lognormal",
    ),
}

FAMILIES = {
    "binary_low": _outcome(_BINARY, 500, 5, 10, "sine", 1, 0),
    "binary_wide": _outcome(_BINARY, 500, 10, 600, "sine", 1, 0),
    "binary_square": _outcome(_BINARY, 600, 8, 100, "square", 1.5, -1),
    "binary_steep": replace(
        _outcome(_BINARY, 400, 6, 50, "linear", 4, 0), beta=_leading([2, -2, 1], 50, 2)
    ),
    "binary_rare": _outcome(_BINARY, 1500, 6, 50, "sine", 1, -4),
    "binary_confounded": replace(confounded(600, 300, 5, 0.25, 0.25), response=_BINARY),
    "binary_alleles": replace(
        _beside_sine(500, _leading([1, 2.5], 20)), allele_shares=(0.005, 0.05), response=_BINARY
    ),
    "binomial_trials": _outcome(Response("binomial", trials=20), 150, 5, 200, "sine", 0.5, -1),
    "count_low": _outcome(_COUNT, 200, 5, 10, "sine", 0.5, 1),
    "count_wide": _outcome(_COUNT, 200, 10, 400, "sine", 0.5, 1),
    "count_zeros": _outcome(_COUNT, 600, 6, 100, "sine", 0.6, -1.5),
    "count_overdispersed": _outcome(Response("poisson", 1 / 3, True), 400, 6, 200, "sine", 0.5, 1),
    "negative_binomial": _outcome(
        Response("negative_binomial", 1, True), 500, 6, 100, "sine", 0.5, 1
    ),
    "gamma": _outcome(Response("gamma", 1), 400, 6, 100, "sine", 0.5, 5),
}

STRUCTURED = {
    "series": _SERIES,
    "series_persistent": replace(_SERIES, n=1000, persistence=0.8),
    "series_counts": replace(_COUNTS, persistence=0.6),
    "panel": _PANEL,
    "panel_wide": replace(_PANEL, n=400, periods=5, beta=np.append(_PANEL.beta, np.zeros(590))),
    "panel_counts": replace(_COUNTS, periods=4, persistence=0.5),
    "two_way": replace(_CLUSTERED, n=1200, clusters=40, crossed=30),
    "survey": replace(_CLUSTERED, n=1500, clusters=30, strata=15, weight_spread=0.5),
    "area_exposure": replace(_CLUSTERED, n=2000, clusters=80, sigma=2, shared_index=True),
    "curved_control": _CURVED,
    "curved_control_wide": replace(_CURVED, beta=_leading([0.5], 600)),
}

SCENARIOS = GAUSSIAN | FAMILIES | STRUCTURED
