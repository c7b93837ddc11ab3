"""The factors of a formula's terms, evaluated alike for fitted and for new rows."""

import importlib
import numbers
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from plsim.data.formulas.evaluation import Evaluation
from plsim.data.formulas.values import as_matrix, gaps, has_rows, rewrapped, take, unwrapped
from plsim.data.tables.coding import select
from plsim.data.tables.frames import Categories, Frame, FrameBlock, level_positions
from plsim.support import extras
from plsim.support.types import Ints, Mask

#: The rows in each sample that shows whether a row's value depends on the others.
PROBE = 3


class Values(NamedTuple):
    """A categorical series, or floats in one or more columns."""

    data: Any
    lost: Mask
    extrapolated: bool = False


class Factor(ABC):
    name: str
    columns: tuple[str, ...]
    #: Of the fitted rows, if the factor is categorical.
    levels: list[Any] | None = None

    @abstractmethod
    def learn(self, frame: Frame, title: str) -> Values:
        """Evaluate the fitted rows, and remember what new ones need."""

    @abstractmethod
    def replay(self, frame: Frame, title: str) -> Values:
        """Evaluate new rows."""

    def fix_levels(self, data: Any) -> Any:
        """The data of the rows that are fitted, without the levels that only others had."""
        if is_categorical(data):
            data = rewrapped(unwrapped(data).cat.remove_unused_categories(), data)
            self.levels = unwrapped(data).cat.categories.tolist()
        return data

    def with_levels(self, data: Any) -> Any:
        """The data of new rows, with the fitted levels."""
        if self.levels is None:
            return data
        pandas = extras.load("pandas")
        codes, found = pandas.factorize(unwrapped(data))
        places = level_positions(repr(self.name), found.tolist(), self.levels)
        column = pandas.Categorical.from_codes(places[codes], self.levels)
        return rewrapped(pandas.Series(column), data)


def is_categorical(data: Any) -> bool:
    return getattr(getattr(data, "dtype", None), "name", "") == "category"


class Multiplier(Factor):
    """The number in a term such as 2:x, which formulaic applies."""

    def __init__(self, text: str) -> None:
        self.name, self.columns = text, ()

    def learn(self, frame: Frame, title: str) -> Values:
        return Values(np.ones(len(frame)), np.zeros(len(frame), bool))

    replay = learn


class Column(Factor):
    """A column by itself, which is read as in any frame."""

    def __init__(self, label: str) -> None:
        self.name, self.columns = label, (label,)

    def learn(self, frame: Frame, title: str) -> Values:
        return self._read(frame, title, None)

    def replay(self, frame: Frame, title: str) -> Values:
        return self._read(frame, title, {self.name: tuple(self.levels)} if self.levels else {})

    def _read(self, frame: Frame, title: str, levels: Any) -> Values:
        pandas, frame = extras.load("pandas"), select(frame, self.columns, "the data")
        block = FrameBlock(title, frame, levels, named=True)
        if block.factors:
            found, codes, _ = frame.encode(0)
            data = pandas.Series(pandas.Categorical.from_codes(codes, found))
        else:
            data = block.floats()[:, 0]
        return Values(data, gaps(data))


