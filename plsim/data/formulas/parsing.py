"""From the text of a formula to the terms of its three parts."""

import ast
import re
from collections.abc import Sequence
from functools import lru_cache
from symtable import SymbolTable, symtable
from typing import NamedTuple

from plsim.data.formulas.aliases import alias_of, label_of, with_aliases, with_labels
from plsim.support import extras
from plsim.support.messages import unknown

SHAPE = 'a formula reads "response ~ linear part | index part"'
DOT = "<every other column>"


class Source(NamedTuple):
    """A factor as it is written."""

    name: str
    kind: str  # formulaic's: "lookup" for a column, "literal" for the 2 in 2:x, or "python"
    code: str  # with aliases for the columns
    columns: tuple[str, ...] = ()
    other_names: tuple[str, ...] = ()  # of the functions and constants that the code reads


Product = tuple[Source, ...]


@lru_cache(maxsize=16)
def parse(formula: str, labels: tuple[str, ...], reserved: tuple[str, ...]) -> list[list[Product]]:
    """The terms of the response, the index and the linear part, without intercepts."""
    if re.search(r"[~|]\s*$", formula):  # formulaic would take the empty part for an intercept
        raise ValueError(f"{SHAPE}; the last part of {formula!r} is empty")
    parts, known = _parts(formula, labels, dot=[DOT]), {*labels, DOT}
    used = [columns_in(terms) for terms in parts]
    if absent := [label for columns in used for label in columns if label not in known]:
        raise unknown("column", absent[0], labels)
    dotted = [DOT in columns for columns in used]
    if sum(dotted) > 1 or dotted[0]:
        raise ValueError(f"'.' may stand in the linear part or in the index, not both: {formula!r}")
    if not any(dotted):
        return parts
    taken = set(reserved).union(*(columns for columns in used if DOT not in columns))
    return _parts(formula, labels, dot=[label for label in labels if label not in taken])


def columns_in(terms: Sequence[Product]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(label for term in terms for f in term for label in f.columns))


def _parts(formula: str, labels: Sequence[str], dot: Sequence[str]) -> list[list[Product]]:
    formulaic = extras.load("formulaic")
    context = {"__formulaic_variables_available__": [*map(alias_of, dot)]}
    try:
        parsed = formulaic.Formula(with_aliases(formula, set(labels)), _context=context)
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        cause = with_labels(str(error).partition("\n")[0], formula)
        raise ValueError(f"{SHAPE}; cannot read {formula!r}: {cause}") from error
    left, right = getattr(parsed, "lhs", None), getattr(parsed, "rhs", None)
    sides = [left, *reversed(right)] if isinstance(right, tuple) else [left, None, right]
    simple = formulaic.SimpleFormula | None
    if len(sides) != 3 or not all(isinstance(side, simple) for side in sides):
        raise ValueError(f"{SHAPE}; got {formula!r}")
    parts = [[term.factors for term in side or () if term.degree] for side in sides]
    if len(parts[0]) != 1:
        raise ValueError(f"{SHAPE}, with one response; got {formula!r}")
    return [
        [tuple(source_of(f.eval_method.value, f.expr, formula) for f in term) for term in part]
        for part in parts
    ]


def unwrap_smooth(
    parts: list[list[Product]], formula: str
) -> tuple[list[list[Product]], tuple[str, ...]]:
    """The parts with x in place of each s(x), and the names of those terms."""
    linear, marked = [], []
    for place, term in ((k, term) for k, terms in enumerate(parts) for term in terms):
        if any("s" in source.other_names for source in term):
            call = ast.parse(term[0].code, mode="eval").body
            match call:
                case ast.Call(ast.Name("s"), [inner], []) if place == 2 and len(term) == 1:
                    kind = "lookup" if isinstance(inner, ast.Name) else "python"
                    if kind == "lookup" and not term[0].columns:
                        raise ValueError(f"unknown column {ast.unparse(inner)!r} in {formula!r}")
                    term = (source_of(kind, ast.unparse(inner), formula),)
                    marked.append(term[0].name)
                case _:
                    raise ValueError(
                        f"s() takes one variable, as a term by itself before '|'; got {formula!r}"
                    )
        if place == 2:
            linear.append(term)
    return [*parts[:2], list(dict.fromkeys(linear))], tuple(marked)


def source_of(kind: str, code: str, formula: str) -> Source:
    if kind == "lookup":
        label = with_labels(code)
        return Source(label, kind, code, (label,))
    labels = {name: label_of(name) for name in _global_names(symtable(code, "<formula>", "eval"))}
    columns = tuple(label for label in labels.values() if label is not None)
    other_names = tuple(name for name, label in labels.items() if label is None)
    return Source(with_labels(code, formula), kind, code, columns, other_names)


def _global_names(scope: SymbolTable) -> list[str]:
    """Not those that a lambda or a comprehension binds."""
    own = [symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global()]
    return own + [name for inner in scope.get_children() for name in _global_names(inner)]
