"""The Gaussian multiplier bootstrap of the largest |z| among many estimates.

Statistics are compared on the normal scale, so that each keeps its own degrees of freedom.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy.special import ndtr, ndtri

from plsim.inference.variance import Noise, covariance_root
from plsim.support.types import Floats, Ints, Singles

DRAWS = 2000
#: The most columns, and rows, that are multiplied at once.
WIDTH, HEIGHT = 512, 2048


def _absolute_draws(noise: Noise, rows: Floats, columns: Ints, seed: int) -> Iterator[Singles]:
    """Blocks of |z|, a row for each column in turn and DRAWS wide."""
    # For a few columns, a square root of their covariance has the same law with fewer rows.
    if len(columns) <= min(len(rows) // 2, WIDTH):
        root, vectors = covariance_root(_correlation(noise.covariance(rows, columns)))
        yield _draw(root @ vectors.T, np.random.default_rng(seed))
        return

    @lru_cache(maxsize=2)
    def multipliers(first: int, count: int) -> Singles:
        return np.random.default_rng([seed, first]).standard_normal((count, DRAWS), np.float32)

    for start in range(0, len(columns), WIDTH):
        influence = _unit_rows(noise.influence(rows[:, columns[start : start + WIDTH]]).T)
        total = np.zeros((len(influence), DRAWS), np.float32)
        for first in range(0, influence.shape[1], HEIGHT):
            part = influence[:, first : first + HEIGHT]
            total += part @ multipliers(first, part.shape[1])
        yield np.abs(total, out=total)


def _draw(root: Floats, rng: np.random.Generator) -> Singles:
    return np.abs(_unit_rows(root) @ rng.standard_normal((root.shape[1], DRAWS), np.float32))


def _correlation(covariance: Floats) -> Floats:
    scale = 1 / np.sqrt(covariance.diagonal() + 1e-300)
    return covariance * scale * scale[:, None]


def _unit_rows(matrix: Floats) -> Singles:
    lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix) + 1e-300)
    return (matrix / lengths[:, None]).astype(np.float32)


def _tail_of_maxima(maxima: Singles, level: float, count: int) -> float:
    """The pointwise error rate at which all of `count` intervals hold with probability `level`."""
    tail = 2 * ndtr(-float(np.quantile(maxima, level)))
    return float(np.clip(tail, (1 - level) / count, 1 - level))


def simultaneous_tail(noise: Noise, rows: Floats, columns: Ints, level: float, seed: int) -> float:
    if len(columns) < 2:
        return 1 - level
    maxima = [block.max(axis=0) for block in _absolute_draws(noise, rows, columns, seed)]
    return _tail_of_maxima(np.vstack(maxima).max(axis=0), level, len(columns))


def tail_of_root(root: Floats, level: float, seed: int) -> float:
    """`simultaneous_tail` for estimates whose covariance is root root'."""
    draws = _draw(root, np.random.default_rng(seed))
    return _tail_of_maxima(draws.max(axis=0), level, len(root))


def step_down(noise: Noise, rows: Floats, columns: Ints, p_values: Floats, seed: int) -> Floats:
    """Romano-Wolf adjusted p-values. The smallest is that of the max-|t| test of the group."""
    if len(columns) < 2:
        return p_values.copy()
    weakest_first = np.argsort(-p_values, kind="stable")
    ranked = p_values[weakest_first]
    observed = -ndtri(ranked / 2)
    running, exceeded, first = np.zeros(DRAWS, np.float32), np.empty(len(columns)), 0
    for block in _absolute_draws(noise, rows, columns[weakest_first], seed):
        np.maximum(block[0], running, out=block[0])
        np.maximum.accumulate(block, axis=0, out=block)
        last = first + len(block)
        exceeded[first:last] = (block >= observed[first:last, None].astype(np.float32)).sum(axis=1)
        running, first = block[-1], last
    # Holm's bound always holds, and resolves p-values far below one over the number of draws.
    holm = ranked * np.arange(1, len(columns) + 1)
    steps = np.clip((exceeded + 1) / (DRAWS + 1), ranked, holm)
    adjusted = np.empty(len(columns))
    adjusted[weakest_first] = np.maximum.accumulate(steps[::-1])[::-1]
    return adjusted
