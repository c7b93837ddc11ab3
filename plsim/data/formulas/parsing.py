"""From the text of a formula to the terms of its three parts."""

import builtins
import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

from plsim.data.formulas.aliases import Aliases
from plsim.data.formulas.expressions import free_names
from plsim.data.formulas.factors import Column, Expression, Factor, Multiplier
from plsim.support import extras
from plsim.support.messages import unknown

SHAPE = 'a formula reads "response ~ linear part | index part"'
DOT = "<every other column>"

#: A product of factors.
Product = tuple[Factor, ...]


def parse(
    formula: str, labels: Sequence[str], reserved: Collection[str], context: Mapping[str, Any]
) -> list[list[Product]]:
    """The terms of the response, the index and the linear part, without intercepts."""
    if not isinstance(formula, str):
        raise ValueError(f"{SHAPE}, as text; got {type(formula).__name__}")
    if re.search(r"[~|]\s*$", formula):  # formulaic would take the empty part for an intercept
        raise ValueError(f"{SHAPE}; the last part of {formula!r} is empty")
    reader = _Reader(formula, labels, context)
    parts = reader.parts(dot=[DOT])
    dotted = [DOT in columns_in(terms) for terms in parts]
    if sum(dotted) > 1 or dotted[0]:
        raise ValueError(f"'.' may stand in the linear part or in the index, not both: {formula!r}")
    if not any(dotted):
        return parts
    others = [term for terms, dot in zip(parts, dotted, strict=True) if not dot for term in terms]
    taken = {*columns_in(others), *reserved}
    return reader.parts(dot=[label for label in labels if label not in taken])


def columns_in(terms: Sequence[Product]) -> tuple[str, ...]:
    factors = (factor for term in terms for factor in term)
    return tuple(dict.fromkeys(label for factor in factors for label in factor.columns))


class _Reader:
    def __init__(self, formula: str, labels: Sequence[str], context: Mapping[str, Any]) -> None:
        self._formula, self._labels, self._context = formula, labels, context
        self._known, self._aliases = {*labels, DOT}, Aliases(labels)
        self._hidden = self._aliases.hide(formula)

    def parts(self, dot: Sequence[str]) -> list[list[Product]]:
        formulaic = extras.load("formulaic")
        try:
            parsed = _parse(self._hidden, tuple(map(self._aliases.of, dot)))
        except (formulaic.errors.FormulaicError, SyntaxError) as error:
            cause = self._aliases.restore(str(error).partition("\n")[0])
            raise ValueError(f"{SHAPE}; cannot read {self._formula!r}: {cause}") from error
        left, right = getattr(parsed, "lhs", None), getattr(parsed, "rhs", None)
        sides = [left, *reversed(right)] if isinstance(right, tuple) else [left, None, right]
        simple = formulaic.SimpleFormula | None
        if len(sides) != 3 or not all(isinstance(side, simple) for side in sides):
            raise ValueError(f"{SHAPE}; got {self._formula!r}")
        parts = [self._products([term for term in side or () if term.degree]) for side in sides]
        if len(parts[0]) != 1:
            raise ValueError(f"{SHAPE}, with one response; got {self._formula!r}")
        return parts

    def _products(self, terms: Sequence[Any]) -> list[Product]:
        """Terms that share a factor share its object, so that it is evaluated once."""
        distinct = dict.fromkeys(factor for term in terms for factor in term.factors)
        factors = {factor: self._factor(factor) for factor in distinct}
        return [tuple(factors[factor] for factor in term.factors) for term in terms]

    def _factor(self, parsed: Any) -> Factor:
        code, aliases = parsed.expr, self._aliases
        if parsed.eval_method.value == "literal":
            return Multiplier(code)
        if parsed.eval_method.value == "lookup":
            return Column(self._label(aliases.column(code) or aliases.restore(code)))
        transforms, inputs = extras.load("formulaic.transforms").TRANSFORMS, {}
        names = free_names(code)
        for name in names:
            if (label := aliases.column(name)) is not None:
                inputs[name] = self._label(label)
            elif not (name in self._context or name in transforms or hasattr(builtins, name)):
                if f"{name}(" in code:
                    raise ValueError(f"unknown function {name!r}; pass it in context=")
                raise unknown("column", name, self._labels)
        context = {name: self._context[name] for name in names if name in self._context}
        return Expression(aliases.restore(code), code, inputs, context)

    def _label(self, label: str) -> str:
        if label not in self._known:
            raise unknown("column", label, self._labels)
        return label


@lru_cache(maxsize=16)
def _parse(formula: str, dot: tuple[str, ...]) -> Any:
    context = {"__formulaic_variables_available__": dot}
    return extras.load("formulaic").Formula(formula, _context=context)
