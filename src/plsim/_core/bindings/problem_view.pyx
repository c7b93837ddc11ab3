"""A standardised problem: its fit, its penalty path and its units."""

import numpy as np

from libc.string cimport memcpy

cimport plsim._core.model.admissible as admissible
cimport plsim._core.model.units as units
cimport plsim._core.select.criterion as criterion
cimport plsim._core.solve.descent as descent
cimport plsim._core.solve.gram as gram
from plsim._core.base.runtime cimport NO_MEMORY, OK, release
from plsim._core.bindings.arrays cimport address, corner, insist, positions
from plsim._core.bindings.columns cimport read_columns
from plsim._core.bindings.control cimport Control, check_absorbed, check_memory
from plsim._core.bindings.family_view cimport read_outcome
from plsim._core.columns.view cimport Columns
from plsim._core.model.problem cimport (
    Settings, default_settings, model_df, new_estimate, new_problem, set_effects, set_outcome,
    state_size)
from plsim._core.model.profile cimport Profile, evaluate, new_profile
from plsim._core.model.rounds cimport refit_support, take_widest
from plsim._core.model.workspace cimport Workspace, close_workspace, open_workspace, pose
from plsim._core.search.fit cimport fit_profile
from plsim._core.select.selector cimport MAX_STEPS, PathRecord, walk_path
from plsim._core.smooth.absorb cimport Effects

PENALTIES = {"scad": descent.SCAD, "lasso": descent.LASSO, "mcp": descent.MCP,
             "elastic_net": descent.ELASTIC_NET}
CRITERIA = {"ebic": criterion.EBIC, "bic": criterion.BIC, "aic": criterion.AIC}
PENALIZED, FORCED, EXCLUDED = gram.PENALIZED, gram.FORCED, gram.EXCLUDED


def default_options():
    """The core's defaults, as keywords of `plsim.fit`."""
    cdef Settings settings = default_settings()
    penalties = {code: name for name, code in PENALTIES.items()}
    rules = {code: name for name, code in CRITERIA.items()}
    return dict(penalty=penalties[settings.penalty.kind], l1_ratio=settings.penalty.l1_ratio,
                lam=rules[settings.criterion], refit=settings.refit)


cdef object copy_of(const double* values, Index n):
    out = np.empty(n)
    if n:
        memcpy(address(out), values, n * sizeof(double))
    return out


cdef Settings read_settings(settings) except *:
    return Settings(descent.Penalty(settings.penalty, settings.l1_ratio), settings.criterion,
                    settings.lam, settings.bandwidth, settings.refit)


cdef Effects read_effects(effects, Index n) except *:
    cdef const int[:, ::1] codes = effects.codes
    insist(codes.shape[0] == n > 0 and codes.shape[1] > 0)
    return Effects(codes.shape[1], effects.levels, effects.rank, &codes[0, 0])


