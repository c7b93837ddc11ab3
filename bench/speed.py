"""Measure plsim's speed and memory against its targets and rivals. Needs the `bench` extra.

Markdown goes to stdout, and JSON and plots to the results folder. Real data is found through
PLSIM_DATA. Run it on an idle machine.
"""

import argparse
import os
import sys
import traceback
from pathlib import Path

# Before any library starts its threads; subprocesses inherit it.
os.environ.update(
    {f"{pool}_NUM_THREADS": "1" for pool in ("OPENBLAS", "MKL", "OMP", "NUMBA", "RAYON")},
    VECLIB_MAXIMUM_THREADS="1",
)

from harness import plots, report
from harness.inputs import Unavailable
from rows import ROWS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="rows:\n" + "\n".join(f"  {name:16}{row.__doc__}" for name, row in ROWS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--only", nargs="+", choices=ROWS, metavar="ROW", help="run these rows")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, and no verdicts")
    parser.add_argument(
        "--results",
        type=Path,
        default=Path(__file__).parent / "results",
        metavar="FOLDER",
        help="default: bench/results",
    )
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    arguments.results.mkdir(parents=True, exist_ok=True)
    stem = "-".join(["speed", *["quick"] * arguments.quick, *(arguments.only or [])])
    results, failed = report.Report(arguments.quick), False
    for name in arguments.only or ROWS:
        print(f"{name} ...", file=sys.stderr, flush=True)
        try:
            for line in ROWS[name](arguments.quick):
                results.add(line)
        except Unavailable as reason:
            results.omissions.append(f"`{name}` was skipped: {reason}.")
        except Exception as error:  # the other rows are still worth having
            traceback.print_exc()
            results.omissions.append(f"`{name}` failed: {error!r}")
            failed = True
        (arguments.results / f"{stem}.json").write_text(results.as_json())
    print(results.as_markdown())
    plots.draw_growth(results, arguments.results / f"{stem}-growth.png")
    print(f"Wrote {arguments.results / stem}*", file=sys.stderr)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
