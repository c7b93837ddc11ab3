"""A fitted formula, as it codes new rows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from plsim.data.checks.rows import Gaps, frame_gaps
from plsim.data.formulas.factors import Expression, plain_series
from plsim.data.formulas.recipes import Evaluated, Recipe
from plsim.data.tables.coding import Input, Runs, as_rows, if_present, select, stack
from plsim.data.tables.frames import Frame, PandasFrame, as_frame, pandas_turn
from plsim.support import extras
from plsim.support.messages import ExtrapolationWarning, listing, warn
from plsim.support.types import Floats, Table


class FormulaCoding(NamedTuple):
    recipes: tuple[Recipe, ...]
    keywords: Mapping[str, tuple[str, ...]]
    frame: Frame | None = None  # what transforms and interactions read, in the fitted rows

    @pandas_turn()
    def named(self, keyword: str, Z: Table, X: Table) -> Table:
        labels = self.keywords.get(keyword, ())
        return if_present(
            read_data(as_rows(X if Z is None else Z, labels)) if labels else None, labels
        )

    def variables(self) -> dict[str, tuple[Any, ...] | None]:
        found = dict.fromkeys(name for recipe in self.recipes for name in recipe.columns)
        for recipe in self.recipes:
            for source, factor in recipe.factors.items():
                if isinstance(factor, Expression):
                    found |= factor.labelled()
                elif source in recipe.levels:
                    found[source.name] = tuple(recipe.levels[source])
        return found | self.factors()

    @pandas_turn()
    def runs_of_rows(self, Z: Table, X: Table) -> Runs:
        if (Z is None) == (X is None):
            raise ValueError("the model was fitted with a formula; pass one data frame of new rows")
        used = tuple(dict.fromkeys(name for recipe in self.recipes for name in recipe.columns))
        frame, parts, beyond = read_data(as_rows(X if Z is None else Z, used)), [], []
        if any(recipe.factors for recipe in self.recipes):  # a transform could hide a gap
            _refuse([frame_gaps(select(frame, used, "the new data"))])
        for recipe in self.recipes:
            values = {source: factor.replay(frame) for source, factor in recipe.factors.items()}
            _refuse(losses_of(values))
            beyond += [source.name for source, found in values.items() if found.extrapolated]
            parts.append(recipe.replay(frame, values))
        if beyond:
            warn(
                f"some points lie beyond the fitted range of {listing(beyond)}; "
                "a spline is continued there as a straight line",
                ExtrapolationWarning,
            )
        return Runs(parts[0].shape[0], [stack(parts)])

    def factors(self) -> dict[str, tuple[Any, ...]]:
        return {
            name: found for recipe in self.recipes for name, found in recipe.plain_levels.items()
        }

    @pandas_turn()
    def inputs(self) -> dict[str, Input]:
        return {} if self.frame is None else {name: self._input(name) for name in self.frame.labels}

    def _input(self, name: str) -> Input:
        """A number counts as a factor if the formula gives each of its values a level."""
        assert self.frame is not None
        place, columns, start = self.frame.labels.index(name), list[int](), 0
        for recipe in self.recipes:
            columns += [start + j for j in recipe.made_from(name)]
            start += recipe.width
        counts = [len(v) for r in self.recipes for s, v in r.levels.items() if name in s.columns]
        values, levels = np.asarray(plain_series(self.frame, name)), ()
        if counts or not self.frame.numeric()[place]:
            levels = tuple(self.frame.encode(place)[0])
        is_binned = values.dtype.kind in "iuf" and len(levels) > max(counts, default=len(levels))
        if is_binned or not levels:
            return Input(values.astype(float), columns, (), is_binned)
        return Input(values, columns, levels, False)

    @pandas_turn()
    def derive(self, settings: Mapping[str, Any]) -> dict[int, Floats]:
        assert self.frame is not None
        given = {name: plain_series(self.frame, name) for name in self.frame.labels}
        frame = PandasFrame(extras.load("pandas").DataFrame(given).assign(**settings))
        found, start = dict[int, Floats](), 0
        for recipe in self.recipes:
            if wanted := {j for name in settings for j in recipe.made_from(name)}:
                values = {source: factor.replay(frame) for source, factor in recipe.factors.items()}
                _refuse(losses_of(values))
                made = recipe.made(values, len(frame))
                found |= {start + j: made[j] for j in wanted}
            start += recipe.width
        return found


def losses_of(values: Evaluated) -> list[Gaps]:
    return [Gaps(found.lost, [source.name]) for source, found in values.items() if found.lost.any()]


def _refuse(found: list[Gaps]) -> None:
    if columns := [name for gaps in found for name in gaps.columns]:
        rows = np.any([gaps.rows for gaps in found], axis=0)
        raise ValueError(f"the new data have {Gaps(rows, columns).describe()}")


def read_data(data: Table) -> Frame:
    if isinstance(data, Mapping):
        is_row = not any(np.ndim(value) for value in data.values())
        return PandasFrame(extras.load("pandas").DataFrame([data] if is_row else data))
    if (frame := as_frame(data)) is None:
        raise ValueError(f"a formula needs a data frame; got {type(data).__name__}")
    return frame
