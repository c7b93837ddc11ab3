"""Delimited text as columns of text, with every row accounted for."""

import csv
import re
from collections.abc import Sequence
from itertools import islice, product
from statistics import mode
from typing import Any

from plsim.cli.cells import FileFormat, arrow, compute
from plsim.support import extras
from plsim.support.messages import unknown

SEPARATORS = ",;\t|"
HEADER_SEARCH_LINES = 200
HINT = "pass --skip-rows N if the header is further down, or --sep for another separator"


def read_delimited(text: str, response: str, form: FileFormat) -> tuple[Any, str]:
    """An Arrow table under the header's names as they were typed, and its separator."""
    if form.sep == " ":  # columns may be aligned by several
        text = re.sub("(?m)^ +| +(?= |$)", "", text)
    lines = islice(re.finditer(".*\n|.+", text), form.skip_rows + HEADER_SEARCH_LINES)
    head = [line[0] for line in lines]
    header, sep, end = _find_header(head, response, form)
    _check_quotes(header, text, sep, len(header))
    below = csv.reader(head[end:], delimiter=sep, skipinitialspace=True)
    rows = [row for row in islice(below, 5) if "".join(row).strip()]
    # All rows may be wider than the header, by row names or by separators at their ends.
    named = max(j for j, name in enumerate(header, 1) if name)
    width = max(named, mode(map(len, rows or [header])))
    body = text.replace("".join(head[:end]), "\n" * end, 1)  # whose lines keep their numbers
    if width == 1:  # then an empty line is a row
        body = body[:end] + re.sub(r"(?m)^ *\n", '""\n', body[end:])
    table = _parse(body, sep, width, ["", *form.na])
    if width == named + 1 and any(row[-1].strip() for row in rows) and _names_rows(table[0]):
        header = ["", *header]  # as R's write.table saves them
    return table.rename_columns((header + [""] * width)[:width]), sep


def _find_header(lines: list[str], response: str, form: FileFormat) -> tuple[list[str], str, int]:
    """The first row that names the response and more: its names, separator and last line."""
    csv.field_size_limit(2**31 - 1)  # a stray quote is reported later, with its line
    widest: list[str] = []
    for least, start in product((1, 0)[: 1 + form.is_scored], range(form.skip_rows, len(lines))):
        for sep in sorted(form.sep or SEPARATORS, key=lines[start].count, reverse=True):
            rows = csv.reader(lines[start:], delimiter=sep, skipinitialspace=True)
            names = [name.strip() for name in next(rows)]
            filled = [name for name in names if name]
            if len(filled) > least and response.casefold() in map(str.casefold, filled):
                return names, sep, start + rows.line_num
            widest = max(widest, filled, key=len)
    if not widest:
        raise ValueError("the file is empty" + " below the skipped rows" * (form.skip_rows > 0))
    error = unknown("column" if form.is_scored else "--response column", response, widest)
    raise ValueError(f"{error} ({HINT}; of a workbook, only the first sheet is read)")


def _parse(text: str, sep: str, width: int, marks: Sequence[str]) -> Any:
    if sep != " " and '"' in text and ' "' in text:  # after a space, Arrow takes a quote for text
        text = re.sub(rf'(?<![^{re.escape(sep)}\n]) +(?="(?!"\w))', "", text)
    reader, names, ragged = extras.load("pyarrow.csv"), list(map(str, range(width))), []

    def set_aside(row: Any) -> str:
        ragged.append(row)
        return "skip"

    as_text = dict.fromkeys(names, arrow.string())
    table = reader.read_csv(
        arrow.py_buffer(text.encode()),
        reader.ReadOptions(column_names=names, use_threads=False, block_size=2**26),
        reader.ParseOptions(delimiter=sep, newlines_in_values=True, invalid_row_handler=set_aside),
        reader.ConvertOptions(column_types=as_text, null_values=marks, strings_can_be_null=True),
    )
    if row := next((row for row in ragged if row.text.strip(sep + ' \t"')), None):
        line = 2 + f"{text}\n".partition(f"\n{row.text}\n")[0].count("\n")
        problem = f"line {line} has {row.actual_columns} fields instead of {width}"
        raise ValueError(f"{problem}: {row.text[:40]!r}; correct it and its quotes, or {HINT}")
    if '"' in text and text.strip().count("\n") >= len(table):  # some row may span lines
        for column in table.columns:
            broken = column.filter(compute.match_substring(column, "\n"))
            _check_quotes(broken.to_pylist(), text, sep, width)
    return table


def _check_quotes(cells: list[str], text: str, sep: str, width: int) -> None:
    """A stray quote makes one valid cell of all the rows up to the next, separators included."""
    for cell in cells:
        if "\n" in cell and cell.count(sep) >= (width - 1) * len(re.findall("\n.", cell)) > 0:
            line = 1 + text.partition(cell.partition('"')[0])[0].count("\n")
            raise ValueError(f"a quote in line {line} swallows the rows below it; remove it")


def _names_rows(column: Any) -> bool:
    is_fraction = re.fullmatch(r"[-+]?\d*[.,]\d+", str(column[0]))
    return len(column.unique()) == len(column) and not is_fraction
