"""A linear column that bends with the index must not take up the smoother's bias."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.polynomial.chebyshev import chebvander
from numpy.testing import assert_allclose
from scipy.special import expit

import plsim
from plsim._core import bindings
from plsim.data.assembly import prepare
from plsim.inference.working.bends import Axis, are_bent
from plsim.inference.working.proxies import fitted_by_index


def wave(u):
    return np.cos(2 * u)


def bent_data(seed, n=600, shape=lambda z: z):
    """x0 has no effect, but is the link itself plus a little noise."""
    rng = np.random.default_rng(seed)
    z, X = shape(rng.normal(size=n)), rng.normal(size=(n, 3))
    X[:, 0] = wave(z) + 0.1 * X[:, 0]
    return 2 * wave(z) + X[:, 1], z, X, rng


@pytest.mark.parametrize("case", ["plain", "whole numbers", "binomial", "weights"])
def test_a_column_shaped_like_the_link_is_not_credited_with_it(case):
    statistics = []
    for seed in range(30):
        shape = (lambda z: np.round(2 * z) / 2) if case == "whole numbers" else (lambda z: z)
        mean, z, X, rng = bent_data(seed, shape=shape)
        y, options = mean + rng.normal(size=len(z)), {}
        if case == "binomial":
            y, options = rng.random(len(z)) < expit(mean), {"family": case}
        elif case == "weights":
            options = {"weights": rng.uniform(0.3, 3, len(z))}
        statistics.append(plsim.fit(y, z, X, **options).infer("x0").statistic[0])
    assert abs(np.mean(statistics)) < 0.6  # without the splines, 10 or more
    assert 0.6 < np.std(statistics) < 1.4


def test_nor_with_the_curve_of_a_smooth_term():
    statistics = []
    for seed in range(30):
        mean, w, X, rng = bent_data(seed)
        fit = plsim.fit(mean + rng.normal(size=len(w)), X=np.column_stack([X, w]), smooth="x3")
        statistics.append(fit.infer("x0").statistic[0])
    assert abs(np.mean(statistics)) < 0.6


def test_a_function_of_a_discrete_index_cannot_be_told_from_the_link():
    rng = np.random.default_rng(0)
    year, other = rng.integers(8, size=600), rng.normal(size=600)
    y = np.tanh(year - 3.5) + other + rng.normal(size=600)
    result = plsim.fit(y, year, np.column_stack([year > 3, other])).infer()
    assert np.isinf(result.std_error[1:]).tolist() == [True, False]
    assert any("or the link" in note for note in result.notes)


def test_its_estimate_is_near_that_of_least_squares_with_a_polynomial():
    mean, z, X, rng = bent_data(0, 2000)
    y = mean + rng.normal(size=len(z))
    result = plsim.fit(y, z, X).infer("x0")
    peer = sm.OLS(y, np.column_stack([X, chebvander(z / np.abs(z).max(), 16)])).fit()
    assert abs(result.estimate[0] - peer.params[0]) < 0.3 * peer.bse[0]
    assert result.std_error[0] == pytest.approx(peer.bse[0], rel=0.1)


def test_the_error_of_the_index_does_not_bias_it():
    statistics = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        Z, noise = rng.normal(size=(200, 6)), rng.normal(size=(2, 200))
        u = Z @ [0.7, -0.5, 0.5, 0, 0, 0]
        x = np.sin(2 * u) + 0.07 * noise[0]
        statistics.append(plsim.fit(2 * np.tanh(3 * u) + noise[1], Z, x).infer("x0").statistic[0])
    assert abs(np.mean(statistics)) < 0.5


def test_the_band_has_knots_for_the_bends_that_the_column_hides():
    held = []
    for seed in range(20):
        mean, z, X, rng = bent_data(seed)
        grid = np.linspace(-2, 2, 25)
        band = plsim.fit(mean + rng.normal(size=600), z, X).link_band(grid, simultaneous=True)
        held.append(((band.low < 2 * wave(grid)) & (2 * wave(grid) < band.high)).all())
    assert np.mean(held) >= 0.85


def test_other_columns_are_left_alone():
    """Also if they are rare or skewed, or follow the index along a line."""
    alarms = 0
    for seed in range(40):
        mean, z, X, rng = bent_data(seed, 300)
        X = np.column_stack([X, z + X[:, 2] / 10, rng.random(300) < 0.02, np.exp(2 * X[:, 2])])
        model = plsim.fit(mean + rng.normal(size=300), z, X)._working.model
        found = are_bent(model, Axis.of_index(model), model.scores().held)[1:]
        assert found[0]
        alarms += found[1:].any()
    assert alarms <= 4


def test_tied_rows_may_come_in_any_order():
    mean, z, X, rng = bent_data(1, shape=np.round)
    y, order = mean + rng.normal(size=len(z)), np.argsort(X[:, 2])
    first, second = (plsim.fit(y[k], z[k], X[k]).infer() for k in (slice(None), order))
    assert_allclose(first.conf_int(), second.conf_int(), rtol=1e-6)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(n=st.integers(1, 40), d=st.integers(0, 9), runs=st.integers(1, 8))
def test_the_chi_square_between_runs_is_that_of_slices(n, d, runs):
    rng = np.random.default_rng([n, d])
    x, w, order = rng.normal(size=(n, d)), 0.1 + rng.random(n), rng.permutation(n)
    starts, expected = np.append(0, np.sort(rng.integers(n, size=runs))), np.zeros(d)
    for rows in filter(len, np.split(order, starts[1:])):
        modelled = np.sum(w[rows] ** 2) * (w**2 @ x**2) / np.sum(w**2)
        expected += (w[rows] @ x[rows]) ** 2 / np.maximum(w[rows] ** 2 @ x[rows] ** 2, modelled)
    found = bindings.between_runs(np.sqrt(w)[:, None] * x, np.sqrt(w), order, starts)
    assert_allclose(found, expected, atol=1e-12)


def test_a_proxy_is_not_crowded_out_by_columns_that_merely_correlate_with_the_index():
    statistics = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        Z, X = np.hsplit(rng.normal(size=(400, 1)) + 0.7 * rng.normal(size=(400, 43)), [3])
        link = np.cos(2 * Z @ [0.8, -0.6, 0.5])
        X[:, 0] = link + 0.2 * rng.normal(size=400)
        statistics.append(plsim.fit(2 * link + rng.normal(size=400), Z, X).infer("x0").statistic[0])
    assert np.mean(np.abs(statistics) > 3) < 0.2


def test_a_proxy_is_found_though_no_quadratic_shows_it():
    statistics = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        Z, noise = rng.normal(size=(600, 3)), rng.normal(size=(2, 600))
        link = np.sin(3 * Z @ [0.8, -0.6, 0])
        statistics.append(plsim.fit(link + noise[0], Z, link + noise[1] / 4).infer().statistic[-1])
    assert np.abs(statistics).max() < 4


def test_a_bends_own_fit_is_not_shared_with_a_curve_of_other_knots():
    """The responses of `fit_many` share such fits, but each chooses its own knots."""
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(300, 2))
    x = Z @ [0.8, 0.6] + 0.1 * rng.normal(size=300)
    used, fresh = (prepare(rng.normal(size=300), Z, x, smooth="x0") for _ in range(2))
    fitted_by_index(used.with_curves((4,)), [3], bindings.Control())
    found, expected = (
        fitted_by_index(problem.with_curves((9,)), [3], bindings.Control())[3]
        for problem in (used, fresh)
    )
    assert_allclose(found, expected)
