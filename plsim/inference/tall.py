"""Tall matrices that are made a block of rows at a time, and so never exist whole."""

from collections.abc import Callable
from typing import Any

import numpy as np

from plsim.support.types import Floats

#: A matrix with fewer numbers than this is formed.
MOST_HELD = 1 << 21
MOST_ROWS = 1 << 13


class Tall:
    """Stands in for an array wherever that is only sliced by rows."""

    def __init__(self, make: Callable[[slice], Floats], shape: tuple[int, int]) -> None:
        self._make, self.shape = make, shape

    def __getitem__(self, rows: slice) -> Floats:
        start, stop, _ = rows.indices(self.shape[0])
        # Even a narrow matrix may be made from wide ones.
        firsts = range(start, stop, MOST_ROWS)
        parts = [self._make(slice(first, min(first + MOST_ROWS, stop))) for first in firsts]
        return parts[0] if len(parts) == 1 else np.vstack(parts)


def tall(make: Callable[[slice], Floats], shape: tuple[int, int], in_blocks: bool) -> Any:
    """An array; or a `Tall`, if it is large and its users can take it `in_blocks`."""
    if not in_blocks:
        return make(slice(None))
    matrix = Tall(make, shape)
    return matrix if shape[0] * shape[1] > MOST_HELD else matrix[:]
