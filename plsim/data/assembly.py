"""The one way in: every interface builds its Problem through `prepare` or its two steps."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from plsim._core import bindings
from plsim.data.absorbed import Absorbed, informative_rows
from plsim.data.checks import design
from plsim.data.checks.aliasing import find_aliased
from plsim.data.checks.extremes import describe_extremes, extremes_of_response, find_extremes
from plsim.data.checks.limits import check_size
from plsim.data.checks.rows import RowInputs, block_gaps, check_row_count
from plsim.data.columns import Columns
from plsim.data.dependence import structure_of
from plsim.data.options import DataOptions, family_named
from plsim.data.outcome import Outcome, read_response
from plsim.data.problem import Problem
from plsim.data.tables.arrays import Block, NamedBlock
from plsim.data.tables.coding import Layout, TableCoding, check_aligned, read, stack
from plsim.support.blas import single_threaded_blas
from plsim.support.messages import listing
from plsim.support.types import Floats, Ints, Table


def prepare(y: Table, Z: Table, X: Table, **about_data: Any) -> Problem:
    """Check the user's data, and make the one standardised copy of it."""
    options = DataOptions(**about_data)
    response = read_response(y, family_named(options.family))
    problem = assemble(response, Z, X, RowInputs.read(options), options)
    return with_extremes_noted(problem)


def with_response(problem: Problem, y: Floats, options: DataOptions) -> Problem:
    """The same design, copied only if rows must go, with another response for the rows used."""
    outcome = Outcome.of(family_named(options.family), np.array(y, float), problem.inputs)
    drops_levels = problem.absorbed is not None and outcome.family.counts_events
    if drops_levels or not np.isfinite(y).all():
        return with_extremes_noted(_assembled_again(problem, y, options), in_columns=False)
    outcome.check_range(problem.rows)
    outcome, y, y_mean, y_scale = outcome.standardized(problem.weights)
    problem = replace(problem, outcome=outcome, y=y, y_mean=y_mean, y_scale=y_scale)
    return with_extremes_noted(problem, in_columns=False)


def _assembled_again(design: Problem, y: Floats, options: DataOptions) -> Problem:
    """The coding stays, so that each term keeps its meaning if a level loses all its rows."""
    (Z, X), columns, p = design.data.original(design.p), design.names.columns, design.p
    forced = [columns[j] for j in np.flatnonzero(design.roles == bindings.FORCED)]
    used = np.arange(design.n) if design.rows is None else design.rows
    problem = assemble(
        Block("y", y[:, None]),
        NamedBlock("Z", Z, columns[:p]),
        NamedBlock("X", X, columns[p:]),
        design.inputs,
        replace(options, unpenalized=forced, smooth=[columns[j] for j in design.smooth]),
        used,
    )
    notes = tuple(dict.fromkeys(design.notes + problem.notes))
    return replace(problem.within(used, ()), names=design.names, coding=design.coding, notes=notes)


def with_extremes_noted(problem: Problem, in_columns: bool = True) -> Problem:
    """The last step, since the notes give rows by their positions in the user's data."""
    in_y = extremes_of_response(problem.y, problem.weights) if problem.family.is_linear else {}
    in_data = find_extremes(problem.data, problem.weights) if in_columns else {}
    if not (in_y or in_data):
        return problem
    used = np.arange(problem.n) if problem.rows is None else problem.rows
    found = [(problem.response_name, used[rows]) for rows in in_y.values()]
    found += [(problem.names.columns[j], used[rows]) for j, rows in in_data.items()]
    return replace(problem, notes=problem.notes + describe_extremes(found))


def assemble(
    response: Block,
    Z: Table,
    X: Table,
    inputs: RowInputs,
    options: DataOptions,
    positions: Ints | None = None,
) -> Problem:
    """The problem of the usable rows. An error names a row by its entry in `positions`."""
    parts, n = read_parts(Z, X), response.shape[0]
    check_aligned([response, *parts, *inputs.blocks()])
    check_row_count(n)
    levels = max((len(term) for part in parts for term in part.factors.values()), default=0)
    stored = parts[-1].shape[1] if _stays_compact(parts, inputs) else 0
    check_size(n, sum(part.shape[1] for part in parts), levels, stored)
    if response.named:
        design.check_response_name(response.names[0], parts)
    problem = _standardize(response, parts, inputs, options, positions)
    if problem is not None:
        return problem
    # Rows are dropped from the input, so that factors are coded as in data that never had them.
    rows, notes = inputs.choose_rows([block_gaps(b) for b in (response, *parts)], options.missing)
    positions = np.arange(n) if positions is None else positions
    if inputs.absorb is not None:
        complete = inputs.take(rows)
        outcome = _outcome(response.floats()[rows, 0], complete, options, positions[rows])
        kept, lost = _informative(complete, outcome)
        rows, notes = rows[kept], notes + lost
        check_row_count(len(rows), notes)
    parts = [part.take(rows) for part in parts]
    problem = _standardize(response.take(rows), parts, inputs.take(rows), options, positions[rows])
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


