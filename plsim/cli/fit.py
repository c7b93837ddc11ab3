"""`plsim fit`: from a file to a summary, a table and a picture."""

import io
import sys
from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path

from plsim.api.fitting import fit
from plsim.api.inference import Inference
from plsim.cli.columns import expand, find
from plsim.cli.output import STANDARD_STREAM, check_targets, tell, write_all
from plsim.report.export import as_csv, as_json
from plsim.report.overview import overview
from plsim.support import extras
from plsim.support.messages import check_choice, check_level, for_command_line

TABLE_FORMATS = {".csv": "csv", ".txt": "csv", "": "csv", ".json": "json"}
PLOT_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def run_fit(arguments: Namespace) -> None:
    _check(arguments)
    result = _analyse(arguments)
    adjust, contents = arguments.adjust or "holm", {}
    if arguments.plot:
        picture = io.BytesIO()
        figure = overview(result, result.fit.plot, arguments.level, adjust, arguments.simultaneous)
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
    from plsim.cli.dataset import read_dataset  # which loads pandas and pyarrow

    data, columns, notes = read_dataset(arguments)
    unpenalized = expand("--unpenalized", arguments.unpenalized, columns)
    expand("--terms", [t for t in arguments.terms or () if "[" not in t], columns)  # fail early
    anchor = arguments.anchor
    if anchor and "[" not in anchor:
        anchor = find("--anchor", anchor, columns)
    model = fit(
        **data,
        penalty=arguments.penalty,
        lam=arguments.lam,
        bandwidth=arguments.bandwidth,
        l1_ratio=arguments.l1_ratio,
        refit=arguments.refit,
        unpenalized=unpenalized or None,
        anchor=anchor,
        missing=arguments.missing,
        n_jobs=arguments.jobs,
        progress=sys.stderr.isatty() and not arguments.quiet and find_spec("rich") is not None,
        random_state=arguments.seed,
    )
    terms = expand("--terms", arguments.terms, list(dict.fromkeys([*columns, *model.names])))
    result = model.infer(terms or None, arguments.method, arguments.cov, arguments.scale)
    result.notes[:] = map(for_command_line, notes + result.notes)
    return result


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
