"""Read any table, and read new rows as the fitted ones were read."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from plsim.data.tables.arrays import Block, default_names, read_array, rows_in_a_run
from plsim.data.tables.frames import Frame, FrameBlock, as_frame, pandas_turn, repeated
from plsim.support.messages import listing
from plsim.support.types import Floats, Table


def read(table: Table, title: str, categories: bool = True) -> Block:
    if isinstance(table, Block):
        return table
    frame = as_frame(table)
    if frame is None:
        return read_array(table, title)
    return FrameBlock(title, frame, None if categories else {})


def read_column(table: Table, title: str) -> Block:
    block = read(table, title, categories=False)
    if block.shape[1] != 1:
        hint = "; fit_many takes several responses" if title == "y" else ""
        raise ValueError(f"{title} must be one column; got shape {block.shape}{hint}")
    return block


class Extent(NamedTuple):
    """The size and row labels of a table that is not read as a whole."""

    title: str
    shape: tuple[int, int]
    row_labels: Any


def check_aligned(blocks: Sequence[Block | Extent]) -> None:
    """Rows are paired by position, so pandas labels that disagree would pair them wrongly."""
    first, labelled = blocks[0], None
    for block in blocks:
        if block.shape[0] != first.shape[0]:
            raise ValueError(
                f"the numbers of rows differ: {first.title} has shape {first.shape} and "
                f"{block.title} has shape {block.shape}"
            )
        if block.row_labels is None:
            continue
        labelled = labelled or block
        if not labelled.row_labels.equals(block.row_labels):
            pairs = enumerate(zip(labelled.row_labels, block.row_labels, strict=True))
            if mismatch := next(((i, a, b) for i, (a, b) in pairs if str(a) != str(b)), None):
                raise ValueError(
                    f"the row index of {block.title} does not match that of {labelled.title}: row "
                    f"{mismatch[0]} is labelled {mismatch[2]!r} and {mismatch[1]!r}; align them "
                    "with .loc, or pass arrays to pair rows by position"
                )


def stack(blocks: Sequence[Block]) -> Floats:
    matrix = np.empty((blocks[0].shape[0], sum(block.shape[1] for block in blocks)))
    start = 0
    for block in blocks:
        block.write(matrix[:, start : start + block.shape[1]])
        start += block.shape[1]
    return matrix


class Input(NamedTuple):
    """A variable that a formula's transforms or interactions read."""

    values: Any  # in the fitted rows
    columns: list[int]  # that are made from it
    levels: tuple[Any, ...]  # none for a number
    is_binned: bool


class Runs(NamedTuple):
    """A matrix, some rows at a time."""

    length: int
    matrices: Iterable[Floats]


class Coding(Protocol):
    @property
    def keywords(self) -> Mapping[str, tuple[str, ...]]:
        """The columns that `offset` and the like named."""

    def variables(self) -> dict[str, tuple[Any, ...] | None]:
        """The columns that new data need: None for numbers, or the labels that are known."""

    def runs_of_rows(self, Z: Table, X: Table) -> Runs:
        """New data as [Z, X], with NaN for missing values."""

    def named(self, keyword: str, Z: Table, X: Table) -> Table:
        """The columns of new data that a keyword of the fit named, or None."""

    def factors(self) -> dict[str, tuple[Any, ...]]:
        """The levels of the columns that are dummy-coded as they stand."""

    def inputs(self) -> dict[str, Input]: ...

    def derive(self, settings: Mapping[str, Any]) -> dict[int, Floats]:
        """The columns that are made from these inputs, with the fitted rows set to these values."""


