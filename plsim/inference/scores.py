"""The efficient score W. Where it would be large, its linear columns are made on demand."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from plsim._core import bindings
from plsim.support.types import Floats, Ints

#: Numbers in a strip of implicit columns, so that it stays in the cache.
STRIP = 1 << 17


@dataclass
class Scores:
    held: Floats  # the columns that are formed; the implicit ones follow the index's
    implicit: int  # their number
    profile: bindings.ProfileView
    weights: Floats | None  # of the implicit columns' rows
    squares: Floats | None = None  # each column's sum, once a pass has found them

    @property
    def width(self) -> int:
        return self.held.shape[1] + self.implicit

    def matrix(self) -> Any:
        """As a Regressor takes it, which may overwrite it."""
        if not self.implicit:
            return self.held
        return self.profile.implicit_scores(self.held, self.weights, self.squares)

    def take(self, columns: Ints) -> Floats:
        if not self.implicit:
            return self.held.take(columns, axis=1)
        return self.matrix().take(columns.astype(np.intc))

    def products(self, vectors: Floats) -> Floats:
        """vectors.T @ W."""
        if not self.implicit:
            return bindings.multiply_columns(self.held, None, vectors.T.copy())
        return self.matrix().products(np.ascontiguousarray(vectors))

    def strips(self, numbers: int = STRIP) -> Iterator[tuple[slice, Floats]]:
        """All the columns, in runs of about this many numbers unless they are held anyway."""
        if not self.implicit:
            yield slice(0, self.width), self.held
            return
        matrix, step = self.matrix(), 32 * max(1, numbers // len(self.held) // 32)
        for first in range(0, self.width, step):
            columns = np.arange(first, min(first + step, self.width), dtype=np.intc)
            yield slice(first, first + len(columns)), matrix.take(columns)

    def followed_by(self, more: Floats) -> Scores:
        squares = self.squares
        if squares is not None:
            squares = np.append(squares, np.square(more).sum(axis=0))
        return replace(self, held=np.hstack([self.held, more]), squares=squares)

    def scale_rows(self, factors: Floats) -> None:
        self.held *= factors[:, None]
        self.weights = factors**2 * (1 if self.weights is None else self.weights)
        self.squares = None
