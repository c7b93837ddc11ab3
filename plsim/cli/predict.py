"""`plsim predict`: from a saved model and a file to a prediction for each row."""

from argparse import Namespace
from collections.abc import Mapping
from typing import Any

import numpy as np

from plsim.api.scoring import Model, load
from plsim.cli.cells import FileFormat, pandas, to_frame
from plsim.cli.columns import expand, find, keyword_columns
from plsim.cli.dataset import file_format
from plsim.cli.files import read_file
from plsim.cli.output import check_targets, tell, write_all
from plsim.data.checks.rows import frame_gaps
from plsim.data.tables.arrays import parse_number
from plsim.data.tables.coding import TableCoding
from plsim.data.tables.frames import PandasFrame
from plsim.support.messages import check_level, listing
from plsim.support.types import Floats

RESULTS = ("prediction", "low", "high")


def run_predict(arguments: Namespace) -> None:
    check_level(arguments.level)
    if arguments.interval and arguments.scale != "response":
        raise ValueError("--interval is on the scale of the response; leave out --scale")
    sources = {"the input": arguments.file, "the model": arguments.model}
    check_targets(sources, {"--output": arguments.output})
    model = load(arguments.model)
    coding = model._predictor.coding
    variables, form = coding.variables(), file_format(arguments)._replace(is_scored=True)
    cells, form, notes = read_file(arguments.file, next(iter(variables)), form)
    names = list(cells)
    keywords = _keywords(arguments, model, names)
    data = _read(
        {v: cells[v if v in cells else find("model", v, names)] for v in variables},
        variables,
        form,
    )
    extra = {
        key: to_frame({name: cells[name] for name in own}, own if key == "absorb" else (), form)
        for key, own in keywords.items()
    }
    gaps = [frame_gaps(PandasFrame(table)) for table in (data, *extra.values())]
    is_complete = ~np.any([gap.rows for gap in gaps], axis=0)
    results = np.full((len(data), 3 if arguments.interval else 1), np.nan)
    if is_complete.any():
        given = {key: table[is_complete] for key, table in extra.items()}
        results[is_complete] = _predict(model, data[is_complete], given, arguments)
    if lost := np.count_nonzero(~is_complete):
        columns = listing([name for gap in gaps for name in gap.columns])
        notes.append(
            f"{lost} of {len(data)} rows lack a value in {columns}, so have no prediction."
        )
    kept = expand("--keep", arguments.keep, names)
    if clash := [name for name in kept if name in RESULTS]:
        raise ValueError(f"--keep {listing(clash)} is the name of a result; rename the column")
    table = {name: cells[name].to_pandas(integer_object_nulls=True) for name in kept}
    table |= dict(zip(RESULTS, results.T, strict=False))
    text = pandas.DataFrame(table).to_csv(index=False, lineterminator="\n")
    write_all({arguments.output: text.encode()})
    for note in notes:
        tell("note", note)


def _keywords(arguments: Namespace, model: Model, names: list[str]) -> dict[str, list[str]]:
    """Those of the command, or else those of the fit."""
    found = keyword_columns(arguments, names)
    for key, own in model._predictor.coding.keywords.items():
        if key not in found and (key != "trials" or arguments.interval == "observation"):
            found[key] = [find(f"--{key}", name, names) for name in own]
    return found


def _read(cells: Mapping[str, Any], variables: Mapping[str, Any], form: FileFormat) -> Any:
    labelled = [name for name, levels in variables.items() if levels is not None]
    frame = to_frame(cells, labelled, form)
    for name in labelled:
        column = frame[name].astype(object)
        known = {text: _as_level(text, variables[name]) for text in column.dropna().unique()}
        frame[name] = pandas.Series([known.get(text) for text in column], dtype=object)
    return frame


def _as_level(text: Any, levels: tuple[Any, ...]) -> Any:
    """A model that was fitted in Python may have numbers or booleans where a file has text."""
    if text in levels:
        return text
    spelled = str(text).casefold()
    alike = (
        v
        for v in levels
        if not isinstance(v, str) and (v == parse_number(text) or str(v).casefold() == spelled)
    )
    return next(alike, text)


def _predict(model: Model, data: Any, given: dict[str, Any], arguments: Namespace) -> Floats:
    parts, coding = [data], model._predictor.coding
    if isinstance(coding, TableCoding):
        names = [part.names() for part in coding.layouts]
        parts = [data[list(own.values())].set_axis(list(own), axis=1) for own in names]
    (Z, X), trials = [*parts, None][:2], given.pop("trials", None)
    columns = [model.predict(Z, X, **given, scale=arguments.scale)]
    if arguments.interval:
        options = {"level": arguments.level, "kind": arguments.interval, "trials": trials}
        band = model.predict_interval(Z, X, **given, **options)
        columns += [band.low, band.high]
    return np.column_stack(columns)
