"""How often do the intervals cover the truth? Prints Markdown, with Monte Carlo errors in brackets.

    python bench/coverage_study.py [--samples 1000] [--jobs -1] [design ...]
    python bench/coverage_study.py --compare [--peer-samples 100] [design ...]

The designs on real columns need PLSIM_DATA, and --compare needs the `bench` extra.
"""

import sys
import warnings
from collections.abc import Callable

import numpy as np
from harness import inputs
from harness.arguments import study_parser

import plsim
from plsim.simulation import DESIGNS, SCENARIOS, Analysis, Design, Figure, Method, Sample, study

COLUMNS = {
    "coverage_alpha": "covers alpha",
    "coverage_beta": "beta",
    "coverage_zeros": "zeros",
    "coverage_worst": "worst",
    "length_alpha": "length alpha",
    "length_beta": "beta",
    "length_zeros": "zeros",
    "familywise_error": "any false",
    "power": "power",
    "index_found": "found",
    "unidentified": "unidentified",
}
COMPARED = ["sine", "square", "toeplitz9", "confounded", "hetero", "treatment"]
REAL = {"bardet_biedl": (inputs.BARDET_BIEDL, 120, 190), "riboflavin": (inputs.RIBOFLAVIN, 71, 490)}


class Quiet(Method):
    """A study counts a troubled fit like any other, so its warning is of no use."""

    def __call__(self, sample: Sample, level: float) -> Analysis:
        with warnings.catch_warnings(action="ignore", category=plsim.ConvergenceWarning):
            return super().__call__(sample, level)


def hidimstat(sample: Sample, level: float) -> Analysis:
    """Intervals for beta alone: in a linear model the index columns mean something else."""
    from rivals.with_hidimstat import intervals
    from scipy.special import ndtr, ndtri

    limits = intervals(sample.y, np.hstack([sample.Z, sample.X]), level)
    limits[: len(sample.alpha)] = np.nan
    center, margin = limits.mean(axis=1), np.diff(limits)[:, 0] / 2
    return Analysis(center, limits, 2 * ndtr(-np.abs(center / margin) * ndtri((1 + level) / 2)))


def classic(penalty: str) -> Method:
    return Quiet({"penalty": penalty, "refit": False}, {"method": "classic", "cov": "constant"})


def load(name: str) -> Callable[[int], Sample] | None:
    if name not in REAL:
        return (DESIGNS | SCENARIOS)[name]
    file, n, q = REAL[name]
    try:
        columns = np.hstack(inputs.real(file)[1:])
    except inputs.Unavailable as reason:
        print(f"skipping {name}: {reason}", file=sys.stderr)
        return None
    return Design(n, inputs.INDEX_COLUMNS, q, "sine", beta=(1, -1, 1.5), columns=columns)


def cell(figure: Figure) -> str:
    return "" if np.isnan(figure.value) else f"{figure.value:.3f} ({1000 * figure.error:.0f})"


def main() -> None:
    parser = study_parser(__doc__, samples=1000)
    parser.add_argument("designs", nargs="*", help=", ".join([*DESIGNS, *REAL, *SCENARIOS]))
    parser.add_argument("--compare", action="store_true", help="run the other methods too")
    parser.add_argument(
        "--peer-samples", type=int, default=100, help="for hidimstat, which is slow"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.designs) - {*DESIGNS, *REAL, *SCENARIOS}:
        parser.error(f"unknown designs: {', '.join(sorted(unknown))}")

    methods: dict[str, Callable[[Sample, float], Analysis]] = {"": Quiet()}
    if arguments.compare:
        methods |= {", classic lasso": classic("lasso"), ", classic SCAD": classic("scad")}
        methods[", hidimstat"] = hidimstat
    print("| design | " + " | ".join(COLUMNS.values()) + " |")
    print("|---" * (len(COLUMNS) + 1) + "|")
    for name in arguments.designs or (
        COMPARED if arguments.compare else [*DESIGNS, *REAL, *SCENARIOS]
    ):
        if (design := load(name)) is None:
            continue
        for label, method in methods.items():
            figures = study(
                design,
                arguments.peer_samples if method is hidimstat else arguments.samples,
                method=method,
                seed=arguments.seed,
                n_jobs=arguments.jobs,
                progress=sys.stderr.isatty(),
            )
            cells = " | ".join(cell(figures[key]) for key in COLUMNS)
            print(f"| `{name}`{label} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
