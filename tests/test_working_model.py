"""What the working model frees, and what its results must not depend on."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from formulaic import model_matrix
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from real_files import real
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize

import plsim
from plsim.simulation import SCENARIOS, Design, draw

pytestmark = pytest.mark.filterwarnings("ignore::plsim.ConvergenceWarning")


def test_where_all_columns_fit_the_estimates_are_least_squares():
    y, _, X, *_ = draw("dense_faint", 0)
    fit = plsim.fit(y, X=X)
    textbook = sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC2")
    assert np.count_nonzero(fit.beta) < 25
    assert_allclose(fit.infer().estimate, textbook.params[1:], atol=1e-10)
    assert_allclose(fit.infer().std_error, textbook.bse[1:], rtol=1e-3)


@pytest.mark.parametrize("lam", ["bic", "aic", "cv", 0.3])
@pytest.mark.parametrize("name", ["low", "small"])
def test_the_penalty_rule_does_not_decide_the_intervals(name, lam):
    sample = draw(name, 1)
    usual, other = (plsim.fit(*sample[:3], lam=rule).infer() for rule in ("ebic", lam))
    # alpha's sign follows the sparse fit.
    assert_allclose(*(np.sort(np.abs(r.conf_int())) for r in (usual, other)), atol=1e-12)
    assert_allclose(other.estimate[usual.fit.p :], usual.estimate[usual.fit.p :], atol=1e-12)


@pytest.mark.parametrize("name", ["dense_square", "dense_square_wide"])
def test_the_sparse_fit_finds_a_dense_index(name):
    for seed in range(5):
        sample = draw(name, seed)
        alpha = plsim.fit(*sample[:3]).alpha
        assert np.count_nonzero(alpha) == 20
        assert abs(alpha @ sample.alpha) > 0.98


def test_the_support_is_not_capped_where_all_columns_fit():
    assert np.count_nonzero(plsim.fit(*draw("dense_linear", 0)[:3]).beta) == 50


def test_uneven_noise_does_not_roughen_the_link():
    assert max(plsim.fit(*draw("fan_tall", seed)[:3]).link_df for seed in range(3)) < 35


@pytest.mark.parametrize("clustered", [False, True], ids=["repeated", "clustered"])
def test_dependent_rows_do_not_roughen_the_link(clustered):
    y, Z, X, *_ = Design(300, 5, 9, "sine", sigma=2)(0)
    rows, rng = np.tile(np.arange(300), 5), np.random.default_rng(0)
    jitter = 1e-3 * clustered * rng.normal(size=(1500, 5))
    often = plsim.fit(y[rows], Z[rows] + jitter, X[rows], cluster=rows if clustered else None)
    assert often.link_df < 2.5 * plsim.fit(y, Z, X).link_df


def test_near_copies_in_the_index_do_not_flip_a_sign():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        metres, age = rng.normal(1.7, 0.1, 300).round(3), rng.normal(50, 15, 300)
        y = 2 * np.sin(8 * (metres - 1.7) - (age - 50) / 25) + 0.5 * rng.normal(size=300)
        fit = plsim.fit(y, np.c_[metres, age, (metres / 0.0254).round(1)])
        assert fit.marginal_effects().conf_int()[1, 1] < 0


def test_a_proxy_is_named():
    notes = " ".join(plsim.fit(*draw("proxy_faint", 0)[:3]).infer().notes)
    assert "'x0' could stand in for it" in notes


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.sampled_from(["costs", "small", "proxy", "few_clusters", "tied"]), st.integers(0, 1000))
def test_the_order_of_the_rows_changes_nothing(name, seed):
    sample = replace(SCENARIOS["fan"], n=9000)(seed) if name == "tied" else draw(name, seed)
    y = sample.y.round() if name == "tied" else sample.y  # ties in the rows that a pilot takes
    results = [
        plsim.fit(
            y[rows],
            sample.Z[rows],
            sample.X[rows],
            cluster=None if sample.cluster is None else sample.cluster[rows],
        ).infer()
        for rows in (np.arange(len(y)), np.random.default_rng(seed).permutation(len(y)))
    ]
    assert_allclose(results[0].conf_int(), results[1].conf_int(), atol=1e-6)


def test_results_can_be_pickled_after_use():
    fit = plsim.fit(*draw("costs", 0)[:3])
    result, band = fit.infer(), fit.link_band()
    copy = pickle.loads(pickle.dumps(result))
    assert_allclose(copy.marginal_effects().std_error, result.marginal_effects().std_error)
    assert_allclose(copy.fit.link_band().low, band.low)


@pytest.mark.parametrize(
    "name", ["alpha", "beta", "index", "residuals", "partial_residuals", "fitted_values", "rows"]
)
def test_editing_a_returned_array_leaves_the_fit_alone(name):
    fit = plsim.fit(*draw("low", 0)[:3])
    before = getattr(fit, name).copy()
    getattr(fit, name)[:] = 0
    assert_allclose(getattr(fit, name), before)


def test_wealth_is_stable_under_shuffles_and_losses():
    data, formula = (
        real("pension.csv.gz"),
        "net_tfa ~ e401+db+marr+twoearn+pira+hown | inc+age+educ+fsize",
    )
    whole = plsim.fit_formula(formula, data).infer()
    assert np.isfinite(whole.std_error).all()
    for seed in range(4):
        for share, limit in [(1, 1e-6), (0.99, 1)]:
            part = plsim.fit_formula(formula, data.sample(frac=share, random_state=seed)).infer()
            assert np.abs((part.estimate - whole.estimate) / whole.std_error).max() < limit


def test_the_marriage_premium_is_that_of_fixed_effects():
    formula = "lwage ~ union+married+C(year)+C(nr)+expersq+hours"
    result = plsim.fit_formula(formula, real("wagepan.csv"), cluster="nr").infer("married")
    assert result.estimate[0] == pytest.approx(0.0476, abs=5e-5)
    assert 0.021 < result.std_error[0] < 0.023


def test_temperature_is_adjusted_for_the_whole_season():
    formula = "log(death) ~ bs(time, df=98) + pm10median | tmpd+o3median+so2median"
    data = real("chicago.csv.gz").dropna()
    effects = plsim.fit_formula(formula, data).marginal_effects()
    low, high = effects.conf_int()[0]
    assert 0.00019 < low < 0.00133 < high  # without the season; and in an additive model
    assert effects.std_error[0] < 0.0003

    # The same model by least squares, with a spline for the link.
    controls = np.linalg.qr(model_matrix("bs(time, df=98) + pm10median", data).to_numpy())[0]
    y, Z = np.log(data.death.to_numpy()), data[["tmpd", "o3median", "so2median"]].to_numpy()

    def link_at(others):
        index = Z @ np.r_[1, others]
        splines = CubicSpline(
            np.quantile(index, np.linspace(0, 1, 8)), np.eye(8), bc_type="natural"
        )
        both = np.c_[y, splines(index)[:, 1:]]
        both -= controls @ (controls.T @ both)
        coef, squares = np.linalg.lstsq(both[:, 1:], both[:, 0], rcond=None)[:2]
        return squares[0], np.mean(splines(index, 1)[:, 1:] @ coef)

    best = minimize(lambda others: link_at(others)[0], [0, 0], method="Powell").x
    assert abs(effects.estimate[0] - link_at(best)[1]) < effects.std_error[0]