cdef class ProblemView:
    """Python's arrays as the core's Problem; see model/problem.pxd."""

    def __init__(self, const double[:, ::1] data not None, const double[::1] y not None,
                 const double[::1] weights, const double[::1] scale not None,
                 const signed char[::1] roles not None, Index p, const int[::1] clusters=None,
                 outcome=None, effects=None, compact=None, double design_effect=1):
        cdef Columns columns = read_columns(data, compact)
        cdef Index n = columns.n, d = columns.d
        insist(compact is None or (effects is None and p <= columns.compact.first))
        insist(1 < n == y.shape[0] and (weights is None or weights.shape[0] == n))
        insist(0 <= p <= d == scale.shape[0] == roles.shape[0] and d > 0)
        self.arrays = (data, y, weights, scale, roles, clusters, outcome, effects, compact)
        self.problem = new_problem(
            columns, p, address(y), address(weights), address(scale), <const char*> &roles[0])
        insist(clusters is None or clusters.shape[0] == n)
        self.problem.clusters, self.problem.design_effect = positions(clusters), design_effect
        if outcome is not None:
            set_outcome(&self.problem, read_outcome(outcome, n), outcome.level)
        if effects is not None:
            set_effects(&self.problem, read_effects(effects, n))

    cdef Estimate read_estimate(self, Arena* arena, estimate) except *:
        cdef const double[::1] coef = estimate.coef, state = estimate.state
        cdef const unsigned char[::1] mask = estimate.active.view(np.uint8)
        insist(coef.shape[0] == mask.shape[0] == self.problem.d)
        insist(state.shape[0] == state_size(&self.problem))
        cdef Estimate fit = new_estimate(arena, &self.problem)
        check_memory(NO_MEMORY if arena.failed else OK)
        memcpy(fit.coef, address(coef), self.problem.d * sizeof(double))
        memcpy(fit.active, &mask[0], self.problem.d)
        if state.shape[0]:
            memcpy(fit.effects, address(state), state.shape[0] * sizeof(double))
        fit.pivot, fit.pinned = estimate.pivot, True
        fit.excess, fit.adjusted = estimate.excess, estimate.adjusted
        fit.grid_step, fit.bandwidth = estimate.grid_step, estimate.bandwidth
        insist(fit.pivot < self.problem.p)
        return fit

    cdef dict describe(self, const Estimate* fit):
        return dict(
            coef=copy_of(fit.coef, self.problem.d),
            active=np.frombuffer(fit.active[:self.problem.d], np.bool_), pivot=fit.pivot,
            free_size=fit.free_size, grid_step=fit.grid_step, bandwidth=fit.bandwidth,
            link_df=fit.link_df, model_df=model_df(fit), mean_square=fit.mean_square,
            refitted_misfit=criterion.misfit(self.problem.dispersion, fit.refitted_square),
            misfit=criterion.misfit(self.problem.dispersion, fit.mean_square),
            score=fit.score, lam=fit.lam, rounds=fit.rounds,
            converged=fit.converged, saturated=fit.saturated, excess=fit.excess,
            adjusted=fit.adjusted, state=copy_of(fit.effects, state_size(&self.problem)))

    def count_unpenalized(self, double lam):
        return admissible.count_unpenalized(&self.problem, lam)

    def has_room_for(self, Index columns):
        return admissible.has_room_for(&self.problem, columns)

    def start_is_usable(self, const double[::1] start not None):
        insist(start.shape[0] == self.problem.p)
        return admissible.start_is_usable(&self.problem, address(start))

    def fit(self, settings, const double[::1] start, Index anchor, Control control not None):
        """The fit, the constant-link fit, and None or the fit on every column, as dicts.

        `start` is in original units.
        """
        cdef Index p = self.problem.p
        insist((start is None or start.shape[0] == p) and anchor < p)
        cdef Settings parsed = read_settings(settings)
        cdef double[::1] direction = None if start is None else np.empty(p)
        cdef Arena arena = Arena(NULL, False)
        cdef Estimate fit = new_estimate(&arena, &self.problem)
        cdef Estimate flat = new_estimate(&arena, &self.problem)
        cdef int status = NO_MEMORY
        try:
            if start is not None:
                units.to_standardized(&self.problem, address(start), address(direction))
            if not arena.failed:
                with nogil:
                    status = fit_profile(
                        &self.problem, &parsed, address(direction), &control.runner, &fit, &flat)
            check_absorbed(control.check(status))
            units.orient(fit.coef, p, anchor)
            found = self.describe(&fit), self.describe(&flat)
            return *found, self.describe(&fit) if take_widest(&self.problem, &fit) else None
        finally:
            release(&arena)

    def refit(self, settings, estimate, Control control not None):
        """Least squares on the estimate's active columns, starting from its coefficients."""
        cdef Settings parsed = read_settings(settings)
        cdef Arena arena = Arena(NULL, False)
        cdef Workspace w
        cdef Estimate fit
        cdef int status
        open_workspace(&w, &arena, &self.problem, &parsed, &control.runner)
        try:
            fit = self.read_estimate(&arena, estimate)
            fit.pinned = False
            with nogil:
                status = refit_support(&w, &fit)
            check_absorbed(control.check(status))
            return self.describe(&fit)
        finally:
            close_workspace(&w)
            release(&arena)

    def evaluate(self, settings, estimate):
        """The estimate with its link fitted anew, at its coefficients and grid step."""
        cdef Arena arena = Arena(NULL, False)
        cdef Profile profile = new_profile(&arena, &self.problem, settings.bandwidth, NULL)
        cdef Estimate fit
        try:
            fit = self.read_estimate(&arena, estimate)
            fit.pinned = False
            with nogil:
                evaluate(&profile, &fit)
            check_absorbed(profile.status)
            return self.describe(&fit)
        finally:
            release(&arena)

    def to_original(self, const double[::1] coef not None, double y_scale):
        """(alpha then beta, the length of the standardised alpha in original units)."""
        insist(coef.shape[0] == self.problem.d)
        out = np.empty(self.problem.d)
        cdef double* values = address(out)
        units.to_original(&self.problem, address(coef), y_scale, values, values + self.problem.p)
        return out, units.index_length(&self.problem, address(coef))

    def penalty_path(self, settings, estimate, Control control not None, double lowest=0,
                     double tolerance=1e-6):
        """(lams, scores, shrunken, refitted), linearised at an estimate or else with no index."""
        cdef Settings parsed = read_settings(settings)
        cdef Arena arena = Arena(NULL, False)
        cdef Workspace w
        cdef Estimate fit
        cdef int status
        shape = (MAX_STEPS, self.problem.d)
        out = np.empty(MAX_STEPS), np.empty(MAX_STEPS), np.zeros(shape), np.zeros(shape)
        cdef PathRecord record = PathRecord(
            lowest, tolerance, 0, address(out[0]), address(out[1]), corner(out[2]),
            corner(out[3]))
        open_workspace(&w, &arena, &self.problem, &parsed, &control.runner)
        try:
            fit = (new_estimate(&arena, &self.problem) if estimate is None
                   else self.read_estimate(&arena, estimate))
            check_memory(NO_MEMORY if arena.failed else OK)
            with nogil:
                status = pose(&w, &fit) or walk_path(&w.selector, 1e300, &record)
            check_absorbed(control.check(status))
        finally:
            close_workspace(&w)
            release(&arena)
        return tuple([part[:record.steps].copy() for part in out])
