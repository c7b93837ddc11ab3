"""Notes on a few rows that carry nearly all of a column's variance, as a code like 99999 does."""

from collections.abc import Sequence

import numpy as np

from plsim.data.columns import Columns
from plsim.support.messages import compose, listing, row_names
from plsim.support.types import Floats, Ints

#: The rows beyond FAR standard deviations are noted if they are at most FEW of all rows, or one,
#: and the others hold less than REST of the variance.
FAR, FEW, REST = 2.5, 0.05, 0.1
#: Then the mean distance from the mean is below this; a normal column's is 0.8.
CONCENTRATED = 0.67
MAX_NOTES = 3
#: Of more suspects than this, as sparse data have, the most concentrated are examined.
MAX_SUSPECTS = 500


def find_extremes(data: Columns, weights: Floats | None) -> dict[int, Ints]:
    """The columns that a few rows dominate, with these rows."""
    n, distance = data.shape[0], data.shapes[2]
    if distance.min() > CONCENTRATED:
        return {}
    # It is no fault of a dummy to be rare.
    suspects = np.flatnonzero((distance > 0) & (distance <= CONCENTRATED) & ~data.is_two_valued)
    suspects = np.sort(suspects[np.argsort(distance[suspects], kind="stable")[:MAX_SUSPECTS]])
    found: dict[int, Ints] = {}
    for columns, batch in data.batches(suspects):
        values = np.ascontiguousarray(batch.T)
        far = np.abs(values) > FAR
        shares = ~far * (1.0 if weights is None else weights) / n
        center = (shares * values).sum(axis=1) / shares.sum(axis=1)
        rest = (shares * np.square(values - center[:, None])).sum(axis=1)
        # Where the rest is constant, the column is sparse rather than spoilt.
        dominated = (far.sum(axis=1) <= max(1, FEW * n)) & (rest < REST) & (rest > 1e-24)
        for k in np.flatnonzero(dominated):
            if not _is_sparse(values[k][~far[k]], values[k][far[k]]):
                found[int(columns[k])] = np.flatnonzero(far[k])
    return found


def _is_sparse(near: Floats, far: Floats) -> bool:
    """Nearly all the other rows hold one value, and the far ones are too varied for a code."""
    return bool(np.count_nonzero(near != np.median(near)) < len(far) and np.ptp(far) > 0)


def extremes_of_response(y: Floats, weights: Floats | None) -> dict[int, Ints]:
    """As for a single column. y is standardised."""
    if (np.abs(y).sum() if weights is None else np.abs(y) @ weights) > CONCENTRATED * len(y):
        return {}
    return find_extremes(Columns.of(y[:, None].copy(), weights), weights)


def describe_extremes(found: Sequence[tuple[str, Ints]]) -> tuple[str, ...]:
    """A note for each set of rows, so that a row of totals gets one."""
    groups: dict[tuple[int, ...], list[str]] = {}
    for name, rows in found:
        groups.setdefault(tuple(rows.tolist()), []).append(name)
    notes: list[str] = [
        compose(
            f"Nearly all the variance of {listing(names)} is in ",
            row_names(rows),
            "; look there for a total, a typing error or a code for a missing value.",
        )
        for rows, names in list(groups.items())[:MAX_NOTES]
    ]
    if others := [name for names in list(groups.values())[MAX_NOTES:] for name in names]:
        notes.append(f"A few rows also carry nearly all the variance of {listing(others)}.")
    return tuple(notes)
