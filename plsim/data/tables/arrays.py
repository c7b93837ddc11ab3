"""Arrays, lists and sparse matrices as blocks of columns."""

import sys
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from plsim._core.bindings import COMPACT_TYPES
from plsim.support.types import Floats, Ints, Table

SPARSE_CHUNK = 2**17
#: Numbers in a run of rows.
RUN = 2**20


@lru_cache(maxsize=16)
def default_names(prefix: str, count: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{j}" for j in range(count))


class Block:
    """The columns of one argument, measured but not yet copied. `title` is the argument's name."""

    named = False
    row_labels: Any  # a pandas index, or None
    labels: tuple[str, ...] | None = None  # of a frame's columns, before any coding
    levels: Mapping[str, tuple[Any, ...]] = {}
    factors: Mapping[str, tuple[int, ...]] = {}
    notes: tuple[str, ...] = ()

    def __init__(self, title: str, values: Any, row_labels: Any = None) -> None:
        self.title, self.values, self.row_labels = title, values, row_labels
        self.shape: tuple[int, int] = values.shape

    @property
    def names(self) -> tuple[str, ...]:
        return default_names(self.title.lower(), self.shape[1])

    def write(self, out: Floats) -> None:
        """Copy the columns as floats, with NaN for a missing value."""
        values = self.values
        if not isinstance(values, np.ndarray):
            rows, step = values.tocsr(), max(1, SPARSE_CHUNK // values.shape[1])
            for start in range(0, len(out), step):
                out[start : start + step] = rows[start : start + step].toarray()
        elif values.dtype.kind in "biuf":
            out[:] = values
        else:
            try:
                out[:] = values
            except TypeError, ValueError, OverflowError:
                self._write_objects(out)

    def floats(self) -> Floats:
        out = np.empty(self.shape)
        self.write(out)
        return out

    def runs_of_rows(self, step: int | None = None) -> Iterator[Floats]:
        """`floats`, a few rows at a time."""
        values, step = self._unconverted(), step or rows_in_a_run(self.shape[1])
        values = values if isinstance(values, np.ndarray) else values.tocsr()
        for first in range(0, max(self.shape[0], 1), step):
            yield Block(self.title, values[first : first + step]).floats()

    def is_compact(self) -> bool:
        """Whether the values are sparse, narrow or on disk, in a form that the core can read."""
        if not isinstance(values := self.values, np.ndarray):
            return True
        is_smaller = values.itemsize < 8 or is_mapped(values)
        return is_smaller and values.dtype in COMPACT_TYPES and values.flags.aligned

    def stored(self) -> Any:
        """Compact values for a fit to keep: its own copy, unless they are on disk."""
        values = self._unconverted()
        if isinstance(values, np.ndarray):
            return values if is_mapped(values) else np.array(values, order="C")
        columns = values.tocsc(copy=True).astype(float, copy=False)
        columns.check_format()
        columns.sum_duplicates()
        return columns

    def _unconverted(self) -> Any:
        """Text is converted whole, so that an error names the right row."""
        return self.values if self.values.dtype.kind in "biuf" else self.floats()

    def take(self, rows: Ints) -> Block:
        values = self.values if isinstance(self.values, np.ndarray) else self.values.tocsr()
        return Block(self.title, values[rows])

    def _write_objects(self, out: Floats) -> None:
        for j, column in enumerate(self.values.T):
            numbers = [parse_number(value) for value in column.tolist()]
            if None in numbers:
                row = numbers.index(None)
                name = self.title if self.shape[1] == 1 else f"{self.title}'s column {j}"
                raise ValueError(
                    f"{name} holds {column.tolist()[row]!r} in row {row}, which is not a number; "
                    "categories are dummy-coded only in data frames and formulas"
                )
            out[:, j] = numbers


class NamedBlock(Block):
    """Numbers whose names, and the groups among them, are already known."""

    named = True

    def __init__(
        self,
        title: str,
        values: Any,
        names: tuple[str, ...],
        factors: Mapping[str, tuple[int, ...]] | None = None,
    ) -> None:
        super().__init__(title, values)
        self._names, self.factors = names, factors or {}

    @property
    def names(self) -> tuple[str, ...]:
        return self._names

    def take(self, rows: Ints) -> Block:
        block = NamedBlock(self.title, super().take(rows).values, self._names, self.factors)
        block.notes = self.notes
        return block


def rows_in_a_run(width: int) -> int:
    return max(1, RUN // max(width, 1))


def is_mapped(values: Any) -> bool:
    """A copy of a memory map has its class, but no file."""
    return isinstance(values, np.memmap) and values.filename is not None


def is_missing(value: Any) -> bool:
    if value is None or value is getattr(sys.modules.get("pandas"), "NA", None):
        return True
    return isinstance(value, float | np.floating) and value != value


def parse_number(value: Any) -> float | None:
    """NaN for a missing value, and None for anything else that is not a number."""
    if is_missing(value):
        return np.nan
    if isinstance(value, str) and "_" in value:  # Python alone reads the label 1_2 as twelve
        return None
    try:
        return float(value)
    except TypeError, ValueError, OverflowError:
        return None


def read_array(table: Table, title: str) -> Block:
    values = table if type(table) in (np.ndarray, np.memmap) else _as_array(table, title)
    if values.dtype.kind not in "biufOUST":
        raise ValueError(f"{title} has the type {values.dtype}; convert it to real numbers")
    if values.ndim == 1:
        values = values.reshape((values.shape[0], 1))
    if values.ndim != 2:
        got = f"shape {values.shape}" if values.ndim else f"one {type(table).__name__}"
        raise ValueError(f"{title} must be an array or table of one or two dimensions; got {got}")
    return Block(title, values)


def _as_array(table: Table, title: str) -> Any:
    sparse = sys.modules.get("scipy.sparse")
    if sparse is not None and sparse.issparse(table):
        return table
    if hasattr(table, "filled") and hasattr(table, "mask"):
        return table.astype(float).filled(np.nan).view(np.ndarray)
    try:
        return np.asarray(table)
    except ValueError as error:
        raise ValueError(f"the rows of {title} differ in length") from error
