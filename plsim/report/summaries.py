"""What the summaries of a fit, of its inference and of derived estimates say."""

import numbers
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from plsim.report.layout import Section, Summary, counted, number, p_value, percent
from plsim.report.results import Estimates, Fit, Inference, Region
from plsim.support.messages import for_command_line
from plsim.support.types import Floats, Ints, Mask

MAX_ROWS = 25
#: A part with so few terms is listed whole, even beside a part with thousands.
SMALL_PART = 10
PARTS = {"index": "Index (alpha)", "linear": "Linear part (beta)"}
DEPENDENCE = {"strata": "survey", "clusters": "cluster", "periods": "serial"}
SCALES = {
    "binomial": "log odds",
    "poisson": "log mean",
    "negative_binomial": "log mean",
    "gamma": "log mean",
}
ADJUSTMENTS = {
    "holm": "Holm",
    "bonferroni": "Bonf.",
    "romano-wolf": "R-W",
    "bh": "BH",
    "by": "BY",
}


def fit_summary(fit: Fit, max_rows: int | None) -> Summary:
    coef = np.r_[fit.alpha, fit.beta]
    in_index, standardized = np.arange(len(coef)) < fit.p, fit.standardized_alpha
    ranked = np.argsort(~_in_small_part(in_index, max_rows), kind="stable")
    shown = leading(ranked[coef[ranked] != 0], max_rows)
    sections = []
    for part, members in _parts(in_index):
        places = shown[members[shown]]
        headings = ["term", "sparse"]
        rows = [[fit.names[j], number(coef[j], 4)] for j in places]
        if part == "index":
            headings.append("standardised")
            rows = [[*row, number(standardized[j], 4)] for row, j in zip(rows, places, strict=True)]
        selected = np.count_nonzero(coef[members])
        remarks = _left_out(selected - len(places), "selected")
        if zeros := np.count_nonzero(members) - selected:
            remarks.append(f"{counted(zeros, 'term')} not selected.")
        sections.append(Section(PARTS[part], headings, rows, remarks))
    notes = [
        *fit.notes,
        *fit.check().notes,
        "These are sparse estimates; infer() gives intervals and tests.",
    ]
    if fit.p == 1:
        notes.insert(-1, "The index has one column, so alpha is fixed at 1.")
    return Summary(_title(fit), fit_facts(fit), sections, notes)


def inference_summary(
    result: Inference, level: float, adjust: str, max_rows: int | None, simultaneous: bool
) -> Summary:
    fit, in_index = result.fit, result.part == "index"
    limits, adjusted, sparse = (
        result.conf_int(level, simultaneous),
        result.adjusted_p_value(adjust),
        result.sparse,
    )
    notable = (sparse != 0) | (adjusted < 1 - level)
    shown, fixed = choose_rows(result, notable, max_rows), is_fixed(result)
    method = ADJUSTMENTS[adjust]
    headings = ["term", "sparse", *_interval_headings(level), f"{method} p"]

    def row(j: int) -> list[str]:
        lead = [result.names[j], number(sparse[j])]
        if fixed[j]:
            return [*lead, number(result.estimate[j]), "fixed", "", "", "", ""]
        return [*lead, *_interval_cells(result, limits, j), p_value(adjusted[j])]

    sections = []
    for part, members in _parts(in_index):
        places = shown[members[shown]]
        hidden = members.copy()
        hidden[places] = False
        remarks = _left_out(np.count_nonzero(hidden & notable), "selected or significant")
        if rest := np.count_nonzero(hidden & ~notable):
            others = counted(rest, "other term" if len(places) else "term")
            remarks.append(
                f"{others}: not selected, and not significant at "
                f"{percent(1 - level)} after adjustment."
            )
        if part == "index" and result.scale == "original" and fit.p > 1:
            remarks += _standardized_alpha(fit, result.names[places])
        sections.append(Section(PARTS[part], headings, [row(j) for j in places], remarks))
        if part == "linear" and fit.family in SCALES and len(places):
            sections.append(_ratios(result, limits, places, level))
    covariance = "constant-variance" if result.cov == "constant" else result.cov
    kinds = [kind for name, kind in DEPENDENCE.items() if name in fit.structure]
    covariance = "-".join([*kinds, covariance])
    intervals = f"desparsified ({result.method}), {covariance} covariance, {result.scale} scale"
    tests = (
        f"{percent(level)} {'simultaneous' if simultaneous else 'pointwise'} intervals; "
        f"p-values adjusted ({adjust}) over {counted(np.count_nonzero(is_tested(result)), 'test')}"
    )
    facts = [*fit_facts(fit), ("Estimates", intervals), ("Tests", tests)]
    # The command line has put the findings among the notes already, in its own wording.
    found = [note for note in fit.check().notes if for_command_line(note) not in result.notes]
    notes = [*result.notes, *found]
    return Summary(_title(fit), facts, sections, notes)


