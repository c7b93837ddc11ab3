"""What a file's cells hold: missing values, numbers or labels."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from plsim.data.tables.arrays import is_missing, parse_number
from plsim.support import extras

arrow, compute, pandas = map(extras.load, ("pyarrow", "pyarrow.compute", "pandas"))
is_dictionary = arrow.types.is_dictionary

MISSING_MARKS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
PADDING = " \t\n\0\xa0\u3000"
TEXT_TYPES = (arrow.string(), arrow.large_string(), arrow.string_view())
COMMA_NUMBER = r"(?i)^\s*[-+]?[\d.]*,\d+(e[-+]?\d+)?\s*$"
GROUPED = "\\d{1,3}([.,' \xa0\u202f]\\d{3})+"
ANY_NUMBER = rf"(?i)^[-+]?(({GROUPED}|\d+)([.,]\d+)?|[.,]\d+)(e[-+]?\d+)?$"


class FileFormat(NamedTuple):
    sep: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str = "utf-8"
    skip_rows: int = 0
    na: Sequence[str] = ()  # the marks of missing values
    is_scored: bool = False  # each row gets a prediction, so an empty one counts; one column may do


def cleaned(column: Any, marks: Sequence[str]) -> Any:
    """An Arrow column whose text has no padding, and nulls for the marks of missing values."""
    if column.type in TEXT_TYPES:
        column = compute.utf8_trim(column.cast("string"), PADDING)
    elif is_dictionary(column.type) and column.type.value_type in TEXT_TYPES:
        column = column.cast(arrow.dictionary("int32", "string"))  # is_in refuses polars' views
    else:
        return column
    absent = compute.is_in(column, arrow.array(["", *map(str.strip, marks)]))
    return column.take(compute.if_else(absent, None, np.arange(len(column))))  # keeps levels' order


def to_frame(columns: Mapping[str, Any], labels: Collection[str], form: FileFormat) -> Any:
    """Arrow columns for pandas. `labels` become categories, with their text as it was typed."""
    texts = {name: c for name, c in columns.items() if c.type in TEXT_TYPES and name not in labels}
    if form.sep == ";" and not form.decimal and form.thousands != ",":
        has_commas = any(_share(column, COMMA_NUMBER) for column in texts.values())
        form = form._replace(decimal="," if has_commas or form.thousands == "." else ".")
    numbers = _read_clean_numbers(texts, form) if form.sep else pandas.DataFrame()
    read = set(numbers.columns.tolist())
    rest = {name: column for name, column in columns.items() if name not in read}
    for name, column in rest.items():
        if name in labels and column.type not in TEXT_TYPES and not is_dictionary(column.type):
            column = cleaned(column.cast("string"), ["nan"])
        rest[name] = _read_text(name, column, form) if name in texts else cleaned(column, form.na)
    frame = pandas.concat([numbers, arrow.table(rest).to_pandas()], axis=1)
    if codes := [code for code in map(parse_number, form.na) if not is_missing(code)]:
        frame = frame.mask(frame.isin(codes))  # -999 stands for -999.0 too
    for name in (name for name, column in rest.items() if column.type in TEXT_TYPES):
        frame[name] = frame[name].astype("string").str.normalize("NFC")
        if name in labels:
            levels = sorted(frame[name].dropna().unique())
            by_size = None if None in map(parse_number, levels) else float
            frame[name] = pandas.Categorical(frame[name], sorted(levels, key=by_size))
    return frame


def _read_clean_numbers(texts: Mapping[str, Any], form: FileFormat) -> Any:
    """The columns that start with a number, in one cast; none if some cell needs a closer look."""
    names = [name for name, c in texts.items() if re.match(ANY_NUMBER, c[0].as_py() or "0")]
    cells = arrow.chunked_array([part for name in names for part in texts[name].chunks], "string")
    with suppress(ValueError):
        numbers = _with_points(cells, form).cast("float64").to_numpy()
        return pandas.DataFrame(numbers.reshape(len(names), -1).T, columns=names, copy=False)
    return pandas.DataFrame()


def _read_text(name: str, column: Any, form: FileFormat) -> Any:
    """Numbers or booleans; or the texts again, if most of them are not numbers."""
    plain = _with_points(cleaned(column, [*form.na, *MISSING_MARKS]), form)
    for kind in ("float64", "bool"):
        with suppress(arrow.ArrowInvalid):
            plain[:100].cast(kind)  # Arrow words an error for every bad cell, so fail early
            return plain.cast(kind)
    texts = cleaned(column, form.na)
    if _share(texts, ANY_NUMBER) <= 0.5:
        return texts
    numbers = [*map(parse_number, plain.to_pylist())]
    if None not in numbers:  # Python also reads the digits and spaces of other scripts
        return arrow.array(numbers)
    row = numbers.index(None)
    value, fix = texts[row].as_py(), "correct it, or pass --na if it marks a missing value"
    if re.match(ANY_NUMBER, value):
        fix = "name its marks with --decimal or --thousands, as in --decimal ,"
    raise ValueError(
        f"column {name!r} holds {value[:40]!r} in data row {row + 1}, which is not a number; "
        f"{fix} (--categorical or --exclude if the column is not numeric)"
    )


def _with_points(texts: Any, form: FileFormat) -> Any:
    if form.thousands:
        mark = re.escape(form.thousands)  # a short last group, as in 1,5, makes it no number
        texts = compute.replace_substring_regex(texts, rf"{mark}\d\d?([^\d{mark}]|$)", "?")
        texts = compute.replace_substring(texts, form.thousands, "")
    if form.decimal not in (None, "."):  # then a point makes it no number
        texts = compute.replace_substring(texts, ".", "?")
        texts = compute.replace_substring(texts, form.decimal, ".")
    return texts


def _share(texts: Any, pattern: str) -> float:
    return compute.mean(compute.match_substring_regex(texts, pattern)).as_py() or 0
