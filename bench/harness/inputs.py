"""The data that the benchmark runs on, and the job that it times most."""

import os
from pathlib import Path
from typing import Any

import numpy as np

import plsim
from plsim.simulation import Design, Sample
from plsim.support.types import Floats, Terms

Data = tuple[Floats, Floats, Floats]  # y, Z, X

RIBOFLAVIN, BARDET_BIEDL = "riboflavin.csv.gz", "bardet_biedl.csv"
INDEX_COLUMNS = 10


class Unavailable(Exception):
    """A row cannot run on this machine."""


def whole_job(
    y: Floats, Z: Floats, X: Floats, terms: Terms | None = None, **options: Any
) -> Floats:
    return plsim.fit(y, Z, X, **options).infer(terms).conf_int()


def simulated(n: int, d: int) -> Sample:
    """The `sine` design at another size."""
    return Design(n, INDEX_COLUMNS, d - INDEX_COLUMNS, "sine")(0)


def response(Z: Floats, effective: Floats, rng: np.random.Generator) -> Floats:
    """A sine of the first three index columns, and every one of the `effective` linear ones."""
    noise = 0.5 * rng.normal(size=len(Z))
    return 2 * np.sin(Z[:, :3].sum(axis=1) / 3**0.5) + effective.sum(axis=1) + noise


def genotypes(n: int, q: int) -> Data:
    """X counts alleles, in one byte each."""
    rng = np.random.default_rng(0)
    Z, shares = rng.normal(size=(n, INDEX_COLUMNS)), rng.uniform(0.05, 0.5, q)
    X = np.array([rng.binomial(2, shares).astype(np.int8) for _ in range(n)])
    return response(Z, 0.4 * X[:, :5], rng), Z, X


def interpreter(variable: str, holding: str) -> str:
    if not (python := os.environ.get(variable)):
        raise Unavailable(f"set {variable} to the python of an environment with {holding}")
    return python


def data_file(name: str) -> Path:
    folder = os.environ.get("PLSIM_DATA")
    if not folder or not Path(folder, name).exists():
        raise Unavailable(f"set PLSIM_DATA to a folder that holds {name}")
    return Path(folder, name)


def real(name: str, width: int | None = None) -> Data:
    """A file's response and first `width` columns, of which the first ten form the index."""
    table = np.loadtxt(data_file(name), delimiter=",", skiprows=1)
    Z, X = np.hsplit(table[:, 1:][:, :width], [INDEX_COLUMNS])
    return table[:, 0].copy(), Z.copy(), X.copy()


def beta_quality(limits: Floats, beta: Floats) -> str:
    """Coverage and length of intervals for beta."""
    covered = (limits[:, 0] <= beta) & (beta <= limits[:, 1])
    return (
        f"covers {covered[beta != 0].sum()}/{np.count_nonzero(beta)} non-zero and "
        f"{covered[beta == 0].mean():.1%} of zero beta, length {median_length(limits)}"
    )


def median_length(limits: Floats) -> str:
    return f"{np.median(limits[:, 1] - limits[:, 0]):.3g}"
