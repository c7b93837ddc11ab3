"""Coverage on random designs for each kind of index. Prints the mean and the lowest design's.

python bench/index_designs.py [--designs 30] [--samples 20] [--seed 0] [--jobs -1] [kind ...]
"""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from harness.arguments import study_parser
from real_columns import NEW_ROWS, judge_fit

from plsim.simulation import Sample
from plsim.simulation.designs import COVARIATES, LINKS, correlated_normals
from plsim.support.parallel import map_batches

LINEAR_COLUMNS = 5
FIGURES = ("alpha", "zeros", "beta", "marginal", "simultaneous band", "mean")
FLOOR = 0.8


class Kind(NamedTuple):
    """`shape` turns correlated normals into Z, given a uniform number for each column."""

    shape: Callable[[np.ndarray, np.ndarray], np.ndarray] = lambda z, draws: z
    rows: tuple[int, ...] = (200, 500, 1500)
    widths: tuple[int, ...] = (4, 8, 16)
    correlations: tuple[float, ...] = (0, 0.3, 0.6)


def with_products(z: np.ndarray, draws: np.ndarray) -> np.ndarray:
    return np.column_stack([z[:, 0] ** 2, z[:, 0] * z[:, 1], z[:, :-2]])


def shares(z: np.ndarray, draws: np.ndarray) -> np.ndarray:
    return np.exp(z) / (1 + np.exp(z).sum(axis=1, keepdims=True))


KINDS = {
    "whole_numbers": Kind(
        lambda z, draws: np.clip(np.round(z + draws), 0, 1 + np.floor(3 * draws)), widths=(2, 3, 4)
    ),
    "dummies": Kind(lambda z, draws: np.column_stack([z[:, 0], z[:, 1:] > 1.5 * draws[1:]])),
    "undetected": Kind(lambda z, draws: np.maximum(z + 0.5 - 1.7 * draws, 0)),
    "two_groups": Kind(lambda z, draws: z + 6 * (draws - 0.5) * (z[:, :1] > 0.5)),
    "products": Kind(with_products),
    "shares": Kind(shares),
    "collinear": Kind(correlations=(0.9, 0.97)),
    "few_rows": Kind(rows=(50, 70, 100), widths=(4, 8, 14)),
    "many": Kind(rows=(800,), widths=(40, 70, 100)),
    "wide": Kind(rows=(300, 400), widths=(60, 100, 140)),
    "wide_lognormal": Kind(lambda z, _: COVARIATES["lognormal"](z), (150, 300), (40, 60)),
}


class Design:
    """Three or all of the index's columns matter, and the link explains 20% to 85%."""

    def __init__(self, kind: Kind, seed: int) -> None:
        rng, self._shape = np.random.default_rng(seed), kind.shape
        self.n, p, self._rho = (rng.choice(options) for options in kind[1:])
        self._draws, terms = rng.random(p), min(rng.choice([3, 3, p]), p)
        sizes = np.arange(1.0, terms + 1) ** -rng.choice([0, 0.7]) * rng.choice([-1, 1, 1], terms)
        Z = self._columns(rng, 4000)[0]
        alpha = rng.permutation(np.append(sizes, np.zeros(p - terms))) / Z.std(axis=0)
        self.alpha = alpha / np.linalg.norm(alpha)
        index, share = Z @ self.alpha, rng.choice([0.2, 0.4, 0.6, 0.85])
        name = rng.choice([name for name in LINKS if name != "flat"])

        def curve(u: np.ndarray) -> np.ndarray:
            return LINKS[name](6 * np.tanh((u - index.mean()) / index.std() / 6))

        height = np.sqrt(share / (1 - share)) / curve(index).std()
        self.link = lambda u: height * curve(u)
        self.recipe = f"n={self.n}, p={p}, terms={terms}, {name}, r2={share}, rho={self._rho}"

    def _columns(self, rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
        p = len(self._draws)
        normals = correlated_normals(rng, n, p + LINEAR_COLUMNS, self._rho, "toeplitz")
        return 1.0 * self._shape(normals[:, :p], self._draws), normals[:, p:]

    def draw(self, rng: np.random.Generator, n: int) -> Sample:
        (Z, X), beta = self._columns(rng, n), np.resize([0.4, 0], LINEAR_COLUMNS)
        y = self.link(Z @ self.alpha) + X @ beta + rng.standard_normal(n)
        return Sample(y, Z, X, self.alpha, beta, self.link, None)


def measure(job: tuple[str, int], seed: int) -> dict[str, float]:
    design, rng = Design(KINDS[job[0]], seed), np.random.default_rng([seed, 1])
    with warnings.catch_warnings(action="ignore"):
        records = [
            judge_fit(design.draw(rng, design.n), design.draw(rng, NEW_ROWS)) for _ in range(job[1])
        ]
    return {name: np.mean([record[name] for record in records]) for name in records[0]}


def main() -> None:
    parser = study_parser(__doc__, samples=20)
    parser.add_argument("--designs", type=int, default=30)
    parser.add_argument("kinds", nargs="*", default=list(KINDS))
    arguments, short = parser.parse_args(), []
    seeds = range(arguments.seed, arguments.seed + arguments.designs)
    print("| index | " + " | ".join(FIGURES) + " | unidentified |")
    print("|---" * (len(FIGURES) + 2) + "|")
    for kind in arguments.kinds:
        found = list(map_batches(measure, (kind, arguments.samples), seeds, arguments.jobs))
        values = np.array([[row[name] for name in (*FIGURES, "unidentified")] for row in found])
        cells = [f"{column.mean():.3f}, {column.min():.2f}" for column in values.T[:-1]]
        print(f"| `{kind}` | {' | '.join(cells)} | {values[:, -1].mean():.2f} |", flush=True)
        short += [
            f"{kind} {seed}: {row.round(2)} {Design(KINDS[kind], seed).recipe}"
            for seed, row in zip(seeds, values, strict=True)
            if row[:-1].min() < FLOOR
        ]
    print(f"\nBelow {FLOOR}:", *short, sep="\n")


if __name__ == "__main__":
    main()