def _stays_compact(parts: Sequence[Block], inputs: RowInputs) -> bool:
    """Absorbing effects takes every column as dense numbers anyway."""
    last = parts[-1]
    is_large = last.title == "X" and bindings.is_worth_sparing(*last.shape)
    return is_large and inputs.absorb is None and last.is_compact()


def _columns(parts: Sequence[Block], inputs: RowInputs, weights: Floats | None) -> Columns | None:
    if not _stays_compact(parts, inputs):
        return Columns.standardize(stack(parts), weights)
    dense = stack(parts[:-1]) if len(parts) > 1 else np.empty((parts[0].shape[0], 0))
    return Columns.standardize(dense, weights, parts[-1].stored())


def _outcome(y: Floats, inputs: RowInputs, options: DataOptions, rows: Ints | None) -> Outcome:
    outcome = Outcome.of(family_named(options.family), y, inputs)
    outcome.check_range(rows)
    return outcome


def _informative(inputs: RowInputs, outcome: Outcome) -> tuple[Ints, tuple[str, ...]]:
    assert inputs.absorb is not None
    return informative_rows(inputs.absorb, None if outcome.family.is_linear else outcome.response)


def _standardize(
    response: Block,
    parts: Sequence[Block],
    inputs: RowInputs,
    options: DataOptions,
    positions: Ints | None,
) -> Problem | None:
    """The problem, or None if some row cannot be used."""
    y = response.floats()[:, 0]
    if not (inputs.is_complete() and np.isfinite(y).all()):
        return None
    outcome = _outcome(y, inputs, options, positions)
    if inputs.absorb is not None and _informative(inputs, outcome)[1]:
        return None
    names, weights = design.name_columns(parts), inputs.unit_weights()
    if (data := _columns(parts, inputs, weights)) is None:
        return None
    scale = data.scale
    outcome, y, y_mean, y_scale = outcome.standardized(weights)
    p = parts[0].shape[1] if parts[0].title == "Z" else 0
    if p:
        design.check_index_varies(data.dense, p, names)
    roles = np.full(len(scale), bindings.PENALIZED, np.int8)
    smooth = () if options.smooth is None else tuple(names.positions(options.smooth).tolist())
    for j in smooth:
        design.check_can_bend(data, j, p, names)
        roles[j] = bindings.FORCED
    if options.unpenalized is not None:
        roles[names.positions(options.unpenalized)] = bindings.FORCED
    with single_threaded_blas:  # woken BLAS threads would go on spinning through the fit
        aliased = find_aliased(data)
    if len(aliased):
        roles[scale == 0] = bindings.EXCLUDED
        if len(parts) == 2 and not (parts[0].named and parts[1].named):
            design.check_parts_differ(data, p, aliased[scale[aliased] > 0], names)
    structure = structure_of(inputs, data.dense[:, :p])
    problem = Problem(
        data=data,
        y=y,
        p=p,
        y_mean=y_mean,
        y_scale=y_scale,
        outcome=outcome,
        roles=roles,
        names=names,
        weights=weights,
        structure=structure,
        absorbed=None if inputs.absorb is None else Absorbed.of(inputs.absorb),
        inputs=inputs,
        smooth=smooth,
        aliased=aliased,
        notes=sum((part.notes for part in parts), response.notes) + structure.notes,
        coding=TableCoding(tuple(map(Layout.of, parts))),
        rows=None,
        response_name=response.names[0] if response.named else "y",
    )
    return problem if problem.absorbed is None else _without_explained(problem, problem.absorbed)


def _without_explained(problem: Problem, absorbed: Absorbed) -> Problem:
    """Blank the linear columns that add nothing to the effects.

    An index column stays, since it still moves its rows along a link that bends.
    """
    p, varies, columns = problem.p, problem.scale > 0, problem.names.columns
    check_row_count(problem.free_rows, [f"The absorbed effects take {absorbed.rank} of the rows."])
    with single_threaded_blas:
        is_explained, aliased, redundant = absorbed.sort_out(problem.data.dense, p)
    if p and is_explained[:p].all():
        raise ValueError(
            f"the absorbed effects explain the whole index, {listing(columns[:p])}; leave it out"
        )
    explained = np.flatnonzero(is_explained & varies)
    in_index, in_linear = explained[explained < p], explained[explained >= p]
    notes = [
        f"The absorbed effects explain {listing([columns[j] for j in found])}, {fate}."
        for found, fate in [
            (in_linear, "which cannot be estimated beside them"),
            (in_index, "so only the link's bends tell of that part of alpha"),
        ]
        if len(found)
    ]
    blank = np.append(in_linear, redundant)
    data, problem.roles[blank] = problem.data.without(blank), bindings.EXCLUDED
    return replace(
        problem,
        data=data,
        aliased=np.union1d(problem.aliased, aliased[aliased >= p]),
        smooth=tuple(j for j in problem.smooth if data.scale[j] > 0),
        notes=problem.notes + tuple(notes),
    )
