"""Data frames and series as blocks of columns, with their categories dummy-coded."""

import sys
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from plsim._core.bindings import COMPACT_TYPES
from plsim.data.tables.arrays import Block, default_names
from plsim.data.tables.text import as_numbers
from plsim.support import extras
from plsim.support.messages import listing
from plsim.support.types import Floats, Ints, Mask, Table

LIBRARIES = frozenset({"pandas", "polars", "pyarrow", "narwhals", "modin", "cudf"})
_PANDAS_LOCK = threading.RLock()


@contextmanager
def pandas_turn() -> Iterator[None]:
    """pandas saves and restores the warning filters in most calls, which two threads at once would
    leave changed for good.
    """
    with _PANDAS_LOCK:
        yield


class Categories(NamedTuple):
    levels: list[Any]
    ordered: bool


def _dictionary(array: Any) -> Categories:
    """The levels of an Arrow dictionary, each of whose chunks may have its own."""
    chunks = getattr(array, "chunks", [array])
    levels = dict.fromkeys(level for chunk in chunks for level in chunk.dictionary.to_pylist())
    return Categories([level for level in levels if level is not None], array.type.ordered)


class Frame:
    """A narwhals frame, whose columns are addressed by position."""

    row_labels: Any = None

    def __init__(self, table: Any) -> None:
        self.table = table
        self.labels: tuple[str, ...] = tuple(table.columns)

    def __len__(self) -> int:
        return len(self.table)

    def has_default_labels(self) -> bool:
        count = len(self.labels)
        return self.labels in (default_names("", count), default_names("column_", count))

    def numeric(self) -> Mask:
        dtypes, boolean = self.table.schema.dtypes(), extras.load("narwhals").Boolean
        plain = {t: (t.is_numeric() and not t.is_decimal()) or t == boolean for t in set(dtypes)}
        return np.array([plain[dtype] for dtype in dtypes], bool)

    def numbers(self) -> Any:
        values = self.table.to_numpy()
        return values.astype(float) if values.dtype == object else values

    def is_narrow(self) -> bool:
        """Whether all columns have one numeric type of under eight bytes, and no nulls."""
        narwhals, kinds = extras.load("narwhals"), set(self.table.schema.dtypes())
        narrow = {narwhals.Int8(), narwhals.UInt8(), narwhals.Int16(), narwhals.Float32()}
        return len(kinds) == 1 and kinds <= narrow and not any(self.table.null_count().row(0))

    def series(self, j: int) -> Any:
        return self.table.get_column(self.labels[j])

    def select(self, columns: Sequence[int]) -> Frame:
        if 2 * len(columns) > len(self.labels) and (np.diff(columns) > 0).all():
            # polars makes a Python object for each column that is named, so name the fewer.
            others = np.setdiff1d(np.arange(len(self.labels)), columns).tolist()
            return Frame(self.table.drop([self.labels[j] for j in others]))
        return Frame(self.table.select([self.labels[j] for j in columns]))

    def rename(self, labels: tuple[str, ...]) -> Frame:
        return Frame(self.table.rename(dict(zip(self.labels, labels, strict=True))))

    def take(self, rows: Ints) -> Frame:
        return Frame(self.table[rows])

    def encode(self, j: int) -> tuple[list[Any], Ints, bool]:
        """A column's distinct values, each row's place among them (-1: missing), and whether it
        is declared categorical.
        """
        values, codes = self._factorize(j)
        if (declared := self.categories(j)) is None:
            return values, codes, False
        order = np.argsort(level_positions(self.labels[j], values, declared.levels))
        return [values[k] for k in order], np.append(np.argsort(order), -1)[codes], True

    def categories(self, j: int) -> Categories | None:
        """What a categorical column's type declares, whether or not each level occurs."""
        narwhals, series = extras.load("narwhals"), self.series(j)
        if series.dtype == narwhals.Enum:
            return Categories(list(series.dtype.categories), True)
        if series.dtype != narwhals.Categorical:
            return None
        if series.implementation.is_pyarrow():
            return _dictionary(series.to_arrow())
        return Categories(self._factorize(j)[0], False)

    def _factorize(self, j: int) -> tuple[list[Any], Ints]:
        series = self.series(j)
        values, inverse = np.unique(series.drop_nulls().to_numpy(), return_inverse=True)
        codes = np.full(len(series), -1)
        codes[~series.is_null().to_numpy()] = inverse
        return list(values.astype(object)), codes

    def holds_labels(self, j: int) -> bool:
        """Whether a column is of a type that can be a category, unlike dates and lists."""
        dtype = self.series(j).dtype
        return not (dtype.is_temporal() or dtype.is_nested())


