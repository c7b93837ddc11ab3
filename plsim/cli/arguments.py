"""The command line's options and help."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from plsim._core.bindings import FAMILIES, PENALTIES
from plsim.data.options import MISSING
from plsim.fitting.options import Options
from plsim.inference.request import COVARIANCES, METHODS, SCALES
from plsim.report.layout import printable
from plsim.report.summaries import ADJUSTMENTS, MAX_ROWS
from plsim.version import __version__

ABOUT = """\
Fit g(E y) = eta(Z alpha) + X beta, with eta unknown and perhaps more columns
than rows, and give every coefficient a confidence interval."""
EXAMPLES = """\
examples:
  plsim demo
  plsim fit data.csv --response y --index z1,z2 --output table.csv
  plsim fit data.csv --response y --index z1,z2 --save model.json
  plsim predict model.json new.csv --output predictions.csv
  plsim fit --help"""
FILES = "text, maybe gzipped, or .parquet, .feather, .dta, .xpt or .xlsx; - for stdin"
FIT_EXAMPLES = """\
COLUMNS is a comma-separated list of names or quoted patterns, such as
'age,probe_2*'. Each such option may be repeated.

examples:
  every other column in the linear part, with a table and a picture:
    plsim fit data.csv --response y --index z1,z2 --output table.csv --plot fit.png
  one treatment among many controls, with dependent rows:
    plsim fit trial.csv --response y --index age,bmi --unpenalized dose \\
        --terms dose --cluster hospital
  a Stata file, in which -99 marks a missing value:
    plsim fit survey.dta --response y --index 'z*' --na -99 --missing drop"""


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"plsim: error: {printable(message)} (see '{self.prog} --help')\n")


def build_parser() -> Parser:
    parser = Parser(prog="plsim", description=ABOUT, epilog=EXAMPLES)
    parser.add_argument("--version", action="version", version=f"plsim {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    about = "analyse simulated data, and show the truth beside the intervals"
    demo = commands.add_parser("demo", help=about, description=about)
    demo.add_argument("--seed", type=_count, default=0, help="of the sample (default: 0)")
    fit = commands.add_parser(
        "fit",
        help="analyse a data file",
        usage="%(prog)s FILE --response NAME [--index COLUMNS] [options]",
        description=ABOUT,
        epilog=FIT_EXAMPLES,
    )
    fit.add_argument("file", type=Path, metavar="FILE", help=FILES)
    _add_columns(fit.add_argument_group("columns").add_argument)
    _add_output(fit.add_argument_group("output").add_argument)
    _add_inference(fit.add_argument_group("intervals").add_argument)
    _add_fitting(fit.add_argument_group("fitting").add_argument)
    _add_reading(fit.add_argument_group("reading the file").add_argument)
    about = "predict each row of a file from a saved model"
    predict = commands.add_parser("predict", help=about, description=about)
    _add_prediction(predict.add_argument)
    _add_reading(predict.add_argument_group("reading the file").add_argument)
    return parser


def _add_prediction(add: Callable[..., object]) -> None:
    add("model", type=Path, metavar="MODEL", help="what --save or Fit.save wrote")
    add("file", type=Path, metavar="FILE", help=FILES)
    add(
        "--output", "-o", type=Path, default=Path("-"), metavar="FILE", help="CSV (default: stdout)"
    )
    kinds = "add the limits low and high, for a new observation (the default) or for its mean"
    add(
        "--interval",
        "--intervals",
        nargs="?",
        const="observation",
        choices=["observation", "mean"],
        help=kinds,
    )
    add("--level", type=float, default=0.95, help="of the intervals (default: 0.95)")
    _choice(add, "--scale", ("response", "predictor"), "the mean, or its log or log odds")
    add(
        "--keep", action="append", metavar="COLUMNS", help="copy these to the output, such as an id"
    )
    add("--offset", metavar="NAME", help="(default: the column that the fit named)")
    add("--trials", metavar="NAME", help="likewise, for --interval")
    add("--absorb", action="append", metavar="COLUMNS", help="likewise")


def _add_columns(add: Callable[..., object]) -> None:
    add("--response", required=True, metavar="NAME", help="the column y")
    for option, meaning in {
        "--index": "Z; without it the model is linear",
        "--linear": "X (default: every other column; '' for none)",
        "--exclude": "keep these out of patterns and of the default X",
        "--categorical": "dummy-code these, though they look like numbers",
        "--unpenalized": "always keep these in the model",
        "--smooth": "linear columns that get a curve of their own",
        "--absorb": "labels of fixed effects",
        "--cluster": "labels of groups whose rows may be dependent; one or two columns",
    }.items():
        add(option, action="append", metavar="COLUMNS", help=meaning)
    add("--weights", metavar="NAME", help="sampling weights")
    add("--strata", metavar="NAME", help="the strata of a survey")
    add("--time", metavar="NAME", help="numbers or ISO dates, if near rows may be dependent")
    add("--offset", metavar="NAME", help="a known term, such as the log of the time at risk")
    add("--trials", metavar="NAME", help="their number, if a binomial y counts successes")
    _choice(add, "--family", list(FAMILIES), "the law of y")
    _choice(add, "--missing", MISSING, "what to do with incomplete rows")


def _add_output(add: Callable[..., object]) -> None:
    add("--output", "-o", type=Path, metavar="FILE", help="write every term's row; - for stdout")
    add("--format", choices=["csv", "json"], help="of --output (default: by its suffix)")
    add("--plot", type=Path, metavar="FILE", help="draw the main plots, as .png, .svg or .pdf")
    add("--save", type=Path, metavar="FILE", help="write the model as JSON, for plsim predict")
    add("--exponentiate", action="store_true", help="odds or rate ratios for beta in --output")
    rows = f"the most terms in the summary; 0 for all (default: {MAX_ROWS})"
    add("--max-rows", type=_count, default=MAX_ROWS, metavar="N", help=rows)
    add("--quiet", "-q", action="store_true", help="print no summary and no progress bar")


def _add_inference(add: Callable[..., object]) -> None:
    add("--terms", action="append", metavar="COLUMNS", help="only these; faster on wide files")
    add("--level", type=float, default=0.95, help="the confidence level (default: 0.95)")
    add("--simultaneous", action="store_true", help="intervals that hold all together")
    adjust = "the summary's adjustment (default: holm); adds adjusted_p_value to --output"
    add("--adjust", choices=list(ADJUSTMENTS), help=adjust)
    _choice(add, "--method", METHODS, "the desparsifying correction")
    _choice(add, "--cov", COVARIANCES, "the covariance estimator")
    _choice(add, "--scale", SCALES, "the units of the estimates")


def _add_fitting(add: Callable[..., object]) -> None:
    add("--penalty", choices=list(PENALTIES), help="(default: scad; --lam cv tries the lasso too)")
    add(
        "--lam",
        type=_rule_or_number,
        default=Options.lam,
        help="ebic, bic, aic, cv or a level (default: %(default)s)",
    )
    half_width = "auto (default), or a half-width in the index's units"
    add(
        "--bandwidth", type=_rule_or_number, default=Options.bandwidth, metavar="H", help=half_width
    )
    add(
        "--l1-ratio",
        type=float,
        default=Options.l1_ratio,
        metavar="R",
        help="of elastic_net (default: %(default)s)",
    )
    add(
        "--no-refit",
        dest="refit",
        action="store_const",
        const=False,
        help="keep the shrunken estimate",
    )
    add("--anchor", metavar="NAME", help="the index column whose coefficient is made positive")
    add("--jobs", type=int, metavar="N", help="threads; -1 for all cores")
    add(
        "--seed",
        type=_count,
        default=Options.random_state,
        help="of folds and bootstraps (default: %(default)s)",
    )


def _add_reading(add: Callable[..., object]) -> None:
    separator = "the separator, or tab or space (default: the header's , ; | or tab)"
    add("--sep", type=_character, metavar="C", help=separator)
    decimal = "(default: a point, or the commas that numbers between semicolons have)"
    add("--decimal", type=_character, metavar="C", help=decimal)
    add("--thousands", type=_character, metavar="C", help="the mark between groups of digits")
    add("--skip-rows", type=_count, default=0, metavar="N", help="lines that are not the header")
    add("--encoding", type=_encoding, default="utf-8", metavar="NAME", help="(default: utf-8)")
    marks = "a mark of a missing value; among labels it replaces NA, NaN, null and the like"
    add("--na", action="append", default=[], metavar="TEXT", help=marks)


def _choice(add: Callable[..., object], option: str, choices: Sequence[str], meaning: str) -> None:
    add(option, choices=choices, default=choices[0], help=f"{meaning} (default: {choices[0]})")


def _rule_or_number(text: str) -> str | float:
    try:
        return float(text)
    except ValueError:
        return text


def _count(text: str) -> int:
    if not (text.isdecimal() and len(text) < 19):
        raise argparse.ArgumentTypeError(f"expected a whole number from 0; got {text!r}")
    return int(text)


def _character(text: str) -> str:
    character = {"tab": "\t", r"\t": "\t", "space": " "}.get(text, text)
    if len(character) != 1 or not character.isascii() or character in '"\r\n':
        raise argparse.ArgumentTypeError(f"expected one character, tab or space; got {text!r}")
    return character


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"unknown encoding {name!r}") from None
    return name
