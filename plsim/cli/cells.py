"""What a file's cells hold: missing values, numbers or labels."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from plsim.data.tables.arrays import parse_number
from plsim.data.tables.frames import repeated
from plsim.support import extras
from plsim.support.messages import listing

arrow, compute, pandas = map(extras.load, ("pyarrow", "pyarrow.compute", "pandas"))

MISSING_MARKS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
HINT = "pass --skip-rows N if the header is further down, or --sep for another separator"
PADDING = " \t\n\0\xa0\u3000"
PLAIN_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf)$"
COMMA_NUMBER = r"(?i)^[-+]?[\d.]*,\d+(e[-+]?\d+)?$"
ANY_NUMBER = "(?i)^[-+]?(\\d{1,3}([.,' \xa0\u202f]\\d{3})+|\\d*)([.,]\\d+)?(e[-+]?\\d+)?$"


class FileFormat(NamedTuple):
    """What the user says of a file; what is left out, the file must show."""

    sep: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str = "utf-8"
    skip_rows: int = 0
    missing_marks: Sequence[str] = ()


class DataFile(NamedTuple):
    columns: dict[str, Any]  # Arrow arrays
    notes: list[str]
    sep: str  # empty unless the file is text


def tidy(header: list[str], columns: list[Any], marks: Sequence[str], sep: str) -> DataFile:
    """The named columns, without padding, marks of missing values or empty rows."""
    columns = [_blank_out(column, marks) for column in columns]
    if all(column.null_count for column in columns):
        filled = arrow.array(np.any([column.is_valid().to_numpy() for column in columns], axis=0))
        columns = [column.filter(filled) for column in columns]
    if not len(columns[0]):
        raise ValueError("the file has a header but no rows")
    if twice := repeated([name for name in header if name]):
        raise ValueError(f"the header names several columns {listing(twice)}; rename them")
    unnamed = [j for j, name in enumerate(header) if not name and len(columns[j].drop_null())]
    if sep and any(unnamed):
        raise ValueError(f"column {unnamed[-1] + 1} has no name in the header; name it, or {HINT}")
    notes = ["A column without a name was taken for row names and left out."] if unnamed else []
    return DataFile({name: columns[j] for j, name in enumerate(header) if name}, notes, sep)


def to_frame(file: DataFile, names: list[str], labels: Collection[str], form: FileFormat) -> Any:
    """These columns for pandas. `labels` become categories, with their text as it was typed."""
    columns = {name: file.columns[name] for name in names}
    texts = {name: c for name, c in columns.items() if name not in labels and c.type == "string"}
    if file.sep == ";" and not form.decimal and form.thousands != ",":
        has_commas = any(_share(column, COMMA_NUMBER) for column in texts.values())
        form = form._replace(decimal="," if has_commas or form.thousands == "." else ".")
    columns |= {name: _read_numbers(name, column, form) for name, column in texts.items()}
    undeclared = [name for name in labels if not arrow.types.is_dictionary(columns[name].type)]
    for name in (name for name in undeclared if columns[name].type != "string"):
        columns[name] = _blank_out(columns[name].cast("string"), ["nan", *form.missing_marks])
    frame = arrow.table(columns).to_pandas()
    if codes := [code for code in map(parse_number, form.missing_marks) if code is not None]:
        frame = frame.mask(frame.isin(codes))  # -999 stands for -999.0 too
    for name in (name for name, column in columns.items() if arrow.types.is_string(column.type)):
        frame[name] = frame[name].str.normalize("NFC")
    for name in undeclared:
        levels = sorted(frame[name].dropna().unique())
        by_size = None if None in map(parse_number, levels) else float
        frame[name] = pandas.Categorical(frame[name], sorted(levels, key=by_size))
    return frame


def _blank_out(column: Any, marks: Sequence[str]) -> Any:
    if "string" not in str(column.type) or arrow.types.is_nested(column.type):
        return column
    if not arrow.types.is_dictionary(column.type):
        column = compute.utf8_trim(column.cast("string"), PADDING)
    absent = compute.is_in(column, _mark_array(*marks))
    if not compute.any(absent).as_py():
        return column
    return column.take(compute.if_else(absent, None, np.arange(len(column))))  # keeps levels' order


@cache
def _mark_array(*marks: str) -> Any:
    return arrow.array(["", *map(str.strip, marks)])


def _share(texts: Any, pattern: str) -> float:
    return compute.mean(compute.match_substring_regex(texts, pattern)).as_py() or 0


def _read_numbers(name: str, texts: Any, form: FileFormat) -> Any:
    """Numbers or booleans; or the texts again, if most of them are not numbers."""
    plain = _blank_out(texts, MISSING_MARKS) if form.missing_marks else texts
    swaps = [(form.thousands, "")] if form.thousands else []
    if form.decimal not in (None, "."):
        swaps += [(".", "?"), (form.decimal, ".")]
    for mark, meaning in swaps:
        plain = compute.replace_substring(plain, mark, meaning)
    for kind in ("float64", "bool"):
        with suppress(arrow.ArrowInvalid):
            return plain.cast(kind)
    if _share(texts, ANY_NUMBER) <= 0.5:
        return texts
    row = compute.index(compute.match_substring_regex(plain, PLAIN_NUMBER), False).as_py()
    value, fix = texts[row].as_py(), "correct it, or pass --na if it marks a missing value"
    if re.match(ANY_NUMBER, value) and value.strip("+-"):
        fix = "name its marks with --decimal or --thousands, as in --decimal ,"
    raise ValueError(
        f"column {name!r} holds {value[:40]!r} in data row {row + 1}, which is not a number; "
        f"{fix} (--categorical or --exclude if the column is not numeric)"
    )
