"""Corrected coefficients in the user's units, with the guards for a weakly identified index."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plsim._core import bindings
from plsim.fitting.solution import Solution
from plsim.inference.debias import Debiased, debias
from plsim.inference.index.sphere import Sphere, free_covariance, place_on_sphere
from plsim.inference.notes import convergence_notes, model_notes, untestable_notes
from plsim.inference.request import Request
from plsim.inference.student import critical_values, interval_limits, two_sided
from plsim.inference.working.model import WorkingModel
from plsim.support.types import Floats, Ints, Mask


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

    @property
    def scale_error(self) -> Floats:
        """The relative error of the factor on each log odds. alpha has no scale."""
        nodes, count = self.debiased.nodes, self.debiased.index_count
        return np.where(np.arange(len(nodes)) < count, 0.0, self.debiased.attenuation.error)

    def limits(self, tail: float) -> Floats:
        """Intervals that each miss with probability `tail`."""
        critical, count = critical_values(self.debiased.df, tail), self.debiased.index_count
        relative = critical * self.scale_error
        limits = interval_limits(self.estimate, critical * self.std_error, relative)
        if self.sphere is not None:
            known = self.testable[:count]
            limits[:count][known] = self.sphere.limits(critical[:count], tail)[known]
        np.clip(limits[:count], -1, 1, out=limits[:count])
        return limits[self.places]

    def rows(self, places: Ints) -> Floats:
        """The vectors m for which the reported estimates' errors are m'eps, to first order."""
        rows = self.debiased.rows[:, places] * self.unit[places]
        if self.sphere is not None and not self.request.standardized:
            on_sphere = np.isin(places, self.sphere.members)
            if on_sphere.any():
                rows[:, on_sphere] -= np.outer(self._length_row, self.estimate[places[on_sphere]])
        return rows

    @cached_property
    def _length_row(self) -> Floats:
        assert self.sphere is not None
        members = self.sphere.members
        return self.debiased.rows[:, members] @ (self.unit * self.estimate)[members]


def correct(
    solution: Solution,
    working: WorkingModel,
    wanted: Ints | None,
    request: Request,
    control: bindings.Control,
) -> Coefficients:
    """Desparsify, decide whether alpha means anything, and put the result in the user's units."""
    debiased, problem = debias(working, wanted, request, control), solution.problem
    has_direction = bool(np.count_nonzero(problem.scale[: problem.p]) > 1)
    identified = has_direction and working.evidence.is_identified and not debiased.fits_every_cell
    notes = model_notes(solution, working, debiased, has_direction and not identified)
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
    unit /= debiased.attenuation.factor
    tested = np.sqrt(debiased.variance)
    estimate, std_error = debiased.estimate * unit, tested * unit
    sphere = None
    if identified and count:
        block, variances = free_covariance(debiased)
        index_scale = problem.scale[nodes[:count]]
        units = None if standardized else np.where(index_scale > 0, index_scale, np.inf)
        sphere = place_on_sphere(debiased, block, variances, units)
        unit[:count], tested[:count] = sphere.unit, np.sqrt(variances)
        estimate[:count], std_error[:count] = sphere.estimate, sphere.std_error()
    else:
        testable[:count] = False
    statistic = debiased.estimate * testable / np.maximum(tested, 1e-150)
    places = np.arange(problem.shown) if wanted is None else nodes.searchsorted(wanted)
    if not testable.all():
        sparse = solution.estimate.coef if standardized else solution.coef
        estimate[~testable], std_error[~testable] = sparse[nodes[~testable]], np.inf
        fixed = bool(count and np.count_nonzero(problem.scale[: problem.p]) == 1)
        notes = notes + untestable_notes(debiased, places, fixed)
        if fixed:
            std_error[debiased.free_index] = 0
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
        notes=(*notes, *convergence_notes(debiased, places)),
    )
