"""The validated, standardised data that every later stage reads."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from plsim._core import bindings
from plsim.data.absorbed import Absorbed
from plsim.data.checks.rows import RowInputs
from plsim.data.curves import Curve
from plsim.data.dependence import Dependence, Structure
from plsim.data.outcome import Outcome
from plsim.data.tables.coding import Coding
from plsim.data.terms import Names
from plsim.support.types import Floats, Ints


@dataclass(frozen=True)
class Problem:
    """Each column of [Z, X] has weighted mean 0 and variance 1.

    So has a Gaussian y, less any offset. For other families, y is the stand-in that the search
    starts from, and the predictor keeps its units.
    """

    data: Floats
    y: Floats
    p: int
    mean: Floats
    scale: Floats  # zero for a constant column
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

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Dask unpickles arrays into unaligned buffers, which the core must not read.
        self.__dict__.update({name: _aligned(value) for name, value in state.items()})

    @property
    def n(self) -> int:
        return int(self.data.shape[0])

    @property
    def d(self) -> int:
        return int(self.data.shape[1])

    @property
    def shown(self) -> int:
        """The number of the user's own columns."""
        return len(self.names.columns)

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
            self.data,
            self.y,
            self.weights,
            self.scale,
            self.roles,
            self.p,
            None if units is None else units.astype(np.intc),
            None if self.family.is_linear else self.outcome,
            self.absorbed,
        )

    def within(self, rows: Ints, notes: tuple[str, ...]) -> "Problem":
        """Record that the data were these rows of the user's, and why."""
        rows = rows if self.rows is None else rows[self.rows]
        return replace(self, rows=rows, notes=notes + self.notes)

    def with_curves(self, knots: tuple[int, ...]) -> "Problem":
        """With bends for each smooth column, from that many knots. It must have none yet."""
        curves = tuple(
            Curve.over(j, self.data[:, j], count, self.weights)
            for j, count in zip(self.smooth, knots, strict=True)
        )
        bends = np.hstack([curve.bends(self.data[:, curve.column]) for curve in curves])
        mean, scale = bindings.standardize(bends, self.weights)
        return replace(
            self,
            data=np.hstack([self.data, bends]),
            mean=np.append(self.mean, mean),
            scale=np.append(self.scale, scale),
            roles=np.append(self.roles, np.full(len(mean), bindings.FORCED, np.int8)),
            curves=curves,
        )

    def bends_of(self, column: int) -> Ints:
        """The positions of a column's bends; none unless it is smooth."""
        owners = [curve.column for curve in self.curves for _ in curve.slopes]
        return self.shown + np.flatnonzero(np.equal(owners, column))


def _aligned(value: Any) -> Any:
    if isinstance(value, Outcome | Absorbed):
        return replace(value, **{name: _aligned(field) for name, field in vars(value).items()})
    return np.require(value, requirements=["C", "A"]) if isinstance(value, np.ndarray) else value
