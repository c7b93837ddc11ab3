"""`plsim demo`: an analysis of simulated data, checked against the truth."""

from argparse import Namespace

import numpy as np

from plsim.api.fitting import fit
from plsim.report.layout import Section, Summary, number, p_value
from plsim.report.summaries import choose_rows, fit_facts
lazy from plsim.simulation import draw


def run_demo(arguments: Namespace) -> None:
    sample = draw("sine", arguments.seed)
    result = fit(sample.y, sample.Z, sample.X).infer()
    model, truth = result.fit, np.r_[sample.alpha, sample.beta]
    if model.alpha @ sample.alpha < 0:  # a mirrored link is the same model
        truth[: model.p] *= -1
    (low, high), adjusted = result.conf_int().T, result.adjusted_p_value()
    covered, found, sparse = (low <= truth) & (truth <= high), adjusted < 0.05, result.sparse
    shown = choose_rows(result, (truth != 0) | (sparse != 0) | found, max_rows=25)
    rows = [
        [
            result.names[j],
            result.part[j],
            *map(number, (truth[j], sparse[j], result.estimate[j], low[j], high[j])),
            p_value(adjusted[j]),
            "yes" if covered[j] else "NO",
        ]
        for j in shown
    ]
    headings = ["term", "part", "truth", "sparse", "estimate", "[95%", "CI]", "Holm p", "covers"]
    remarks = [f"The other {len(truth) - len(shown)} terms are truly zero, and were not selected."]
    notes = [
        f"{covered.sum()} of all {len(truth)} intervals ({covered.mean():.1%}) cover the truth; "
        "about 95% should.",
        f"After Holm's adjustment, {found[truth != 0].sum()} of the {np.count_nonzero(truth)} real "
        f"effects are found, with {found[truth == 0].sum()} false findings.",
        *result.notes,
        "For your own data, see: plsim fit --help",
    ]
    title = "Simulated data: y = 2 sin(Z alpha) + X beta + noise, with more columns than rows"
    print(Summary(title, fit_facts(model), [Section("", headings, rows, remarks)], notes))
