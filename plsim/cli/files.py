"""Delimited text files as pandas frames. Messages name the command line's options."""

import bz2
import csv
import gzip
import lzma
import re
import sys
import unicodedata
import zlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from plsim.data.tables.frames import repeated
from plsim.support import extras
from plsim.support.messages import listing

OPENERS: dict[str, Callable[..., IO[str]]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
SEPARATORS = ",;\t|"
BLANK = SEPARATORS + ' "\r\n'
#: csv.Sniffer's time grows faster than its input.
SNIFFED = 500
TAB_SUFFIXES = {".tsv", ".tab"}
#: What pandas and readr call an unnamed first column, when a file is read and saved again.
ROW_NAMES = {"Unnamed: 0", "...1"}
LAYOUT_HINT = (
    "if a title stands above the header, pass --skip-rows N; "
    "for another separator, pass --sep ';' or --sep tab"
)
#: Digits without letters, such as 1,5 or $3 or a date: a number in some form, not a category.
NUMBER_LIKE = re.compile(r"[\W_]*\d[\W\d_]*([eE][-+]?\d+)?")


@dataclass(frozen=True)
class FileFormat:
    """What a file does not say about itself. No `sep` means the header's, or a tab in .tsv."""

    sep: str | None = None
    decimal: str = "."
    thousands: str | None = None
    encoding: str = "utf-8"
    skip_rows: int = 0
    na_values: Sequence[str] = ()


class DataFile(NamedTuple):
    frame: Any
    notes: list[str]


def read_file(path: Path, form: FileFormat) -> DataFile:
    """Read a table with a header; the path "-" is standard input."""
    sep = form.sep or ("\t" if TAB_SUFFIXES.intersection(map(str.lower, path.suffixes)) else None)
    if form.decimal == form.thousands:
        raise ValueError(f"--decimal and --thousands are both {form.decimal!r}; they must differ")
    try:
        with _open(path, form.encoding) as stream:
            header, sep, line = _read_header(stream, sep, form.skip_rows)
            body = _read_body(stream, sep, form, line)
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {form.encoding} text; name its encoding, as in --encoding cp1252 or "
            "--encoding utf-16, or save a spreadsheet as CSV first"
        ) from error
    except (EOFError, csv.Error, gzip.BadGzipFile, lzma.LZMAError, zlib.error) as error:
        raise ValueError(f"cannot read {path}: {error}") from error
    body = body.copy()  # joins the columns into blocks, so that pandas need not visit each in turn
    return _name_columns(header, body.dropna(how="all").reset_index(drop=True), line)


def typed_columns(frame: Any, categorical: Collection[str], form: FileFormat) -> Any:
    """The frame with its categories declared. Numbers that were read as text are refused."""
    is_text = np.array([dtype.kind not in "biuf" for dtype in frame.dtypes.tolist()], bool)
    changed = {}
    for name in {*frame.columns[is_text], *categorical}:
        column = frame[name].convert_dtypes()  # gaps have made floats of 1 and objects of TRUE
        if column.dtype.kind not in "biuf":
            column = column.astype("string").str.strip().str.normalize("NFC")
        changed[name] = column.astype("category") if name in categorical else column
    for name in frame.columns[is_text]:
        if name not in categorical and changed[name].dtype.kind not in "biuf":
            _refuse_numbers(name, changed[name].dropna(), form)
    frame = frame.copy(deep=False)
    for name, column in changed.items():
        frame[name] = column
    return frame


def spelling_notes(frame: Any) -> list[str]:
    """Notes on labels that differ only in case or in the punctuation at their ends."""
    notes = []
    for name, column in frame.select_dtypes(["string", "category"]).items():
        labels = [label for label in column.unique() if isinstance(label, str)]
        keys = [unicodedata.normalize("NFKC", label).casefold().strip(".,") for label in labels]
        if twice := set(repeated(keys)):
            alike = [label for label, key in zip(labels, keys, strict=True) if key in twice]
            notes.append(f"In {name!r}, {listing(alike)} count as different labels.")
    return notes


def row_counters(frame: Any) -> list[str]:
    """The columns that go up by one in each row, or are named as saved row names are."""
    head = frame.iloc[:3].select_dtypes("number")
    rising = (np.diff(head.to_numpy(float, na_value=np.nan), axis=0) == 1).all(axis=0)
    counting = [name for name in head.columns[rising] if (frame[name].diff()[1:] == 1).all()]
    return [name for name in frame.columns.tolist() if name in ROW_NAMES or name in counting]


