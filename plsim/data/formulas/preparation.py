"""From a formula and a data frame to a Problem."""

import builtins
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from plsim.data.assembly import assemble, with_extremes_noted
from plsim.data.checks.design import check_response_name
from plsim.data.checks.limits import check_size
from plsim.data.checks.rows import RowInputs, frame_gaps
from plsim.data.formulas.coding import FormulaCoding, losses_of, read_data
from plsim.data.formulas.parsing import SHAPE, Source, parse, unwrap_smooth
from plsim.data.formulas.recipes import Recipe
from plsim.data.options import ROW_KEYWORDS, DataOptions, family_named
from plsim.data.outcome import read_response
from plsim.data.problem import Problem
from plsim.data.tables.coding import Extent, check_aligned, read_column, select
from plsim.data.tables.frames import Frame, pandas_turn
from plsim.support import extras
from plsim.support.messages import unknown
from plsim.support.types import Table


@pandas_turn()
def prepare_formula(
    formula: str,
    data: Table,
    context: Mapping[str, Any],
    options: DataOptions,
) -> Problem:
    frame = read_data(data)
    named = {key: found for key in ROW_KEYWORDS if (found := _names(getattr(options, key), frame))}
    columns = {key: select(frame, labels, "the data").table for key, labels in named.items()}
    sampling, missing = RowInputs.read(replace(options, **columns)), options.missing
    whole = Extent("data", (len(frame), len(frame.labels)), frame.row_labels)
    check_aligned([whole, *sampling.blocks()])
    if not isinstance(formula, str):
        raise ValueError(f"{SHAPE}, as text; got {type(formula).__name__}")
    reserved = tuple(name for labels in named.values() for name in labels)
    terms = parse(formula, frame.labels, reserved)
    terms, marked = (terms, ()) if "s" in context else unwrap_smooth(terms, formula)
    parts, lone_response = zip("yZX", terms, strict=True), terms[0][0][0].kind == "lookup"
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
    if losses := [gaps for found in values.values() for gaps in losses_of(found)]:
        kept, lost = sampling.choose_rows(losses, missing)
        frame, sampling = frame.take(kept), sampling.take(kept)
        rows, notes = rows[kept], notes + lost
        for recipe in recipes:
            recipe.narrow(frame, values[recipe], kept)

    outcome, family = recipes.pop(0), family_named(options.family)
    if family.has_trials and lone_response and len(outcome.columns) == 1:
        response = read_response(select(frame, outcome.columns, "the data").table, family)
    else:
        response = read_column(outcome.learn(frame, values[outcome]), "y")
    blocks = {recipe.title: recipe.learn(frame, values[recipe]) for recipe in recipes}
    if len(outcome.columns) == 1:
        check_response_name(outcome.columns[0], list(blocks.values()))
    problem = assemble(
        response, blocks.get("Z"), blocks.get("X"), sampling, _with_smooth(options, marked), rows
    )
    coded = tuple(recipe for recipe in recipes if blocks[recipe.title].shape[1])
    read = tuple(dict.fromkeys(name for r in coded for s in r.factors for name in s.columns))
    fitted = np.arange(problem.n) if problem.rows is None else problem.rows
    kept_inputs = select(frame, read, "the data").take(fitted) if read else None
    problem = replace(problem, coding=FormulaCoding(coded, named, kept_inputs))
    return with_extremes_noted(problem.within(rows, notes) if notes else problem)


def _check_names(source: Source, context: Mapping[str, Any], labels: Sequence[str]) -> None:
    transforms = extras.load("formulaic.transforms").TRANSFORMS
    for name in source.other_names:
        if not (name in context or name in transforms or hasattr(builtins, name)):
            if f"{name}(" in source.code:
                raise ValueError(f"unknown function {name!r}; pass it in context=")
            raise unknown("column", name, labels)


def _names(given: Table, frame: Frame) -> tuple[str, ...]:
    """The columns that a keyword names. A list with one text for each row holds labels instead."""
    if not isinstance(given, str | list | tuple):
        return ()
    listed = (given,) if isinstance(given, str) else tuple(given)
    if len(listed) >= max(len(frame), 2) or not all(isinstance(name, str) for name in listed):
        return ()
    for name in listed:
        if name not in frame.labels:
            raise unknown("column", name, frame.labels)
    return listed


def _with_smooth(options: DataOptions, marked: tuple[str, ...]) -> DataOptions:
    given: Any = () if options.smooth is None else options.smooth
    listed = [given] if isinstance(given, str) or not np.iterable(given) else list(given)
    return replace(options, smooth=[*listed, *marked])
