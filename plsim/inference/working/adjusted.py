"""What is left of the link once its confounders are fitted."""

from dataclasses import replace

import numpy as np

from plsim._core import bindings
from plsim.fitting.solution import Solution
from plsim.inference.index.identification import Evidence, link_evidence
from plsim.inference.linearization import Linearization
from plsim.inference.working.confounders import all_confounders, could_make_the_link
from plsim.inference.working.refits import refit, refit_with
from plsim.support.types import Floats


def adjusted_evidence(
    evidence: Evidence, model: Linearization, selected: Solution, control: bindings.Control
) -> Evidence:
    """The selected fit and its rival without an index each get the confounders.

    They get each other's linear columns too, which may be no more than stand-ins for those.
    """
    p = selected.problem.p
    omitted = int(np.count_nonzero(~selected.estimate.active[p:]))
    if evidence.p_value >= 1 or not could_make_the_link(selected, omitted):
        return evidence
    linear = [column for column in all_confounders(model, selected) if column >= p]
    if not could_make_the_link(selected, len(linear)):
        return evidence
    rivals = p + np.flatnonzero(selected.flat.active[p:])
    adjusted = refit_with(selected, (*rivals, *linear), control)
    flat = replace(selected, estimate=selected.flat, widest=None)
    flat = refit(flat, np.append(flat.estimate.active[:p], adjusted.estimate.active[p:]), control)
    adjusted = replace(adjusted, flat=flat.estimate)
    again = link_evidence(Linearization(adjusted), adjusted, searched=False)
    is_confounded = evidence.is_identified and not again.is_identified
    return Evidence(max(evidence.p_value, again.p_value), evidence.optimism, is_confounded)


def slope_beside(
    model: Linearization, confounders: tuple[int, ...], control: bindings.Control
) -> Floats:
    """The link's slope at the model's rows, once it no longer stands in for these columns."""
    if (fit := refit_with(model.solution, confounders, control)) is model.solution:
        return model.slope
    adjusted = Linearization(fit, model.data_levels, guarded=True)
    return adjusted.in_data_order(adjusted.slope)[model.order]
