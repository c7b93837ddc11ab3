"""The whole job at sizes where no rival runs, against the linear algebra that it must do."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from harness.inputs import INDEX_COLUMNS, beta_quality, genotypes, response, simulated, whole_job
from harness.measure import footprint, timed
from harness.tables import Bytes, Line
from harness.targets import under, unjudged, within
from scipy import sparse

import plsim
from plsim.support.types import Floats

GRAM_BLOCK = 1000
NAMED_TERMS = 20


def wide(quick: bool) -> Iterator[Line]:
    """The whole job on 1,000 x 20,000."""
    n, d = _wide_shape(quick)
    y, Z, X, _, beta, *_ = simulated(n, d)
    gram = footprint(_gram_in_blocks, [np.hstack([Z, X])]).seconds
    ours = footprint(whole_job, (y, Z, X))
    quality = beta_quality(ours.result[INDEX_COLUMNS:], beta)
    yardstick = "one triangle of its Gram matrix, in blocks"
    yield within(f"whole job, {n:,} x {d:,}, one run", ours.seconds, yardstick, gram, 1.5, quality)
    yield under(f"memory, {n:,} x {d:,}", ours.peak, 1e9)


def terms(quick: bool) -> Iterator[Line]:
    """The same fit, with intervals for 20 named terms."""
    n, d = _wide_shape(quick)
    y, Z, X, _, beta, *_ = simulated(n, d)
    names = [f"x{j}" for j in range(NAMED_TERMS)]
    ours, product = timed(whole_job, y, Z, X, names), timed(np.matmul, X.T, y, repeats=9)
    work = f"fit and {NAMED_TERMS} named terms, {n:,} x {d:,}"
    quality = beta_quality(ours.result, beta[:NAMED_TERMS])
    yield within(work, ours.seconds, "`X.T @ y`", product.seconds, 200, quality)


def tall(quick: bool) -> Iterator[Line]:
    """The whole job on 1,000,000 x 20."""
    n = 10_000 if quick else 1_000_000
    y, Z, X, _, beta, *_ = simulated(n, 2 * INDEX_COLUMNS)
    ours, lstsq = timed(whole_job, y, Z, X), timed(np.linalg.lstsq, np.hstack([Z, X]), y, None)
    work, quality = f"{n:,} x {2 * INDEX_COLUMNS}", beta_quality(ours.result[INDEX_COLUMNS:], beta)
    yield within(f"whole job, {work}", ours.seconds, "`lstsq`", lstsq.seconds, 10, quality)
    memory, size = footprint(whole_job, (y, Z, X)), Bytes(y.nbytes + Z.nbytes + X.nbytes)
    added = f"memory beyond the input and the interpreter, {work}"
    yield within(added, memory.added, "the input", size, 3)
    yield unjudged(f"memory, {work}", memory.peak, "the input", size)
    further = footprint(_job_and_effects, (y, Z, X)).added
    yield within(
        f"{added}, then effects, a band and prediction intervals", further, "the input", size, 4
    )


def compact(quick: bool) -> Iterator[Line]:
    """Genotypes of one byte, and a sparse matrix, with intervals for 20 named terms."""
    y, Z, X = genotypes(*((300, 15_000) if quick else (1500, 60_000)))
    ours, work = footprint(_named_terms, (y, Z, X)), f"{len(y):,} x {X.shape[1]:,} genotypes"
    added = f"memory beyond the input and the interpreter, {NAMED_TERMS} terms of {work}"
    yield within(added, ours.added, "the input", Bytes(X.nbytes), 2)

    rng, shape = np.random.default_rng(0), (1000, 5000) if quick else (20_000, 50_000)
    X, Z = (
        sparse.random(*shape, 0.01, "csr", random_state=rng),
        rng.normal(size=(shape[0], INDEX_COLUMNS)),
    )
    y = response(Z, X[:, :5].toarray(), rng)
    ours = footprint(_named_terms_of_sparse, (y, Z, X.data, X.indices, X.indptr))
    work = f"{NAMED_TERMS} terms of a sparse {shape[0]:,} x {shape[1]:,} at 1%"
    yield under(f"memory, {work}", ours.peak, 1e9)
    yield unjudged(f"{work}, one run", ours.seconds, "`X.T @ y`", timed(X.T.dot, y).seconds)


def _named_terms(y: Floats, Z: Floats, X: Any) -> Floats:
    return whole_job(y, Z, X, [f"x{j}" for j in range(NAMED_TERMS)])


def _named_terms_of_sparse(y: Floats, Z: Floats, *parts: Any) -> Floats:
    return _named_terms(y, Z, sparse.csr_array(parts))


def _job_and_effects(y: Floats, Z: Floats, X: Floats) -> None:
    fit = plsim.fit(y, Z, X)
    result = fit.infer()
    result.marginal_effects()
    fit.link_band(simultaneous=True)
    fit.predict_interval(Z, X)


def _wide_shape(quick: bool) -> tuple[int, int]:
    return (100, 1200) if quick else (1000, 20_000)


def _gram_in_blocks(columns: Floats) -> None:
    d = columns.shape[1]
    block = np.empty((GRAM_BLOCK, GRAM_BLOCK))
    for row in range(0, d, GRAM_BLOCK):
        for column in range(row, d, GRAM_BLOCK):
            left, right = (columns[:, first : first + GRAM_BLOCK] for first in (row, column))
            np.matmul(left.T, right, out=block[: left.shape[1], : right.shape[1]])
