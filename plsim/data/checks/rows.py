"""Which rows are used, and their weights and clusters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plsim._core.bindings import (
    MIN_EFFECTIVE_ROWS,
    MIN_ROWS,
    NEGLIGIBLE_WEIGHT,
    effective_size,
    normalize_weights,
)
from plsim.data.tables.arrays import Block, is_missing
from plsim.data.tables.coding import read_column
from plsim.data.tables.frames import Frame, as_frame
from plsim.support.messages import compose, keyword, listing, row_names
from plsim.support.types import Floats, Ints, Mask, Table

MIN_CLUSTERS = 5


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


def block_gaps(block: Block) -> Gaps:
    """Gaps under the names that the user gave, where a factor is one column."""
    names = [block.title] if block.shape[1] == 1 and not block.named else list(block.names)
    for factor, dummies in block.factors.items():
        names[dummies[0] : dummies[-1] + 1] = [factor] * len(dummies)
    return find_gaps(block.floats(), names)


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


def read_clusters(cluster: Table) -> Block:
    """Labels of any type as one column of numbers, with NaN where they are missing."""
    codes: Ints
    if (frame := as_frame(cluster)) is not None:
        shape, row_labels = (len(frame), len(frame.labels)), frame.row_labels
    else:
        # As objects, since NumPy would turn a NaN among texts into the label "nan".
        labels = np.asarray(cluster, object if isinstance(cluster, list | tuple) else None)
        shape, row_labels = labels.shape, None
    if not shape or shape[1:] not in ((), (1,)):
        got = f"shape {shape}" if shape else repr(cluster)
        raise ValueError(f"cluster must be one column of labels; got {got}")
    if frame is not None:
        values, codes, _ = frame.encode(0)
        absent = np.array([*map(is_missing, values), True])[codes]
    else:
        labels = labels.ravel()
        if labels.dtype == object:
            absent = np.array([*map(is_missing, labels)], bool)
            labels = np.array([str(label) for label in labels])
        else:
            absent = (labels != labels) | np.ravel(getattr(cluster, "mask", False))
        codes = np.unique(labels, return_inverse=True)[1]
    return Block("cluster", np.where(absent, np.nan, codes)[:, None], row_labels)


class Sampling(NamedTuple):
    """The weights and cluster labels as given, either of which may be absent."""

    weights: Block | None
    cluster: Block | None

    @classmethod
    def read(cls, weights: Table, cluster: Table) -> "Sampling":
        return cls(
            None if weights is None else read_column(weights, "weights"),
            cluster if cluster is None or isinstance(cluster, Block) else read_clusters(cluster),
        )

    def blocks(self) -> list[Block]:
        return [block for block in self if block is not None]

    def take(self, rows: Ints) -> "Sampling":
        return Sampling(*(None if block is None else block.take(rows) for block in self))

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
        """Whether the weights and clusters leave every row in use."""
        if self.cluster is not None and np.isnan(self.cluster.floats()).any():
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

    def cluster_codes(self) -> Ints | None:
        if self.cluster is None:
            return None
        labels, codes = np.unique(self.cluster.floats()[:, 0], return_inverse=True)
        if len(labels) < MIN_CLUSTERS:
            raise ValueError(
                f"cluster has {len(labels)} distinct labels, and at least {MIN_CLUSTERS} are "
                "needed; enter so few groups as a categorical column instead"
            )
        return codes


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
