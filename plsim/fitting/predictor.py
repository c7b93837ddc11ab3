"""A fit as it predicts: without the rows that it was fitted to."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plsim._core import bindings
from plsim.data.checks.rows import gaps_in_runs
from plsim.data.curves import Curve, with_bends
from plsim.data.tables.coding import Coding, Runs, read_column
from plsim.data.tables.labels import label_text, read_labels
from plsim.fitting.solution import Solution
from plsim.support.messages import ExtrapolationWarning, compose, keyword, warn
from plsim.support.types import Floats, Ints, Table


class FixedEffects(NamedTuple):
    """One absorbed set. Its effects average zero over the fitted rows."""

    labels: list[str]
    effects: Floats
    sizes: Floats  # the summed weights of each level's rows


class Known(NamedTuple):
    """The offset and the fixed effects of new rows."""

    total: Floats
    imprecision: Floats  # the fitted effects' variance, in units of the dispersion
    spread: Floats  # the variance of the effects that were not fitted


@dataclass(frozen=True)
class Predictor:
    """g(E y) = y_mean + y_scale (link(index) + the linear part + effects) + offset.

    The index and the linear part are `coef` times the standardised columns.
    """

    family: bindings.FamilyView
    names: tuple[str, ...]
    p: int
    coding: Coding
    curves: tuple[Curve, ...]
    mean: Floats  # these three cover the curves' bends too
    scale: Floats
    coef: Floats
    original: Floats  # alpha and beta in the user's units
    y_mean: float
    y_scale: float
    edges: Floats  # the link's table; see smooth/table.pxd
    levels: Floats
    span: Floats  # the fitted range of the index, rounded outwards
    has_offset: bool
    absorbed: tuple[FixedEffects, ...]

    @classmethod
    def of(cls, solution: Solution) -> Predictor:
        problem, points, sets = solution.problem, solution.points, []
        (edges, levels), absorbed = points.table, problem.absorbed
        for k in () if absorbed is None else absorbed.places.argsort():
            assert absorbed is not None
            codes = absorbed.codes[:, k]
            centre = np.average(points.effects[codes], weights=problem.weights)
            own, levels = points.effects[codes.min() : codes.max() + 1], levels + centre
            labels = list(map(str, absorbed.labels[k].tolist()))
            sizes = np.bincount(codes - codes.min(), points.weights).astype(float)
            sets.append(FixedEffects(labels, own - centre, sizes))
        unit = 2.0 ** (np.frexp(edges[2] - edges[1])[1] - 14)
        span = unit * np.array([points.at.min() // unit - 1, points.at.max() // unit + 2])
        return cls(
            problem.family,
            problem.names.columns,
            problem.p,
            problem.coding,
            problem.curves,
            problem.mean,
            problem.scale,
            solution.estimate.coef,
            solution.coef[: problem.shown],
            problem.y_mean,
            problem.y_scale,
            edges,
            levels,
            span,
            problem.outcome.offset is not None,
            tuple(sets),
        )

    def read(self, Z: Table, X: Table) -> Runs:
        """New data as checked rows [Z, X, bends], in the user's units."""

        def complete(matrix: Floats) -> Floats:
            if (width := matrix.shape[1]) != len(self.names):
                raise ValueError(f"the new data give {width} of {len(self.names)} columns")
            if not np.isfinite(matrix).all():
                gaps = gaps_in_runs(self.coding.runs_of_rows(Z, X).matrices, self.names)
                raise ValueError(f"the new data have {gaps.describe()}")
            return with_bends(matrix, self.curves, self.mean, self.scale)

        runs = self.coding.runs_of_rows(Z, X)
        return Runs(runs.length, map(complete, runs.matrices))

    def standardize(self, rows: Floats, columns: Ints) -> Floats:
        return (rows[:, columns] - self.mean[columns]) / self.scale[columns]

    def index(self, rows: Floats) -> Floats:
        """Standardised."""
        columns = np.flatnonzero(self.coef[: self.p])
        return self.standardize(rows, columns) @ self.coef[columns]

    def checked(self, index: Floats) -> Floats:
        """The same, with a warning if it lies beyond the fitted range."""
        if self.p and (count := np.count_nonzero((index < self.span[0]) | (index > self.span[1]))):
            warn(
                f"{count} of {len(index)} points lie beyond the range of the fitted index; "
                "the link is continued there as a straight line",
                ExtrapolationWarning,
            )
        return index

    def link(self, index: Floats) -> Floats:
        return bindings.look_up(self.edges, self.levels, np.ascontiguousarray(index))

    def without_offset(self, Z: Table, X: Table) -> Floats:
        """The predictor, at the average of any fixed effects."""
        columns = self.p + np.flatnonzero(self.coef[self.p :])
        index, linear = np.hstack(
            [
                [self.index(rows), self.standardize(rows, columns) @ self.coef[columns]]
                for rows in self.read(Z, X).matrices
            ]
        )
        return self.y_mean + self.y_scale * (self.link(self.checked(index)) + linear)

    def known_terms(self, Z: Table, X: Table, count: int, offset: Table, absorb: Table) -> Known:
        """Without `absorb`, rows get the average effect."""
        offset = self.coding.named("offset", Z, X) if offset is None else offset
        if offset is None and self.has_offset:
            remedy = "; 0 gives the rate for one unit of exposure"
            raise ValueError(
                compose("the fit has an offset, so new rows need ", keyword("offset"), remedy)
            )
        total = np.zeros(count) if offset is None else numbers_for(offset, "offset", count)
        absorb = self.coding.named("absorb", Z, X) if absorb is None else absorb
        known = Known(total, np.zeros(count), np.zeros(count))
        if absorb is not None:
            self._add_effects(absorb, known)
        return known

    @property
    def effects_variance(self) -> float:
        return sum(float(own.effects.var()) for own in self.absorbed)

    def _add_effects(self, absorb: Table, known: Known) -> None:
        given, shape = read_labels(absorb, "absorb", np.inf), (len(known.total), len(self.absorbed))
        if given.shape != shape:
            raise ValueError(f"absorb must have shape {shape}, as in the fit; got {given.shape}")
        for j, (labels, effects, sizes) in enumerate(self.absorbed):
            exact = {label: place for place, label in enumerate(labels)}
            places = {label_text(label): place for label, place in exact.items()} | exact
            texts = map(str, given.distinct[j].tolist())
            found = [places.get(text, places.get(label_text(text), -1)) for text in texts]
            own = np.array([*found, -1])[np.nan_to_num(given.values[:, j], nan=-1).astype(int)]
            is_fitted = own >= 0
            known.total[is_fitted] += self.y_scale * effects[own[is_fitted]]
            known.imprecision[is_fitted] += 1 / sizes[own[is_fitted]]
            known.spread[~is_fitted] += effects.var()
            if unseen := np.count_nonzero(~is_fitted):
                warn(
                    f"{unseen} of {len(own)} rows have an absorbed level that was not fitted; "
                    "they get the average effect",
                    ExtrapolationWarning,
                )


def numbers_for(given: Table, title: str, count: int) -> Floats:
    """One finite number for each new row; a single number serves for all."""
    values = read_column(np.full(count, given) if np.ndim(given) == 0 else given, title).floats()
    if len(values) != count or not np.isfinite(values).all():
        raise ValueError(f"{title} must hold a finite number for each of the {count} rows")
    return values[:, 0]
