"""Notes on a few rows that carry nearly all of a column's variance, as a code like 99999 does."""

from collections.abc import Sequence

import numpy as np

from plsim.support.messages import compose, listing, row_names
from plsim.support.types import Floats, Ints

#: The rows beyond FAR standard deviations are noted if they are at most FEW of all rows, or one,
#: and the others hold less than REST of the variance.
FAR, FEW, REST = 2.5, 0.05, 0.1
#: Then the mean distance from the mean is below this; a normal column's is 0.8.
CONCENTRATED = 0.67
MAX_NOTES = 3
CHUNK = 2**16


def find_extremes(data: Floats, weights: Floats | None) -> dict[int, Ints]:
    """Of standardised columns, those that a few rows dominate, with these rows."""
    n, d = data.shape
    step, distance = max(1, CHUNK // d), np.zeros(d)
    for start in range(0, n, step):
        sizes = np.abs(data[start : start + step])
        if weights is not None:
            sizes *= weights[start : start + step, None]
        distance += np.einsum("ij->j", sizes)
    if distance.min() > CONCENTRATED * n:
        return {}
    # The ends of a standardised dummy multiply to -1, and it is no fault of one to be rare.
    varied = np.abs(data.min(axis=0) * data.max(axis=0) + 1) > 1e-11
    suspects = np.flatnonzero((distance > 0) & (distance <= CONCENTRATED * n) & varied)
    found: dict[int, Ints] = {}
    step = max(1, CHUNK // n)
    for columns in np.split(suspects, range(step, len(suspects), step)):
        values = np.ascontiguousarray(data[:, columns].T)
        far = np.abs(values) > FAR
        shares = ~far * (1.0 if weights is None else weights) / n
        center = (shares * values).sum(axis=1) / shares.sum(axis=1)
        rest = (shares * np.square(values - center[:, None])).sum(axis=1)
        # Where the rest is constant, the column is sparse rather than spoilt.
        dominated = (far.sum(axis=1) <= max(1, FEW * n)) & (rest < REST) & (rest > 1e-24)
        found |= {int(columns[k]): np.flatnonzero(far[k]) for k in np.flatnonzero(dominated)}
    return found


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
