"""A treatment's coverage as the controls grow from a fifth of the rows to more than the rows.

python bench/confounder_sweep.py [--samples 500] [--seed 0] [--jobs -1]
"""

import argparse
from functools import partial
from itertools import product

import numpy as np
from coverage_study import cell

from plsim.simulation import Analysis, Sample, study
from plsim.simulation.field import confounded
from plsim.simulation.montecarlo import Method

RATIOS = (0.2, 0.4, 0.6, 0.8, 1.0, 1.5)
#: Rows, confounders, and the shares that they explain of the treatment and of the noise.
SETTINGS = ((200, 5, 0.25, 0.25), (200, 20, 0.2, 0.1), (500, 20, 0.2, 0.1))


def treatment_alone(sample: Sample, level: float, declared: bool) -> Analysis:
    """The index and the treatment are corrected, and the controls skipped."""
    p = len(sample.alpha)
    options = {"unpenalized": p} if declared else {}
    result = Method(fit_options=options, infer_options={"terms": range(p + 1)}).infer(sample)
    skipped = np.full((len(sample.beta) - 1, 2), np.nan)
    limits, p_value = (
        np.vstack([result.conf_int(level), skipped]),
        np.r_[result.p_value, skipped[:, 0]],
    )
    return Analysis(np.r_[result.fit.alpha, result.fit.beta], limits, p_value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    print(
        "| rows | confounders | declared | "
        + " | ".join(f"q / n = {ratio}" for ratio in RATIOS)
        + " |"
    )
    print("|---" * (len(RATIOS) + 3) + "|")
    for (n, count, *shares), declared in product(SETTINGS, (False, True)):
        designs = [confounded(n, round(ratio * n), count, *shares) for ratio in RATIOS]
        method = partial(treatment_alone, declared=declared)
        options = {"method": method, "seed": arguments.seed, "n_jobs": arguments.jobs}
        cells = [
            cell(study(design, arguments.samples, **options)["coverage_beta"]) for design in designs
        ]
        print(
            f"| {n} | {count} | {'yes' if declared else 'no'} | " + " | ".join(cells) + " |",
            flush=True,
        )


if __name__ == "__main__":
    main()
