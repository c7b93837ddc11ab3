"""The variables that users speak of, and how setting them changes the fitted rows' columns."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from plsim.data.problem import Problem
from plsim.data.tables.labels import read_labels
from plsim.support.messages import is_number, listing, unknown
from plsim.support.types import Floats, Ints, Table, Term, Terms


class Change(NamedTuple):
    columns: Ints
    values: Floats  # standardised: one row for all, or one for each in the data's order


class Variables:
    """A variable is a column, a factor, or what a formula's transforms and interactions read."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._coding, names = problem, problem.coding, problem.names
        self._factors, self._inputs = self._coding.factors(), self._coding.inputs()
        taken = {j for name in self._factors for j in names.factors[name]}
        taken.update(j for found in self._inputs.values() for j in found.columns)
        self._plain = {name: j for j, name in enumerate(names.columns) if j not in taken}
        first = {name: found.columns[0] for name, found in self._inputs.items()}
        for name, j in [*self._plain.items(), *((f, names.factors[f][0]) for f in self._factors)]:
            first[name] = min(j, first.get(name, j))
        self.names = sorted(first, key=first.__getitem__)
        #: The numeric variables of the index.
        self.exposures = [v for v in self.names if first[v] < problem.p and not self.levels(v)]

    def find(self, terms: Terms) -> list[str]:
        """By name, or by the position of a column that is a variable itself."""
        listed: Any = [terms] if isinstance(terms, str) or not np.iterable(terms) else terms
        return list(dict.fromkeys(map(self._find, listed)))

    def _find(self, term: Term) -> str:
        names = self._problem.names
        name = term if isinstance(term, str) else names.columns[names.positions(term)[0]]
        if name not in self.names:
            raise unknown("variable", name, self.names)
        return name

    def checked(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """A user's value for each of some variables."""
        for name, value in settings.items():
            levels = self.levels(self._find(name))
            if np.ndim(value) or not (
                value in levels
                if levels
                else is_number(value + 0.0 if isinstance(value, bool) else value)
            ):
                wanted = f"one of {listing(levels)}" if levels else "one finite number"
                raise ValueError(f"{name!r} must be set to {wanted}; got {value!r}")
        return dict(settings)

    def levels(self, name: str) -> tuple[Any, ...]:
        """A factor's, with the baseline first; none for a number."""
        return self._inputs[name].levels if name in self._inputs else self._factors.get(name, ())

    def is_binned(self, name: str) -> bool:
        """Whether a formula cuts it into classes, so that its effect has no slope."""
        return name in self._inputs and self._inputs[name].is_binned

    def values(self, name: str) -> Any:
        problem = self._problem
        if name in self._inputs:
            return self._inputs[name].values
        if name in self._plain:
            j = self._plain[name]
            return problem.data.column(j) * problem.scale[j] + problem.mean[j]
        dummies = problem.data.take(problem.names.factors[name]) > 0
        codes = np.where(dummies.any(axis=1), dummies.argmax(axis=1) + 1, 0)
        return np.array(self._factors[name], object)[codes]

    def quantiles(self, name: str, shares: Floats) -> Floats:
        """NumPy's usual ones, or their weighted form."""
        values, weights = self.values(name), self._problem.weights
        if weights is None:
            return np.quantile(values, shares)
        order = np.lexsort((weights, values))
        places = np.cumsum(weights[order]) - weights[order] / 2
        return np.interp(places[0] + shares * (places[-1] - places[0]), places, values[order])

    def groups(self, by: Table) -> tuple[Ints, Any]:
        """Codes and labels, from a variable's name or from a label for each row."""
        problem = self._problem
        if isinstance(by, str):
            name = self._find(by)
            by = self.values(name)
            if name in self._plain and name not in self._inputs:  # undo the rounding of its units
                found, codes = np.unique(by, return_inverse=True)
                size = np.abs(found).max()
                by = np.array([float(f"{v:.12g}") * (abs(v) > 1e-13 * size) for v in found])[codes]
        labels = read_labels(by, "by")
        if problem.rows is not None and labels.shape[0] > problem.rows[-1]:
            labels = labels.take(problem.rows)
        if labels.shape[0] != problem.n or np.isnan(labels.values).any():
            raise ValueError(
                f"by must hold a label for each of the {problem.n} rows that were used"
            )
        return labels.codes()

    def columns_of(self, names: Iterable[str]) -> Ints:
        """All that these variables can move."""
        problem, found = self._problem, list[int]()
        for name in names:
            found += [self._plain[name]] if name in self._plain else []
            found += problem.names.factors[name] if name in self._factors else ()
            found += self._inputs[name].columns if name in self._inputs else ()
        bends = [problem.bends_of(j) for j in problem.smooth if j in found]
        return np.unique(np.concatenate([found, *bends])).astype(np.intc)

    def change(self, settings: Mapping[str, Any]) -> Change:
        """Each setting is one value for all rows, or one for each. Others keep their own."""
        problem, new = self._problem, dict[int, Any]()
        for name, value in settings.items():
            if name in self._plain:
                new[self._plain[name]] = value
            for k, j in enumerate(problem.names.factors[name] if name in self._factors else ()):
                new[j] = self._factors[name].index(value) == k + 1
        if derived := {name: value for name, value in settings.items() if name in self._inputs}:
            new |= self._coding.derive(derived)
        moved = {j: self._standardize(j, values) for j, values in new.items()}
        for curve in problem.curves:
            if curve.column in moved:
                bends = curve.bends(np.atleast_1d(moved[curve.column])).T
                for j, values in zip(problem.bends_of(curve.column).tolist(), bends, strict=True):
                    moved[j] = self._standardize(j, values)
        columns = np.array(sorted(moved), np.intc)
        values = np.empty((max(map(np.size, moved.values()), default=1), len(columns)))
        for k, j in enumerate(columns.tolist()):
            values[:, k] = moved[j]
        return Change(columns, values)

    def _standardize(self, j: int, values: Any) -> Any:
        return (values - self._problem.mean[j]) / (self._problem.scale[j] or 1)
