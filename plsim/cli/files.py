"""Data files, each read by the library that its suffix calls for."""

import bz2
import gzip
import lzma
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from plsim.cli.cells import MISSING_MARKS, FileFormat, arrow, cleaned, pandas
from plsim.cli.delimited import HINT, read_delimited
from plsim.data.tables.frames import repeated
from plsim.support import extras
from plsim.support.messages import listing

OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
#: What pandas makes of a zero in a SAS transport file.
SAS_ZERO = 16.0**-65


class DataFile(NamedTuple):
    columns: dict[str, Any]  # Arrow arrays
    form: FileFormat  # with the separator, if any, and the marks that hold for this file
    notes: list[str]


def read_file(path: Path, response: str, form: FileFormat) -> DataFile:
    """Read a table whose header names this column; the path "-" is standard input."""
    try:
        content = _load(path, form.encoding)
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {form.encoding} text; name its encoding, as in --encoding cp1252 or "
            "--encoding utf-16, or save it as CSV or xlsx first"
        ) from error
    except Exception as error:  # each library has errors of its own for a damaged file
        raise ValueError(f"cannot read {path}: {str(error) or repr(error)}") from error
    if isinstance(content, str):
        form = form._replace(na=form.na or MISSING_MARKS)
        table, sep = read_delimited(content, response, form)
        return _named_columns(table, form._replace(sep=sep))
    return _named_columns(content, form._replace(sep=None))


def _load(path: Path, encoding: str) -> Any:
    """Text, or an Arrow table."""
    match suffix := path.suffix.lower():
        case ".parquet":
            return _with_categories(extras.load("pyarrow.parquet").read_table(path))
        case ".feather":
            return extras.load("pyarrow.ipc").open_file(path).read_all()
        case ".dta":
            frame = pandas.read_stata(path)
            # Where only some numbers have a label, as "refused" has, the column is no factor.
            coded = frame.select_dtypes("category").items()
            mixed = {name: "string" for name, c in coded if "mix" in c.cat.categories.inferred_type}
            return arrow.table(frame.astype(mixed))
        case ".xpt":
            return arrow.table(pandas.read_sas(path, encoding=encoding).replace(SAS_ZERO, 0))
        case ".xlsx":
            cells = pandas.read_excel(path, header=None, dtype=str, na_filter=False)
            return cells.to_csv(header=False, index=False, lineterminator="\n")
    source = sys.stdin.fileno() if str(path) == "-" else path
    with OPENERS.get(suffix, open)(source, "rt", encoding=encoding) as stream:
        return stream.read().removeprefix("\ufeff")


def _with_categories(table: Any) -> Any:
    """Parquet keeps only categories of text; pandas notes the others beside the data."""
    for saved in (table.schema.pandas_metadata or {}).get("columns", ()):
        j = table.schema.get_field_index(saved["field_name"])
        if j >= 0 and saved["pandas_type"] == "categorical":
            column = table[j].to_pandas(integer_object_nulls=True).astype("category")
            table = table.set_column(j, saved["field_name"], arrow.array(column))
    return table


def _named_columns(table: Any, form: FileFormat) -> DataFile:
    """Without empty rows, row names or empty columns that have no name."""
    if not form.is_scored and all(
        cleaned(column, form.na).null_count for column in table.itercolumns()
    ):
        filled = [cleaned(column, form.na).is_valid() for column in table.columns]
        table = table.filter(np.any(filled, axis=0))
    if not len(table):
        raise ValueError("the file has a header but no rows")
    header = ["" if name.startswith("__index_level_") else name for name in table.column_names]
    if twice := repeated([name for name in header if name]):
        raise ValueError(f"the header names several columns {listing(twice)}; rename them")
    blank = [j for j, name in enumerate(header) if not name]
    unnamed = [j for j in blank if cleaned(table[j], form.na).null_count < len(table)]
    if form.sep and any(unnamed):
        raise ValueError(f"column {unnamed[-1] + 1} has no name in the header; name it, or {HINT}")
    notes = ["A column without a name was taken for row names and left out."] if unnamed else []
    return DataFile({name: table.column(j) for j, name in enumerate(header) if name}, form, notes)
