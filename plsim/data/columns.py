"""The standardised columns [Z, X], however they are stored."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from plsim._core import bindings
from plsim.data.tables.arrays import is_mapped
from plsim.support.types import Floats, Ints, Mask

#: Numbers in a batch of columns.
BATCH = 1 << 18


class Compact(NamedTuple):
    """A run of columns that stay narrow, sparse or on disk; see columns/view.pxd."""

    values: Any  # an array, or a sparse matrix in CSC form
    first: int
    mean: Floats
    factor: Floats
    starts: Ints | None = None  # a sparse matrix's structure, in the core's integers
    rows: Ints | None = None
    lowest: int = 0  # of bytes that span so few levels that they can be tallied
    levels: int = 0

    @classmethod
    def of(cls, values: Any, first: int) -> Compact:
        """Not yet standardised."""
        run = cls(values, first, np.zeros(values.shape[1]), np.ones(values.shape[1]))
        if isinstance(values, np.ndarray):
            return run
        starts, rows = values.indptr.astype(np.intp), values.indices.astype(np.intc, copy=False)
        return run._replace(starts=starts, rows=rows)

    def with_levels(self) -> Compact:
        values = self.values
        if not (isinstance(values, np.ndarray) and values.itemsize == values.strides[1] == 1):
            return self
        levels = int(values.max()) - (lowest := int(values.min())) + 1
        are_few = levels <= bindings.TALLIED_LEVELS
        return self._replace(lowest=lowest, levels=levels) if are_few else self

    def aligned(self) -> Compact:
        run = Compact(*map(aligned, self))
        if not isinstance(run.values, np.ndarray):
            run.values.data = aligned(run.values.data)
        return run


@dataclass(frozen=True)
class Columns:
    """Each has weighted mean 0 and variance 1, unless it was constant and is zero."""

    dense: Floats  # those outside the compact run; the index's are always among them
    mean: Floats  # before they were standardised
    scale: Floats  # zero for a constant column
    shapes: Floats  # each column's lowest and highest value, and its mean size, as three rows
    compact: Compact | None = None
    fingerprint: Floats | None = None  # of a run that is on disk

    @classmethod
    def standardize(
        cls, dense: Floats, weights: Floats | None, stored: Any = None
    ) -> Columns | None:
        """`dense` in place, followed by any `stored` columns. None unless all values are finite."""
        if (found := bindings.standardize(dense, weights)) is None:
            return None
        if stored is None:
            return cls(dense, *found)
        run = Compact.of(stored, dense.shape[1]).with_levels()
        if (more := bindings.standardize(dense, weights, run)) is None:
            return None
        factor = np.divide(1, more[1], out=np.zeros_like(more[1]), where=more[1] > 0)
        mean, scale, shapes = map(np.hstack, zip(found, more, strict=True))
        columns = cls(dense, mean, scale, shapes, run._replace(mean=more[0], factor=factor))
        return (
            replace(columns, fingerprint=columns._fingerprint()) if is_mapped(stored) else columns
        )

    @classmethod
    def of(cls, finite: Floats, weights: Floats | None) -> Columns:
        """`standardize`, for columns that are known to be finite."""
        return cls(finite, *bindings.standardize(finite, weights))

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update({name: aligned(value) for name, value in state.items()})
        if self.compact is not None:
            self.__dict__["compact"] = self.compact.aligned()

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.dense), len(self.scale)

    @property
    def size(self) -> int:
        return len(self.dense) * len(self.scale)

    @property
    def is_two_valued(self) -> Mask:
        """Only then do a standardised column's ends multiply to -1."""
        return np.abs(self.shapes[0] * self.shapes[1] + 1) < 1e-11

    def take(self, positions: Any, rows: Ints | None = None) -> Floats:
        """A copy of some columns, in these rows."""
        return bindings.gather_columns(self.dense, self.compact, np.array(positions, np.intc), rows)

    def column(self, position: int) -> Floats:
        return self.take([position])[:, 0]

    def batches(self, positions: Ints) -> Iterator[tuple[Ints, Floats]]:
        """The positions and the values of these columns, a few at a time."""
        step = max(8, BATCH // len(self.dense))
        for first in range(0, len(positions), step):
            yield (part := positions[first : first + step]), self.take(part)

    def products(self, vectors: Floats) -> Floats:
        """vectors @ the columns."""
        rows = np.ascontiguousarray(np.atleast_2d(vectors))
        found = bindings.multiply_columns(self.dense, self.compact, rows)
        return found[0] if vectors.ndim == 1 else found

    def leading(self, count: int) -> Columns:
        """The first columns, which must be dense."""
        values = np.ascontiguousarray(self.dense[:, :count])
        return Columns(values, self.mean[:count], self.scale[:count], self.shapes[:, :count])

    def followed_by(self, more: Columns) -> Columns:
        """`more` is dense."""
        ours, theirs = ((c.dense, c.mean, c.scale, c.shapes) for c in (self, more))
        dense, mean, scale, shapes = map(np.hstack, zip(ours, theirs, strict=True))
        return replace(self, dense=dense, mean=mean, scale=scale, shapes=shapes)

    def without(self, positions: Ints) -> Columns:
        """With these columns blanked, as if they had been constant."""
        if not len(positions):
            return self
        kept, run = np.ones(len(self.scale)), self.compact
        kept[positions] = 0
        inside = np.s_[:0] if run is None else np.s_[run.first : run.first + len(run.mean)]
        if run is not None:
            run = run._replace(factor=run.factor * kept[inside])
        dense = self.dense * np.delete(kept, inside)
        return replace(
            self, dense=dense, scale=self.scale * kept, shapes=self.shapes * kept, compact=run
        )

    def original(self, p: int) -> tuple[Floats, Any]:
        """Z and X in the user's units."""
        count = self.dense.shape[1]
        values = self.dense * self.scale[:count] + self.mean[:count]
        return values[:, :p], values[:, p:] if self.compact is None else self.compact.values

    def check_unchanged(self) -> None:
        """A memory-mapped file is read again at each step, so it must stay as it was."""
        if self.fingerprint is not None and not np.allclose(
            self._fingerprint(), self.fingerprint, 1e-7, 1e-11 * np.abs(self.fingerprint).mean()
        ):
            raise ValueError("the memory-mapped X has changed since the fit; fit it again")

    def _fingerprint(self) -> Floats:
        assert self.compact is not None
        raw, n = Compact.of(self.compact.values, 0), len(self.dense)
        probe = np.random.default_rng(0).standard_normal((1, n))
        return bindings.multiply_columns(np.empty((n, 0)), raw, probe)


def aligned(value: Any) -> Any:
    """Dask unpickles arrays into unaligned buffers, which the core must not read."""
    if not isinstance(value, np.ndarray) or value.flags.aligned:
        return value
    return np.array(value, order="C")
