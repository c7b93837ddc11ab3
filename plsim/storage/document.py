"""A saved model as one JSON document."""

import hashlib
import json
from typing import Any

import numpy as np

from plsim._core.bindings import FAMILIES, TABLE_SIZE
from plsim.data.curves import Curve
from plsim.data.options import family_named
from plsim.fitting.predictor import FixedEffects, Predictor
from plsim.inference.link.mean import MeanModel, Surface
from plsim.inference.variance import Covariance
from plsim.storage.coding import read_coding, write_coding
from plsim.storage.fields import (
    ascending,
    lower_triangle,
    number,
    numbers,
    require,
    symmetric,
    texts,
    typed,
)
from plsim.version import __version__

FORMAT, VERSION = "plsim-model", 1
MOST_KNOTS = 1000


def to_json(predictor: Predictor, mean: MeanModel | None) -> str:
    model = _write_predictor(predictor) | {"intervals": mean and _write_mean(mean)}
    text = _canonical(model)
    header = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "sha256": _digest(text),
    }
    return f'{json.dumps(header)[:-1]},\n"model": {text}}}\n'


def from_json(content: bytes, source: str) -> tuple[Predictor, MeanModel | None]:
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{source} is not a saved model, or was cut short: {error}") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{source} is not a model that plsim saved")
    if isinstance(version := document.get("version"), int) and version > VERSION:
        raise ValueError(
            f"{source} has format version {version}, and plsim {__version__} reads up to version "
            f"{VERSION}; upgrade plsim to open this newer file"
        )
    try:
        require(version == VERSION, f"its version is {version!r}")
        model = typed(document, "model", dict)
        is_intact = typed(document, "sha256", str) == _digest(_canonical(model))
        require(is_intact, "its checksum does not match, so it was changed after saving")
        predictor, intervals = _read_predictor(model), typed(model, "intervals", dict | None)
        return predictor, None if intervals is None else _read_mean(intervals, predictor)
    except (
        ValueError,
        TypeError,
        AttributeError,
        OverflowError,
        SyntaxError,
        RecursionError,
    ) as error:
        raise ValueError(f"{source} is damaged: {error}") from error


def _canonical(model: dict[str, Any]) -> str:
    return json.dumps(model, sort_keys=True, separators=(",", ":"), allow_nan=False)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _lists(owner: Any, *names: str) -> dict[str, Any]:
    return {name: np.asarray(getattr(owner, name)).tolist() for name in names}


def _write_predictor(predictor: Predictor) -> dict[str, Any]:
    return {
        "family": predictor.family.name,
        "names": predictor.names,
        "coding": write_coding(predictor.coding),
        **_lists(
            predictor, "p", "mean", "scale", "coef", "original", "y_mean", "y_scale", "has_offset"
        ),
        "link": _lists(predictor, "edges", "levels", "span"),
        "curves": [_lists(curve, "column", "knots", "slopes") for curve in predictor.curves],
        "absorbed": [
            {"labels": own.labels} | _lists(own, "effects", "sizes") for own in predictor.absorbed
        ],
    }


def _read_predictor(record: Any) -> Predictor:
    family, names, p = typed(record, "family", str), texts(record, "names"), typed(record, "p", int)
    require(family in FAMILIES, f"unknown family {family!r}")
    require(0 <= p <= len(names), "'p' is out of range")
    curves = tuple(_read_curve(curve, len(names)) for curve in typed(record, "curves", list))
    width, link = (
        len(names) + sum(len(curve.slopes) for curve in curves),
        typed(record, "link", dict),
    )
    scale, coef, edges = (
        numbers(record, "scale", width, 0),
        numbers(record, "coef", width),
        numbers(link, "edges", 4),
    )
    require(scale[coef != 0].all(), "a column with a coefficient has no scale")
    require((np.diff(edges) >= 0).all(), "'edges' must ascend")
    return Predictor(
        family=family_named(family),
        names=names,
        p=p,
        coding=read_coding(typed(record, "coding", dict), len(names)),
        curves=curves,
        mean=numbers(record, "mean", width),
        scale=scale,
        coef=coef,
        original=numbers(record, "original", len(names)),
        y_mean=number(record, "y_mean"),
        y_scale=number(record, "y_scale", 0),
        edges=edges,
        levels=numbers(link, "levels", TABLE_SIZE),
        span=numbers(link, "span", 2),
        has_offset=typed(record, "has_offset", bool),
        absorbed=tuple(map(_read_effects, typed(record, "absorbed", list))),
    )


def _read_curve(record: Any, width: int) -> Curve:
    column, knots = typed(record, "column", int), ascending(record, "knots", MOST_KNOTS)
    require(0 <= column < width, "a curve's 'column' is out of range")
    return Curve(column, knots, numbers(record, "slopes", max(len(knots) - 2, 0)))


def _read_effects(record: Any) -> FixedEffects:
    labels = list(texts(record, "labels"))
    return FixedEffects(
        labels,
        numbers(record, "effects", len(labels)),
        numbers(record, "sizes", len(labels), 1e-300),
    )


def _write_mean(mean: MeanModel) -> dict[str, Any]:
    return {
        **_lists(mean.surface, "support", "fitted", "stretch", "knots", "coef"),
        **_lists(mean, "missed_link", "omitted", "noise_at", "noise", "noise_df", "excess"),
        "events_per_unit": float(mean.events_per_unit),
        "robust": lower_triangle(mean.covariance.robust),
        "modelled": lower_triangle(mean.covariance.modelled),
        "df": mean.covariance.df.tolist(),
    }


def _read_mean(record: Any, predictor: Predictor) -> MeanModel:
    support, knots = numbers(record, "support", least=0), ascending(record, "knots", MOST_KNOTS)
    require(np.isin(support, np.flatnonzero(predictor.scale)).all(), "'support' is out of range")
    size, noise_at = len(knots) + len(support), numbers(record, "noise_at")
    surface = Surface(
        support.astype(np.intp),
        numbers(record, "fitted", len(support)),
        numbers(record, "stretch", int(np.count_nonzero(support < predictor.p))),
        knots,
        numbers(record, "coef", size),
    )
    robust, modelled = (symmetric(record, key, size) for key in ("robust", "modelled"))
    return MeanModel(
        surface,
        Covariance(robust, modelled, numbers(record, "df", size, 1e-300)),
        number(record, "missed_link", 0),
        number(record, "omitted", 0),
        noise_at,
        numbers(record, "noise", len(noise_at), 0),
        number(record, "noise_df", 1),
        number(record, "excess", 0),
        number(record, "events_per_unit", 1e-300),
    )
