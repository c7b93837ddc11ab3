"""Corrected coefficients in the user's units, with the guards for a weakly identified index."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plsim._core import bindings
from plsim.fitting.solution import Solution
from plsim.fitting.solve import run_core
from plsim.inference.debias import Debiased, debias
from plsim.inference.index import identification
from plsim.inference.index.sphere import Sphere, free_covariance, place_on_sphere
from plsim.inference.linearization import SLOPE_FACTOR, Linearization
from plsim.inference.request import Request
from plsim.inference.student import critical_values, two_sided
from plsim.support.messages import listing
from plsim.support.types import Floats, Ints, Mask

LEVERAGE_EXPONENT = 1.25
VAGUE_LEVERAGE_EXPONENT = 2.0
#: The norm of standardised alpha's standard errors above which its selection is not trusted.
VAGUE = 0.3


@dataclass(frozen=True)
class Coefficients:
    """Arrays follow `debiased.nodes`; `places` picks the terms that were asked for."""

    debiased: Debiased
    places: Ints
    request: Request
    unit: Floats  # from the standardised estimates to the reported ones
    estimate: Floats
    std_error: Floats
    statistic: Floats
    p_value: Floats
    testable: Mask
    sphere: Sphere | None  # None if alpha is absent, fixed or not identified
    notes: tuple[str, ...]

    def limits(self, tail: float) -> Floats:
        """Intervals that each miss with probability `tail`."""
        critical, count = critical_values(self.debiased.df, tail), self.debiased.index_count
        limits = self.estimate[:, None] + (critical * self.std_error)[:, None] * [-1, 1]
        if self.sphere is not None:
            known = self.testable[:count]
            limits[:count][known] = self.sphere.limits(critical[:count], tail)[known]
        np.clip(limits[:count], -1, 1, out=limits[:count])
        return limits[self.places]

    def rows(self, places: Ints) -> Floats:
        """The vectors m for which the reported estimates' errors are m'eps, to first order."""
        rows = self.debiased.rows[:, places] * self.unit[places]
        if self.sphere is not None and not self.request.standardized:
            on_sphere = np.isin(places, self.debiased.selected)
            if on_sphere.any():
                rows[:, on_sphere] -= np.outer(self._length_row, self.estimate[places[on_sphere]])
        return rows

    @cached_property
    def _length_row(self) -> Floats:
        selected = self.debiased.selected
        return self.debiased.rows[:, selected] @ (self.unit * self.estimate)[selected]


def correct(
    solution: Solution, wanted: Ints | None, request: Request, control: bindings.Control
) -> Coefficients:
    """Desparsify, decide whether alpha means anything, and put the result in the user's units."""
    problem, notes = solution.problem, []
    slope_factor = 1 if request.classic else SLOPE_FACTOR
    model = Linearization(solution, slope_factor)
    debiased = debias(model, wanted, request, LEVERAGE_EXPONENT, control)
    identified = bool(np.count_nonzero(problem.scale[: problem.p]) > 1)
    if identified and (p_flat := debiased.evidence.p_value) > identification.LEVEL:
        identified = False
        notes.append(
            f"alpha is not identified: a constant link is not rejected (p = {p_flat:.2g}), "
            "so every direction fits about as well. The intervals for beta stand."
        )
    if identified and _is_vague(debiased):
        del debiased
        model = Linearization(_free_index(solution, control), slope_factor)
        debiased = debias(model, wanted, request, VAGUE_LEVERAGE_EXPONENT, control)
        notes.append(
            "The direction of the index is vague, so the intervals come from a refit in which "
            "every index coefficient is free."
        )
        if not model.estimate.converged:
            notes.append("That refit did not converge; try a larger bandwidth, or a start.")
    return _in_user_units(solution, debiased, wanted, request, identified, notes)


