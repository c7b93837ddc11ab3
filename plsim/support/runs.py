"""Runs of equal neighbours in a vector."""

import numpy as np

from plsim.support.types import Floats, Ints


def run_edges(values: Floats) -> Ints:
    """Where each run begins, and after the last one the vector's length."""
    is_edge = np.ones(len(values) + 1, bool)
    np.not_equal(values[1:], values[:-1], out=is_edge[1:-1])
    return is_edge.nonzero()[0]