class PandasFrame(Frame):
    """narwhals visits a pandas frame column by column, and refuses repeated labels."""

    @pandas_turn()
    def __init__(self, table: Any) -> None:
        self.table, self.row_labels = table, table.index
        self.labels = tuple(map(str, table.columns.tolist()))

    @pandas_turn()
    def numeric(self) -> Mask:
        return np.array([dtype.kind in "biuf" for dtype in self.table.dtypes.tolist()], bool)

    @pandas_turn()
    def numbers(self) -> Any:
        try:
            return self.table.to_numpy(float)
        except TypeError, ValueError:
            return self.table.to_numpy(float, na_value=np.nan)

    @pandas_turn()
    def is_narrow(self) -> bool:
        kinds = set(self.table.dtypes.tolist())
        return len(kinds) == 1 and (kind := kinds.pop()) in COMPACT_TYPES and kind.itemsize < 8

    @pandas_turn()
    def series(self, j: int) -> Any:
        return self.table.iloc[:, j]

    @pandas_turn()
    def select(self, columns: Sequence[int]) -> Frame:
        return PandasFrame(self.table.take(columns, axis=1))

    @pandas_turn()
    def rename(self, labels: tuple[str, ...]) -> Frame:
        return self if labels == self.labels else PandasFrame(self.table.set_axis(labels, axis=1))

    @pandas_turn()
    def take(self, rows: Ints) -> Frame:
        return PandasFrame(self.table.take(rows))

    @pandas_turn()
    def categories(self, j: int) -> Categories | None:
        series = self.series(j)
        if series.dtype.name.startswith("dictionary"):
            return _dictionary(extras.load("pyarrow").array(series))
        if series.dtype.name == "category":
            return Categories(series.dtype.categories.tolist(), bool(series.dtype.ordered))
        return None

    @pandas_turn()
    def _factorize(self, j: int) -> tuple[list[Any], Ints]:
        series = self.series(j)
        if series.dtype.name.startswith("dictionary"):  # which pandas cannot sort
            series = series.astype(object)
        codes, values = series.factorize(sort=True)
        return values.tolist(), codes

    def holds_labels(self, j: int) -> bool:
        dtype = self.series(j).dtype
        return dtype.kind in "OUS" and not dtype.name.startswith("period")


def as_frame(table: Table) -> Frame | None:
    """Wrap a data frame or a series; anything else gives None."""
    if type(table) is np.ndarray:
        return None
    pandas = sys.modules.get("pandas")
    if pandas is not None:
        if isinstance(table, pandas.DataFrame):
            return PandasFrame(table)
        if isinstance(table, pandas.Series):
            with pandas_turn():
                return PandasFrame(table.to_frame())
        if isinstance(table, pandas.Index | pandas.api.extensions.ExtensionArray):
            with pandas_turn():
                frame = PandasFrame(pandas.Series(getattr(table, "values", table)).to_frame())
            frame.row_labels = None
            return frame
    if type(table).__module__.partition(".")[0] not in LIBRARIES:
        return None
    narwhals = extras.load("narwhals")
    wrapped = narwhals.from_native(table, allow_series=True, pass_through=True)
    if isinstance(wrapped, narwhals.LazyFrame):
        wrapped = wrapped.collect()
    if isinstance(wrapped, narwhals.Series):
        wrapped = wrapped.alias(wrapped.name or "column_0").to_frame()
    return Frame(wrapped) if isinstance(wrapped, narwhals.DataFrame) else None


def repeated(names: Sequence[str]) -> list[str]:
    if len(set(names)) == len(names):
        return []
    return [name for name, count in Counter(names).items() if count > 1]


