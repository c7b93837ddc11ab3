"""From a formula and a data frame to a Problem."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from plsim.data.checks.design import check_response_name
from plsim.data.checks.limits import check_size
from plsim.data.checks.rows import Sampling, frame_gaps
from plsim.data.formulas.recipes import Recipe, columns_of
from plsim.data.problem import MISSING, Problem, prepare
from plsim.data.tables.coding import Coding, Extent, check_aligned, select
from plsim.data.tables.frames import Frame, PandasFrame, as_frame
from plsim.support import extras
from plsim.support.messages import check_choice, unknown
from plsim.support.types import Floats, Table, Terms

SHAPE = 'a formula reads "response ~ linear part | index part"'
DOT = "<every other column>"


class FormulaCoding(NamedTuple):
    recipes: tuple[Recipe, ...]
    tables: Coding

    def matrix(self, Z: Table, X: Table) -> Floats:
        if (Z is None) == (X is None):
            raise ValueError("the model was fitted with a formula; pass one data frame of new rows")
        used = dict.fromkeys(name for recipe in self.recipes for name in recipe.columns)
        frame = select(_read_data(X if Z is None else Z), tuple(used), "the new data")
        if (gaps := frame_gaps(frame)).columns:
            raise ValueError(f"the new data have {gaps.describe()}")
        first, second, *_ = *(recipe.replay(frame) for recipe in self.recipes), None
        return self.tables.matrix(first, second)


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
    reserved = [name for name in (weights, cluster) if isinstance(name, str)]
    parts = zip("yZX", _parse(formula, frame.labels, reserved), strict=True)
    recipes = {
        title: Recipe(title, terms, frame.labels, context) for title, terms in parts if terms
    }
    used = dict.fromkeys(name for recipe in recipes.values() for name in recipe.columns)
    frame = select(frame, tuple(used), "the data")
    check_size(len(frame), len(used))
    # Incomplete rows go first: centring, knots and levels must come from the rows that are fitted.
    rows, notes = sampling.choose_rows([frame_gaps(frame)], missing)
    if notes:
        frame, sampling = frame.take(rows), sampling.take(rows)
    blocks = {title: recipe.learn(frame) for title, recipe in recipes.items()}
    response, outcome = blocks.pop("y"), recipes.pop("y")
    if len(outcome.columns) == 1:
        check_response_name(outcome.columns[0], list(blocks.values()))
    problem = prepare(
        response,
        blocks.get("Z"),
        blocks.get("X"),
        unpenalized=unpenalized,
        missing=missing,
        weights=sampling.weights,
        cluster=sampling.cluster,
    )
    kept = tuple(recipe for title, recipe in recipes.items() if blocks[title].shape[1])
    problem = replace(problem, coding=FormulaCoding(kept, problem.coding))
    return problem.within(rows, notes) if notes else problem


def _read_data(data: Table) -> Frame:
    if isinstance(data, Mapping):
        return PandasFrame(extras.load("pandas").DataFrame(data))
    if (frame := as_frame(data)) is None:
        raise ValueError(f"a formula needs a data frame; got {type(data).__name__}")
    return frame


def _column(frame: Frame, given: Table) -> Table:
    if not isinstance(given, str):
        return given
    if given not in frame.labels:
        raise unknown("column", given, frame.labels)
    return select(frame, (given,), "the data").table


def _parse(formula: str, labels: Sequence[str], reserved: Collection[str]) -> list[list[Any]]:
    """The terms of the response, the index and the linear part, without intercepts."""
    if not isinstance(formula, str):
        raise ValueError(f"{SHAPE}, as text; got {type(formula).__name__}")
    parts = _terms(formula, (DOT,))
    dotted = [DOT in _used(terms, [DOT]) for terms in parts]
    if sum(dotted) > 1 or dotted[0]:
        raise ValueError(f"'.' may stand in the linear part or in the index, not both: {formula!r}")
    if not any(dotted):
        return parts
    others = [term for terms, dot in zip(parts, dotted, strict=True) if not dot for term in terms]
    taken = _used(others, labels).union(reserved)
    return _terms(formula, tuple(label for label in labels if label not in taken))


def _used(terms: Sequence[Any], labels: Collection[str]) -> set[str]:
    factors = (factor for term in terms for factor in term.factors)
    return {name for factor in factors for name in columns_of(factor, labels)}


@lru_cache(maxsize=16)
def _terms(formula: str, dot: tuple[str, ...]) -> list[list[Any]]:
    formulaic = extras.load("formulaic")
    try:
        # An implicit intercept would swallow a column named 1.
        parser = formulaic.parser.DefaultFormulaParser(include_intercept=False)
        context = {"__formulaic_variables_available__": dot, "__formulaic_variables_used_lhs__": ()}
        parsed = formulaic.Formula(formula, _parser=parser, _context=context)
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        raise ValueError(f"{SHAPE}; cannot read {formula!r}: {error}") from error
    left, right = getattr(parsed, "lhs", None), getattr(parsed, "rhs", None)
    sides = [left, *reversed(right)] if isinstance(right, tuple) else [left, None, right]
    simple = formulaic.SimpleFormula | None
    if len(sides) != 3 or not all(isinstance(side, simple) for side in sides):
        raise ValueError(f"{SHAPE}; got {formula!r}")
    parts = [[term for term in side or () if term.degree] for side in sides]
    if len(parts[0]) != 1:
        raise ValueError(f"{SHAPE}, with one response; got {formula!r}")
    return parts
