"""The columns of one part of a formula, made the same way for fitted and for new rows."""

import ast
import builtins
import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from plsim.data.tables.arrays import Block, NamedBlock
from plsim.data.tables.coding import Layout, select
from plsim.data.tables.frames import Frame, FrameBlock, level_positions
from plsim.support import extras
from plsim.support.messages import unknown
from plsim.support.types import Floats, Table


def _is_lookup(factor: Any) -> bool:
    return bool(factor.eval_method.value == "lookup")


def _names_in(factor: Any) -> list[str]:
    """Every name that a factor reads. Its `required_variables` leaves out a column called `scale`,
    like a transform, and cuts one called `a.b` short.
    """
    if factor.eval_method.value != "python":
        return [factor.expr] if _is_lookup(factor) else []
    aliases: dict[str, str] = {}
    code = extras.load("formulaic.utils.code").sanitize_variable_names(factor.expr, {}, aliases)
    nodes = list(ast.walk(ast.parse(code, mode="eval")))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    functions = [call.func for call in calls]
    variables = [node for node in nodes if isinstance(node, ast.Name) and node not in functions]
    local = {node.arg for node in nodes if isinstance(node, ast.arg)}
    local |= {node.id for node in variables if isinstance(node.ctx, ast.Store)}
    names = [node.id for node in variables if node.id not in local]
    quoted = [arg for call in calls if getattr(call.func, "id", "") == "Q" for arg in call.args]
    return [aliases.get(name, name) for name in names] + [
        str(arg.value) for arg in quoted if isinstance(arg, ast.Constant)
    ]


def columns_of(factor: Any, labels: Collection[str]) -> list[str]:
    return [name for name in _names_in(factor) if name in labels]


