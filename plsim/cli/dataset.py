"""From a file and the roles of its columns to the data that `fit` takes."""

import unicodedata
from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np

from plsim.cli.cells import MISSING_MARKS, FileFormat, to_frame
from plsim.cli.columns import assign_roles, expand
from plsim.cli.files import read_file
from plsim.data.checks.rows import check_row_count
from plsim.data.tables.frames import repeated
from plsim.support.messages import listing

#: What pandas and readr call an unnamed first column, when a file is read and saved again.
ROW_NAMES = {"Unnamed: 0", "...1"}
#: The keywords whose columns are read as they were typed.
LABELS = ("cluster", "strata", "absorb")


class Dataset(NamedTuple):
    tables: dict[str, Any]  # by the keywords of `fit`
    columns: list[str]  # of the index and the linear part
    keywords: dict[str, list[str]]  # the columns that `offset` and the like name
    notes: list[str]


def file_format(arguments: Namespace) -> FileFormat:
    form = FileFormat(*(getattr(arguments, field) for field in FileFormat._fields[:-1]))
    if form.thousands and form.thousands == form.decimal:
        raise ValueError(f"--decimal and --thousands are both {form.decimal!r}; they must differ")
    return form


def read_dataset(arguments: Namespace) -> Dataset:
    cells, form, notes = read_file(arguments.file, arguments.response, file_format(arguments))
    roles = assign_roles(arguments, list(cells))
    columns = roles.index_columns + roles.linear_columns
    groups = {
        "y": [roles.response],
        **{key: names for key, names in roles.keywords.items() if key not in LABELS},
        "Z": roles.index_columns,
        "X": roles.linear_columns,
    }
    used = {name: cells[name] for names in groups.values() for name in names}
    frame = to_frame(used, roles.categorical, form)
    check_row_count(len(frame))
    tables = {keyword: frame[names] for keyword, names in groups.items() if names}
    notes += _label_notes(frame, form)
    for key in (key for key in LABELS if key in roles.keywords):
        names = roles.keywords[key]
        tables[key] = to_frame({name: cells[name] for name in names}, names, form)
        notes += _label_notes(tables[key], form)
    counters = _row_counters(tables["X"]) if arguments.linear is None and "X" in tables else []
    smooth = expand("--smooth", arguments.smooth, columns)
    if counters := [name for name in counters if name not in smooth]:
        raise ValueError(
            f"the column {listing(counters)} only numbers the rows; leave it out with --exclude "
            f"{counters[0]!r}, or keep it as a trend with --linear '*'"
        )
    return Dataset(
        tables | {"smooth": smooth or None}, columns, roles.keywords, list(dict.fromkeys(notes))
    )


def _label_notes(frame: Any, form: FileFormat) -> list[str]:
    """On labels that differ only in case or in the punctuation at their ends, or look missing."""
    notes = []
    for name, column in frame.select_dtypes(["string", "category"]).items():
        labels = [label for label in column.unique() if isinstance(label, str)]
        keys = [unicodedata.normalize("NFKC", label).casefold().strip(".,") for label in labels]
        if twice := set(repeated(keys)):
            alike = [label for label, key in zip(labels, keys, strict=True) if key in twice]
            notes.append(f"In {name!r}, {listing(alike)} count as different labels.")
        if form.na and (marks := [mark for mark in MISSING_MARKS if mark in labels]):
            notes.append(f"In {name!r}, {listing(marks)} is a label, since --na does not name it.")
    return notes


def _row_counters(frame: Any) -> list[str]:
    """The columns that go up by one in each row, or are named as saved row names are."""
    head = frame.iloc[:3].select_dtypes("number")
    rising = (np.diff(head.to_numpy(float, na_value=np.nan), axis=0) == 1).all(axis=0)
    counting = [name for name in head.columns[rising] if (frame[name].diff()[1:] == 1).all()]
    return [name for name in frame.columns.tolist() if name in ROW_NAMES or name in counting]
