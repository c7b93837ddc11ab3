"""How new rows are coded, as part of a saved model."""

from typing import Any

from plsim.data.formulas.aliases import alias_of
from plsim.data.formulas.coding import FormulaCoding
from plsim.data.formulas.evaluation import Memory
from plsim.data.formulas.factors import Column, Expression
from plsim.data.formulas.parsing import Source
from plsim.data.formulas.recipes import Recipe
from plsim.data.formulas.values import is_categorical
from plsim.data.tables.coding import Coding, Layout, TableCoding
from plsim.data.tables.frames import pandas_turn
from plsim.storage.fields import labels, numbers, plain, require, revived, texts, typed
from plsim.storage.transforms import FUNCTIONS, obstacle
from plsim.support import extras

#: The types in which a transform's columns come, by NumPy's letter for their kind.
TYPES = {"b": "bool", "i": "int64", "u": "uint64", "f": "float64", "O": "object"}
#: Names that a formula's context must not give another meaning.
RESERVED = frozenset(name.partition(".")[0] for name in FUNCTIONS)


def write_coding(coding: Coding) -> dict[str, Any]:
    keywords = {
        key: list(coding.keywords[key])
        for key in ("offset", "trials", "absorb")
        if key in coding.keywords
    }
    if isinstance(coding, TableCoding):
        return {"keywords": keywords, "tables": list(map(_write_layout, coding.layouts))}
    assert isinstance(coding, FormulaCoding)
    with pandas_turn():
        return {"keywords": keywords, "formula": list(map(_write_recipe, coding.recipes))}


def read_coding(record: Any, width: int) -> Coding:
    named = typed(record, "keywords", dict)
    keywords = {key: texts(named, key) for key in named}
    if "tables" in record:
        layouts = tuple(map(_read_layout, typed(record, "tables", list)))
        require(sum(layout.width for layout in layouts) == width, "'tables' has the wrong widths")
        return TableCoding(layouts, keywords)
    with pandas_turn():
        return FormulaCoding(tuple(map(_read_recipe, typed(record, "formula", list))), keywords)


def _write_levels(levels: Any) -> dict[str, Any]:
    return {name: plain(found, name) for name, found in levels.items()}


def _read_levels(record: Any) -> dict[str, tuple[Any, ...]]:
    levels = typed(record, "levels", dict)
    return {name: labels(levels, name) for name in levels}


def _write_layout(layout: Layout) -> dict[str, Any]:
    return layout._asdict() | {"levels": _write_levels(layout.levels)}


def _read_layout(record: Any) -> Layout:
    given = None if typed(record, "labels", list | None) is None else texts(record, "labels")
    title, width, named = (
        typed(record, "title", str),
        typed(record, "width", int),
        typed(record, "named", bool),
    )
    return Layout(title, width, given, _read_levels(record), named)


def _write_recipe(recipe: Recipe) -> dict[str, Any]:
    return {
        "title": recipe.title,
        "terms": [[_write_factor(source, recipe) for source in term] for term in recipe.terms],
        "levels": _write_levels(recipe.plain_levels),
        "order": recipe.order,
    }


def _write_factor(source: Source, recipe: Recipe) -> dict[str, Any]:
    record: dict[str, Any] = {"name": source.name, "kind": source.kind}
    if source in recipe.levels:
        record["levels"] = plain(recipe.levels[source], source.name)
    if not isinstance(factor := recipe.factors.get(source), Expression):
        return record
    own = {name for name, value in factor.context.items() if name in RESERVED or callable(value)}
    own |= {name for name, module in factor.modules.items() if (name, module) != ("np", "numpy")}
    if cause := min(own, default=None) or obstacle(source.code, source.columns, factor.context):
        raise ValueError(
            f"cannot save the term {source.name!r}: {cause!r} is not among the transforms that a "
            "saved model may use; make the term a column of the data"
        )
    if not factor.is_rowwise:
        raise ValueError(
            f"cannot save the term {source.name!r}, whose value in a row depends on the other rows"
        )
    learned = {"constants": factor.context, **factor.memory._asdict()}
    return record | {
        "code": source.code,
        "columns": {label: _write_type(column, label) for label, column in factor.fitted.items()},
        **{key: plain(value, source.name) for key, value in learned.items()},
    }


def _write_type(column: Any, label: str) -> dict[str, Any]:
    if is_categorical(column):
        return {
            "levels": plain(column.cat.categories.tolist(), label),
            "ordered": bool(column.cat.ordered),
        }
    if column.dtype.kind not in TYPES:
        raise ValueError(f"cannot save a transform of {label!r}, which has the type {column.dtype}")
    return {"type": TYPES[column.dtype.kind]}


def _read_recipe(record: Any) -> Recipe:
    written = typed(record, "terms", list)
    terms = [tuple(map(_read_source, term)) for term in written]
    recipe = Recipe(typed(record, "title", str), terms, {})
    for term, entries in zip(terms, written, strict=True):
        for source, entry in zip(term, entries, strict=True):
            if "levels" in entry:
                recipe.levels[source] = list(labels(entry, "levels"))
            if isinstance(factor := recipe.factors.get(source), Column):
                factor.is_factor = "levels" in entry
            elif factor is not None:
                _restore(factor, source, entry)
    recipe.restore(_read_levels(record), numbers(record, "order", least=0).astype(int).tolist())
    return recipe


def _read_source(record: Any) -> Source:
    name, kind = typed(record, "name", str), typed(record, "kind", str)
    if kind == "lookup":
        return Source(name, kind, alias_of(name), (name,))
    if kind == "literal":
        require(name.replace(".", "", 1).isdecimal(), f"{name!r} is no number")
        return Source(name, kind, name)
    return Source(name, "python", typed(record, "code", str), tuple(typed(record, "columns", dict)))


def _restore(factor: Expression, source: Source, record: Any) -> None:
    constants, states, summaries = (
        revived(typed(record, key, dict)) for key in ("constants", *Memory._fields)
    )
    is_safe = all(
        name.isidentifier() and name[0] != "_" and name not in RESERVED for name in constants
    )
    require(is_safe, f"a constant of {source.name!r} has a reserved name")
    cause = obstacle(source.code, source.columns, constants)
    require(cause is None, f"{cause!r} is not among the transforms that a saved model may use")
    factor.context, factor.memory, factor.is_rowwise = constants, Memory(states, summaries), True
    factor.fitted = {label: _empty_column(kind) for label, kind in record["columns"].items()}


def _empty_column(record: Any) -> Any:
    pandas = extras.load("pandas")
    if "levels" in record:
        kind = pandas.CategoricalDtype(labels(record, "levels"), typed(record, "ordered", bool))
    else:
        require((kind := typed(record, "type", str)) in TYPES.values(), f"unknown type {kind!r}")
    return pandas.Series([], dtype=kind)