def _in_user_units(
    solution: Solution,
    debiased: Debiased,
    wanted: Ints | None,
    request: Request,
    identified: bool,
    notes: list[str],
) -> Coefficients:
    """Rescale beta, put alpha on the unit sphere, and fill in the terms that have no test."""
    problem, nodes, count = solution.problem, debiased.nodes, debiased.index_count
    testable, standardized = debiased.estimable.copy(), request.standardized
    scale = np.where(testable, problem.scale[nodes], 1)
    unit = np.ones(len(nodes)) if standardized else problem.y_scale / scale
    tested = np.sqrt(debiased.variance)
    estimate, std_error = debiased.estimate * unit, tested * unit
    sphere = None
    if identified:
        block, variances = free_covariance(debiased)
        index_scale = problem.scale[nodes[:count]]
        units = None if standardized else np.where(index_scale > 0, index_scale, np.inf)
        sphere = place_on_sphere(debiased, block, variances, units)
        unit[:count], tested[:count] = sphere.unit, np.sqrt(variances)
        estimate[:count], std_error[:count] = sphere.estimate, sphere.std_error()
    else:
        testable[:count] = False
    statistic = debiased.estimate * testable / np.maximum(tested, 1e-150)
    places = np.arange(len(nodes)) if wanted is None else nodes.searchsorted(wanted)
    if not testable.all():
        sparse = solution.estimate.coef if standardized else solution.coef
        estimate[~testable], std_error[~testable] = sparse[nodes[~testable]], np.inf
        fixed = bool(np.count_nonzero(problem.scale[: problem.p]) == 1)
        notes = notes + _untestable_notes(debiased, places, fixed)
        if fixed:
            std_error[debiased.selected] = 0
    return Coefficients(
        debiased=debiased,
        places=places,
        request=request,
        unit=unit,
        estimate=estimate,
        std_error=std_error,
        statistic=statistic,
        p_value=two_sided(statistic, debiased.df),
        testable=testable,
        sphere=sphere,
        notes=(*notes, *_convergence_notes(debiased, places)),
    )


def _convergence_notes(debiased: Debiased, places: Ints) -> list[str]:
    if debiased.converged[places].all():
        return []
    names = debiased.model.problem.names.columns
    unsettled = [names[j] for j in debiased.nodes[places[~debiased.converged[places]]]]
    return [
        f"The nodewise regressions of {listing(unsettled)} did not converge, so their intervals "
        "may keep some bias; look for columns that nearly repeat them."
    ]


def _is_vague(debiased: Debiased) -> bool:
    problem, count = debiased.model.problem, debiased.index_count
    total = float(debiased.variance[:count] @ debiased.estimable[:count])
    return problem.p <= problem.n / 10 and total > VAGUE**2


def _free_index(solution: Solution, control: bindings.Control) -> Solution:
    problem, p = solution.problem, solution.problem.p
    roles = np.full(problem.d, bindings.EXCLUDED, np.int8)
    roles[solution.estimate.active] = bindings.FORCED
    roles[:p][problem.scale[:p] > 0] = bindings.FORCED
    settings = solution.options.settings()._replace(lam=-1, refit=True)
    freed = run_core(
        replace(problem, roles=roles), solution.options, settings, solution.coef[:p], -1, control
    )
    coef = freed.estimate.coef
    if coef[:p] @ solution.estimate.coef[:p] < 0:
        coef[:p] *= -1
    return replace(freed, flat=solution.flat)


def _untestable_notes(debiased: Debiased, places: Ints, fixed: bool) -> list[str]:
    problem, notes = debiased.model.problem, []
    if fixed:
        notes.append("The index has one column, so alpha is 1 by definition and has no test.")
    lost = debiased.nodes[places[~debiased.estimable[places]]]
    for columns, reason in [
        (lost[problem.scale[lost] == 0], "Constant, so not estimable"),
        (
            lost[problem.scale[lost] > 0],
            "Not estimable apart from other columns or the link, though jointly adjusted for",
        ),
    ]:
        if len(columns):
            notes.append(f"{reason}: {listing([problem.names.columns[j] for j in columns])}.")
    return notes
