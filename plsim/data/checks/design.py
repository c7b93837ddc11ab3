"""Refuse designs under which the model has no meaning."""

from collections.abc import Sequence

import numpy as np

from plsim._core.bindings import MIN_INDEX_VALUES, count_index_values
from plsim.data.checks.aliasing import repeats
from plsim.data.columns import Columns
from plsim.data.tables.arrays import Block
from plsim.data.tables.frames import repeated
from plsim.data.terms import Names
from plsim.support.messages import listing
from plsim.support.types import Floats, Ints

ONE_PART = "keep each column in one part, since the link already covers a linear effect"


def name_columns(parts: Sequence[Block]) -> Names:
    first, last = parts[0], parts[-1]
    if first is last:
        names = Names(first.names, first.factors)
    else:
        p = first.shape[1]
        shifted = {name: tuple(p + j for j in places) for name, places in last.factors.items()}
        names = Names(first.names + last.names, {**first.factors, **shifted})
    if (first.named or last.named) and (twice := repeated(names.columns)):
        both = [name for name in twice if name in first.names and name in last.names]
        if both and first is not last and first.named and last.named:
            both = [name for name in first.factors if name in last.factors] or both
            raise ValueError(f"both the index and the linear part hold {listing(both)}; {ONE_PART}")
        raise ValueError(f"several columns are named {listing(twice)}; rename them")
    return names


def check_response_name(name: str, parts: Sequence[Block]) -> None:
    if any(part.named and (name in part.names or name in part.factors) for part in parts):
        raise ValueError(f"the response {name!r} is also among the columns; remove it from them")


def check_parts_differ(data: Columns, p: int, suspects: Ints, names: Names) -> None:
    """Without names, a column in both parts is known by its values."""
    left, right = repeats(data, suspects)
    if len(across := np.flatnonzero((left < p) != (right < p))):
        z, x = (names.columns[j] for j in sorted([left[across[0]], right[across[0]]]))
        raise ValueError(
            f"one column is in both parts: {x!r} repeats {z!r}, up to scale; {ONE_PART}"
        )


def check_index_varies(data: Floats, p: int, names: Names) -> None:
    if (count := count_index_values(data, p)) < MIN_INDEX_VALUES:
        raise ValueError(
            f"the index of {listing(names.columns[:p])} can take only {count} "
            f"value{'s' * (count > 1)}, so a link cannot be fitted; move these columns to the "
            "linear part"
        )


def check_can_bend(data: Columns, j: int, p: int, names: Names) -> None:
    name = names.columns[j]
    if j < p:
        raise ValueError(f"{name!r} is in the index, so it cannot have a curve of its own too")
    if (count := count_index_values(data.take([j]), 1)) < 3:
        raise ValueError(f"{name!r} takes only {count} of the 3 values that a curve needs")
