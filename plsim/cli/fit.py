"""`plsim fit`: from a file to a summary, a table and a picture."""

import io
import sys
from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from plsim.api.fitting import fit
from plsim.api.inference import Inference
from plsim.cli.columns import assign_roles, expand
from plsim.cli.files import FileFormat, read_file, row_counters, spelling_notes, typed_columns
from plsim.cli.output import STANDARD_STREAM, check_targets, tell, write_all
from plsim.data.checks.rows import check_row_count
from plsim.report.export import as_csv, as_json
from plsim.report.overview import overview
from plsim.support import extras
from plsim.support.messages import check_choice, check_level, for_command_line, listing

TABLE_FORMATS = {".csv": "csv", ".txt": "csv", "": "csv", ".json": "json"}
PLOT_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def run_fit(arguments: Namespace) -> None:
    _check(arguments)
    result = _analyse(arguments)
    adjust, contents = arguments.adjust or "holm", {}
    if arguments.plot:
        picture = io.BytesIO()
        figure = overview(result, arguments.level, adjust, arguments.simultaneous)
        figure.savefig(picture, format=arguments.plot.suffix[1:].lower(), dpi=120)
        contents[arguments.plot] = picture.getvalue()
    if arguments.output:
        contents[arguments.output] = _table(result, arguments).encode()
    write_all(contents)
    if arguments.quiet or arguments.output == STANDARD_STREAM:
        for note in result.notes:
            tell("note", note)
    else:
        max_rows = arguments.max_rows or None
        print(result.summary(arguments.level, adjust, max_rows, arguments.simultaneous))


def _check(arguments: Namespace) -> None:
    check_level(arguments.level)
    check_targets(arguments.file, {"--output": arguments.output, "--plot": arguments.plot})
    if arguments.format:
        arguments.output = arguments.output or STANDARD_STREAM
    elif arguments.output:
        arguments.format = _format_of(arguments.output)
    if arguments.plot:
        check_choice("--plot suffix", arguments.plot.suffix.lower(), PLOT_SUFFIXES)
        extras.load("matplotlib")


def _format_of(path: Path) -> str:
    if path.suffix.lower() not in TABLE_FORMATS:
        raise ValueError(f"--output {path} should end in .csv or .json; else pass --format")
    return TABLE_FORMATS[path.suffix.lower()]


def _analyse(arguments: Namespace) -> Inference:
    data, columns, notes = _read(arguments)
    unpenalized = expand("--unpenalized", arguments.unpenalized, columns)
    expand("--terms", [t for t in arguments.terms or () if "[" not in t], columns)  # fail early
    model = fit(
        **data,
        penalty=arguments.penalty,
        lam=arguments.lam,
        bandwidth=arguments.bandwidth,
        l1_ratio=arguments.l1_ratio,
        refit=arguments.refit,
        unpenalized=unpenalized or None,
        anchor=arguments.anchor,
        missing=arguments.missing,
        n_jobs=arguments.jobs,
        progress=sys.stderr.isatty() and not arguments.quiet and find_spec("rich") is not None,
        random_state=arguments.seed,
    )
    terms = expand("--terms", arguments.terms, list(dict.fromkeys([*columns, *model.names])))
    result = model.infer(terms or None, arguments.method, arguments.cov, arguments.scale)
    result.notes[:] = map(for_command_line, notes + result.notes)
    return result


def _read(arguments: Namespace) -> tuple[dict[str, Any], list[str], list[str]]:
    """The data as `fit` takes them, the model's columns, and notes on the file."""
    form = FileFormat(
        arguments.sep,
        arguments.decimal,
        arguments.thousands,
        arguments.encoding,
        arguments.skip_rows,
        arguments.na,
    )
    frame, notes = read_file(arguments.file, form)
    index, linear, categorical = assign_roles(arguments, frame.columns.tolist())
    single = {"y": arguments.response, "weights": arguments.weights, "cluster": arguments.cluster}
    data = {role: frame[[name]] for role, name in single.items() if name is not None}
    data |= {role: frame[names] for role, names in (("Z", index), ("X", linear)) if names}
    for role, table in data.items():
        labels = table.columns if role == "cluster" else table.columns.intersection(categorical)
        data[role] = typed_columns(table, set(labels), form)
        notes += spelling_notes(data[role])
    check_row_count(len(frame))
    if arguments.linear is None and linear and (counters := row_counters(data["X"])):
        raise ValueError(
            f"the column {listing(counters)} only numbers the rows; leave it out with --exclude "
            f"{counters[0]!r}, or keep it as a trend with --linear '*'"
        )
    return data, index + linear, notes


def _table(result: Inference, arguments: Namespace) -> str:
    level, simultaneous, adjust = arguments.level, arguments.simultaneous, arguments.adjust
    columns = result.to_dict(level)
    if simultaneous:
        columns["ci_low"], columns["ci_high"] = result.conf_int(level, simultaneous=True).T
    if adjust:
        columns["adjusted_p_value"] = result.adjusted_p_value(adjust)
    if arguments.format == "json":
        return as_json(result, columns, level=level, simultaneous=simultaneous, adjust=adjust)
    return as_csv(columns)
