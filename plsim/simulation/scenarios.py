"""Data as users have them: dense truths, uneven noise, factors, confounders, weights, clusters."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import ndtri
lazy from scipy.signal import lfilter

from plsim.simulation.designs import (
    COVARIATES,
    NOISES,
    Curve,
    Sample,
    SampleWithOptions,
    correlated_normals,
)
from plsim.simulation.responses import Response
from plsim.support import extras
from plsim.support.types import Floats, Ints, Table


@dataclass(frozen=True, eq=False)
class Scenario:
    """A recipe for samples, with every coefficient given.

    Parameters
    ----------
    n : int
    link : callable
    alpha, beta : array
        One entry for each column. alpha is normalised.
    rho, structure, covariates, noise, sigma
        As in `Design`.
    linear_rho : float, optional
        If given, X is independent of Z, and its columns all have this correlation.
    allele_shares : (float, float), optional
        The linear columns count alleles, whose frequencies run over this range.
    spread : callable, optional
        The noise's standard deviation is sigma times this function of the index and of X.
    confounding : array, optional
        The first linear column, a treatment, adds the others with these weights.
    proxy : callable, optional
        The first linear column is this function of the index, plus half of its own noise.
    exposure_confounding : array, optional
        The first index column adds the linear columns with these weights.
    followers : array, optional
        Each linear column adds this multiple of the index.
    factor : array
        The effects of a factor's levels, which take turns down the rows.
    factor_pull : float
        The first linear column adds this multiple of its row's factor effect.
    clusters : int
        Their number. Columns of X and the noise have a part that each cluster shares. With as many
        clusters as levels, the factor's levels are the clusters, and nothing else is shared.
    own_share : float
        The share of a linear column's variance that is not its cluster's.
    unevenness : float
        The standard deviation of the clusters' log sizes.
    weight_spread : float
        The standard deviation of the log sampling weights.
    treatment : bool
        A study judges the first linear column alone among the non-zero ones.
    response : Response, optional
        Another family than the Gaussian. The noise must then be normal.
    persistence : float
        The correlation of the noise in neighbouring periods. Without `periods`, the rows are one
        series, in which the columns persist too.
    periods : int
        The rows are a panel with this many for each unit. Units and periods have fixed effects,
        which every column shares in; they are absorbed, and the units are the clusters.
    crossed : int
        The number of clusters of a second kind, which cross the first.
    strata : int
        The clusters, or else the rows, fall into this many, which differ in mean and in weight.
    curve : callable, optional
        The second linear column also acts through this, and the first follows its square.
    shared_index : bool
        The index columns are the same in all the rows of a cluster.
    """

    n: int
    link: Curve
    alpha: Floats
    beta: Floats
    rho: float = 0.5
    structure: str = "toeplitz"
    covariates: str = "normal"
    noise: str = "normal"
    sigma: float = 1
    linear_rho: float | None = None
    allele_shares: tuple[float, float] | None = None
    spread: Callable[[Floats, Floats], Floats] | None = None
    confounding: Floats | None = None
    proxy: Curve | None = None
    exposure_confounding: Floats | None = None
    followers: Floats | None = None
    factor: Floats = field(default_factory=lambda: np.zeros(0))
    factor_pull: float = 0
    clusters: int = 0
    own_share: float = 0.5
    unevenness: float = 0
    weight_spread: float = 0
    treatment: bool = False
    response: Response | None = None
    persistence: float = 0
    periods: int = 0
    crossed: int = 0
    strata: int = 0
    curve: Curve | None = None
    shared_index: bool = False

    def __call__(self, seed: int) -> Sample:
        """Draw one sample."""
        rng, alpha = np.random.default_rng(seed), self.alpha / np.linalg.norm(self.alpha)
        Z, X = self._columns(rng)
        noise, options = NOISES[self.noise](rng, self.n), dict[str, Any]()
        cluster: Ints | None = None
        level = np.arange(self.n) % max(len(self.factor), 1)
        effect = self.factor[level] - self.factor[0] if len(self.factor) else 0
        if self.clusters == len(self.factor) > 0:
            cluster = level
        elif self.clusters:
            cluster = self._assign_clusters(rng)
            shared = rng.standard_normal((self.clusters, X.shape[1]))[cluster]
            X = np.sqrt(self.own_share) * X + np.sqrt(1 - self.own_share) * shared
            noise = (noise + NOISES[self.noise](rng, self.clusters)[cluster]) / np.sqrt(2)
            Z = Z[cluster] if self.shared_index else Z
        if self.crossed and cluster is not None:
            second = rng.integers(self.crossed, size=self.n)
            shared = rng.standard_normal((self.crossed, X.shape[1] + 1))[second] / 2
            X, noise = (X + shared[:, 1:]) / 1.118, (noise + shared[:, 0]) / 1.118
            cluster = np.column_stack([cluster, second])
        if self.periods:
            Z, X, noise, fixed, options["absorb"] = self._as_panel(Z, X, noise, rng)
            effect, cluster = effect + fixed, options["absorb"][:, 0]
        elif self.persistence:
            time = options["time"] = rng.permutation(self.n)
            Z, X, noise = (_persistent(values, self.persistence)[time] for values in (Z, X, noise))
        if self.exposure_confounding is not None:
            Z[:, 0] += X @ self.exposure_confounding
        index, beta = Z @ alpha, self.beta.astype(float)
        if self.curve is not None:
            X[:, 0] += np.minimum(X[:, 1] ** 2, 9) / 2
            effect, options["smooth"] = effect + self.curve(X[:, 1]), ["x1"]
        if self.proxy is not None:
            X[:, 0] = self.proxy(index) + X[:, 0] / 2
        if self.followers is not None:
            X += np.outer(index, self.followers)
        if self.confounding is not None:
            X[:, 0] += X[:, 1:] @ self.confounding
        if self.factor_pull:
            X[:, 0] += self.factor_pull * (self.factor[level] - self.factor[0])
        if self.spread is not None:
            noise *= self.spread(index, X)
        if self.weight_spread:
            options["weights"] = np.exp(self.weight_spread * rng.standard_normal(self.n))
        if self.strata:
            strata = options["strata"] = (
                np.arange(self.n) if cluster is None else cluster
            ) % self.strata
            options["weights"] = options.get("weights", 1) * (1 + strata % 3)
            effect = effect + (self.response is None) * self.sigma * np.cos(strata) / 2
        if self.curve is not None:  # a smooth term's coefficient is its average slope
            slopes = (self.curve(X[:, 1] + 1e-5) - self.curve(X[:, 1] - 1e-5)) / 2e-5
            beta[1] += np.average(slopes, weights=options.get("weights"))
        predictor = self.link(index) + X @ self.beta + effect
        y, more = (
            (predictor + self.sigma * noise, {})
            if self.response is None
            else self.response.draw(predictor, noise, rng)
        )
        beta = np.concatenate([beta, self.factor[1:] - self.factor[:1]])
        sample = SampleWithOptions(
            y, Z, self._with_factor(X, level), alpha, beta, self.link, cluster
        )
        sample.options, sample.predictor = options | more, predictor + more.get("offset", 0)
        return sample

    def _as_panel(
        self, Z: Floats, X: Floats, noise: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats, Floats, Ints]:
        """The columns, the noise, the effects and their labels."""
        unit, period = np.divmod(np.arange(self.n), self.periods)
        effects = rng.standard_normal(unit[-1] + 1)[unit] + 1.4 * np.cos(2 * period)
        by_period = np.resize(noise, (unit[-1] + 1, self.periods)).T
        noise = _persistent(by_period, self.persistence).T.ravel()[: self.n]
        shared, size = 0.4 * effects[:, None], 1 if self.response is None else 0.4
        return Z + shared, X + shared, noise, size * effects, np.column_stack([unit, period])

    def _columns(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        p, q, law = len(self.alpha), len(self.beta), COVARIATES[self.covariates]
        together = q if self.linear_rho is None else 0
        both = law(correlated_normals(rng, self.n, p + together, self.rho, self.structure))
        if self.allele_shares is not None:
            X = rng.binomial(2, rng.uniform(*self.allele_shares, q), (self.n, q)).astype(float)
        elif self.linear_rho is not None:
            X = correlated_normals(rng, self.n, q, self.linear_rho, "equi")
        else:
            X = both[:, p:]
        return both[:, :p].copy(), X.copy()

    def _assign_clusters(self, rng: np.random.Generator) -> Ints:
        """Every cluster has a row. Their expected sizes are the same in every sample."""
        sizes = np.exp(self.unevenness * ndtri((np.arange(self.clusters) + 0.5) / self.clusters))
        rest = rng.choice(self.clusters, self.n - self.clusters, p=sizes / sizes.sum())
        return np.concatenate([np.arange(self.clusters), rest])

    def _with_factor(self, X: Floats, level: Ints) -> Table:
        if not len(self.factor):
            return X
        pandas = extras.load("pandas")
        frame = pandas.DataFrame(X, columns=[f"x{j}" for j in range(X.shape[1])])
        return frame.assign(group=pandas.Categorical(level))


def _persistent(values: Floats, rho: float) -> Floats:
    """Autoregressive down the rows, with the variance of the values."""
    shocks = values * np.sqrt(1 - rho**2)
    shocks[0] = values[0]
    return lfilter([1], [1, -rho], shocks, axis=0)
