"""What a reader of the intervals should know."""

from plsim.fitting.solution import Solution
from plsim.inference.debias import Debiased
from plsim.inference.working.model import WorkingModel
from plsim.support.messages import listing
from plsim.support.types import Ints

#: Three standard errors: the note must be rare when the truth is sparse.
DENSE_Z = 3
DENSE = (
    "The truth looks dense: many terms seem to matter, each too little to be selected, and there "
    "are too few rows to fit them all. The intervals allow for only part of that, and may miss far "
    "more often than their level says; use fewer columns, or more rows."
)


def model_notes(
    solution: Solution, working: WorkingModel, debiased: Debiased, unidentified: bool
) -> list[str]:
    notes, fit = [], working.model.estimate
    if unidentified and working.evidence.is_identified:
        notes.append(
            "alpha is not identified: the index takes so few values that the link fits each, and "
            "so does any direction that keeps them apart. Enter these columns as a factor."
        )
    elif unidentified and working.evidence.is_confounded:
        notes.append(
            "alpha is not identified: linear columns follow the index so closely that they could "
            f"account for its link (p = {working.evidence.p_value:.2g} beside them)."
        )
    elif unidentified:
        notes.append(
            "alpha is not identified: a constant link is not rejected "
            f"(p = {working.evidence.p_value:.2g}), so the search found no direction to trust."
        )
    elif not fit.converged and fit is not solution.estimate:
        notes.append("The refit behind the intervals did not converge; try a larger bandwidth.")
    if working.proxies is not None:
        names = [solution.problem.names.columns[j] for j in working.proxies.columns]
        notes.append(
            f"The link is faint, and {listing(names)} could stand in for it; so the linear terms "
            "are also adjusted for what the index columns predict of them."
        )
    if fit.adjusted:
        notes.append(
            "Events are few for the columns, or a column separates them, so the estimates have "
            "Firth's correction."
        )
    if debiased.density > DENSE_Z or working.is_saturated:
        notes.append(DENSE)
    return notes


def convergence_notes(debiased: Debiased, places: Ints) -> list[str]:
    if debiased.converged[places].all():
        return []
    names = debiased.model.problem.names.columns
    unsettled = [
        names[j] for j in debiased.nodes[places[~debiased.converged[places]]] if j < len(names)
    ]
    return [
        f"The nodewise regressions of {listing(unsettled)} did not converge, so their intervals "
        "may keep some bias; look for columns that nearly repeat them."
    ]


def untestable_notes(debiased: Debiased, places: Ints, fixed: bool) -> list[str]:
    problem, notes = debiased.model.problem, []
    if fixed:
        notes.append("The index has one column, so alpha is 1 by definition and has no test.")
    lost = debiased.nodes[places[~debiased.estimable[places]]]
    lost = lost[lost < problem.shown]
    constant = "Constant" if problem.absorbed is None else "Constant beside the absorbed effects"
    for columns, reason in [
        (lost[problem.scale[lost] == 0], f"{constant}, so not estimable"),
        (
            lost[problem.scale[lost] > 0],
            "Not estimable apart from other columns or the link, though jointly adjusted for",
        ),
    ]:
        if len(columns):
            notes.append(f"{reason}: {listing([problem.names.columns[j] for j in columns])}.")
    return notes