def _ratios(result: Inference, limits: Floats, places: Ints, level: float) -> Section:
    with np.errstate(over="ignore"):
        ratios = np.exp(np.column_stack([result.estimate, limits]))
    title = "Odds ratios" if result.fit.family == "binomial" else "Ratios of means"
    rows = [[result.names[j], *map(number, ratios[j])] for j in places]
    return Section(title, ["term", "exp(beta)", *_interval_headings(level)[2:4]], rows)


def estimates_summary(estimates: Estimates, level: float, max_rows: int | None) -> Summary:
    limits, count = estimates.conf_int(level), len(estimates.names)
    shown = leading(np.argsort(estimates.p_value, kind="stable"), max_rows)
    rows = [[str(estimates.names[j]), *_interval_cells(estimates, limits, j)] for j in shown]
    remarks = _left_out(count - len(shown), "less significant")
    return Summary("", [], [Section("", ["term", *_interval_headings(level)], rows, remarks)])


def fit_repr(fit: Fit) -> str:
    selected = np.count_nonzero(fit.alpha), np.count_nonzero(fit.beta)
    quality = f"sigma = {number(fit.sigma)}" if fit.family == "gaussian" else fit.family
    return (
        f"<Fit: n = {fit.n}, {selected[0]} of {fit.p} index and {selected[1]} of {fit.q} linear "
        f"terms selected, {quality}{'' if fit.converged else ', not converged'}>"
    )


def inference_repr(result: Inference) -> str:
    found = np.count_nonzero(result.adjusted_p_value("holm") < 0.05)
    return (
        f"<Inference: {counted(len(result.estimate), 'term')}, {found} significant at 5% after "
        f"Holm, {result.method} correction, {result.cov} covariance>"
    )


def region_repr(region: Region) -> str:
    center = _assignments(region.names, region.center)
    return f"<Region: {percent(region.level)} confidence ellipsoid around {center}>"


def is_fixed(result: Inference) -> Mask:
    """alpha is 1 by definition when the index has one column."""
    return (result.std_error == 0) & (result.p_value == 1)


def is_tested(result: Inference) -> Mask:
    return np.isfinite(result.std_error) & ~is_fixed(result)


def leading(ranked: Ints, max_rows: int | None) -> Ints:
    """The first `max_rows` of the ranked places, back in their own order."""
    return np.sort(ranked[: _room(max_rows)])


def _room(max_rows: int | None) -> int:
    if max_rows is not None and (not isinstance(max_rows, numbers.Integral) or max_rows < 1):
        raise ValueError(f"max_rows must be a positive integer or None; got {max_rows!r}")
    return max_rows or sys.maxsize


