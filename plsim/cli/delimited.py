"""Delimited text as columns of text, with every row accounted for."""

import csv
import re
from itertools import islice
from statistics import mode
from typing import Any

from plsim.cli.cells import HINT, FileFormat, arrow, compute
from plsim.support import extras
from plsim.support.messages import unknown

SEPARATORS = ",;\t|"
#: The header is sought among so many lines.
HEAD = 200


def read_delimited(text: str, response: str, form: FileFormat) -> tuple[list[str], list[Any], str]:
    """The header's names, the columns below it, and their separator."""
    if form.sep == " ":  # columns may be aligned by several
        text = re.sub("(?m)^ +| +(?= |$)", "", text)
    head = [line[0] for line in islice(re.finditer(".*\n|.+", text), form.skip_rows + HEAD)]
    csv.field_size_limit(2**31 - 1)  # a stray quote is for the parser below to find
    header, sep, end = _find_header(head, response, form)
    _check_quotes(header, text, sep, len(header))
    below = csv.reader(head[end:], delimiter=sep, skipinitialspace=True)
    rows = [row for row in islice(below, 5) if "".join(row).strip()]
    # All rows may be wider than the header, by row names or by separators at their ends.
    named = max(j for j, name in enumerate(header, 1) if name)
    width = max(named, mode(map(len, rows or [header])))
    columns = _parse(text[sum(map(len, head[:end])) :], sep, width, end + 1)
    for column in columns if '"' in text else ():
        broken = column.filter(compute.match_substring(column, "\n"))
        _check_quotes(broken.to_pylist(), text, sep, width)
    if width == named + 1 and any(row[-1].strip() for row in rows) and _names_rows(columns[0]):
        header = ["", *header]  # as R's write.table saves them
    return (header + [""] * width)[:width], columns, sep


def _find_header(lines: list[str], response: str, form: FileFormat) -> tuple[list[str], str, int]:
    """The first row that names the response and more: its names, separator and last line."""
    widest: list[str] = []
    for start in range(form.skip_rows, len(lines)):
        for sep in sorted(form.sep or SEPARATORS, key=lines[start].count, reverse=True):
            rows = csv.reader(lines[start:], delimiter=sep, skipinitialspace=True)
            names = [name.strip() for name in next(rows)]
            filled = [name for name in names if name]
            if len(filled) > 1 and response.casefold() in map(str.casefold, filled):
                return names, sep, start + rows.line_num
            widest = max(widest, filled, key=len)
    if not widest:
        raise ValueError("the file is empty" + " below the skipped rows" * (form.skip_rows > 0))
    error = unknown("--response column", response, widest)
    raise ValueError(f"{error} ({HINT}; of a workbook, only the first sheet is read)")


def _parse(body: str, sep: str, width: int, first_line: int) -> list[Any]:
    if sep != " " and ' "' in body:  # the parser takes a quote for text if spaces precede it
        body = re.sub(rf'(?<![^{re.escape(sep)}\n]) +(?="(?!"\w))', "", body)
    reader, names, ragged = extras.load("pyarrow.csv"), list(map(str, range(width))), []

    def judge(row: Any) -> str:
        ragged.append(row)
        return "error" if row.text.strip(sep + ' \t"') else "skip"

    try:
        columns: list[Any] = reader.read_csv(
            arrow.py_buffer((body or "\n").encode()),
            reader.ReadOptions(column_names=names, use_threads=False, block_size=2**26),
            reader.ParseOptions(delimiter=sep, newlines_in_values=True, invalid_row_handler=judge),
            reader.ConvertOptions(column_types=dict.fromkeys(names, arrow.string())),
        ).columns
    except arrow.ArrowInvalid as error:
        if not ragged:
            raise
        text, count = ragged[-1].text, ragged[-1].actual_columns
        line = first_line + f"\n{body}\n".partition(f"\n{text}\n")[0].count("\n")
        problem = f"line {line} has {count} fields instead of {width}: {text[:40]!r}"
        raise ValueError(f"{problem}; correct it and its quotes, or {HINT}") from error
    return columns


def _check_quotes(cells: list[str], text: str, sep: str, width: int) -> None:
    """A stray quote makes one valid cell of all the rows up to the next, separators included."""
    for cell in cells:
        if cell.count(sep) >= (width - 1) * len(re.findall("\n.", cell)) > 0:
            line = 1 + text.partition(cell.partition('"')[0])[0].count("\n")
            raise ValueError(f"a quote in line {line} swallows the rows below it; remove it")


def _names_rows(column: Any) -> bool:
    is_fraction = re.fullmatch(r"[-+]?\d*[.,]\d+", column[0].as_py())
    return len(column.unique()) == len(column) and not is_fraction
