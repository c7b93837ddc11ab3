"""The one way in: every interface builds its Problem through `prepare` or its two steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from plsim._core import bindings
from plsim.data.checks import design
from plsim.data.checks.aliasing import find_aliased
from plsim.data.checks.extremes import describe_extremes, find_extremes
from plsim.data.checks.limits import check_size
from plsim.data.checks.rows import Sampling, block_gaps, check_row_count, find_gaps
from plsim.data.dependence import Clustered, Dependence, Independent
from plsim.data.tables.arrays import Block, NamedBlock
from plsim.data.tables.coding import (
    Coding,
    Layout,
    TableCoding,
    check_aligned,
    read,
    read_column,
    stack,
)
from plsim.data.terms import Names
from plsim.support.blas import single_threaded_blas
from plsim.support.messages import check_choice
from plsim.support.types import Floats, Ints, Table, Terms

MISSING = ("raise", "drop")


@dataclass(frozen=True)
class Problem:
    """Validated data, with y and each column of [Z, X] at weighted mean 0 and variance 1."""

    data: Floats
    y: Floats
    p: int
    mean: Floats
    scale: Floats  # zero for a constant column
    y_mean: float
    y_scale: float
    roles: Ints  # int8: bindings.PENALIZED, FORCED or EXCLUDED
    names: Names
    weights: Floats | None  # positive, of mean one
    clusters: Ints | None  # codes from zero, without gaps
    aliased: Ints  # columns that are constant, or an exact combination of others
    notes: tuple[str, ...]
    coding: Coding
    rows: Ints | None  # the positions in the user's data of the rows used, unless all are

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Dask unpickles arrays into unaligned buffers, which the core must not read.
        for name, value in state.items():
            is_array = isinstance(value, np.ndarray)
            self.__dict__[name] = np.require(value, requirements=["C", "A"]) if is_array else value

    @property
    def n(self) -> int:
        return int(self.data.shape[0])

    @property
    def d(self) -> int:
        return int(self.data.shape[1])

    @property
    def effective_size(self) -> float:
        return float(bindings.effective_size(self.weights, self.n))

    @property
    def dependence(self) -> Dependence:
        return Independent(self.n) if self.clusters is None else Clustered(self.clusters)

    def view(self) -> bindings.ProblemView:
        clusters = None if self.clusters is None else self.clusters.astype(np.intc)
        return bindings.ProblemView(
            self.data, self.y, self.weights, self.scale, self.roles, self.p, clusters
        )

    def new_rows(self, Z: Table, X: Table) -> Floats:
        """New data as one checked float matrix [Z, X], coded like the fitted data, in its units."""
        matrix = self.coding.matrix(Z, X)
        if not np.isfinite(matrix).all():
            gaps = find_gaps(matrix, self.names.columns)
            raise ValueError(f"the new data have {gaps.describe()}")
        return matrix

    def with_response(self, y: Floats, missing: str = MISSING[0]) -> "Problem":
        """The same design, not copied, with another response for the rows that were used."""
        response = np.array(y, float).reshape(self.n, 1)
        moments = bindings.standardize(response, self.weights)
        if moments is None:
            problem = self._without_gaps(response, missing)
        else:
            y_mean, y_scale = _response_moments(moments)
            problem = replace(self, y=response[:, 0], y_mean=y_mean, y_scale=y_scale)
        return with_extremes_noted(problem, "y", in_columns=False)

    def _without_gaps(self, y: Floats, missing: str) -> "Problem":
        """The coding stays, so that each term keeps its meaning if a level loses all its rows."""
        rows, notes = Sampling(None, None).choose_rows([find_gaps(y, ["y"])], missing)
        values, columns, p = self.data[rows], self.names.columns, self.p
        values *= self.scale
        values += self.mean
        weights, clusters = (None if v is None else v[rows] for v in (self.weights, self.clusters))
        problem = assemble(
            y[rows],
            NamedBlock("Z", values[:, :p], columns[:p]),
            NamedBlock("X", values[:, p:], columns[p:]),
            Sampling.read(weights, clusters),
            [columns[j] for j in np.flatnonzero(self.roles == bindings.FORCED)],
            missing,
        )
        earlier = np.arange(self.n) if self.rows is None else self.rows
        problem = problem.within(earlier[rows], self.notes + notes)
        return replace(problem, names=self.names, coding=self.coding)

    def within(self, rows: Ints, notes: tuple[str, ...]) -> "Problem":
        """Record that the data were these rows of the user's, and why."""
        rows = rows if self.rows is None else rows[self.rows]
        return replace(self, rows=rows, notes=notes + self.notes)