class Layout(NamedTuple):
    """What must be remembered of a fitted block."""

    title: str
    width: int
    labels: tuple[str, ...] | None = None
    levels: Mapping[str, tuple[Any, ...]] = {}
    named: bool = False

    @classmethod
    def of(cls, block: Block) -> Layout:
        labels = block.labels or (block.names if block.named and not block.factors else None)
        return cls(block.title, block.shape[1], labels, block.levels, block.named)

    def names(self) -> dict[str, str]:
        """Of the table's columns, by their labels."""
        count = self.width if self.labels is None else len(self.labels)
        names = (
            self.labels if self.named and self.labels else default_names(self.title.lower(), count)
        )
        return dict(zip(self.labels or names, names, strict=True))

    def read(self, table: Table) -> Block:
        if self.labels is not None and (self.named or len(self.labels) > 1):
            table = as_rows(table, self.labels)
        frame = as_frame(table)
        if frame is not None and not self.named and self.width > 1 and np.ndim(table) == 1:
            frame = None  # a series, which is one row as a vector is
        if frame is None:
            block = read_array(table, self.title)
            if self.width > 1 and block.shape == (self.width, 1) and np.ndim(table) == 1:
                block = read_array(np.reshape(table, (1, -1)), self.title)
        elif self.labels is not None and (self.named or set(self.labels) == set(frame.labels)):
            frame = select(frame, self.labels, "the new data")
            block = FrameBlock(self.title, frame, self.levels, self.named)
        else:
            block = FrameBlock(self.title, frame, {})
        if block.shape[1] != self.width:
            raise ValueError(
                f"{self.title} must have the {self.width} columns of the fit; "
                f"got shape {block.shape}"
            )
        return block


@pandas_turn()
def as_rows(table: Table, labels: Sequence[str]) -> Table:
    """A pandas series whose index names these columns is one row; anything else is unchanged."""
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(table, pandas.Series):
        return table
    if len(labels) == 1 and str(table.name) == labels[0]:
        return table
    is_row = set(labels) <= set(map(str, table.index.tolist()))
    return table.to_frame().T.infer_objects() if is_row else table


def select(frame: Frame, labels: Sequence[str], title: str) -> Frame:
    """The columns with these labels, in this order."""
    if frame.labels == labels:
        return frame
    places = {label: j for j, label in enumerate(frame.labels)}
    if absent := [label for label in labels if label not in places]:
        raise ValueError(f"the columns {listing(absent)} are not in {title}")
    if twice := sorted(set(repeated(frame.labels)).intersection(labels)):
        raise ValueError(f"several columns of {title} are named {listing(twice)}; rename them")
    return frame.select([places[label] for label in labels])


def if_present(frame: Frame | None, labels: Sequence[str]) -> Table:
    if frame is None or not set(labels) <= set(frame.labels):
        return None
    return select(frame, labels, "the new data").table


class TableCoding(NamedTuple):
    """The coding of a fit to arrays or frames. One table may serve for a one-part model, and one
    frame for both parts if their columns have names.
    """

    layouts: tuple[Layout, ...]
    keywords: Mapping[str, tuple[str, ...]] = {}

    def named(self, keyword: str, Z: Table, X: Table) -> Table:
        labels = self.keywords.get(keyword, ())
        return if_present(as_frame(X if Z is None else Z) if labels else None, labels)

    def variables(self) -> dict[str, tuple[Any, ...] | None]:
        return {
            name: part.levels.get(label)
            for part in self.layouts
            for label, name in part.names().items()
        }

    def factors(self) -> dict[str, tuple[Any, ...]]:
        return {name: levels for name, levels in self.variables().items() if levels is not None}

    def inputs(self) -> dict[str, Input]:
        return {}

    def derive(self, settings: Mapping[str, Any]) -> dict[int, Floats]:
        return {}

    def runs_of_rows(self, Z: Table, X: Table) -> Runs:
        tables = [table for table in (Z, X) if table is not None]
        if len(tables) > len(self.layouts):
            tables = [table for table in tables if np.shape(table)[-1:] != (0,)]
        elif len(tables) == 1 and all(layout.named for layout in self.layouts):
            tables *= 1 if as_frame(tables[0]) is None else len(self.layouts)
        if len(tables) != len(self.layouts):
            have = " and ".join(layout.title for layout in self.layouts)
            raise ValueError(f"the model was fitted to {have}, so new rows need just {have}")
        blocks = [layout.read(table) for layout, table in zip(self.layouts, tables, strict=True)]
        check_aligned(blocks)
        step = rows_in_a_run(sum(block.shape[1] for block in blocks))
        if (length := blocks[0].shape[0]) <= step:
            return Runs(length, [stack(blocks)])
        parts = zip(*(block.runs_of_rows(step) for block in blocks), strict=True)
        return Runs(length, map(np.hstack, parts))