class FrameBlock(Block):
    """A frame's columns. Given `levels`, exactly those columns are factors, with those levels."""

    labels: tuple[str, ...]

    def __init__(
        self,
        title: str,
        frame: Frame,
        levels: Mapping[str, tuple[Any, ...]] | None = None,
        named: bool = False,
    ) -> None:
        self.title, self.frame, self._given = title, frame, levels
        self.labels, self.row_labels = frame.labels, frame.row_labels
        if twice := repeated(self.labels):
            raise ValueError(f"{title} has several columns named {listing(twice)}; rename them")
        count = len(self.labels)
        self.named = named or not frame.has_default_labels()
        self._stems = self.labels if self.named else default_names(title.lower(), count)
        self._plain = frame.numeric()
        if levels:
            self._plain &= [label not in levels for label in self.labels]
        self._parsed: dict[int, Floats] = {}
        self._codes: dict[int, Ints] = {}
        self._names, self._starts = self._stems, np.arange(count + 1)
        if not self._plain.all():
            self._code_columns()
        self.shape = (len(frame), len(self._names))

    @property
    def names(self) -> tuple[str, ...]:
        return self._names

    def write(self, out: Floats) -> None:
        plain = np.flatnonzero(self._plain)
        if len(plain) == len(self.labels):
            out[:] = self.frame.numbers()
        elif len(plain):
            out[:, self._starts[plain]] = self.frame.select(plain.tolist()).numbers()
        for j, numbers in self._parsed.items():
            out[:, self._starts[j]] = numbers
        for j, codes in self._codes.items():
            dummies = out[:, self._starts[j] : self._starts[j + 1]]
            first = min(1, len(self.levels[self.labels[j]]) - 1)
            dummies[:] = codes[:, None] == first + np.arange(dummies.shape[1])
            dummies[codes < 0] = np.nan

    def is_compact(self) -> bool:
        return bool(self._plain.all()) and self.frame.is_narrow()

    @pandas_turn()
    def _unconverted(self) -> Any:
        return self.frame.table.to_numpy() if self.is_compact() else self.floats()

    def places(self, j: int) -> range:
        """Where the frame's column j lies among the coded columns."""
        return range(self._starts[j], self._starts[j + 1])

    def take(self, rows: Ints) -> Block:
        return FrameBlock(self.title, self.frame.take(rows), self._given, self.named)

    def _code_columns(self) -> None:
        levels = {}
        names: list[Sequence[str]] = [(stem,) for stem in self._stems]
        for j in np.flatnonzero(~self._plain).tolist():
            if (found := self._read_column(j)) is not None:
                levels[self.labels[j]] = found
                # The first level is the baseline; a lone one keeps a row, as a constant.
                names[j] = [f"{self._stems[j]}[T.{level}]" for level in found[1:] or found]
        self.levels = levels
        self._names = tuple(name for group in names for name in group)
        self._starts = np.cumsum([0, *map(len, names)])
        self.factors = {self._stems[j]: tuple(self.places(j)) for j in self._codes}

    def _read_column(self, j: int) -> tuple[Any, ...] | None:
        """Keep a column as numbers or as codes; in the latter case return its levels."""
        label, name = self.labels[j], f"{self.title}'s column {self._stems[j]!r}"
        known = (self._given or {}).get(label)
        if known is None and not self.frame.holds_labels(j):
            dtype = self.frame.series(j).dtype
            raise ValueError(f"{name} has the type {dtype}; convert it to real numbers")
        try:
            values, codes, declared = self.frame.encode(j)
        except TypeError as error:
            raise ValueError(f"{name} holds objects that are neither numbers nor text") from error
        if known is not None:
            self._codes[j] = np.append(level_positions(name, values, known), -1)[codes]
            return known
        may_be_factor = self._given is None and len(values) > 0
        numbers = (
            None if declared and may_be_factor else as_numbers(name, values, codes, may_be_factor)
        )
        if numbers is None:
            self._codes[j] = codes
            return tuple(values)
        if any(isinstance(value, str) for value in values):
            self.notes += (f"{name} holds numbers stored as text; it was read as numbers.",)
        self._parsed[j] = numbers
        return None


def level_positions(name: str, values: Sequence[Any], levels: Sequence[Any]) -> Ints:
    places = {level: k for k, level in enumerate(levels)}
    if unseen := [value for value in values if value not in places]:
        raise ValueError(
            f"{name} holds {listing(unseen)}, unseen in the fitted data; "
            f"its levels are {listing(levels)}"
        )
    return np.array([places[value] for value in values], int)
