"""Adjustments of p-values for multiple testing that need the p-values alone."""

import math

import numpy as np

from plsim.support.types import Floats

METHODS = ("holm", "bonferroni", "bh", "by")


def adjust(p_values: Floats, method: str) -> Floats:
    count, order = len(p_values), np.argsort(p_values)
    ranked, ranks = p_values[order], np.arange(1, count + 1)
    if method == "bonferroni":
        ranked = ranked * count
    elif method == "holm":
        ranked = np.maximum.accumulate(ranked * ranks[::-1])
    else:
        dependence = np.sum(1 / ranks) if method == "by" else 1
        ranked = np.minimum.accumulate((ranked * count * dependence / ranks)[::-1])[::-1]
    adjusted = np.empty(count)
    adjusted[order] = np.minimum(ranked, 1)
    return adjusted


def bonferroni(p_value: float, pool: int, chosen: int) -> float:
    """Allow for a search over every way of choosing that many columns from a pool."""
    ways = math.lgamma(pool + 1) - math.lgamma(chosen + 1) - math.lgamma(pool - chosen + 1)
    return min(p_value * math.exp(min(ways, 600)), 1)
