"""The factors of a formula's terms, evaluated alike for fitted and for new rows."""

import importlib
import numbers
from collections.abc import Iterator, Mapping
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np

from plsim.data.formulas.evaluation import Evaluation, Memory
from plsim.data.formulas.parsing import Source
from plsim.data.formulas.values import (
    Values,
    as_matrix,
    categorical,
    gaps,
    is_categorical,
    take,
    unwrapped,
)
from plsim.data.tables.coding import select
from plsim.data.tables.frames import Frame, FrameBlock
from plsim.support import extras
from plsim.support.types import Ints

#: The rows in each sample that shows whether a row's value depends on the others.
PROBE = 3


class Column:
    """A column by itself, which is read as in any frame."""

    def __init__(self, source: Source, title: str) -> None:
        self._source, self._title = source, title

    def learn(self, frame: Frame) -> Values:
        block = FrameBlock(self._title, select(frame, self._source.columns, "the data"), None, True)
        self.is_factor = bool(block.factors)
        return self.replay(frame)

    def replay(self, frame: Frame) -> Values:
        frame = select(frame, self._source.columns, "the data")
        if self.is_factor:
            found, codes, _ = frame.encode(0)
            data = categorical(self._source.name, found, codes, found)
        else:
            data = FrameBlock(self._title, frame, {}, named=True).floats()[:, 0]
        return Values(data, gaps(data))


class Expression:
    """Python code, which is run on the columns that it names."""

    def __init__(self, source: Source, title: str, context: Mapping[str, Any]) -> None:
        self._source, self._title = source, title
        used = {name: context[name] for name in source.other_names if name in context}
        # A module cannot be pickled, but its name can.
        self.modules = {k: v.__name__ for k, v in used.items() if isinstance(v, ModuleType)}
        self.context = {k: v for k, v in used.items() if k not in self.modules}

    def learn(self, frame: Frame) -> Values:
        self.fitted = {label: plain_series(frame, label) for label in self._source.columns}
        self.memory = Memory({}, {})
        return self._explained(frame, self.fitted, learning=True)

    def replay(self, frame: Frame) -> Values:
        if not self.is_rowwise:
            raise ValueError(
                f"the value of {self._source.name!r} in a row depends on the other rows, so new "
                "rows cannot be coded as the fitted ones were; make it a column of the data, or "
                "use center, scale, poly or bs"
            )
        columns = {label: _like(old, frame, label) for label, old in self.fitted.items()}
        return self._explained(frame, columns)

    def labelled(self) -> dict[str, tuple[Any, ...]]:
        """The columns that held labels, with those that their type declares."""
        return {
            label: tuple(column.cat.categories.tolist() if is_categorical(column) else ())
            for label, column in self.fitted.items()
            if column.dtype.kind not in "biuf"
        }

    def _explained(self, frame: Frame, columns: dict[str, Any], learning: bool = False) -> Values:
        try:
            return self._evaluate(columns, len(frame), learning)
        except MemoryError:
            raise
        except Exception as error:  # the user's code may raise anything
            texts = [j for j in map(frame.labels.index, columns) if frame.holds_labels(j)]
            FrameBlock(self._title, frame.select(texts), named=True)  # names text among numbers
            raise ValueError(f"cannot evaluate {self._source.name!r}: {error}") from error

    def _evaluate(self, columns: dict[str, Any], n: int, learning: bool = False) -> Values:
        modules = {key: importlib.import_module(name) for key, name in self.modules.items()}
        evaluation = Evaluation(n, self.memory, learning)
        return evaluation.run(self._source.code, columns, self.context | modules)

    @cached_property
    def is_rowwise(self) -> bool:
        """Whether fitted rows get the same values alone as they get among all."""
        if not self.fitted:
            return False
        values = self._evaluate(self.fitted, len(next(iter(self.fitted.values()))))
        return all(self._agrees(values, rows) for rows in _probes(self.fitted, values))

    def _agrees(self, values: Values, rows: Ints) -> bool:
        few = {label: take(column, rows) for label, column in self.fitted.items()}
        try:
            alone = as_matrix(self._evaluate(few, len(rows)).data)
        except Exception:
            return False
        among = as_matrix(take(values.data, rows))
        if alone.shape != among.shape or is_categorical(values.data):
            return np.array_equal(alone, among)
        size = np.abs(as_matrix(values.data)[~values.lost]).mean(axis=0)
        return alone.dtype == float and np.allclose(alone, among, rtol=1e-9, atol=1e-9 * size)


def _probes(columns: Mapping[str, Any], values: Values) -> Iterator[Ints]:
    """The rows at either end of each input and of the result: no rank, mean or quantile of theirs
    is that of all rows.
    """
    rows = np.flatnonzero(~values.lost)
    for data in (*columns.values(), values.data):
        key = as_matrix(unwrapped(data).cat.codes if is_categorical(data) else data)[rows, 0]
        if key.dtype.kind in "biufmM":
            order = np.argpartition(key, (PROBE - 1, -PROBE))
            yield from (rows[order[:PROBE]], rows[order[-PROBE:]])


def plain_series(frame: Frame, label: str) -> Any:
    """A column without gaps, in a plain type."""
    pandas, frame = extras.load("pandas"), select(frame, (label,), "the data")
    if frame.numeric()[0]:
        values = np.asarray(frame.series(0).to_numpy())
        wide = {"i": np.int64, "u": np.int64, "b": bool}.get(values.dtype.kind, float)
        return pandas.Series(values.astype(values.dtype if values.dtype == np.uint64 else wide))
    found, codes, _ = frame.encode(0)
    if declared := frame.categories(0):
        return categorical(repr(label), found, codes, *declared)
    is_real = all(isinstance(v, numbers.Number) and not isinstance(v, int) for v in found)
    return take(pandas.Series([float(value) for value in found] if is_real else found), codes)


def _like(fitted: Any, frame: Frame, label: str) -> Any:
    """A column of new rows, in the type that it had in the fit."""
    if is_categorical(fitted):
        found, codes, _ = frame.encode(frame.labels.index(label))
        levels, ordered = fitted.cat.categories.tolist(), fitted.cat.ordered
        levels = levels if ordered else list(dict.fromkeys(levels + found))
        return categorical(repr(label), found, codes, levels, ordered)
    column = plain_series(frame, label)
    if is_categorical(column):
        column = extras.load("pandas").Series(np.asarray(column))
    # A row that comes as a series holds its integers as floats.
    if fitted.dtype.kind == "i" and column.dtype == float and (column % 1 == 0).all():
        return column.astype(np.int64)
    return column
