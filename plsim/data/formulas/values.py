"""Row operations on whatever a transform returns: arrays, series, frames or dicts of columns."""

from typing import Any, NamedTuple

import numpy as np

from plsim.data.tables.frames import level_positions
from plsim.support import extras
from plsim.support.types import Ints, Mask


class Values(NamedTuple):
    """A categorical series, or floats in one or more columns."""

    data: Any
    lost: Mask
    extrapolated: bool = False


def is_categorical(data: Any) -> bool:
    return getattr(getattr(data, "dtype", None), "name", "") == "category"


def categorical(name: str, found: Any, codes: Ints, levels: Any, ordered: bool = False) -> Any:
    """The series `found[codes]`, whose values must all be among the levels."""
    pandas, places = extras.load("pandas"), level_positions(name, found, levels)
    return pandas.Series(pandas.Categorical.from_codes(places[codes], levels, ordered))


def unwrapped(value: Any) -> Any:
    """Without the proxy in which formulaic says how to code it."""
    return value.__wrapped__ if hasattr(value, "__formulaic_metadata__") else value


def rewrapped(value: Any, like: Any) -> Any:
    if not hasattr(like, "__formulaic_metadata__"):
        return value
    return extras.load("formulaic").FactorValues(value, metadata=like.__formulaic_metadata__)


def has_rows(value: Any, n: int) -> bool:
    if isinstance(value, dict):
        return bool(value) and all(has_rows(column, n) for column in value.values())
    return not isinstance(value, type) and getattr(value, "shape", ())[:1] == (n,)


def take(value: Any, rows: Ints) -> Any:
    plain = unwrapped(value)
    if isinstance(plain, dict):
        return rewrapped({key: take(column, rows) for key, column in plain.items()}, value)
    if hasattr(plain, "iloc"):
        return rewrapped(plain.iloc[rows].reset_index(drop=True), value)
    return rewrapped(plain[rows], value)


def as_matrix(value: Any) -> Any:
    plain = unwrapped(value)
    if isinstance(plain, dict):
        return np.column_stack([as_matrix(column) for column in plain.values()])
    matrix = np.asarray(plain)
    return matrix[:, None] if matrix.ndim == 1 else matrix


def gaps(value: Any) -> Mask:
    """The rows that hold a missing or an infinite value."""
    matrix = as_matrix(value)
    absent = (
        ~np.isfinite(matrix) if matrix.dtype.kind == "f" else extras.load("pandas").isna(matrix)
    )
    return np.asarray(absent.any(axis=1))
