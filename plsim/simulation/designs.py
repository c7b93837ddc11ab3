"""Data with known truth: Y = link(Z alpha) + X beta + noise."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from plsim.support.messages import check_choice
from plsim.support.types import Floats, Ints, Table

Curve = Callable[[Floats], Floats]

LINKS: dict[str, Curve] = {
    "linear": lambda u: u,
    "sine": lambda u: 2 * np.sin(u),
    "square": np.square,
    "exp": lambda u: np.exp(0.7 * u),
    "bump": lambda u: 3 * np.exp(-(u**2)) + 0.5 * u,
    "flat": np.zeros_like,
    "kink": lambda u: 2 * np.abs(u),
    "step": lambda u: 1.5 * np.tanh(3 * u),
    "wave": lambda u: 1.5 * np.cos(2 * u),
    "cubic": lambda u: 0.5 * u**3 - u,
}

#: Maps of correlated standard normals, to variance about one.
COVARIATES: dict[str, Curve] = {
    "normal": lambda g: g,
    "heavy": lambda g: g * np.exp(0.1 * g**2) / 1.47,
    "skewed": lambda g: (np.exp(0.6 * g) - 1.197) / 0.788,
    "bounded": lambda g: np.sqrt(12) * (ndtr(g) - 0.5),
    "lognormal": lambda g: (np.exp(g) - 1.649) / 2.161,
    "genotype": lambda g: (1.0 * (g > -0.025) + (g > 1.341) - 0.6) / 0.648,
}

#: Draws of mean zero and variance one.
NOISES: dict[str, Callable[[np.random.Generator, int], Floats]] = {
    "normal": lambda rng, n: rng.standard_normal(n),
    "heavy": lambda rng, n: rng.standard_t(3, n) / np.sqrt(3),
    "lognormal": lambda rng, n: (rng.lognormal(size=n) - 1.6487) / 2.161,
    "skewed": lambda rng, n: rng.standard_exponential(n) - 1,
}


class Sample(NamedTuple):
    """One data set and its truth. alpha has unit length in the units of Z.

    X may be a pandas frame whose last column is a factor; beta then ends with its dummies.
    """

    y: Floats
    Z: Floats
    X: Table
    alpha: Floats
    beta: Floats
    link: Curve
    cluster: Ints | None = None


class SampleWithOptions(Sample):
    """A sample that must be fitted with further keywords, such as `weights` or `family`."""

    options: dict[str, Any]
    predictor: Floats  # the true g(E y) of each row, with any offset and fixed effects


def correlated_normals(
    rng: np.random.Generator, n: int, d: int, rho: float, structure: str
) -> Floats:
    """n rows of d standard normals, with correlation rho ("equi") or rho ** |j - k|."""
    normals = rng.standard_normal((d, n))
    if structure == "equi":
        shared = np.sqrt(rho) * rng.standard_normal(n)
        normals = np.sqrt(1 - rho) * normals + shared
    else:
        normals[1:] *= np.sqrt(1 - rho**2)
        for j in range(1, d):
            normals[j] += rho * normals[j - 1]
    return normals.T


@dataclass(frozen=True)
class Design:
    """A recipe for samples.

    Parameters
    ----------
    n, p, q : int
    link : str or callable
        A key of `LINKS`, or a function of the index.
    alpha, beta : tuple of float
        The non-zero coefficients, which go to every second column. alpha is normalised.
    rho : float
    structure : {"toeplitz", "equi"}
        Columns j and k of [Z, X] have correlation rho ** |j - k|, or rho.
    sigma : float
    confounded : bool
        The first ten linear columns depend on the index, nonlinearly.
    heteroscedastic : bool
        The noise's variance grows with the square of the first linear column.
    treatment : bool
        The first linear column and y both depend on all the others, with weights 1 / j ** 2.
    index_units : tuple of float
        Multiplies the first columns of Z.
    covariates : {"normal", "heavy", "skewed", "bounded", "lognormal", "genotype"}
    noise : {"normal", "heavy", "skewed", "lognormal"}
    dummy_share : float
        If positive, the linear columns are dummies that are 1 in this share of the rows.
    random_support : bool
        Each sample places the non-zero coefficients anew.
    cluster_size : int
        Rows in a cluster share half of the noise's variance, and their first linear column.
    columns : array, optional
        Real data with at least n rows and p + q columns, of which each sample takes a random part.
    """

    n: int
    p: int
    q: int
    link: str | Curve
    alpha: tuple[float, ...] = (1, -1, 1)
    beta: tuple[float, ...] = (1, -1, 0.5, 1.5, -0.5)
    rho: float = 0.5
    structure: str = "toeplitz"
    sigma: float = 0.5
    confounded: bool = False
    heteroscedastic: bool = False
    treatment: bool = False
    index_units: tuple[float, ...] = ()
    covariates: str = "normal"
    noise: str = "normal"
    dummy_share: float = 0
    random_support: bool = False
    cluster_size: int = 1
    columns: Floats | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not callable(self.link):
            check_choice("link", self.link, LINKS)
        check_choice("structure", self.structure, ("toeplitz", "equi"))
        check_choice("covariates", self.covariates, COVARIATES)
        check_choice("noise", self.noise, NOISES)
        for name, values, width in [("alpha", self.alpha, self.p), ("beta", self.beta, self.q)]:
            if 2 * len(values) - 1 > width:
                raise ValueError(
                    f"{name}'s {len(values)} values go to every second column, "
                    f"so they need {2 * len(values) - 1} columns; got {width}"
                )

    def __call__(self, seed: int) -> Sample:
        """Draw one sample."""
        rng = np.random.default_rng(seed)
        both = self._covariates(rng)
        Z, X = both[:, : self.p].copy(), both[:, self.p :].copy()
        alpha = self._place(np.array(self.alpha) / np.linalg.norm(self.alpha), self.p, rng)
        beta = self._place(np.array(self.beta), self.q, rng)
        index = Z @ alpha
        if self.dummy_share:
            X[:] = np.quantile(X, 1 - self.dummy_share, axis=0) < X
        if self.confounded:
            X[:, :10] += np.cos(1.5 * index)[:, None]
        if self.treatment:
            decay = 1 / np.arange(1, self.q) ** 2
            X[:, 0] = X[:, 1:] @ decay + 0.5 * rng.standard_normal(self.n)
            beta[1:] = 0.5 * decay
        noise, cluster = NOISES[self.noise](rng, self.n), None
        if self.cluster_size > 1:
            cluster = np.arange(self.n) // self.cluster_size
            X[:, 0] = X[cluster * self.cluster_size, 0]
            noise = (noise + NOISES[self.noise](rng, self.n)[cluster]) / np.sqrt(2)
        if self.heteroscedastic:
            noise *= np.sqrt(0.2 + 0.8 * X[:, 0] ** 2)
        link = self.link if callable(self.link) else LINKS[self.link]
        y = link(index) + X @ beta + self.sigma * noise
        units = np.ones(self.p)
        units[: len(self.index_units)] = self.index_units
        length = np.linalg.norm(alpha / units)
        return Sample(
            y, Z * units, X, alpha / units / length, beta, lambda u: link(length * u), cluster
        )

    def _covariates(self, rng: np.random.Generator) -> Floats:
        d = self.p + self.q
        if self.columns is not None:
            rows, columns = (rng.permutation(size) for size in self.columns.shape)
            chosen = self.columns[np.ix_(rows[: self.n], columns[:d])]
            return (chosen - chosen.mean(axis=0)) / chosen.std(axis=0)
        normals = correlated_normals(rng, self.n, d, self.rho, self.structure)
        return COVARIATES[self.covariates](normals)

    def _place(self, values: Floats, width: int, rng: np.random.Generator) -> Floats:
        coef = np.zeros(width)
        coef[: 2 * len(values) : 2] = values
        return rng.permutation(coef) if self.random_support else coef


_MANY = (1, -0.5, 0.7, 0.3, -1, 0.5, 0.25, -0.4, 0.8, 0.6, -0.3, 0.2, 1, -0.7, 0.5)

DESIGNS = {
    "low": Design(200, 8, 12, "sine"),
    "sine": Design(200, 10, 400, "sine"),
    "square": Design(200, 10, 400, "square"),
    "linear": Design(200, 10, 400, "linear"),
    "toeplitz9": Design(200, 10, 400, "sine", rho=0.9),
    "equi": Design(200, 10, 400, "exp", structure="equi"),
    "confounded": Design(200, 10, 400, "bump", confounded=True),
    "hetero": Design(300, 10, 400, "sine", heteroscedastic=True),
    "weak": Design(200, 10, 400, "sine", beta=(1, -1, 0.3, 0.2, -0.15, 0.1, 0.1, -0.05)),
    "many": Design(200, 10, 400, "sine", beta=_MANY),
    "small": Design(100, 10, 200, "sine"),
    "treatment": Design(200, 10, 400, "sine", beta=(0.5,), treatment=True),
    "wide_index": Design(200, 250, 250, "sine"),
    "wide_square": Design(400, 250, 250, "square"),
    # The data say little about alpha, or about its length.
    "noisy": Design(200, 10, 400, "sine", sigma=1.5),
    "lone": Design(200, 10, 400, "sine", alpha=(1, 0.1)),
    "single": Design(200, 10, 400, "sine", alpha=(1,), rho=0.8, sigma=1),
    "mixed_units": Design(
        200, 10, 400, "sine", alpha=(1, -1, 1, 0.1), index_units=(1, 0.01, 1, 1, 1, 1, 0.1)
    ),
    "faint_square": Design(200, 10, 400, "square", sigma=1.5),
    "faint_toeplitz9": Design(100, 5, 495, "sine", rho=0.9, sigma=1),
    "flat": Design(200, 10, 400, "flat"),
    # Other laws, links and supports.
    "heavy_columns": Design(200, 10, 400, "sine", covariates="heavy"),
    "skewed_columns": Design(200, 10, 400, "bump", covariates="skewed"),
    "bounded_columns": Design(200, 10, 400, "square", covariates="bounded"),
    "genotypes": Design(200, 10, 400, "sine", covariates="genotype"),
    "rare_dummies": Design(200, 10, 400, "sine", beta=(2, -2, 1, 3, -1), dummy_share=0.03),
    "heavy_noise": Design(200, 10, 400, "sine", noise="heavy"),
    "skewed_noise": Design(200, 10, 400, "sine", noise="skewed"),
    "random_support": Design(200, 30, 300, "exp", alpha=(3, -2, 2, 1.5), random_support=True),
    "kink": Design(200, 10, 400, "kink"),
    "step": Design(200, 10, 400, "step"),
    "wave": Design(300, 10, 200, "wave"),
    "tall": Design(2000, 10, 40, "cubic"),
    "clustered": Design(200, 10, 400, "sine", cluster_size=5),
}
