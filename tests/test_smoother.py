"""The linear-time smoother against one weighted least-squares line for each point."""

from dataclasses import replace

import numpy as np
import oracles
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import plsim
from plsim._core import bindings

ACCURACY = 1e-9

LAYOUTS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "lognormal": lambda rng, n: np.exp(3 * rng.normal(size=n)),
    "rounded": lambda rng, n: np.round(rng.normal(size=n), 1),
    "binary": lambda rng, n: rng.integers(0, 2, n).astype(float),
    "mostly_zero": lambda rng, n: rng.normal(size=n) * (rng.random(n) < 0.2),
    "constant": lambda rng, n: np.full(n, 0.7),
    "grid": lambda rng, n: rng.permutation(n) * 0.3,
    "tied_grid": lambda rng, n: rng.integers(0, 8, n) * 0.3,
    "two_clumps": lambda rng, n: rng.normal(size=n) + 1e4 * (rng.random(n) < 0.5),
    "offset": lambda rng, n: 1e9 + rng.normal(size=n),
}


def assert_direct(u, v, bandwidth, at=None, weights=None):
    level, slope = plsim.local_linear(u, v, bandwidth, at, weights)
    S, D = oracles.smoother(u, bandwidth, at, weights)
    centred, spread = v - np.median(v), np.ptp(v)
    # A line that extrapolates magnifies v's own rounding by its row's absolute sum.
    assert np.all(
        np.abs(level - np.median(v) - S @ centred)
        <= ACCURACY * spread * np.abs(S).sum(axis=1) + np.spacing(np.abs(v).max())
    )
    assert np.all(np.abs(slope - D @ centred) <= ACCURACY * spread * np.abs(D).sum(axis=1))


@pytest.mark.parametrize("bandwidth", [1e-200, 1e-3, 0.3, 2.0, 1e200])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_matches_the_direct_formula(layout, bandwidth):
    rng = np.random.default_rng(0)
    u, v = LAYOUTS[layout](rng, 150), rng.normal(size=150)
    at = np.r_[rng.uniform(u.min() - 1, u.max() + 1, 40), u[:10], (u[:20] + u[20:40]) / 2]
    assert_direct(u, v, bandwidth)
    assert_direct(u, v, bandwidth, at, rng.lognormal(size=150))


def test_the_oracle_is_the_published_formula():
    rng = np.random.default_rng(1)
    u, v = rng.random(300), rng.normal(size=300)
    gap = u - u[:, None]
    kernel = np.maximum(1 - (gap / 0.2) ** 2, 0)
    (k00, k01), (k10, k11), (k20, _) = (
        [(kernel * gap**j) @ v**power for power in (0, 1)] for j in range(3)
    )
    S, D = oracles.smoother(u, 0.2)
    assert_allclose(S @ v, (k20 * k01 - k10 * k11) / (k00 * k20 - k10**2), atol=1e-12)
    assert_allclose(D @ v, (k00 * k11 - k10 * k01) / (k00 * k20 - k10**2), atol=1e-11)


@pytest.mark.parametrize("n", [1, 2, 3, 4, 9, 10, 11])
@pytest.mark.parametrize("bandwidth", [1e-6, 1.0, 100.0])
def test_few_points(n, bandwidth):
    rng = np.random.default_rng(n)
    u, v = rng.normal(size=(2, n))
    assert_direct(u, v, bandwidth)
    assert_direct(u, v, bandwidth, np.linspace(-3, 3, 25))


@pytest.mark.parametrize("spacing", [0.1, 0.25, 1 / 3, 1.0])
@pytest.mark.parametrize("copies", [1, 4, 12])
def test_neighbours_exactly_on_the_edge(spacing, copies):
    u = np.repeat(np.arange(20) * spacing, copies)
    v = np.random.default_rng(copies).normal(size=len(u))
    for bandwidth in (spacing, 2 * spacing, 6 * spacing):
        assert_direct(u, v, bandwidth)


def test_values_that_differ_by_rounding_are_tied():
    u, v = np.repeat([0, 0.3, 0.1 + 0.2, 1], 12), np.random.default_rng(7).normal(size=48)
    at = [0.2, 0.3, 0.35]
    expected = plsim.local_linear(u.round(6), v, 0.2, at)
    assert_allclose(plsim.local_linear(u, v, 0.2, at), expected, rtol=0, atol=ACCURACY)


@pytest.mark.parametrize("distance", [1e2, 1e4, 1e6, 1e9, 1e15])
@pytest.mark.parametrize("count", [1, 3])
def test_far_outliers_in_u(distance, count):
    rng = np.random.default_rng(2)
    u, v = rng.normal(size=(2, 200))
    u[:count] += distance
    u[count : 2 * count] -= distance
    S, _ = oracles.smoother(u, 0.4)
    assert_allclose(plsim.local_linear(u, v, 0.4)[0], S @ v, rtol=0, atol=ACCURACY * v.std())


@pytest.mark.parametrize("rows", [[0], [150], [17, 299], [0, 150], [0, 150, 299]])
def test_an_outlier_in_v_stays_in_its_own_windows(rows):
    rng = np.random.default_rng(3)
    u, v = rng.normal(size=(2, 300))
    S, _ = oracles.smoother(u, 0.2)
    untouched, expected, spread = ~S[:, rows].any(axis=1), S @ v, v.std()
    v[rows] = 1e14
    level = plsim.local_linear(u, v, 0.2)[0]
    assert untouched.sum() > 100
    assert_allclose(level[untouched], expected[untouched], rtol=0, atol=ACCURACY * spread)