def prepare(
    y: Table,
    Z: Table,
    X: Table,
    *,
    unpenalized: Terms | None = None,
    missing: str = MISSING[0],
    weights: Table = None,
    cluster: Table = None,
) -> Problem:
    """Check the user's data, and make the one standardised copy of it."""
    check_choice("missing", missing, MISSING)
    response = read_column(y, "y")
    problem = assemble(response, Z, X, Sampling.read(weights, cluster), unpenalized, missing)
    return with_extremes_noted(problem, response.names[0] if response.named else "y")


def with_extremes_noted(problem: Problem, response: str, in_columns: bool = True) -> Problem:
    """The last step, since the notes give rows by their positions in the user's data."""
    in_y = find_extremes(problem.y[:, None], problem.weights)
    in_data = find_extremes(problem.data, problem.weights) if in_columns else {}
    if not (in_y or in_data):
        return problem
    used = np.arange(problem.n) if problem.rows is None else problem.rows
    found = [(response, used[rows]) for rows in in_y.values()]
    found += [(problem.names.columns[j], used[rows]) for j, rows in in_data.items()]
    return replace(problem, notes=problem.notes + describe_extremes(found))


def assemble(
    y: Table, Z: Table, X: Table, sampling: Sampling, unpenalized: Terms | None, missing: str
) -> Problem:
    """The problem of the complete rows."""
    response, parts = read_column(y, "y"), read_parts(Z, X)
    check_aligned([response, *parts, *sampling.blocks()])
    check_row_count(response.shape[0])
    check_size(response.shape[0], sum(part.shape[1] for part in parts))
    if response.named:
        design.check_response_name(response.names[0], parts)
    problem = _standardize(response, parts, sampling, unpenalized)
    if problem is not None:
        return problem
    # Rows are dropped from the input, so that factors are coded as in data that never had them.
    rows, notes = sampling.choose_rows([block_gaps(b) for b in (response, *parts)], missing)
    parts = [part.take(rows) for part in parts]
    problem = _standardize(response.take(rows), parts, sampling.take(rows), unpenalized)
    if problem is None:
        raise ValueError("the range of y or of a column overflows floating point; rescale it")
    return problem.within(rows, notes)


def read_parts(Z: Table, X: Table) -> list[Block]:
    """The parts that have columns."""
    blocks = [read(table, title) for table, title in ((Z, "Z"), (X, "X")) if table is not None]
    parts = [block for block in blocks if block.shape[1] and block.shape != (0, 1)]
    if not parts:
        raise ValueError("there are no columns or no rows to fit; pass Z, X or both")
    return parts


def _standardize(
    response: Block, parts: Sequence[Block], sampling: Sampling, unpenalized: Terms | None
) -> Problem | None:
    """The problem, or None if some row cannot be used."""
    if not sampling.is_complete():
        return None
    names, weights = design.name_columns(parts), sampling.unit_weights()
    y = response.floats()
    if (y_moments := bindings.standardize(y, weights)) is None:
        return None
    data = stack(parts)
    if (moments := bindings.standardize(data, weights)) is None:
        return None
    mean, scale = moments
    y_mean, y_scale = _response_moments(y_moments)
    p = parts[0].shape[1] if parts[0].title == "Z" else 0
    if p:
        design.check_index_varies(data, p, names)
    roles = np.full(len(mean), bindings.PENALIZED, np.int8)
    if unpenalized is not None:
        roles[names.positions(unpenalized)] = bindings.FORCED
    with single_threaded_blas:  # woken BLAS threads would go on spinning through the fit
        aliased = find_aliased(data, scale)
    if len(aliased):
        roles[scale == 0] = bindings.EXCLUDED
        if len(parts) == 2 and not (parts[0].named and parts[1].named):
            design.check_parts_differ(data, p, aliased[scale[aliased] > 0], names)
    return Problem(
        data=data,
        y=y[:, 0],
        p=p,
        mean=mean,
        scale=scale,
        y_mean=y_mean,
        y_scale=y_scale,
        roles=roles,
        names=names,
        weights=weights,
        clusters=sampling.cluster_codes(),
        aliased=aliased,
        notes=sum((part.notes for part in parts), response.notes),
        coding=TableCoding(tuple(map(Layout.of, parts))),
        rows=None,
    )


def _response_moments(moments: tuple[Floats, Floats]) -> tuple[float, float]:
    mean, scale = float(moments[0][0]), float(moments[1][0])
    if scale == 0:
        raise ValueError(f"y is constant, at {mean:g}, so there is nothing to explain")
    return mean, scale
