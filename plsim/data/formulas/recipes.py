"""The columns of one part of a formula, made the same way for fitted and for new rows."""

import copy
import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from plsim.data.checks.limits import check_memory, check_size
from plsim.data.checks.rows import Gaps
from plsim.data.formulas.factors import Column, Factor, Multiplier, Values
from plsim.data.formulas.parsing import Product, columns_in
from plsim.data.formulas.values import as_matrix, take
from plsim.data.tables.arrays import Block, NamedBlock
from plsim.data.tables.coding import Layout, select
from plsim.data.tables.frames import Frame, FrameBlock
from plsim.support import extras
from plsim.support.types import Floats, Ints, Table


class Recipe:
    """Terms that are just a column are read like any frame, all at once. The factors of the others
    are evaluated one by one, and formulaic codes and multiplies them.
    """

    def __init__(self, title: str, terms: Sequence[Product]) -> None:
        self.title, self.columns = title, columns_in(terms)
        uses = Counter(factor for term in terms for factor in term)
        lone = [len(t) == 1 and isinstance(t[0], Column) and uses[t[0]] == 1 for t in terms]
        self._plain = {terms[place][0].name: place for place in np.flatnonzero(lone).tolist()}
        made = {place: term for place, term in enumerate(terms) if not lone[place]}
        self.factors = list(dict.fromkeys(factor for term in made.values() for factor in term))
        numbers = {factor: k for k, factor in enumerate(self.factors)}
        self._made = {place: [numbers[factor] for factor in term] for place, term in made.items()}
        self._spec: Any = None

    def evaluate(self, frame: Frame) -> list[Values]:
        return [factor.learn(frame, self.title) for factor in self.factors]

    def losses(self, values: Sequence[Values]) -> list[Gaps]:
        pairs = zip(self.factors, values, strict=True)
        return [Gaps(found.lost, [factor.name]) for factor, found in pairs if found.lost.any()]

    def narrow(self, remaining: Frame, values: Sequence[Values], rows: Ints) -> list[Values]:
        """The values for these rows alone, so that centres and knots are theirs."""
        narrowed = []
        for k, earlier in enumerate(values):
            afresh = copy.copy(self.factors[k])
            found = afresh.learn(remaining, self.title)
            if found.lost.any():  # as lag(x) does, which loses the first of whatever rows it gets
                found = Values(take(earlier.data, rows), earlier.lost[rows])
            else:
                self.factors[k] = afresh
            narrowed.append(found)
        return narrowed

    def learn(self, frame: Frame, values: Sequence[Values]) -> Block:
        """The part's columns, fixing their levels and order for `replay`."""
        levels: Any = {} if self.title == "y" else None
        plain = FrameBlock(self.title, select(frame, tuple(self._plain), "the data"), levels, True)
        if not self._made:
            return plain
        data = [f.fix_levels(found.data) for f, found in zip(self.factors, values, strict=True)]
        self._check_size(len(frame), plain.shape[1], data)
        terms = self._start_spec()
        made = self._encode(data, len(frame))
        self._spec, self._layout, count = made.model_spec, Layout.of(plain), plain.shape[1]
        places = {place: list(plain.places(j)) for j, place in enumerate(self._plain.values())}
        titles = {place: [name] for name, place in self._plain.items() if name in plain.factors}
        for place, term in terms.items():
            # Among formulaic's columns the intercept, which is dropped, comes first.
            places[place] = [count + j - 1 for j in self._spec.term_indices[term]]
            titles[place] = self._titles([self.factors[k] for k in self._made[place]])
        self._order: list[int] = []
        groups: dict[str, tuple[int, ...]] = {}
        for place, columns in sorted(places.items()):
            span = tuple(range(len(self._order), len(self._order) + len(columns)))
            groups |= dict.fromkeys(titles.get(place, ()) if span else (), span)
            self._order.extend(columns)
        names = (*plain.names, *map(self._restore, self._spec.column_names[1:]))
        ordered = tuple(names[j] for j in self._order)
        block = NamedBlock(self.title, self._join(plain, made), ordered, groups)
        block.notes = plain.notes
        return block

    def replay(self, frame: Frame, values: Sequence[Values]) -> Table:
        if not self._made:
            return frame.table
        data = [f.with_levels(found.data) for f, found in zip(self.factors, values, strict=True)]
        plain = self._layout.read(frame.table) if self._plain else None
        return self._join(plain, self._encode(data, len(frame)))

    def _check_size(self, n: int, plain: int, data: Sequence[Any]) -> None:
        pairs = zip(self.factors, data, strict=True)
        widths = [len(f.levels) if f.levels else as_matrix(found).shape[1] for f, found in pairs]
        width = plain + sum(math.prod(widths[k] for k in term) for term in self._made.values())
        check_size(n, width)
        check_memory("coding a formula's", n, width, copies=3)

    def _start_spec(self) -> dict[int, Any]:
        """Give formulaic the terms, with an identifier for each factor; return them by place."""
        formulaic, types = extras.load("formulaic"), extras.load("formulaic.parser.types")
        factors = [
            types.Factor(factor.name, eval_method="literal")
            if isinstance(factor, Multiplier)
            else types.Factor(f"_factor{k}_")
            for k, factor in enumerate(self.factors)
        ]
        terms = {place: types.Term(factors[k] for k in term) for place, term in self._made.items()}
        # With an intercept, each factor loses its baseline level.
        formula = formulaic.Formula(["1", *terms.values()])
        self._spec = formulaic.ModelSpec(formula, output="numpy", na_action="ignore")
        return terms

    def _encode(self, data: Sequence[Any], n: int) -> Any:
        context = {f"_factor{k}_": found for k, found in enumerate(data)}
        no_columns = extras.load("pandas").DataFrame(index=range(n))
        try:
            return self._spec.get_model_matrix(no_columns, context=context)
        except (extras.load("formulaic.errors").FormulaicError, TypeError, ValueError) as error:
            raise ValueError(f"cannot code the formula: {self._restore(str(error))}") from error

    def _restore(self, text: str) -> str:
        return re.sub(r"_factor(\d+)_", lambda found: self.factors[int(found[1])].name, text)

    def _join(self, plain: Block | None, made: Any) -> Floats:
        values = np.asarray(made, float)[:, 1:]
        if plain is not None and self._plain:
            values = np.hstack([plain.floats(), values])
        return values[:, self._order]

    @staticmethod
    def _titles(term: Sequence[Factor]) -> list[str]:
        """A term is known by its text, and C(site) also as site."""
        text, first = ":".join(factor.name for factor in term), term[0]
        is_recoded = len(term) == 1 and first.levels and len(first.columns) == 1
        return [text, *first.columns] if is_recoded else [text]
