"""From a formula and a data frame to a Problem."""

import builtins
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from plsim.data.checks.design import check_response_name
from plsim.data.checks.limits import check_size
from plsim.data.checks.rows import Gaps, Sampling, frame_gaps
from plsim.data.formulas.parsing import SHAPE, Source, parse
from plsim.data.formulas.recipes import Evaluated, Recipe
from plsim.data.problem import MISSING, Problem, assemble, with_extremes_noted
from plsim.data.tables.coding import Extent, as_rows, check_aligned, select, stack
from plsim.data.tables.frames import Frame, PandasFrame, as_frame, pandas_turn
from plsim.support import extras
from plsim.support.messages import ExtrapolationWarning, check_choice, listing, unknown, warn
from plsim.support.types import Floats, Table, Terms


class FormulaCoding(NamedTuple):
    recipes: tuple[Recipe, ...]

    @pandas_turn()
    def matrix(self, Z: Table, X: Table) -> Floats:
        if (Z is None) == (X is None):
            raise ValueError("the model was fitted with a formula; pass one data frame of new rows")
        used = tuple(dict.fromkeys(name for recipe in self.recipes for name in recipe.columns))
        frame, parts, beyond = _read_data(as_rows(X if Z is None else Z, used)), [], []
        if any(recipe.factors for recipe in self.recipes):  # a transform could hide a gap
            _refuse([frame_gaps(select(frame, used, "the new data"))])
        for recipe in self.recipes:
            values = {source: factor.replay(frame) for source, factor in recipe.factors.items()}
            _refuse(_losses(values))
            beyond += [source.name for source, found in values.items() if found.extrapolated]
            parts.append(recipe.replay(frame, values))
        if beyond:
            warn(
                f"some points lie beyond the fitted range of {listing(beyond)}; "
                "a spline is continued there as a straight line",
                ExtrapolationWarning,
            )
        return stack(parts)


@pandas_turn()
def prepare_formula(
    formula: str,
    data: Table,
    context: Mapping[str, Any],
    *,
    unpenalized: Terms | None = None,
    missing: str = MISSING[0],
    weights: Table = None,
    cluster: Table = None,
) -> Problem:
    check_choice("missing", missing, MISSING)
    frame = _read_data(data)
    sampling = Sampling.read(_column(frame, weights), _column(frame, cluster))
    whole = Extent("data", (len(frame), len(frame.labels)), frame.row_labels)
    check_aligned([whole, *sampling.blocks()])
    if not isinstance(formula, str):
        raise ValueError(f"{SHAPE}, as text; got {type(formula).__name__}")
    reserved = tuple(name for name in (weights, cluster) if isinstance(name, str))
    parts = zip("yZX", parse(formula, frame.labels, reserved), strict=True)
    recipes = [Recipe(title, terms, context) for title, terms in parts if terms]
    for source in (source for recipe in recipes for source in recipe.factors):
        _check_names(source, context, frame.labels)
    used = dict.fromkeys(name for recipe in recipes for name in recipe.columns)
    frame = select(frame, tuple(used), "the data")
    check_size(len(frame), len(used))

    # The rows are settled first: centres, knots and levels must come from those that are fitted.
    rows, notes = sampling.choose_rows([frame_gaps(frame)], missing)
    if notes:
        frame, sampling = frame.take(rows), sampling.take(rows)
    values = {r: {s: factor.learn(frame) for s, factor in r.factors.items()} for r in recipes}
    if losses := [gaps for found in values.values() for gaps in _losses(found)]:
        kept, lost = sampling.choose_rows(losses, missing)
        frame, sampling = frame.take(kept), sampling.take(kept)
        rows, notes = rows[kept], notes + lost
        for recipe in recipes:
            recipe.narrow(frame, values[recipe], kept)

    blocks = {recipe.title: recipe.learn(frame, values[recipe]) for recipe in recipes}
    response, outcome = blocks.pop("y"), recipes.pop(0)
    if len(outcome.columns) == 1:
        check_response_name(outcome.columns[0], list(blocks.values()))
    problem = assemble(response, blocks.get("Z"), blocks.get("X"), sampling, unpenalized, missing)
    coded = tuple(recipe for recipe in recipes if blocks[recipe.title].shape[1])
    problem = replace(problem, coding=FormulaCoding(coded))
    return with_extremes_noted(problem.within(rows, notes) if notes else problem, response.names[0])


def _check_names(source: Source, context: Mapping[str, Any], labels: Sequence[str]) -> None:
    transforms = extras.load("formulaic.transforms").TRANSFORMS
    for name in source.other_names:
        if not (name in context or name in transforms or hasattr(builtins, name)):
            if f"{name}(" in source.code:
                raise ValueError(f"unknown function {name!r}; pass it in context=")
            raise unknown("column", name, labels)


def _losses(values: Evaluated) -> list[Gaps]:
    return [Gaps(found.lost, [source.name]) for source, found in values.items() if found.lost.any()]


def _refuse(found: list[Gaps]) -> None:
    if columns := [name for gaps in found for name in gaps.columns]:
        rows = np.any([gaps.rows for gaps in found], axis=0)
        raise ValueError(f"the new data have {Gaps(rows, columns).describe()}")


def _read_data(data: Table) -> Frame:
    if isinstance(data, Mapping):
        is_row = not any(np.ndim(value) for value in data.values())
        return PandasFrame(extras.load("pandas").DataFrame([data] if is_row else data))
    if (frame := as_frame(data)) is None:
        raise ValueError(f"a formula needs a data frame; got {type(data).__name__}")
    return frame


def _column(frame: Frame, given: Table) -> Table:
    if not isinstance(given, str):
        return given
    if given not in frame.labels:
        raise unknown("column", given, frame.labels)
    return select(frame, (given,), "the data").table
