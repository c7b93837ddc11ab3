"""The effects that a fit offers: which rows each compares, and under what name."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from plsim.api.estimates import Estimates, MeanDifferences, index_effects
from plsim.api.scoring import SCALES, Model
from plsim.data.tables.labels import label_text
from plsim.fitting.solution import Solution
from plsim.inference.attenuation import Attenuation
from plsim.inference.coefficients import Coefficients
from plsim.inference.effects.differences import Pairs
from plsim.support.messages import check_choice
from plsim.support.types import Floats, Ints, Mask, Table, Term, Terms
lazy from plsim.data.formulas.coding import read_data
lazy from plsim.data.variables import Change, Variables
lazy from plsim.inference.effects.delta import STEP, Delta

CURVE_POINTS = 25
#: The most groups of `by`; a column with more is taken for a mistake.
MAX_GROUPS = 200


class Comparison(NamedTuple):
    """The fitted rows under two settings of some variables."""

    name: str
    first: Mapping[str, Any]
    second: Mapping[str, Any]
    step: Floats | float = 1
    is_defined: bool = True


class Effects(Model, ABC):
    """The part of `Fit` that gives effects.

    Each takes ``scale="response"``, for differences in the mean, or ``"predictor"``, for
    differences in log odds or log means. Averages are over the fitted rows, by their weights.
    """

    _solution: Solution

    @abstractmethod
    def _correct_with(self, columns: Ints, for_link: bool) -> Coefficients:
        """These columns and the working model's; with the link's confounders, if `for_link`."""

    @abstractmethod
    def _link_has_own_model(self) -> bool:
        """Whether the working model lacks some of those."""

    def marginal_effects(
        self, variables: Terms | None = None, *, by: Table = None, scale: str = SCALES[0]
    ) -> Estimates:
        """The average change in the mean for a unit change in a variable.

        Parameters
        ----------
        variables : names, or "all", optional
            The data's own variables, whose effects go through every transform and interaction.
            A factor, or a variable with two values, is compared with its baseline. By default the
            result is for the index's columns as they are fitted; with `by`, for all variables.
        by : name or array, optional
            Average within the groups of a variable, or of these labels.
        scale : {"response", "predictor"}
        """
        problem = self._solution.problem
        if variables is None and by is None and problem.p:
            delta = self._delta(np.arange(problem.p), scale, for_link=True)
            return index_effects(delta, np.arange(problem.p), standardized=False)
        known = self._variables
        is_all = isinstance(variables, str) and variables == "all" and "all" not in known.names
        names = known.names if variables is None or is_all else known.find(variables)
        return self._compare([c for name in names for c in self._marginal(name)], scale, by)

    def _marginal(self, name: str) -> Iterator[Comparison]:
        known = self._variables
        values, levels = known.values(name), known.levels(name)
        for level in levels[1:]:
            yield Comparison(f"{name}[T.{level}]", {name: level}, {name: levels[0]})
        if levels:
            return
        low, high = values.min(), values.max()
        if low < high and ((values == low) | (values == high)).all():
            yield Comparison(name, {name: high}, {name: low}, high - low)
        else:  # inwards, so as to stay where the transforms are defined
            step = STEP * (values.std() or 1) * np.where(values < (low + high) / 2, 1, -1)
            moved, is_defined = values + step, low < high and not known.is_binned(name)
            yield Comparison(name, {name: moved}, {name: values}, step, is_defined)

    def overall_effect(
        self,
        quantiles: Table = 0.75,
        reference: float = 0.25,
        *,
        by: Table = None,
        scale: str = SCALES[0],
    ) -> Estimates:
        """The effect of moving all the index's numeric variables together between quantiles.

        Parameters
        ----------
        quantiles : float or array
            Each variable goes to this quantile of its own; there is a row for each.
        reference : float
            The quantile that they come from.
        by, scale
            As in `marginal_effects`.
        """
        known, shares = self._variables, _shares(quantiles, "quantiles")
        if not known.exposures:
            raise ValueError("the model has no numeric variable in its index to move")
        places = np.append(_shares(reference, "reference", 1), shares)
        table = np.array([known.quantiles(name, places) for name in known.exposures]).T
        start, *ends = (dict(zip(known.exposures, row, strict=True)) for row in table)
        names = [f"quantile {share:g} vs {reference:g}" for share in shares]
        found = [Comparison(name, end, start) for name, end in zip(names, ends, strict=True)]
        return self._compare(found, scale, by, shares, "quantile of every exposure")

    def response_curve(
        self,
        variable: Term,
        values: Table = None,
        *,
        reference: float | None = None,
        others: float | None = 0.5,
        scale: str = SCALES[0],
    ) -> Estimates:
        """The effect of one numeric variable at each of some values, against a reference value.

        Parameters
        ----------
        variable : name
        values : array, optional
            By default 25, or three for each knot of a smooth term, over its middle 98%.
        reference : float, optional
            By default its median.
        others : float or None
            The quantile at which the index's other variables are held. None: each row's own.
        scale : {"response", "predictor"}
        """
        name = self._numeric([variable])[0]
        low, median, high = self._variables.quantiles(name, np.array([0.01, 0.5, 0.99]))
        knots = [len(curve.knots) for curve in self._solution.problem.curves]
        is_smooth = len(self._variables.columns_of([name])) > 2
        count = max(CURVE_POINTS, 3 * is_smooth * max(knots, default=0))
        at = np.linspace(low, high, count) if values is None else np.ravel(values).astype(float)
        start = median if reference is None else reference
        if not (len(at) and np.isfinite([*at, start]).all()):
            raise ValueError("values and reference must be finite numbers")
        held = self._held(others) | {name: start}
        found = [Comparison(f"{name}={v:g}", held | {name: v}, held) for v in at]
        return self._compare(found, scale, None, at, name)

    def interquartile_effects(
        self,
        variables: Terms | None = None,
        *,
        others: float | None = 0.5,
        by: Table = None,
        scale: str = SCALES[0],
    ) -> Estimates:
        """The effect of moving one variable at a time from its lower to its upper quartile.

        Parameters
        ----------
        variables : names, optional
            By default the index's numeric variables.
        others, by, scale
            As in `response_curve` and `marginal_effects`.
        """
        known, held, found = self._variables, self._held(others), []
        for name in known.exposures if variables is None else self._numeric(variables):
            low, high = known.quantiles(name, np.array([0.25, 0.75]))
            found.append(Comparison(name, held | {name: high}, held | {name: low}))
        return self._compare(found, scale, by)

    def contrast(self, at: Table, versus: Table, *, scale: str = SCALES[0]) -> Estimates:
        """The difference in the mean between two sets of rows, row by row.

        Offsets are taken as zero, and fixed effects at their average.

        Parameters
        ----------
        at, versus : data frame, array, dict, or the tuple (Z, X)
            Each as `predict` takes them, or one matrix [Z, X]. Either may be a single row. Dicts
            that set only some variables give one average, over the fitted rows' other values.
        scale : {"response", "predictor"}
        """
        if (
            isinstance(at, Mapping)
            and isinstance(versus, Mapping)
            and set(self._variables.names) - set(at)
        ):
            if set(at) != set(versus):
                raise ValueError("at and versus must set the same variables")
            settings = (self._variables.checked(given) for given in (at, versus))
            return self._compare(
                [Comparison("contrast 0", next(settings), next(settings))], scale, None
            )
        first, second = self._profile_rows(at), self._profile_rows(versus)
        if len(first) != len(second) and min(len(first), len(second)) != 1:
            raise ValueError(f"at has {len(first)} rows and versus {len(second)}; they must match")
        moved, problem = first != second, self._solution.problem
        check_choice("scale", scale, SCALES)
        delta = self._delta(
            np.flatnonzero(moved.any(axis=0)), "predictor", bool(moved[:, : problem.p].any())
        )
        if scale != "predictor":  # the predictors are only on their way to the means
            delta.attenuation = Attenuation()
        nodes = delta.debiased.nodes
        units = np.where(problem.scale[nodes] > 0, problem.scale[nodes], 1)
        one, other = (
            delta.at_rows((r[:, nodes] - problem.mean[nodes]) / units) for r in (first, second)
        )
        names, moved = (
            np.array([f"contrast {k}" for k in range(len(moved))], object),
            moved[:, nodes],
        )
        gap = delta.finish(one[0] - other[0], one[1] - other[1], moved)
        if scale == "predictor" or problem.family.is_linear:
            return Estimates(names, *gap, scale_error=delta.attenuation.error)
        sides = (
            delta.finish(value + 0 * gap.df, slope + 0 * gap.df[:, None], moved)
            for value, slope in (one, other)
        )
        pairs, is_known = (
            Pairs.of(problem.family, next(sides), next(sides), gap),
            np.isfinite(gap.std_error),
        )
        estimate, error = np.where(
            is_known, [pairs.difference(), pairs.std_error()], [[np.nan], [np.inf]]
        )
        return MeanDifferences(names, estimate, error, gap.df, pairs=pairs)

    def _profile_rows(self, given: Table) -> Floats:
        predictor = self._predictor
        given = read_data(given).table if isinstance(given, Mapping) else given
        parts: tuple[Any, Any] = (
            given if isinstance(given, tuple) and len(given) == 2 else (given, None)
        )
        is_bare = isinstance(given, np.ndarray | list) and 0 < predictor.p < len(predictor.names)
        if is_bare:
            parts = np.atleast_2d(given)[:, : predictor.p], np.atleast_2d(given)[:, predictor.p :]
        rows = np.vstack(list(predictor.read(*parts).matrices))
        predictor.checked(predictor.index(rows))
        return rows

    @cached_property
    def _variables(self) -> Variables:
        return Variables(self._solution.problem)

    def _numeric(self, variables: Any) -> list[str]:
        names = self._variables.find(variables)
        for name in filter(self._variables.levels, names):
            raise ValueError(f"{name!r} is a factor; marginal_effects compares its levels")
        return names

    def _held(self, share: float | None) -> dict[str, Any]:
        if share is None:
            return {}
        known, place = self._variables, _shares(share, "others", 1)
        return {name: known.quantiles(name, place)[0] for name in known.exposures}

    def _delta(self, columns: Ints, scale: str, for_link: bool) -> Delta:
        check_choice("scale", scale, SCALES)
        return Delta(self._correct_with(columns, for_link), scale == "predictor")

    def _compare(
        self,
        comparisons: list[Comparison],
        scale: str,
        by: Table,
        at: Floats | None = None,
        axis: str = "",
    ) -> Estimates:
        if not comparisons:
            raise ValueError("there are no variables to move; name some")
        codes, labels = self._groups(by)
        # A linear term's effect agrees with its coefficient, so it has the coefficients' model.
        for_link = np.array(
            [self._moves_index(c) and self._link_has_own_model() for c in comparisons]
        )
        found, scale_error = np.empty((3, len(comparisons), len(labels))), 0.0
        for kind in set(for_link.tolist()):
            own = list(compress(comparisons, for_link == kind))
            columns = self._variables.columns_of({name for c in own for name in c.first})
            delta = self._delta(columns, scale, kind)
            found[:, for_link == kind] = self._measure(delta, own, codes, len(labels))
            scale_error = max(scale_error, delta.attenuation.error)
        names = np.array([c.name + label for c in comparisons for label in labels], object)
        estimate, error, df = found.reshape(3, -1)
        return Estimates(names, estimate, error, df, at if by is None else None, axis, scale_error)

    def _moves_index(self, comparison: Comparison) -> bool:
        first, second = comparison.first, comparison.second
        moved = [name for name in first if first[name] is not second[name]]
        return bool((self._variables.columns_of(moved) < self._solution.problem.p).any())

    def _measure(
        self, delta: Delta, comparisons: list[Comparison], codes: Ints, groups: int
    ) -> Floats:
        """The estimates, errors and degrees of freedom, by comparison and group."""
        known, weights = self._variables, self._solution.problem.row_weights
        averages, moved, defined = [], [], []
        reference, everyone = None, weights / len(weights)
        for comparison in comparisons:
            first = known.change(comparison.first)
            if comparison.second is not reference:
                reference, second = comparison.second, known.change(comparison.second)
            # A derivative that moves no column is that of a step.
            is_flat = np.ndim(comparison.step) > 0 and not len(_differing(first, second))
            for code in range(groups):
                shares = everyone if groups == 1 else _within(weights, codes == code)
                averages.append(delta.difference(first, second, shares, comparison.step))
                moved.append(_differing(first, second, shares))
                defined.append(comparison.is_defined and not is_flat)
        estimate, error, df = delta.finish_averages(averages, moved)
        found = np.where(defined, estimate, np.nan), np.where(defined, error, np.inf), df
        return np.reshape(found, (3, -1, groups))

    def _groups(self, by: Table) -> tuple[Ints, list[str]]:
        """Each row's group, and what each group adds to a name."""
        if by is None:
            return np.zeros(1, int), [""]
        codes, labels = self._variables.groups(by)
        if len(labels) > MAX_GROUPS:
            raise ValueError(f"by has {len(labels)} groups, and at most {MAX_GROUPS} are allowed")
        title = f"{by}=" if isinstance(by, str) else ""
        return codes, [f" | {title}{label_text(label)}" for label in labels.tolist()]


def _within(weights: Floats, is_member: Mask) -> Floats:
    return weights * is_member / (weights @ is_member)


def _differing(first: Change, second: Change, shares: Floats | None = None) -> Ints:
    differs = first.values != second.values
    return first.columns[
        (differs if shares is None or len(differs) == 1 else differs[shares > 0]).any(axis=0)
    ]


def _shares(given: Table, title: str, count: int | None = None) -> Floats:
    shares = np.atleast_1d(np.asarray(given, float))
    if shares.shape != (count or shares.size or 1,) or not ((shares >= 0) & (shares <= 1)).all():
        raise ValueError(f"{title} must lie between 0 and 1, as 0.75 does; got {given!r}")
    return shares
