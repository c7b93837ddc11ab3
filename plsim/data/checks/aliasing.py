"""Find the standardised columns whose coefficients the data cannot tell apart."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy.linalg import lapack, solve_triangular

from plsim.data.checks.dummies import Dummies
from plsim.data.columns import Columns
from plsim.support.types import Floats, Ints

#: A column is a combination of others if they leave less than this share of its variance.
TOLERANCE = 1e-12
#: The most columns whose Gram matrix is formed.
GRAM_LIMIT = 500
#: Up to this many multiplications, the dummies' Gram matrix is cheaper than a sparse copy of them.
DENSE_WORK = 10**7
NONE: Ints = np.empty(0, np.intp)


def find_aliased(data: Columns) -> Ints:
    """Constant columns, repeats up to scale, and members of exact linear dependences.

    Where any columns at all would be dependent, because there are too many for the rows, or the
    search would cost more than the fit, only dependences on two-valued columns are sought.
    """
    (n, d), scale = data.shape, data.scale
    limit = min(n - 3, GRAM_LIMIT)
    varying = scale.nonzero()[0]
    found = [NONE if len(varying) == d else np.flatnonzero(scale == 0)]
    if len(varying) <= limit:
        found.append(_dependent(data, varying))
    else:
        found.extend(repeats(data, varying))
        found.extend(_on_dummies(data, varying, limit))
    return np.unique(np.concatenate(found)) if any(map(len, found)) else NONE


def _on_dummies(data: Columns, varying: Ints, limit: int) -> Iterator[Ints]:
    """Dependences among the two-valued columns, and of other columns on them."""
    n, binary = data.shape[0], np.flatnonzero(data.is_two_valued)
    if len(binary) < 2:
        return
    if len(binary) <= limit and n * len(binary) ** 2 <= DENSE_WORK:
        values = data.take(binary)
        factor, pivots, rank, _ = lapack.dpstrf(values.T @ values, tol=TOLERANCE * n)
        basis, probe = values[:, pivots[:rank] - 1], _probe(n)
        fitted = basis @ lapack.dpotrs(factor[:rank, :rank], probe @ basis)[0]
        others = np.setdiff1d(_orthogonal(data, varying, probe - fitted), binary)
        if len(others) or rank < len(binary):
            yield from (_dependent(data, np.union1d(binary, part)) for part in _batches(others))
        return
    yield _dependent(data, binary) if len(binary) <= limit else _full_sets(data, binary)
    if dummies := Dummies.among(data, binary):
        yield dummies.dependent()
        yield _explained(data, np.setdiff1d(varying, binary), dummies)


def _orthogonal(data: Columns, columns: Ints, residual: Floats) -> Ints:
    """A column that dummies explain is orthogonal to whatever they leave of a random vector."""
    return columns[np.abs(data.products(residual))[columns] < TOLERANCE**0.5]


def repeats(data: Columns, columns: Ints) -> tuple[Ints, Ints]:
    """Pairs of columns that are equal up to sign. Larger sets come as chains of pairs."""
    n = data.shape[0]
    keys, checks = data.products(np.array([_probe(n), _probe(n)[::-1]]))[:, columns]
    sizes = np.abs(keys)
    order = sizes.argsort()
    sizes = sizes[order]
    close = (sizes[1:] - sizes[:-1] < TOLERANCE**0.5).nonzero()[0]
    if not len(close):
        return NONE, NONE
    # Among very many columns one key often agrees by chance, but two do not.
    checks = np.abs(checks[order])
    close = close[np.abs(checks[close + 1] - checks[close]) < TOLERANCE**0.5]
    left, right = order[close], order[close + 1]
    signs = np.copysign(1, keys[left] * keys[right])
    left, right, distance, first = columns[left], columns[right], np.empty(len(close)), 0
    for part, values in data.batches(left):
        pairs = slice(first, first := first + len(part))
        values -= signs[pairs] * data.take(right[pairs])
        distance[pairs] = np.einsum("ij,ij->j", values, values)
    equal = distance < TOLERANCE * n
    return left[equal], right[equal]


@lru_cache(maxsize=2)
def _probe(n: int) -> Floats:
    """A fixed direction, on which different columns almost surely project differently."""
    return np.random.default_rng(0).standard_normal(n) / n**0.5


def _batches(columns: Ints) -> list[Ints]:
    return np.split(columns, range(GRAM_LIMIT, len(columns), GRAM_LIMIT))


def _dependent(data: Columns, columns: Ints) -> Ints:
    if len(columns) < 2:
        return NONE
    is_all = len(columns) == data.shape[1] and data.compact is None
    values = data.dense if is_all else data.take(columns)
    # A dependence holds in every sample of rows, so a small one clears most columns.
    if (stride := len(values) // (len(columns) + 200)) > 1:
        if len(suspects := _in_null_space(values[::stride])) < 2:
            return NONE
        values, columns = values[:, suspects], columns[suspects]
    return columns[_in_null_space(values)]


def _in_null_space(values: Floats) -> Ints:
    """The columns that some null vector involves."""
    return _involved(_null_vectors(values.T @ values, len(values)))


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


def _explained(data: Columns, columns: Ints, dummies: Dummies) -> Ints:
    """The columns that are dependent once the dummies are taken out, and the dummies concerned."""
    n = data.shape[0]
    limit = min(n - 3 - len(dummies.columns), GRAM_LIMIT)
    if len(columns) > limit:
        columns = _orthogonal(data, columns, dummies.residual(_probe(n)))
    found = [NONE]
    for batch in _batches(columns) if len(columns) else ():
        values = data.take(batch)
        coef = dummies.solve(dummies.matrix.T @ values)
        values -= dummies.matrix @ coef
        vectors = _null_vectors(values.T @ values, n)
        found += [
            batch[_involved(vectors)],
            dummies.columns[_involved(coef[:-1] @ vectors / n**0.5)],
        ]
    return np.concatenate(found)


def _full_sets(data: Columns, columns: Ints) -> Ints:
    """Runs of neighbouring dummies with a constant sum: there the running total repeats."""
    n, (low, high, _) = data.shape[0], data.shapes
    keys = data.products(_probe(n))[columns] / (high - low)[columns]
    totals = np.append(0, np.cumsum(keys))
    order, found = totals.argsort(), [NONE]
    for k in np.flatnonzero(np.diff(totals[order]) < 1e-9):
        run = columns[slice(*sorted(order[k : k + 2]))]
        if len(run) > n:  # a factor has no more levels than rows, so the totals met by chance
            continue
        sums = sum(values @ (1 / (high - low)[part]) for part, values in data.batches(run))
        if np.abs(sums).max() < TOLERANCE**0.5:
            found.append(run)
    return np.concatenate(found)
