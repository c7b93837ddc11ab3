"""Names of the model's columns, and the ways in which users refer to them."""

import numbers
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from plsim.support.messages import unknown
from plsim.support.types import Ints, Term, Terms


@dataclass(frozen=True)
class Names:
    """One name for each column of [Z, X]. A factor's name stands for all of its dummies."""

    columns: tuple[str, ...]
    factors: Mapping[str, tuple[int, ...]] = field(default_factory=dict)

    @cached_property
    def _lookup(self) -> dict[str, tuple[int, ...]]:
        return {**self.factors, **{name: (j,) for j, name in enumerate(self.columns)}}

    def positions(self, terms: Terms) -> Ints:
        """The positions of the terms, in the order given and without repeats."""
        listed: Any = [terms] if isinstance(terms, str) or not np.iterable(terms) else terms
        find = self._at if isinstance(terms, range) else self._find  # a range is never labels
        found = dict.fromkeys(j for term in listed for j in find(term))
        return np.fromiter(found, np.intc, len(found))

    def _find(self, term: Term) -> tuple[int, ...]:
        if isinstance(term, str):
            return self._lookup[term if term in self._lookup else self._respell(term)]
        if isinstance(term, bool) or not isinstance(term, numbers.Integral):
            raise ValueError(f"a term is a name or an integer position; got {term!r}")
        place = self._at(term)
        if self._lookup.get(str(term), place) != place:
            other = self.columns[place[0]]
            raise ValueError(
                f"{term} could be the column labelled {term}, or position {term}, which holds "
                f"{other!r}; write '{term}' for the first, or {other!r} for the second"
            )
        return place

    def _at(self, position: Any) -> tuple[int, ...]:
        count = len(self.columns)
        if not -count <= position < count:
            hint = f"; write '{position}' for the label" if str(position) in self._lookup else ""
            raise ValueError(f"unknown term {position}; positions run from 0 to {count - 1}{hint}")
        return (int(position) % count,)

    def _respell(self, term: str) -> str:
        """A formula's terms are named in a standard spelling, which may not be the one typed."""
        if re.search(r"[(:`{]", term):
            typed = _gist(term)
            if len(alike := [name for name in self._lookup if _gist(name) == typed]) == 1:
                return alike[0]
        raise unknown("term", str(term), list(self._lookup))


def _gist(term: str) -> list[str]:
    """A term's factors, in any order, and however they are spaced and quoted."""
    return sorted(re.sub(r"[\s`{}]", "", term).replace('"', "'").split(":"))
