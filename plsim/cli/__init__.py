"""The `plsim` command."""

import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence

from plsim.cli.arguments import build_parser
from plsim.cli.demo import run_demo
from plsim.cli.fit import run_fit
from plsim.cli.output import tell
from plsim.support.messages import Message
lazy from plsim.cli.predict import run_predict  # which loads pandas and pyarrow

FAILED, INTERRUPTED, PIPE_CLOSED = 1, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    arguments = build_parser().parse_args(argv)
    if hasattr(sys.stdout, "reconfigure"):  # a name that the terminal cannot show is no error
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell("warning", str(message))
            {"demo": run_demo, "fit": run_fit, "predict": _predict}[arguments.command](arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        tell("error", "interrupted")
        return INTERRUPTED
    except BrokenPipeError:
        # Python flushes again on exit, which must not meet the closed pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (ValueError, OSError, ImportError, MemoryError, NotImplementedError) as error:
        tell("error", _explain(error))
        return FAILED
    return 0


def _predict(arguments: Namespace) -> None:
    run_predict(arguments)


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if error.args and isinstance(error.args[0], Message):
        return error.args[0].command_line
    return str(error) or "out of memory; use fewer rows or columns, or --terms"