class Expression(Factor):
    """Python code, in which each of `inputs` is the alias of a column."""

    def __init__(
        self, name: str, code: str, inputs: Mapping[str, str], context: Mapping[str, Any]
    ) -> None:
        self.name, self.columns = name, tuple(dict.fromkeys(inputs.values()))
        self._code, self._inputs = code, inputs
        # A module cannot be pickled, but its name can.
        self._modules = {k: v.__name__ for k, v in context.items() if isinstance(v, ModuleType)}
        self._context = {k: v for k, v in context.items() if k not in self._modules}

    def learn(self, frame: Frame, title: str) -> Values:
        frame = select(frame, self.columns, "the data") if self.columns else frame
        self._declared = {label: frame.categories(j) for j, label in enumerate(self.columns)}
        self._integers: set[str] = set()
        columns, evaluation = self._read(frame), Evaluation(len(frame))
        self._integers = {alias for alias, column in columns.items() if column.dtype.kind == "i"}
        values, self._memory = self._explained(columns, evaluation, frame, title), evaluation.memory
        self._is_rowwise = title == "y" or all(
            self._agrees(columns, values, rows) for rows in _probes(columns, values)
        )
        return values

    def replay(self, frame: Frame, title: str) -> Values:
        if not self._is_rowwise:
            raise ValueError(
                f"the value of {self.name!r} in a row depends on the other rows, so new rows "
                "cannot be coded as the fitted ones were; make it a column of the data, or use "
                "center, scale, poly or bs"
            )
        frame = select(frame, self.columns, "the new data")
        evaluation = Evaluation(len(frame), self._memory)
        return self._explained(self._read(frame), evaluation, frame, title)

    def _read(self, frame: Frame) -> dict[str, Any]:
        labels = enumerate(self.columns)
        series = {label: _series(frame, j, self._declared[label]) for j, label in labels}
        columns = {alias: series[label] for alias, label in self._inputs.items()}
        for alias in self._integers:  # a row that comes as a series holds them as floats
            if columns[alias].dtype == float and (columns[alias] % 1 == 0).all():
                columns[alias] = columns[alias].astype(np.int64)
        return columns

    def _explained(
        self, columns: Mapping[str, Any], evaluation: Evaluation, frame: Frame, title: str
    ) -> Values:
        try:
            return self._evaluate(columns, evaluation)
        except MemoryError:
            raise
        except Exception as error:  # the user's code may raise anything
            if texts := [j for j in range(len(self.columns)) if frame.holds_labels(j)]:
                FrameBlock(title, frame.select(texts), named=True)  # names text among numbers
            raise ValueError(f"cannot evaluate {self.name!r}: {error}") from error

    def _evaluate(self, columns: Mapping[str, Any], evaluation: Evaluation) -> Values:
        modules = {key: importlib.import_module(name) for key, name in self._modules.items()}
        result = evaluation.run(self._code, columns, self._context | modules)
        data = _settled(result, evaluation.n)
        lost = evaluation.lost | gaps(data)
        return Values(data, lost, evaluation.extrapolated)

    def _agrees(self, columns: Mapping[str, Any], values: Values, rows: Ints) -> bool:
        """Whether these rows get the same values alone as they got among all."""
        few = {alias: take(column, rows) for alias, column in columns.items()}
        try:
            alone = as_matrix(self._evaluate(few, Evaluation(len(rows), self._memory)).data)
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
    for data in (*columns.values(), values.data) if len(rows) > PROBE else ():
        key = as_matrix(unwrapped(data).cat.codes if is_categorical(data) else data)[rows, 0]
        if key.dtype.kind in "biufmM":
            order = np.argpartition(key, (PROBE - 1, -PROBE))
            yield from (rows[order[:PROBE]], rows[order[-PROBE:]])


def _series(frame: Frame, j: int, declared: Categories | None) -> Any:
    """A column without gaps, in a plain type. `declared` are the categories of the fitted data."""
    pandas = extras.load("pandas")
    if declared is None and frame.select([j]).numeric()[0]:
        values = np.asarray(frame.series(j).to_numpy())
        wide = {"i": np.int64, "u": np.int64, "b": bool}.get(values.dtype.kind, float)
        return pandas.Series(values.astype(values.dtype if values.dtype == np.uint64 else wide))
    found, codes, _ = frame.encode(j)
    if declared is None:
        is_real = all(isinstance(v, numbers.Number) and not isinstance(v, int) for v in found)
        return take(pandas.Series([float(value) for value in found] if is_real else found), codes)
    levels = declared.levels if declared.ordered else list(dict.fromkeys(declared.levels + found))
    places = level_positions(repr(frame.labels[j]), found, levels)
    return pandas.Series(pandas.Categorical.from_codes(places[codes], levels, declared.ordered))


def _settled(result: Any, n: int) -> Any:
    """What the code returned, as `Values.data`."""
    pandas, plain = extras.load("pandas"), unwrapped(result)
    plain = pandas.Series(plain) if isinstance(plain, list | tuple) else plain
    if not has_rows(plain, n):
        raise ValueError("it does not give one value for each row")
    if isinstance(plain, dict | pandas.DataFrame):
        return rewrapped({key: np.asarray(column, float) for key, column in plain.items()}, result)
    if plain.ndim > 1:
        return rewrapped(np.asarray(plain, float), result)
    series = pandas.Series(plain).infer_objects().reset_index(drop=True)
    marks = getattr(result, "__formulaic_metadata__", None)
    if series.dtype.kind in "OSU" or (marks and marks.kind.value == "categorical"):
        return rewrapped(pandas.Series(pandas.Categorical(series)), result)
    if series.dtype.kind not in "biuf":
        raise ValueError(f"it has the type {series.dtype}; convert it to real numbers")
    return rewrapped(series.to_numpy(float, na_value=np.nan), result)
