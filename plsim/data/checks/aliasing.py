"""Find the standardised columns whose coefficients the data cannot tell apart."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy.linalg import lapack, solve_triangular

from plsim.data.checks.dummies import Dummies
from plsim.support.types import Floats, Ints

#: A column is a combination of others if they leave less than this share of its variance.
TOLERANCE = 1e-12
#: The most columns whose Gram matrix is formed.
GRAM_LIMIT = 500
#: Up to this many multiplications, the dummies' Gram matrix is cheaper than a sparse copy of them.
DENSE_WORK = 10**7
CHUNK = 2**17
NONE: Ints = np.empty(0, np.intp)


def find_aliased(data: Floats, scale: Floats) -> Ints:
    """Constant columns, repeats up to scale, and members of exact linear dependences.

    Where any columns at all would be dependent, because there are too many for the rows, or the
    search would cost more than the fit, only dependences on two-valued columns are sought.
    """
    n, d = data.shape
    limit = min(n - 3, GRAM_LIMIT)
    varying = scale.nonzero()[0]
    found = [NONE if len(varying) == d else np.flatnonzero(scale == 0)]
    if len(varying) <= limit:
        found.append(_dependent(data, varying))
    else:
        found.extend(repeats(data, varying))
        found.extend(_on_dummies(data, varying, limit))
    return np.unique(np.concatenate(found)) if any(map(len, found)) else NONE


def _on_dummies(data: Floats, varying: Ints, limit: int) -> Iterator[Ints]:
    """Dependences among the two-valued columns, and of other columns on them."""
    n, (binary, steps) = len(data), _two_valued(data, varying)
    if len(binary) < 2:
        return
    if len(binary) <= limit and n * len(binary) ** 2 <= DENSE_WORK:
        values = data[:, binary]
        factor, pivots, rank, _ = lapack.dpstrf(values.T @ values, tol=TOLERANCE * n)
        basis, probe = values[:, pivots[:rank] - 1], _probe(n)
        fitted = basis @ lapack.dpotrs(factor[:rank, :rank], probe @ basis)[0]
        others = np.setdiff1d(_orthogonal(data, varying, probe - fitted), binary)
        if len(others) or rank < len(binary):
            yield from (_dependent(data, np.union1d(binary, part)) for part in _batches(others))
        return
    yield _dependent(data, binary) if len(binary) <= limit else _full_sets(data, binary, steps)
    if dummies := Dummies.among(data, binary):
        yield dummies.dependent()
        yield _explained(data, np.setdiff1d(varying, binary), dummies)


def _orthogonal(data: Floats, columns: Ints, residual: Floats) -> Ints:
    """A column that dummies explain is orthogonal to whatever they leave of a random vector."""
    return columns[np.abs(residual @ data)[columns] < TOLERANCE**0.5]


def repeats(data: Floats, columns: Ints) -> tuple[Ints, Ints]:
    """Pairs of columns that are equal up to sign. Larger sets come as chains of pairs."""
    keys = (_probe(len(data)) @ data)[columns]
    sizes = np.abs(keys)
    order = sizes.argsort()
    sizes = sizes[order]
    close = (sizes[1:] - sizes[:-1] < TOLERANCE**0.5).nonzero()[0]
    if not len(close):
        return NONE, NONE
    left, right = order[close], order[close + 1]
    signs, distance = np.copysign(1, keys[left] * keys[right]), np.zeros(len(close))
    left, right = columns[left], columns[right]
    for rows in _chunks(data, len(close)):
        distance += np.square(rows[:, left] - signs * rows[:, right]).sum(axis=0)
    equal = distance < TOLERANCE * len(data)
    return left[equal], right[equal]


@lru_cache(maxsize=2)
def _probe(n: int) -> Floats:
    """A fixed direction, on which different columns almost surely project differently."""
    return np.random.default_rng(0).standard_normal(n) / n**0.5


def _chunks(data: Floats, width: int) -> Iterator[Floats]:
    step = max(256, CHUNK // width)
    return (data[start : start + step] for start in range(0, len(data), step))


def _batches(columns: Ints) -> list[Ints]:
    return np.split(columns, range(GRAM_LIMIT, len(columns), GRAM_LIMIT))


def _dependent(data: Floats, columns: Ints) -> Ints:
    # A dependence holds in every sample of rows, so a small one clears most columns.
    stride = len(data) // (len(columns) + 200)
    if stride > 1 and len(columns) > 1:
        columns = columns[_in_null_space(data[::stride], columns)]
    return columns[_in_null_space(data, columns)] if len(columns) > 1 else NONE


def _in_null_space(data: Floats, columns: Ints) -> Ints:
    """The places in `columns` of those that some null vector involves."""
    count = len(columns)
    if count == data.shape[1]:
        gram = data.T @ data
    else:
        gram = np.zeros((count, count))
        for rows in _chunks(data, count):
            part = rows[:, columns]
            gram += part.T @ part
    return _involved(_null_vectors(gram, len(data)))


def _null_vectors(gram: Floats, n: int) -> Floats:
    """As columns, each with a one at the place of a column that the earlier pivots explain."""
    count, tolerance = len(gram), TOLERANCE * n
    if gram.diagonal().max() <= tolerance:  # LAPACK takes the first pivot whatever its size
        return np.eye(count)
    factor, pivots, rank, _ = lapack.dpstrf(gram.T, tol=tolerance, overwrite_a=True)
    vectors = np.zeros((count, count - rank))
    if rank < count:
        vectors[pivots[:rank] - 1] = -solve_triangular(factor[:rank, :rank], factor[:rank, rank:])
        vectors[pivots[rank:] - 1] = np.eye(count - rank)
    return vectors


def _involved(vectors: Floats) -> Ints:
    if not vectors.size:
        return NONE
    return np.flatnonzero(np.abs(vectors).max(axis=1) > 10 * TOLERANCE**0.5)


def _explained(data: Floats, columns: Ints, dummies: Dummies) -> Ints:
    """The columns that are dependent once the dummies are taken out, and the dummies concerned."""
    n = len(data)
    limit = min(n - 3 - len(dummies.columns), GRAM_LIMIT)
    if len(columns) > limit:
        columns = _orthogonal(data, columns, dummies.residual(_probe(n)))
    found = [NONE]
    for batch in _batches(columns) if len(columns) else ():
        values = data[:, batch]
        coef = dummies.solve(dummies.matrix.T @ values)
        values -= dummies.matrix @ coef
        vectors = _null_vectors(values.T @ values, n)
        found += [
            batch[_involved(vectors)],
            dummies.columns[_involved(coef[:-1] @ vectors / n**0.5)],
        ]
    return np.concatenate(found)


def _two_valued(data: Floats, columns: Ints) -> tuple[Ints, Floats]:
    """Those of the columns that take two values, and the distance between the two."""
    a, b, c = data[:3]
    columns = columns[((a == b) | (a == c) | (b == c))[columns]]
    if not len(columns):
        return NONE, np.empty(0)
    low, high = data.min(axis=0), data.max(axis=0)
    binary = np.ones(data.shape[1], bool)
    for rows in _chunks(data, data.shape[1]):
        binary &= ((rows == low) | (rows == high)).all(axis=0)
    columns = columns[binary[columns]]
    return columns, (high - low)[columns]


def _full_sets(data: Floats, columns: Ints, steps: Floats) -> Ints:
    """Runs of neighbouring dummies with a constant sum: there the running total repeats."""
    totals = np.append(0, np.cumsum((_probe(len(data)) @ data)[columns] / steps))
    order = totals.argsort()
    found = [NONE]
    for k in np.flatnonzero(np.diff(totals[order]) < 1e-9):
        run = slice(*sorted(order[k : k + 2]))
        weights = 1 / steps[run]
        sums = (rows[:, columns[run]] @ weights for rows in _chunks(data, len(weights)))
        if all(np.abs(part).max() < TOLERANCE**0.5 for part in sums):
            found.append(columns[run])
    return np.concatenate(found)
