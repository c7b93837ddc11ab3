"""The result of `Fit.check`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from plsim.inference.linearization import Linearization
from plsim.report.layout import Section, Summary, p_value
from plsim.support import extras
from plsim.support.messages import compose, keyword, listing
from plsim.support.types import Floats
lazy from plsim.inference import checks

NAMES = ("curved", "second_index", "serial")
#: What each check finds, and what mends it.
ADVICE = (
    ("A linear column acts through a curve", compose("give it one with ", keyword("smooth"))),
    (
        "One index leaves some of Z's effect over",
        compose("move columns to the linear part, and name them in ", keyword("smooth")),
    ),
    (
        "Neighbouring rows have correlated residuals",
        compose("pass ", keyword("time"), ", or ", keyword("cluster"), " if rows come in groups"),
    ),
)


@dataclass(frozen=True)
class Checks:
    """Tests of the model. A small p-value says that the intervals may miss.

    Attributes
    ----------
    names : tuple of str
        "curved", "second_index" and "serial".
    p_value : ndarray
        Each allows for all the columns that its test tried. It is 1 if there was nothing to test.
    columns : tuple of tuples of str
        For each test, the columns at fault at 5%, the worst first.
    """

    names: tuple[str, ...]
    p_value: Floats
    columns: tuple[tuple[str, ...], ...]

    @property
    def remedies(self) -> tuple[str, ...]:
        """What to change if a test rejects."""
        return tuple(remedy for _, remedy in ADVICE)

    @property
    def notes(self) -> list[str]:
        """A sentence for each finding. The three tests share a level of 5%."""
        found = zip(ADVICE, self.p_value, self.columns, strict=True)
        return [
            compose(
                f"{fault} (p = {p_value(p)})",
                f": {listing(columns)}" if columns else "",
                ". The intervals may miss; ",
                remedy,
                ".",
            )
            for (fault, remedy), p, columns in found
            if p < checks.LEVEL / len(self.names)
        ]

    def to_frame(self) -> Any:
        """A pandas table: check, p_value, columns, remedy."""
        columns = (self.names, self.p_value, self.columns, list(map(str, self.remedies)))
        titles = ("check", "p_value", "columns", "remedy")
        return extras.load("pandas").DataFrame(dict(zip(titles, columns, strict=True)))

    def summary(self) -> Summary:
        """The tests and their findings, to print or display."""
        rows = [[name, p_value(p)] for name, p in zip(self.names, self.p_value, strict=True)]
        return Summary("Checks of the model", [], [Section("", ["check", "p"], rows)], self.notes)

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _repr_html_(self) -> str:
        return self.summary().as_html()


def run_checks(model: Linearization) -> Checks:
    found, names = [checks.NOTHING] * len(NAMES), model.problem.names.columns
    if model.estimate.mean_square > 1e-20:  # else the residuals are rounding error
        tests = checks.ScoreTests(model)
        found = [tests.curved(), tests.second_index(), checks.serial(model)]
    columns = tuple(tuple(names[j] for j in finding.columns) for finding in found)
    return Checks(NAMES, np.array([finding.p_value for finding in found]), columns)
