"""Values as JSON holds them, and back. A file may have been edited, so each one is checked."""

import math
from base64 import b64decode, b64encode
from typing import Any

import numpy as np

from plsim.support.types import Floats


class Damaged(ValueError):
    """A field that no saved model could have."""


def require(condition: Any, complaint: str) -> None:
    if not condition:
        raise Damaged(complaint)


def typed(record: Any, key: str, kind: Any) -> Any:
    require(isinstance(record, dict) and key in record, f"{key!r} is missing")
    require(isinstance(record[key], kind), f"{key!r} has the wrong type")
    return record[key]


def number(record: Any, key: str, least: float = -math.inf) -> float:
    value = float(typed(record, key, int | float))
    require(math.isfinite(value) and value >= least, f"{key!r} is out of range")
    return value


def numbers(record: Any, key: str, count: int | None = None, least: float = -math.inf) -> Floats:
    values = np.array(typed(record, key, list), float)
    require(
        values.shape == (len(values) if count is None else count,), f"{key!r} has the wrong length"
    )
    require((np.isfinite(values) & (values >= least)).all(), f"{key!r} is out of range")
    return values


def ascending(record: Any, key: str, most: int) -> Floats:
    values = numbers(record, key)
    require(0 < len(values) <= most and (np.diff(values) > 0).all(), f"{key!r} must ascend")
    return values


def texts(record: Any, key: str) -> tuple[str, ...]:
    values = tuple(typed(record, key, list))
    require(all(isinstance(value, str) for value in values), f"{key!r} must hold text")
    return values


def lower_triangle(matrix: Floats) -> str:
    """As base64, since these matrices are most of a wide model's file."""
    return b64encode(matrix[np.tril_indices(len(matrix))].astype("<f8").tobytes()).decode()


def symmetric(record: Any, key: str, size: int) -> Floats:
    values = np.frombuffer(b64decode(typed(record, key, str), validate=True), "<f8")
    require(len(values) == size * (size + 1) // 2, f"{key!r} has the wrong length")
    require(np.isfinite(values).all(), f"{key!r} is out of range")
    matrix = np.empty((size, size))
    rows, columns = np.tril_indices(size)
    matrix[rows, columns] = matrix[columns, rows] = values
    return matrix


def plain(value: Any, owner: str) -> Any:
    """Labels, or what a transform learned, in JSON's own types. An array is {"array": lists}."""
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and not value.ndim):
        value = value.item()
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return {"array": value.tolist()}
    if isinstance(value, list | tuple):
        return [plain(item, owner) for item in value]
    if isinstance(value, dict):
        return {"pairs": plain(list(value.items()), owner)}
    if (
        value is None
        or isinstance(value, str | int)
        or (isinstance(value, float) and math.isfinite(value))
    ):
        return value
    raise ValueError(
        f"cannot save {owner!r}, which holds the {type(value).__name__} {value!r}; "
        "use text, finite numbers or booleans"
    )


def revived(value: Any) -> Any:
    if isinstance(value, list):
        return [revived(item) for item in value]
    if isinstance(value, dict) and "array" in value:
        return np.array(value["array"], float)
    return dict(revived(typed(value, "pairs", list))) if isinstance(value, dict) else value


def labels(record: Any, key: str) -> tuple[Any, ...]:
    values = tuple(typed(record, key, list))
    require(all(isinstance(v, str | int | float) for v in values), f"{key!r} must hold labels")
    require(0 < len(values) == len(set(values)), f"the labels of {key!r} must differ")
    return values
