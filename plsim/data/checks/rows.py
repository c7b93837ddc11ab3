"""Which rows are used, and what the keywords say about each."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from plsim._core.bindings import (
    MIN_EFFECTIVE_ROWS,
    MIN_ROWS,
    NEGLIGIBLE_WEIGHT,
    effective_size,
    normalize_weights,
)
from plsim.data.options import DataOptions
from plsim.data.tables.arrays import Block
from plsim.data.tables.coding import read_column
from plsim.data.tables.frames import Frame
from plsim.data.tables.labels import Labels, read_labels, read_times
from plsim.support.messages import compose, keyword, listing, row_names
from plsim.support.types import Floats, Ints, Mask, Table


class Gaps(NamedTuple):
    """The rows, and the names of the columns, that hold missing values."""

    rows: Mask
    columns: list[str]

    def describe(self) -> str:
        return (
            f"{np.count_nonzero(self.rows)} of {len(self.rows)} rows with missing (NaN) or "
            f"infinite values in {listing(self.columns)}"
        )


def find_gaps(values: Floats, names: Sequence[str]) -> Gaps:
    absent = ~np.isfinite(values)
    columns = np.flatnonzero(absent.any(axis=0)).tolist()
    return Gaps(np.asarray(absent.any(axis=1)), [names[j] for j in columns])


def gaps_in_runs(runs: Iterable[Floats], names: Sequence[str]) -> Gaps:
    found = [find_gaps(values, names) for values in runs]
    columns = {name for part in found for name in part.columns}
    return Gaps(np.hstack([part.rows for part in found]), [k for k in names if k in columns])


def block_gaps(block: Block) -> Gaps:
    """Gaps under the names that the user gave, where a factor is one column."""
    names = [block.title] if block.shape[1] == 1 and not block.named else list(block.names)
    for factor, dummies in block.factors.items():
        names[dummies[0] : dummies[-1] + 1] = [factor] * len(dummies)
    return gaps_in_runs(block.runs_of_rows(), names)


def frame_gaps(frame: Frame) -> Gaps:
    """The gaps of a frame that has not been coded."""
    numeric = frame.numeric()
    numbers = frame if numeric.all() else frame.select(np.flatnonzero(numeric).tolist())
    rows, columns = np.zeros(len(frame), bool), list[str]()
    if numbers.labels:
        rows, columns = find_gaps(numbers.numbers(), numbers.labels)
    for j in np.flatnonzero(~numeric).tolist():
        if (absent := frame.encode(j)[1] < 0).any():
            rows, columns = rows | absent, [*columns, frame.labels[j]]
    return Gaps(rows, columns)


class RowInputs(NamedTuple):
    """What the keywords say about each row, as given. Any of it may be absent."""

    weights: Block | None = None
    offset: Block | None = None
    trials: Block | None = None
    cluster: Labels | None = None
    strata: Labels | None = None
    time: Labels | None = None
    absorb: Labels | None = None

    @classmethod
    def read(cls, options: DataOptions) -> RowInputs:
        given = {name: getattr(options, name) for name in cls._fields}
        return cls(**{k: _READERS[k](v, k) for k, v in given.items() if v is not None})

    def blocks(self) -> list[Block]:
        return [block for block in self if block is not None]

    def take(self, rows: Ints) -> RowInputs:
        return RowInputs._make(None if block is None else block.take(rows) for block in self)

    def choose_rows(self, gaps: Sequence[Gaps], missing: str) -> tuple[Ints, tuple[str, ...]]:
        """The rows to keep, and notes on the others. `gaps` are those of the data."""
        gaps = [*gaps, *map(block_gaps, self.blocks())]
        incomplete = np.any([gap.rows for gap in gaps], axis=0)
        weightless = (
            np.zeros_like(incomplete) if self.weights is None else _weightless(self.weights)
        )
        gaps = [gap for gap in gaps if (gap.rows & ~weightless).any()]
        notes = []
        if gaps:
            columns = dict.fromkeys(name for gap in gaps for name in gap.columns)
            found = Gaps(incomplete & ~weightless, list(columns)).describe()
            if missing == "raise":
                remedy = keyword("missing", "drop")
                raise ValueError(compose(f"there are {found}; ", remedy, " leaves them out"))
            notes.append(f"Dropped {found}.")
        if weightless.any():
            notes.append(f"Dropped {weightless.sum()} of {len(weightless)} rows with zero weight.")
        rows = np.flatnonzero(~(incomplete | weightless))
        check_row_count(len(rows), notes)
        return rows, tuple(notes)

    def is_complete(self) -> bool:
        """Whether these leave every row in use."""
        if not all(np.isfinite(block.floats()).all() for block in self.blocks()):
            return False
        if self.weights is None:
            return True
        weights = self.weights.floats()
        return bool(weights.min() > NEGLIGIBLE_WEIGHT * abs(weights.max()))

    def unit_weights(self) -> Floats | None:
        if self.weights is None:
            return None
        weights = self.weights.floats()[:, 0]
        weights /= weights.max()
        normalize_weights(weights)
        if (effective := effective_size(weights, len(weights))) < MIN_EFFECTIVE_ROWS:
            raise ValueError(
                f"the weights are so uneven that the data count as {effective:.1f} rows; "
                f"at least {MIN_EFFECTIVE_ROWS} are needed"
            )
        return weights


_READERS: dict[str, Callable[[Table, str], Any]] = {
    "weights": read_column,
    "offset": read_column,
    "trials": read_column,
    "cluster": partial(read_labels, most=2),
    "strata": read_labels,
    "time": lambda table, _: read_times(table),
    "absorb": partial(read_labels, most=math.inf),
}


def _weightless(block: Block) -> Mask:
    weights = block.floats()[:, 0]
    if (wrong := (weights < 0) | np.isinf(weights)).any():
        row, rule = int(wrong.argmax()), "weights must be finite and not negative; "
        raise ValueError(compose(rule, row_names([row]), f" has {weights[row]}"))
    if len(weights) and not weights.any():
        raise ValueError("the weights are all zero")
    return weights <= NEGLIGIBLE_WEIGHT * np.nanmax(weights, initial=0)


def check_row_count(count: int, notes: Sequence[str] = ()) -> None:
    if count < MIN_ROWS:
        message = f"too few rows: got {count} sample(s), and a fit needs at least {MIN_ROWS}."
        raise ValueError(" ".join([message, *notes]))
