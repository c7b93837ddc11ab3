"""Columns of labels, of any type, as codes."""

import math
import re
from typing import Any

import numpy as np

from plsim.data.tables.arrays import Block, is_missing, parse_number
from plsim.data.tables.frames import Frame, as_frame
from plsim.support.types import Floats, Ints, Table


class Labels(Block):
    """Each value is a place in its column's `distinct` labels, or NaN if it is missing."""

    def __init__(
        self, title: str, codes: Floats, distinct: list[Any], row_labels: Any = None
    ) -> None:
        super().__init__(title, codes, row_labels)
        self.distinct = distinct

    @property
    def names(self) -> tuple[str, ...]:
        return (self.title,) * self.shape[1]

    def take(self, rows: Ints) -> Labels:
        return Labels(self.title, self.values[rows], self.distinct)

    def codes(self, column: int = 0) -> tuple[Ints, Any]:
        """Codes from zero without gaps, and the labels that they stand for. None is missing."""
        places = self.values[:, column].astype(np.intp)
        occurs = np.bincount(places) > 0
        return (np.cumsum(occurs) - 1)[places], self.distinct[column][: len(occurs)][occurs]


def read_labels(table: Table, title: str, most: float = 1) -> Labels:
    """A vector, a table of at most `most` columns, or a list of vectors."""
    if isinstance(table, Labels):
        return table
    frame, is_list = as_frame(table), isinstance(table, list | tuple)
    if is_list and 0 < len(table) <= min(most, 7) and all(np.ndim(v) == 1 for v in table):
        parts = [read_labels(vector, title) for vector in table]
        if len({part.shape[0] for part in parts}) > 1:
            raise ValueError(f"the columns of {title} differ in length")
        codes = np.hstack([part.values for part in parts])
        return Labels(title, codes, [part.distinct[0] for part in parts], parts[0].row_labels)
    if frame is None:
        # As objects, since NumPy would turn a NaN among texts into the label "nan".
        values = np.asarray(table, object if is_list else None)
    shape = values.shape if frame is None else (len(frame), len(frame.labels))
    if len(shape) not in (1, 2) or not 1 <= math.prod(shape[1:]) <= most:
        count = {1: "one column", 2: "one or two columns"}.get(int(min(most, 3)), "columns")
        got = f"shape {shape}" if shape else repr(table)
        raise ValueError(f"{title} must be {count} of labels; got {got}")
    if frame is None:
        columns = [_encode_array(column) for column in values.reshape(shape[0], -1).T]
    else:
        columns = [_encode_column(frame, j) for j in range(shape[1])]
    codes = np.column_stack([column[1] for column in columns])
    if frame is None and hasattr(table, "mask"):
        codes[np.broadcast_to(table.mask, shape).reshape(codes.shape)] = np.nan
    return Labels(
        title, codes, [c[0] for c in columns], None if frame is None else frame.row_labels
    )


def _encode_column(frame: Frame, j: int) -> tuple[Any, Floats]:
    values, codes, _ = frame.encode(j)
    absent = np.array([*map(is_missing, values), True])[codes]
    return np.fromiter(values, object, len(values)), np.where(absent, np.nan, codes)


def _encode_array(labels: Any) -> tuple[Any, Floats]:
    is_object, codes = labels.dtype == object, np.full(len(labels), np.nan)
    present = ~np.array([*map(is_missing, labels)], bool) if is_object else labels == labels
    try:
        distinct, codes[present] = np.unique(labels[present], return_inverse=True)
    except TypeError:  # labels of several types have no order, but their texts do
        distinct, codes[present] = np.unique(labels[present].astype(str), return_inverse=True)
    return distinct, codes


def read_times(table: Table) -> Labels:
    """Codes in the order of time. Text is read as numbers or as ISO dates."""
    labels = read_labels(table, "time")
    texts, frame = labels.distinct[0], as_frame(table)
    declared = None if frame is None else frame.categories(0)
    if not any(isinstance(text, str) for text in texts[:1]) or (declared and declared.ordered):
        return labels
    moments: Any = [parse_number(text) for text in texts]
    try:
        moments = np.array(texts.tolist(), "datetime64") if None in moments else moments
    except ValueError as error:
        raise ValueError(
            f"time must hold numbers, dates, or text such as 2020-01-31: {error}"
        ) from error
    distinct, places = np.unique(moments, return_inverse=True)
    given = np.nan_to_num(labels.values, nan=-1).astype(int)
    return Labels("time", np.append(places, np.nan)[given], [distinct], labels.row_labels)


def label_text(label: Any) -> str:
    """A label is the same whether a file gave it as 7, 7.0 or text."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", str(label))
