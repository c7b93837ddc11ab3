"""The core's own matrix products and passes, against NumPy, at every ragged edge."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from plsim._core import bindings
from plsim.data.columns import Columns

shapes = given(n=st.integers(1, 70), d=st.integers(1, 130), count=st.integers(1, 27))


@settings(max_examples=150, deadline=None, derandomize=True)
@shapes
def test_products_with_a_few_vectors(n, d, count):
    rng = np.random.default_rng([n, d, count])
    matrix, vectors = rng.normal(size=(n, d)), rng.normal(size=(count, n))
    assert_allclose(bindings.multiply_columns(matrix, None, vectors), vectors @ matrix, atol=1e-12)


@settings(max_examples=40, deadline=None, derandomize=True)
@shapes
def test_sums_and_scales_of_columns(n, d, count):
    rng = np.random.default_rng([n, d, count])
    matrix, a, b = rng.normal(size=(n, d)), rng.normal(size=n), rng.random(n)
    for given_b, weights in [(b, b), (None, np.ones(n))]:
        expected = a**2 @ matrix**2, weights @ matrix**2, weights**2 @ matrix**4
        assert_allclose(bindings.square_sums(matrix, a, given_b), expected)
    factors = rng.normal(size=min(count, d))
    expected = matrix * np.append(factors, np.ones(d - len(factors)))
    bindings.scale_columns(matrix, factors)
    assert_allclose(matrix, expected)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    n=st.integers(2, 70),
    width=st.sampled_from([1, 63, 130, 2100]),
    lowest=st.sampled_from([-128, -1, 0, 123]),
    levels=st.integers(1, 5),
    count=st.sampled_from([1, 4, 7, 12, 13, 30]),
    weighted=st.booleans(),
)
def test_bytes_of_few_values_give_what_doubles_give(n, width, lowest, levels, count, weighted):
    rng = np.random.default_rng([n, width])
    stored = (lowest + rng.integers(levels, size=(n, width))).astype(np.int8)
    dense, vectors = rng.normal(size=(n, 3)), rng.normal(size=(count, n))
    weights = rng.dirichlet(np.full(n, 3)) * n if weighted else None
    plain = Columns.of(np.hstack([dense, stored]), weights)
    found = Columns.standardize(dense, weights, stored)
    assert bool(found.compact.levels) == (np.ptp(stored) < 4)
    for name in ("mean", "scale", "shapes"):
        assert_allclose(getattr(found, name), getattr(plain, name), atol=1e-10)
    assert_allclose(found.products(vectors), vectors @ plain.dense, atol=1e-9)
