"""The columns of one part of a formula, made the same way for fitted and for new rows."""

import copy
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from plsim.data.checks.limits import check_memory, check_size, factor_advice
from plsim.data.formulas.aliases import alias_of, with_labels
from plsim.data.formulas.factors import Column, Expression
from plsim.data.formulas.parsing import Product, Source, columns_in
from plsim.data.formulas.values import (
    Values,
    as_matrix,
    categorical,
    is_categorical,
    rewrapped,
    take,
    unwrapped,
)
from plsim.data.tables.arrays import Block, NamedBlock
from plsim.data.tables.coding import select
from plsim.data.tables.frames import Frame, FrameBlock, repeated
from plsim.support import extras
from plsim.support.messages import listing
from plsim.support.types import Floats, Ints

Evaluated = dict[Source, Values]


class Recipe:
    """Terms that are just a column are read like any frame, all at once. The factors of the others
    are evaluated one by one, and formulaic codes and multiplies them.
    """

    def __init__(self, title: str, terms: Sequence[Product], context: Mapping[str, Any]) -> None:
        self.title, self.terms, self.columns = title, terms, columns_in(terms)
        uses = Counter(source.code for term in terms for source in term)
        lone = [len(t) == 1 and t[0].kind == "lookup" and uses[t[0].code] == 1 for t in terms]
        self._plain = {term[0].name: place for place, term in enumerate(terms) if lone[place]}
        self._made = {place: term for place, term in enumerate(terms) if not lone[place]}
        self.factors: dict[Source, Column | Expression] = {
            s: Column(s, title) if s.kind == "lookup" else Expression(s, title, context)
            for term in self._made.values()
            for s in term
            if s.kind != "literal"
        }
        if twice := repeated([source.name for source in self.factors]):
            raise ValueError(f"{listing(twice)} is a transform and a column; rename the column")
        self.levels: dict[Source, list[Any]] = {}

    def narrow(self, remaining: Frame, values: Evaluated, rows: Ints) -> None:
        """Make the values those of these rows alone, so that centres and knots are theirs."""
        for source, earlier in values.items():
            afresh = copy.copy(self.factors[source])
            values[source] = afresh.learn(remaining)
            if values[source].lost.any():  # as lag(x) loses the first of whatever rows it gets
                values[source] = Values(take(earlier.data, rows), earlier.lost[rows])
            else:
                self.factors[source] = afresh

    def learn(self, frame: Frame, values: Evaluated) -> Block:
        """The part's columns, fixing their levels and order for `replay`."""
        levels: Any = {} if self.title == "y" else None
        plain = FrameBlock(self.title, select(frame, tuple(self._plain), "the data"), levels, True)
        self.plain_levels, self.width = plain.levels, plain.shape[1]
        self.order: list[int] = []  # of the plain columns and formulaic's, side by side
        if not self._made:
            return plain
        for source, (data, *_) in values.items():
            if is_categorical(data):
                occurring = unwrapped(data).cat.remove_unused_categories()
                self.levels[source] = occurring.cat.categories.tolist()
        self._check_size(len(frame), plain.shape[1], values)
        terms = self._start_spec()
        made = self._encode(values, len(frame))
        self._spec, count = made.model_spec, plain.shape[1]
        places = {place: list(plain.places(j)) for j, place in enumerate(self._plain.values())}
        titles = {place: [name] for name, place in self._plain.items() if name in plain.factors}
        for place, term in terms.items():
            # Among formulaic's columns the intercept, which is dropped, comes first.
            places[place] = [count + j - 1 for j in self._spec.term_indices[term]]
            titles[place] = self._titles(self._made[place])
        self._spans: dict[int, tuple[int, ...]] = {}
        groups: dict[str, tuple[int, ...]] = {}
        for place, columns in sorted(places.items()):
            span = tuple(range(len(self.order), len(self.order) + len(columns)))
            groups |= dict.fromkeys(titles.get(place, ()) if span else (), span)
            self.order.extend(columns)
            self._spans[place] = span
        self.width = len(self.order)
        names = (*plain.names, *(with_labels(name) for name in self._spec.column_names[1:]))
        ordered = tuple(names[j] for j in self.order)
        block = NamedBlock(self.title, self._join(plain, made), ordered, groups)
        block.notes = plain.notes
        return block

    def restore(self, plain_levels: Mapping[str, tuple[Any, ...]], order: list[int]) -> None:
        """In place of `learn`, once `levels` and the factors have been set from a saved model."""
        self.plain_levels, self.order = plain_levels, order
        if self._made:
            self._start_spec()

    def replay(self, frame: Frame, values: Evaluated) -> Block:
        columns = select(frame, tuple(self._plain), "the new data")
        plain = FrameBlock(self.title, columns, self.plain_levels, named=True)
        if not self._made:
            return plain
        return Block(self.title, self._join(plain, self._encode(values, len(frame))))

    def made_from(self, name: str) -> list[int]:
        """The columns of the transforms and interactions that read a variable."""
        places = [k for k, term in self._made.items() if name in columns_in([term])]
        return [j for place in places for j in self._spans[place]]

    def made(self, values: Evaluated, n: int) -> dict[int, Floats]:
        """The columns of all transforms and interactions, by position."""
        columns = np.asarray(self._encode(values, n), float).T[1:]
        plain = self.width - len(columns)
        return {j: columns[k - plain] for j, k in enumerate(self.order) if k >= plain}

    def _check_size(self, n: int, plain: int, values: Evaluated) -> None:
        widths = {s: len(self.levels.get(s) or as_matrix(v.data).T) for s, v in values.items()}
        width = plain + sum(math.prod(widths.get(s, 1) for s in t) for t in self._made.values())
        levels = max(map(len, [*self.levels.values(), *self.plain_levels.values(), ()]))
        check_size(n, width, levels)
        check_memory("coding a formula's", n, width, 3, factor_advice(width, levels))

    def _start_spec(self) -> dict[int, Any]:
        """Give formulaic the terms, in which each factor is a name; return them by place."""
        formulaic, types = extras.load("formulaic"), extras.load("formulaic.parser.types")

        def factor(source: Source) -> Any:
            if source.kind == "literal":
                return types.Factor(source.code, eval_method="literal")
            return types.Factor(alias_of(source.name))

        terms = {place: types.Term(map(factor, term)) for place, term in self._made.items()}
        # With an intercept, each factor loses its baseline level.
        formula = formulaic.Formula(["1", *terms.values()])
        self._spec = formulaic.ModelSpec(formula, output="numpy", na_action="ignore")
        return terms

    def _encode(self, values: Evaluated, n: int) -> Any:
        pandas, context = extras.load("pandas"), {}
        for source, (data, *_) in values.items():
            if source in self.levels:
                codes, found = pandas.factorize(unwrapped(data))
                coded = categorical(repr(source.name), found.tolist(), codes, self.levels[source])
                data = rewrapped(coded, data)
            context[alias_of(source.name)] = data
        try:
            return self._spec.get_model_matrix(pandas.DataFrame(index=range(n)), context=context)
        except (extras.load("formulaic.errors").FormulaicError, TypeError, ValueError) as error:
            raise ValueError(f"cannot code the formula: {with_labels(str(error))}") from error

    def _join(self, plain: Block, made: Any) -> Floats:
        values = np.asarray(made, float)[:, 1:]
        return (np.hstack([plain.floats(), values]) if self._plain else values)[:, self.order]

    def _titles(self, term: Product) -> list[str]:
        """A term is known by its text, and C(site) also as site."""
        text, first = ":".join(source.name for source in term), term[0]
        is_recoded = len(term) == 1 and first in self.levels and len(first.columns) == 1
        return [text, *first.columns] if is_recoded else [text]
