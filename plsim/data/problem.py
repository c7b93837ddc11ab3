"""The validated, standardised data that every later stage reads."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from plsim._core import bindings
from plsim.data.absorbed import Absorbed
from plsim.data.checks.rows import RowInputs
from plsim.data.columns import Columns, aligned
from plsim.data.curves import Curve
from plsim.data.dependence import Dependence, Structure
from plsim.data.outcome import Outcome
from plsim.data.tables.coding import Coding
from plsim.data.terms import Names
from plsim.support.types import Floats, Ints, Mask


@dataclass(frozen=True)
class Problem:
    """Each column of [Z, X] has weighted mean 0 and variance 1.

    So has a Gaussian y, less any offset. For other families, y is the stand-in that the search
    starts from, and the predictor keeps its units.
    """

    data: Columns
    y: Floats
    p: int
    y_mean: float
    y_scale: float
    outcome: Outcome
    roles: Ints  # int8: bindings.PENALIZED, FORCED or EXCLUDED
    names: Names
    weights: Floats | None  # positive, of mean one
    structure: Structure
    absorbed: Absorbed | None
    inputs: RowInputs  # which the last three were made from
    smooth: tuple[int, ...]  # the columns that get a curve
    aliased: Ints  # columns that are constant, or an exact combination of others
    notes: tuple[str, ...]
    coding: Coding
    rows: Ints | None  # the positions in the user's data of the rows used, unless all are
    response_name: str = "y"
    curves: tuple[Curve, ...] = ()  # whose bends are the last columns
    #: How many rows tell as much of the link and of alpha as one independent row; found by a fit.
    design_effect: float = 1
    #: What follows from the design alone, and so serves every response.
    shared: dict[Any, Any] = field(default_factory=dict, repr=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update({name: _aligned(value) for name, value in state.items()})

    @property
    def n(self) -> int:
        return len(self.y)

    @property
    def d(self) -> int:
        return len(self.roles)

    @property
    def mean(self) -> Floats:
        return self.data.mean

    @property
    def scale(self) -> Floats:
        """Zero for a constant column."""
        return self.data.scale

    @property
    def Z(self) -> Floats:
        return self.data.dense[:, : self.p]

    @property
    def shown(self) -> int:
        """The number of the user's own columns."""
        return len(self.names.columns)

    @property
    def is_declared(self) -> Mask:
        """The columns that the user keeps unpenalised, other than for a curve."""
        declared = self.roles == bindings.FORCED
        declared[self.shown :] = declared[list(self.smooth)] = False
        return declared

    @property
    def free_rows(self) -> int:
        """n, less the degrees of freedom of absorbed effects."""
        return self.n - (0 if self.absorbed is None else self.absorbed.rank)

    @property
    def effective_size(self) -> float:
        return float(bindings.effective_size(self.weights, self.n)) * (self.free_rows / self.n)

    @property
    def row_weights(self) -> Floats:
        """The weights, or ones."""
        return np.ones(self.n) if self.weights is None else self.weights

    @property
    def family(self) -> bindings.FamilyView:
        return self.outcome.family

    @property
    def dependence(self) -> Dependence:
        return self.structure.dependence

    def view(self) -> bindings.ProblemView:
        units = self.dependence.labels
        return bindings.ProblemView(
            self.data.dense,
            self.y,
            self.weights,
            self.scale,
            self.roles,
            self.p,
            None if units is None else units.astype(np.intc),
            None if self.family.is_linear else self.outcome,
            self.absorbed,
            self.data.compact,
            self.design_effect,
        )

    def within(self, rows: Ints, notes: tuple[str, ...]) -> Problem:
        """Record that the data were these rows of the user's, and why."""
        rows = rows if self.rows is None else rows[self.rows]
        return replace(self, rows=rows, notes=notes + self.notes)

    def with_curves(self, knots: tuple[int, ...]) -> Problem:
        """With bends for each smooth column, from that many knots. It must have none yet."""
        curves = tuple(
            Curve.over(j, self.data.column(j), count, self.weights)
            for j, count in zip(self.smooth, knots, strict=True)
        )
        bends = np.hstack([curve.bends(self.data.column(curve.column)) for curve in curves])
        return replace(
            self,
            data=self.data.followed_by(Columns.of(bends, self.weights)),
            roles=np.append(self.roles, np.full(bends.shape[1], bindings.FORCED, np.int8)),
            curves=curves,
        )

    def bends_of(self, column: int) -> Ints:
        """The positions of a column's bends; none unless it is smooth."""
        owners = [curve.column for curve in self.curves for _ in curve.slopes]
        return self.shown + np.flatnonzero(np.equal(owners, column))


def _aligned(value: Any) -> Any:
    if isinstance(value, Outcome | Absorbed):
        return replace(value, **{name: aligned(part) for name, part in vars(value).items()})
    return aligned(value)
