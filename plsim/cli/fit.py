"""`plsim fit`: from a file to a summary, a table and a picture."""

import io
import sys
from argparse import Namespace
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from plsim.api.estimates import as_ratios
from plsim.api.fitting import fit
from plsim.api.inference import Inference
from plsim.api.model import Fit
from plsim.cli.columns import expand, find
from plsim.cli.output import STANDARD_STREAM, check_targets, tell, write_all
from plsim.data.tables.coding import TableCoding
from plsim.report.export import as_csv, as_json
from plsim.report.overview import overview
from plsim.support import extras
from plsim.support.messages import check_choice, check_level, for_command_line
lazy from plsim.cli.dataset import read_dataset  # which loads pandas and pyarrow
lazy from plsim.storage.document import to_json

TABLE_FORMATS = {".csv": "csv", ".txt": "csv", "": "csv", ".json": "json"}
PLOT_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def run_fit(arguments: Namespace) -> None:
    _check(arguments)
    result, keywords = _analyse(arguments)
    adjust, contents = arguments.adjust or "holm", {}
    if arguments.plot:
        picture = io.BytesIO()
        figure = overview(result, result.fit.plot, arguments.level, adjust, arguments.simultaneous)
        figure.savefig(picture, format=arguments.plot.suffix[1:].lower(), dpi=120)
        contents[arguments.plot] = picture.getvalue()
    if arguments.output:
        contents[arguments.output] = _table(result, arguments).encode()
    if arguments.save:
        contents[arguments.save] = _saved(result.fit, keywords).encode()
    write_all(contents)
    if arguments.quiet or arguments.output == STANDARD_STREAM:
        for note in result.notes:
            tell("note", note)
    else:
        max_rows = arguments.max_rows or None
        print(result.summary(arguments.level, adjust, max_rows, arguments.simultaneous))


def _check(arguments: Namespace) -> None:
    check_level(arguments.level)
    targets = {"--output": arguments.output, "--plot": arguments.plot, "--save": arguments.save}
    check_targets({"the input": arguments.file}, targets)
    if arguments.save == STANDARD_STREAM:
        raise ValueError("--save needs the name of a file")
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


def _analyse(arguments: Namespace) -> tuple[Inference, dict[str, list[str]]]:
    data, columns, keywords, notes = read_dataset(arguments)
    unpenalized = expand("--unpenalized", arguments.unpenalized, columns)
    expand("--terms", [t for t in arguments.terms or () if "[" not in t], columns)  # fail early
    anchor = arguments.anchor
    if anchor and "[" not in anchor:
        anchor = find("--anchor", anchor, columns)
    model = fit(
        **data,
        family=arguments.family,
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
    result.notes[:] = map(for_command_line, notes + result.notes + model.check().notes)
    return result, keywords


def _saved(model: Fit, keywords: dict[str, list[str]]) -> str:
    """With the names of the offset's and the effects' columns, which `plsim predict` looks for."""
    predictor = model._predictor
    assert isinstance(predictor.coding, TableCoding)
    coding = predictor.coding._replace(keywords={k: tuple(v) for k, v in keywords.items()})
    return to_json(replace(predictor, coding=coding), model._mean_model)


def _table(result: Inference, arguments: Namespace) -> str:
    level, simultaneous, adjust = arguments.level, arguments.simultaneous, arguments.adjust
    columns = result.to_dict(level)
    if simultaneous:
        columns["ci_low"], columns["ci_high"] = result.conf_int(level, simultaneous=True).T
    if arguments.exponentiate:
        columns = as_ratios(columns, result.part == "linear")
    if adjust:
        columns["adjusted_p_value"] = result.adjusted_p_value(adjust)
    if arguments.format == "json":
        settings = {"level": level, "simultaneous": simultaneous, "adjust": adjust}
        return as_json(result, columns, **settings, exponentiate=arguments.exponentiate)
    return as_csv(columns)
