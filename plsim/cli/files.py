"""Data files, each read by the library that its suffix calls for."""

import bz2
import gzip
import lzma
import sys
from pathlib import Path
from typing import Any

from plsim.cli.cells import MISSING_MARKS, DataFile, FileFormat, arrow, pandas, tidy
from plsim.cli.delimited import read_delimited
from plsim.support import extras

OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
#: What pandas makes of a zero in a SAS transport file.
SAS_ZERO = 16.0**-65


def read_file(path: Path, response: str, form: FileFormat) -> DataFile:
    """Read a table whose header names the response; the path "-" is standard input."""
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
        header, columns, sep = read_delimited(content, response, form)
        return tidy(header, columns, form.missing_marks or MISSING_MARKS, sep)
    header = ["" if name.startswith("__index_level_") else name for name in content.column_names]
    return tidy(header, content.columns, form.missing_marks, sep="")


def _load(path: Path, encoding: str) -> Any:
    """Text, or an Arrow table."""
    match suffix := path.suffix.lower():
        case ".parquet":
            return extras.load("pyarrow.parquet").read_table(path)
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