def choose_rows(result: Inference, notable: Mask, max_rows: int | None) -> Ints:
    """Every term if they fit; else a small part whole, and then the notable terms."""
    whole = _in_small_part(result.part == "index", max_rows)
    anchor = result.names == result.fit.anchor
    ranked = np.lexsort((result.p_value, ~notable, ~whole, ~anchor))
    if len(leading(ranked, max_rows)) < len(ranked):
        ranked = ranked[(notable | whole)[ranked]]
    return leading(ranked, max_rows)


def _in_small_part(in_index: Mask, max_rows: int | None) -> Mask:
    """The terms of each part that is small, and that `max_rows` can hold."""
    small = np.zeros(len(in_index), bool)
    for _, members in _parts(in_index):
        if np.count_nonzero(members) <= min(SMALL_PART, _room(max_rows)):
            small |= members
    return small


def _parts(in_index: Mask) -> list[tuple[str, Mask]]:
    parts = [("index", in_index), ("linear", ~in_index)]
    return [(part, members) for part, members in parts if members.any()]


def _title(fit: Fit) -> str:
    if fit.p == 0:
        return "Linear model"
    return "Partially linear single-index model" if fit.q else "Single-index model"


def fit_facts(fit: Fit) -> list[tuple[str, str]]:
    groups = [f"{' x '.join(map(str, sizes))} {name}" for name, sizes in fit.structure.items()]
    clusters = f" in {', '.join(groups)}" if groups else ""
    rule = "given" if fit.tuning == "given" else f"by {fit.tuning.upper()}"
    selected = np.count_nonzero(fit.alpha) + np.count_nonzero(fit.beta)
    shrunken = "" if fit.refit else ", shrunken"
    state = "converged" if fit.converged else "NOT CONVERGED"
    facts = [
        ("Data", f"n = {fit.n}{clusters}, p = {fit.p} (index), q = {fit.q} (linear)"),
        ("Penalty", f"{fit.penalty}, lam = {fit.lam:.3g} ({rule}); {selected} selected{shrunken}"),
        ("Fit", f"sigma = {number(fit.sigma)}, R-squared = {fit.r_squared:.3f}, {state}"),
    ]
    if fit.family in SCALES:
        quality = f"deviance = {number(fit.deviance, 4)}, {fit.r_squared:.1%} explained"
        facts[2] = ("Fit", f"{quality}, dispersion = {number(fit.dispersion)}, {state}")
        facts.append(("Family", f"{fit.family}; the link and beta are in {SCALES[fit.family]}"))
    if fit.smooth:
        facts.append(("Smooth", f"{', '.join(fit.smooth)}; each one's row is its average slope"))
    if fit.p:
        link = f"bandwidth = {number(fit.bandwidth)}, {fit.link_df:.1f} degrees of freedom"
        facts.insert(2, ("Link", link))
        facts.append(("Signs", f"alpha is relative to {fit.anchor}, which is made positive"))
    return facts


def _interval_headings(level: float) -> list[str]:
    return ["estimate", "std err", f"[{percent(level)}", "CI]", "p"]


def _interval_cells(result: Inference | Estimates, limits: Floats, j: int) -> list[str]:
    values = (result.estimate[j], result.std_error[j], *limits[j])
    return [*map(number, values), p_value(result.p_value[j])]


def _left_out(count: int | np.integer[Any], kind: str) -> list[str]:
    return [f"{counted(count, f'more {kind} term')} not shown."] if count else []


def _standardized_alpha(fit: Fit, shown: Sequence[str]) -> list[str]:
    alpha = fit.standardized_alpha
    places = [j for j in np.flatnonzero(alpha) if fit.names[j] in shown]
    values = _assignments([fit.names[j] for j in places], alpha[places], MAX_ROWS)
    return [f"Standardised sparse alpha: {values}."] if places else []


def _assignments(names: Sequence[str], values: Floats, limit: int = 6) -> str:
    pairs = [f"{name}={number(value)}" for name, value in zip(names[:limit], values, strict=False)]
    return ", ".join(pairs + ["..."] * (len(names) > limit))