def _open(path: Path, encoding: str) -> IO[str]:
    if str(path) == "-":
        return open(sys.stdin.fileno(), encoding=encoding, newline="", closefd=False)
    return OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding=encoding, newline="")


def _read_header(stream: IO[str], sep: str | None, skip_rows: int) -> tuple[list[str], str, int]:
    """The names as written, their separator, and their last line's number.

    pandas would alter names that repeat or are absent.
    """
    lines = enumerate((line.removeprefix("\ufeff") for line in stream), 1)
    filled = (pair for pair in islice(lines, skip_rows, None) if pair[1].strip(BLANK))
    line, text = next(filled, (0, ""))
    if not text:
        raise ValueError("the file is empty" + " below the skipped rows" * (skip_rows > 0))
    no_header = ValueError(
        f"line {line} should name the columns, but is {text.strip()[:40]!r}; {LAYOUT_HINT}"
    )
    try:
        sep = sep or csv.Sniffer().sniff(text[:SNIFFED], SEPARATORS).delimiter
    except csv.Error:
        raise no_header from None
    rows = csv.reader(chain([text], stream), delimiter=sep, skipinitialspace=True)
    names = [name.strip() for name in next(rows)]
    if sum(map(bool, names)) < 2:
        raise no_header
    return names, sep, line + rows.line_num - 1


def _read_body(stream: IO[str], sep: str, form: FileFormat, header_line: int) -> Any:
    pandas = extras.load("pandas")
    try:
        return pandas.read_csv(
            stream,
            header=None,
            sep=sep,
            decimal=form.decimal,
            thousands=form.thousands,
            na_values=list(form.na_values),
            skipinitialspace=True,
            low_memory=False,
        )
    except pandas.errors.EmptyDataError:
        raise ValueError("the file has a header but no rows") from None
    except pandas.errors.ParserError as error:
        cause = str(error).rpartition("C error: ")[2].strip()
        cause = re.sub(r"(?<=line )\d+", lambda line: str(int(line[0]) + header_line), cause)
        raise ValueError(
            f"the rows do not form a table ({cause}); correct the file, or {LAYOUT_HINT}"
        ) from error


def _name_columns(header: list[str], body: Any, line: int) -> DataFile:
    width, filled = body.shape[1], body.notna().to_numpy().any(axis=0)
    while not header[-1]:
        header = header[:-1]
    while width > len(header) and not filled[width - 1]:  # separators at the ends of the lines
        width -= 1
    if width == len(header) + 1 and _could_name_rows(body[0]):  # as R's write.table saves them
        header = ["", *header]
    if width != len(header):
        raise ValueError(
            f"line {line} names {len(header)} columns, but the rows below it have {width} fields; "
            f"correct the header, or {LAYOUT_HINT}"
        )
    unnamed = [j for j, name in enumerate(header) if not name and filled[j]]
    if unnamed and unnamed[-1] > 0:
        raise ValueError(
            f"column {unnamed[-1] + 1} has no name in line {line}; name it, or {LAYOUT_HINT}"
        )
    named = [j for j, name in enumerate(header) if name]
    names = [header[j] for j in named]
    if twice := repeated(names):
        raise ValueError(f"line {line} names several columns {listing(twice)}; rename them")
    notes = ["The first column has no name, so it was taken for row names and left out."]
    return DataFile(body.iloc[:, named].set_axis(names, axis=1), notes if unnamed else [])


def _could_name_rows(column: Any) -> bool:
    return column.is_unique and (column.dtype.kind != "f" or (column % 1 == 0).all())


def _refuse_numbers(name: str, texts: Any, form: FileFormat) -> None:
    if not any(map(NUMBER_LIKE.fullmatch, texts.unique())):
        return
    marks = {".": "?", form.decimal: "."} | ({form.thousands: ""} if form.thousands else {})
    plain = texts.str.translate(str.maketrans(marks))
    row = extras.load("pandas").to_numeric(plain, errors="coerce").isna().idxmax()
    value = texts[row]
    fix = "correct it, or pass --na if it marks a missing value"
    if re.fullmatch(r"[-+]?[\d.,' ]*\d([eE][-+]?\d+)?", value):
        fix = "name its marks with --decimal or --thousands, as in --decimal ,"
    raise ValueError(
        f"column {name!r} holds {value[:40]!r} in data row {row + 1}, which is not a number; "
        f"{fix} (--categorical or --exclude if the column is not numeric)"
    )