@pytest.mark.parametrize("unit", [1e-140, 1e140])
def test_units_of_u_do_not_matter(unit):
    u, v = np.random.default_rng(4).normal(size=(2, 100))
    level, slope = plsim.local_linear(u * unit, v, 0.5 * unit)
    assert_allclose([level, slope * unit], plsim.local_linear(u, v, 0.5), atol=1e-11)


@pytest.mark.parametrize(("decimals", "bandwidth"), [(15, 1e-3), (2, 0.5)])
def test_a_million_points_with_outliers(decimals, bandwidth):
    rng = np.random.default_rng(5)
    u = np.round(rng.normal(size=1_000_000), decimals)
    v = 100 + np.sin(3 * u) + rng.normal(size=len(u))
    u[:2] = -1e7, 1e9
    order = np.argsort(u)
    rows = order[[0, 1, 5, 1000, 300_000, 500_000, 900_000, -20, -2, -1]]
    S, _ = oracles.smoother(u, bandwidth, u[rows])
    level = plsim.local_linear(u, v, bandwidth)[0]
    assert_allclose(level[rows], S @ v, rtol=0, atol=ACCURACY * v.std())


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    cells=st.lists(st.integers(-40, 40), min_size=1, max_size=50),
    bandwidth=st.sampled_from([0.01, 0.5, 1, 2, 3.3, 8, 1000]),
    weighted=st.booleans(),
    new_points=st.booleans(),
)
def test_any_small_sample(cells, bandwidth, weighted, new_points):
    rng, u = np.random.default_rng(len(cells)), np.array(cells, float)
    weights = rng.lognormal(size=len(u)) if weighted else None
    at = rng.integers(-90, 90, 20) / 2 if new_points else None
    assert_direct(u, rng.normal(size=len(u)), bandwidth, at, weights)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("bandwidth", [0.01, 0.4, 50.0])
@pytest.mark.parametrize("layout", ["normal", "cauchy", "binary", "mostly_zero"])
def test_the_link_operators_match_the_dense_matrix(layout, bandwidth, weighted):
    rng, n, p = np.random.default_rng(6), 90, 3
    Z, X = LAYOUTS[layout](rng, n * p).reshape(n, p), rng.normal(size=(n, 4))
    y = np.sin(Z[:, 0]) + X[:, 0] + rng.normal(size=n)
    weights = rng.lognormal(size=n) if weighted else None
    solution = plsim.fit(y, Z, X, weights=weights)._solution
    problem, coef = solution.problem, np.array([0.8, -0.6, 0, 0.5, 0, 0.2, 0])
    estimate = replace(solution.estimate, coef=coef, active=coef != 0, pivot=0, bandwidth=bandwidth)
    link = bindings.ProfileView(problem.view(), estimate)
    order = link.order()
    S, residual, W = oracles.linearize(problem, coef, bandwidth)
    S = S[np.ix_(order, order)]
    if weighted:
        W *= np.sqrt(problem.weights)[:, None]

    assert_allclose(link.residual(), residual[order], rtol=0, atol=ACCURACY)
    link.turn_into_scores(scores := link.smoothed_columns(), link.slope())
    assert_allclose(scores, W[order], rtol=ACCURACY, atol=ACCURACY)
    assert_allclose(link.diagonal(), S.diagonal(), rtol=0, atol=ACCURACY)
    assert_allclose(link.squared_row_norms(), np.square(S).sum(axis=1), rtol=0, atol=1e-7)
    for width in (1, 7, 22, 600):  # strips of every width; the last takes several sweeps
        matrix = rng.normal(size=(n, width))
        assert_allclose(link.residualize(matrix), matrix - S @ matrix, rtol=0, atol=ACCURACY)
        expected = matrix - S.T @ matrix
        link.residualize_transposed(matrix)
        assert_allclose(matrix, expected, rtol=0, atol=ACCURACY)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("bandwidth", [0.05, 0.6])
@pytest.mark.parametrize("groups", ["rows", "ties", "clusters"])
@pytest.mark.parametrize("layout", ["normal", "cauchy"])
def test_held_out_residuals_match_the_dense_matrix(layout, groups, bandwidth, weighted):
    rng, n = np.random.default_rng(7), 240
    labels = {"rows": np.arange(n), "ties": np.arange(n) // 3, "clusters": rng.integers(9, size=n)}[
        groups
    ]
    z = LAYOUTS[layout](rng, n)
    z = z[labels] if groups == "ties" else z
    weights, cluster = (
        rng.lognormal(size=n) if weighted else None,
        labels if groups == "clusters" else None,
    )
    solution = plsim.fit(
        np.sin(z) + rng.normal(size=n), z, weights=weights, cluster=cluster
    )._solution
    problem, estimate = solution.problem, replace(solution.estimate, bandwidth=bandwidth)
    S, residual, _ = oracles.linearize(problem, estimate.coef, bandwidth)
    own = S * (labels == labels[:, None])
    expected = residual + own @ residual / np.maximum(1 - own.sum(axis=1), 0.1)
    link = bindings.ProfileView(problem.view(), estimate)
    assert_allclose(link.held_out_residual(), expected[link.order()], atol=1e-6)