class Recipe:
    """Terms that are just a column are read like any frame, all at once; formulaic, which takes
    a Python call for each, makes the transforms and interactions.
    """

    def __init__(
        self, title: str, terms: Sequence[Any], labels: Sequence[str], context: Mapping[str, Any]
    ) -> None:
        self.title, self._context, self._terms = title, dict(context), list(terms)
        known, transforms = set(labels), extras.load("formulaic.transforms").TRANSFORMS
        crossed = {f.expr for term in terms if len(term.factors) > 1 for f in term.factors}
        self._plain: dict[str, int] = {}
        self._made: list[Any] = []
        for place, term in enumerate(terms):
            for factor in term.factors:
                for name in _names_in(factor):
                    defined = name in context or name in transforms or hasattr(builtins, name)
                    if name not in known and (_is_lookup(factor) or not defined):
                        raise unknown("column", name, labels)
            if _is_lookup(factor) and factor.expr not in crossed:
                self._plain[factor.expr] = place
            else:
                self._made.append(term)
        factors = [factor for term in self._made for factor in term.factors]
        self._inputs = tuple(dict.fromkeys(c for f in factors for c in columns_of(f, known)))
        self._bare = {factor.expr for factor in factors if _is_lookup(factor)}
        self.columns = tuple(dict.fromkeys([*self._plain, *self._inputs]))
        self._spec: Any = None

    def learn(self, frame: Frame) -> Block:
        """The part's columns, fixing levels, centres and knots for `replay`."""
        levels: Any = {} if self.title == "y" else None
        plain = FrameBlock(self.title, select(frame, tuple(self._plain), "the data"), levels, True)
        if not self._made:
            self._terms = []
            return plain
        made = self._evaluate(frame)
        spec, count = self._spec, plain.shape[1]
        places = {place: plain.places(j) for j, place in enumerate(self._plain.values())}
        order: list[int] = []
        factors: dict[str, tuple[int, ...]] = {}
        for place, term in enumerate(self._terms):
            # Among formulaic's columns the intercept, which is dropped, comes first.
            group = places.get(place) or [count + j - 1 for j in spec.term_indices[term]]
            for name in self._group_names(term, plain) if group else ():
                factors[name] = tuple(range(len(order), len(order) + len(group)))
            order.extend(group)
        self._order, self._layout, self._terms = order, Layout.of(plain), []
        names = (*plain.names, *spec.column_names[1:])
        block = NamedBlock(
            self.title, self._join(plain, made), tuple(names[j] for j in order), factors
        )
        block.notes = plain.notes
        return block

    def replay(self, frame: Frame) -> Table:
        if not self._made:
            return frame.table
        plain = self._layout.read(frame.table) if self._plain else None
        return self._join(plain, self._evaluate(frame))

    def _join(self, plain: Block | None, made: Floats) -> Floats:
        if plain is None or not self._plain:
            return made[:, self._order]
        return np.hstack([plain.floats(), made])[:, self._order]

    def _group_names(self, term: Any, plain: Block) -> list[str]:
        """A term is known by its text, and C(site) also as site."""
        factor = term.factors[0]
        if len(term.factors) > 1:
            return [":".join(factor.expr for factor in term.factors)]
        if factor.expr in self._plain:
            return [factor.expr] if factor.expr in plain.factors else []
        columns = columns_of(factor, self._inputs)
        is_factor = len(columns) == 1 and factor.expr in self._levels()
        return [factor.expr, *columns] if is_factor else [factor.expr]

    def _levels(self) -> dict[str, list[Any]]:
        states = {expr: state for expr, (_, state) in self._spec.encoder_state.items()}
        return {
            expr: state["categories"] for expr, state in states.items() if "categories" in state
        }

    def _evaluate(self, frame: Frame) -> Floats:
        formulaic, pandas = extras.load("formulaic"), extras.load("pandas")
        frame = select(frame, self._inputs, "the data")
        columns = {
            label: self._input(frame, j, is_numeric)
            for j, (label, is_numeric) in enumerate(zip(frame.labels, frame.numeric(), strict=True))
        }
        materializer = formulaic.materializers.PandasMaterializer(
            pandas.DataFrame(columns, index=range(len(frame))), context=self._context
        )
        # With an intercept, each factor loses its baseline level.
        spec = self._spec or formulaic.ModelSpec(
            formulaic.Formula(["1", *self._made]), output="numpy", na_action="ignore"
        )
        try:
            with warnings.catch_warnings(action="ignore"):  # NaN and new levels become errors
                matrix = materializer.get_model_matrix(spec)
            values = np.asarray(matrix, float)[:, 1:]
        except (formulaic.errors.FormulaicError, TypeError, ValueError) as error:
            FrameBlock(self.title, frame, named=True)  # names text among numbers, the usual cause
            raise ValueError(f"cannot evaluate the formula: {error}") from error
        self._spec = matrix.model_spec
        for expr, levels in self._levels().items():
            found = pandas.Series(materializer.factor_cache[expr].values.__wrapped__)
            level_positions(repr(expr), found.dropna().unique().tolist(), levels)
            absent = np.flatnonzero(found.isna())
            for term, places in self._spec.term_indices.items() if len(absent) else ():
                if expr in term.factors:
                    values[np.ix_(absent, np.array(places, int) - 1)] = np.nan
        return values

    def _input(self, frame: Frame, j: int, is_numeric: bool) -> Any:
        """A column in one of the few types that formulaic reads rightly."""
        pandas, label = extras.load("pandas"), frame.labels[j]
        if is_numeric:
            values = np.asarray(frame.series(j).to_numpy())
            # Small integers would wrap around in a product.
            wide = {"i": np.int64, "u": np.int64, "b": bool}.get(values.dtype.kind, float)
            was_factor = self._spec is not None and label in self._levels()
            return pandas.Categorical(values) if was_factor else values.astype(wide)
        if label in self._bare and (self._spec is None or label not in self._levels()):
            levels: Any = None if self._spec is None else {}
            block = FrameBlock(self.title, frame.select([j]), levels, named=True)
            if not block.factors:
                return block.floats()[:, 0]
        found, codes, declared = frame.encode(j)
        column = pandas.Categorical.from_codes(codes, found)
        return column if declared or label in self._bare else np.asarray(column)
