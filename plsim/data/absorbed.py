"""Fixed effects that are absorbed, and so never become columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import qr

from plsim._core import bindings
from plsim.data.checks.aliasing import find_aliased
from plsim.data.columns import Columns
from plsim.data.dependence import Dependence
from plsim.data.tables.labels import Labels
from plsim.support.types import Floats, Ints, Mask

#: A column is explained if the effects leave less than this share of its variance.
EXPLAINED = 1e-10


@dataclass(frozen=True)
class Absorbed:
    """The core reads `codes`, `levels` and `rank`; see smooth/absorb.pxd."""

    codes: Ints  # a column for each set, with the levels of all sets numbered together
    labels: tuple[Any, ...]  # of each set's levels
    places: Ints  # of the sets among the user's columns; the largest set comes first

    @classmethod
    def of(cls, given: Labels) -> Absorbed:
        sets = [given.codes(j) for j in range(given.shape[1])]
        places = np.argsort([-len(labels) for _, labels in sets], kind="stable")
        codes, first = np.empty(given.shape, np.intc), 0
        for k, place in enumerate(places):
            codes[:, k], first = first + sets[place][0], first + len(sets[place][1])
        return cls(codes, tuple(sets[place][1] for place in places), places)

    @property
    def levels(self) -> int:
        return sum(map(len, self.labels))

    @property
    def rank(self) -> int:
        """Each set has one reference level, as in fixest."""
        return self.levels - len(self.labels)

    def leverage(self, weights: Floats, dependence: Dependence) -> Floats:
        """What the effects add to each row's. A set that is nested in clusters adds nothing."""
        total = np.zeros(len(weights))
        for codes in self.codes.T:
            if not dependence.nests(codes):
                total += weights / np.bincount(codes, weights)[codes] - weights / weights.sum()
        return total

    def sort_out(self, data: Floats, p: int) -> tuple[Mask, Ints, Ints]:
        """The columns that the effects explain, those that are aliased beside them, and enough of
        the aliased linear ones that the rest are independent.
        """
        within = data.copy()
        bindings.absorb(within, self, None, 1e-16)
        left = Columns.of(within, None)
        is_explained = left.scale**2 < EXPLAINED
        aliased = find_aliased(left.without(np.flatnonzero(is_explained)))
        tied = aliased[~is_explained[aliased] & (aliased >= p)]
        if not len(tied):
            return is_explained, aliased, tied
        triangle, order = qr(within[:, tied], mode="r", pivoting=True)
        rank = np.count_nonzero(triangle.diagonal() ** 2 > EXPLAINED * len(data))
        return is_explained, aliased, tied[order[rank:]]


def informative_rows(given: Labels, counts: Floats | None) -> tuple[Ints, tuple[str, ...]]:
    """Without the rows that their own effects fit exactly: singletons, and levels whose `counts`
    are all zero. Dropping some can make others so.
    """
    codes, rows = given.values.T.astype(np.intp), np.arange(given.shape[0])
    while True:
        is_kept = np.ones(len(rows), bool)
        for column in codes:
            is_kept &= (np.bincount(column) > 1)[column]
            if counts is not None:
                is_kept &= (np.bincount(column, counts[rows]) > 0)[column]
        if is_kept.all():
            break
        codes, rows = codes[:, is_kept], rows[is_kept]
    if not (lost := given.shape[0] - len(rows)):
        return rows, ()
    cause = "alone in an absorbed level" + ("" if counts is None else ", or in one without events")
    return rows, (f"Dropped {lost} of {given.shape[0]} rows that are {cause}.",)
