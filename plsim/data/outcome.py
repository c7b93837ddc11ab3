"""The response, with its family, offset and trials."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from plsim._core import bindings
from plsim.data.checks.rows import RowInputs
from plsim.data.tables.arrays import Block, parse_number
from plsim.data.tables.coding import read_column
from plsim.data.tables.frames import as_frame
from plsim.data.tables.labels import read_labels
from plsim.support.messages import compose, keyword, listing, row_names
from plsim.support.types import Floats, Ints, Table

RANGES = {
    "binomial": "a whole number from 0 to the trials, themselves a whole number from 1",
    "poisson": "at least 0",
    "negative_binomial": "at least 0",
    "gamma": "positive",
}


@dataclass(frozen=True)
class Outcome:
    """In the user's units. The core reads these fields; see family/family.pxd."""

    family: bindings.FamilyView
    response: Floats
    offset: Floats | None = None
    trials: Floats | None = None
    level: float = 0  # the mean of the stand-in, if the family is not linear

    @classmethod
    def of(cls, family: bindings.FamilyView, y: Floats, inputs: RowInputs) -> Outcome:
        given = (inputs.offset, inputs.trials)
        offset, trials = (None if block is None else block.floats()[:, 0] for block in given)
        return cls(family, y, offset, trials)

    @property
    def observed(self) -> Floats:
        """The response on the scale of its mean: successes are a share of the trials."""
        return self.response if self.trials is None else self.response / self.trials

    def check_range(self, rows: Ints | None) -> None:
        """`rows` are the positions of these rows in the user's data."""
        if self.family.is_linear or (row := self.family.first_outside(self)) < 0:
            return
        found, rule = f"{self.response[row]:.15g}", RANGES[self.family.name]
        if self.trials is not None:
            found += f" of {self.trials[row]:.15g} trials"
        elif self.family.has_trials:
            rule = compose(
                "0 or 1, or have two labels; counts of successes need ", keyword("trials")
            )
        where = row_names([row if rows is None else int(rows[row])])
        raise ValueError(
            compose(f"y holds {found} in ", where, f", but a {self.family.name} y must be ", rule)
        )

    @property
    def events_per_unit(self) -> float:
        """One, unless the response is an amount; see family/family.pyx."""
        return 1 if self.trials is None or self.family.has_trials else float(self.trials[0])

    def standardized(self, weights: Floats | None) -> tuple[Outcome, Floats, float, float]:
        """This with its level; the y that the core starts from; and that y's mean and scale."""
        if (events := self.family.events_per_unit(self)) != 1:
            trials = np.full(len(self.response), events)
            return replace(self, response=self.response * events, trials=trials).standardized(
                weights
            )
        y = self.family.stand_in(self, weights)
        if (moments := bindings.standardize(y[:, None], weights)) is None:
            raise ValueError("the range of y or of a column overflows floating point; rescale it")
        mean, scale = float(moments[0][0]), float(moments[1][0])
        if scale == 0:
            found = "has one class" if self.family.has_trials else "is constant"
            raise ValueError(f"y {found}, at {self.observed[0]:g}, so there is nothing to explain")
        if self.family.is_linear:
            return self, y, mean, scale
        return replace(self, level=mean), y * scale, 0.0, 1.0


class Events(Block):
    """A response of two labels, as 0 for the first and 1 for the second."""

    def __init__(self, codes: Floats, pair: list[Any], name: str | None, row_labels: Any) -> None:
        super().__init__("y", codes, row_labels)
        self._pair, self._name, self.named = pair, name, name is not None
        self.notes = (f"The event is {pair[1]!r}, against {pair[0]!r}.",)

    @property
    def names(self) -> tuple[str, ...]:
        return (self._name or "y",)

    def take(self, rows: Ints) -> Block:
        return Events(self.values[rows], self._pair, self._name, None)


def read_response(table: Table, family: bindings.FamilyView) -> Block:
    """The second of two labels, in a categorical's order or else the alphabet's, is the event."""
    if not family.has_trials or isinstance(table, Block):
        return read_column(table, "y")
    frame = as_frame(table)
    if np.asarray(table).dtype.kind in "biuf" if frame is None else frame.numeric().all():
        return read_column(table, "y")
    labels = read_labels(table, "y")
    found = labels.distinct[0].tolist()
    numbers, is_declared = set(map(parse_number, found)), frame is not None and frame.categories(0)
    if numbers <= {0, 1} or (None not in numbers and not (is_declared and len(found) == 2)):
        return read_column(table, "y")
    if len(found) != 2:
        raise ValueError(f"a binomial y must have two labels; it has {listing(found)}")
    name = None if frame is None or frame.has_default_labels() else frame.labels[0]
    return Events(labels.values, found, name, labels.row_labels)
