"""Absorbed effects, two-way clusters, time and strata, against dummies and plain formulas."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from real_files import real
from statsmodels.stats.sandwich_covariance import cov_cluster_2groups

import plsim
from plsim.data.dependence.clusters import Stratified
from plsim.simulation import Method, draw

pytestmark = pytest.mark.filterwarnings("ignore::plsim.ExtrapolationWarning")
N = 1200
rng = np.random.default_rng(0)
UNIT, PERIOD = rng.integers(60, size=N), rng.integers(30, size=N)
EFFECT = rng.normal(size=60)[UNIT] + rng.normal(size=30)[PERIOD]
Z, X = rng.normal(size=(N, 3)) + EFFECT[:, None] / 3, rng.normal(size=(N, 3)) + EFFECT[:, None] / 2
LINEAR = X @ [0.5, -0.3, 0] + EFFECT
Y, COUNTS = LINEAR + rng.normal(size=N), rng.poisson(np.exp(1 + LINEAR / 3))
CURVED = Y + 2 * np.sin(Z[:, 0] - Z[:, 1])
BOTH = np.c_[UNIT, PERIOD]
DUMMIES = np.c_[np.eye(60)[UNIT], np.eye(30)[PERIOD][:, 1:]]


@pytest.mark.parametrize("weights", [None, 1.0 + np.arange(N) % 4])
@pytest.mark.parametrize(
    ("family", "y", "law"),
    [("gaussian", Y, sm.families.Gaussian()), ("poisson", COUNTS, sm.families.Poisson())],
)
def test_absorbing_is_fitting_the_dummies(family, y, law, weights):
    fit = plsim.fit(y, None, X, family=family, absorb=BOTH, weights=weights, lam=0)
    peer = sm.GLM(y, np.c_[X, DUMMIES], law, var_weights=weights).fit(tol=1e-12, cov_type="HC0")
    assert fit.names == ("x0", "x1", "x2")
    assert_allclose(fit.infer().estimate, peer.params[:3], atol=1e-6)
    assert_allclose(fit.infer().std_error, peer.bse[:3] * np.sqrt(N / (N - 92)), rtol=0.06)
    assert_allclose(fit.fitted_values, peer.fittedvalues, atol=1e-4)
    assert_allclose(fit.predict(None, X, absorb=BOTH), fit.fitted_values, atol=1e-9)


def test_absorbing_beside_a_link_is_fitting_the_dummies_too():
    options = {"lam": 0, "bandwidth": 0.5}
    absorbed = plsim.fit(CURVED, Z, X, absorb=BOTH, **options).infer()
    expanded = plsim.fit(CURVED, Z, np.c_[X, DUMMIES[:, 1:]], **options).infer(range(6))
    assert (np.abs(absorbed.estimate - expanded.estimate) < 0.1 * expanded.std_error).all()
    assert_allclose(absorbed.std_error, expanded.std_error, rtol=0.03)


def test_singletons_and_levels_without_events_are_dropped_in_turn():
    unit, period = UNIT.copy(), PERIOD.copy()
    unit[0], period[:2] = 99, 77  # row 1 is alone once row 0 has gone
    fit = plsim.fit(Y, None, X, absorb=np.c_[unit, period])
    assert_array_equal(fit.rows, np.arange(2, N))
    assert "Dropped 2 of 1200 rows that are alone" in fit.notes[0]
    counts = plsim.fit(COUNTS * (UNIT != 5), None, X, family="poisson", absorb=UNIT)
    assert_array_equal(counts.rows, np.flatnonzero(UNIT != 5))


def test_a_column_that_the_effects_explain_is_named():
    result = plsim.fit(CURVED, Z, np.c_[X, np.sqrt(UNIT) + PERIOD], absorb=BOTH).infer()
    assert result.std_error[-1] == np.inf
    assert "explain 'x3'" in result.notes[0]
    assert_allclose(
        result.conf_int()[:-1], plsim.fit(CURVED, Z, X, absorb=BOTH).infer().conf_int(), atol=1e-3
    )


def test_effects_within_clusters_cost_no_degrees_of_freedom():
    unit = np.arange(N) // 2
    within = [
        v - pd.DataFrame(v).groupby(unit).transform("mean").to_numpy() for v in (Y[:, None], X)
    ]
    peer = sm.OLS(*within).fit(cov_type="cluster", cov_kwds={"groups": unit})
    result = plsim.fit(Y, None, X, absorb=unit, cluster=unit).infer()
    assert_allclose(result.std_error, peer.bse, rtol=0.03)


def test_an_unseen_level_gets_the_average_effect():
    fit = plsim.fit(CURVED, Z, X, absorb=UNIT)
    with pytest.warns(plsim.ExtrapolationWarning, match="2 of 2 rows have an absorbed level"):
        assert_allclose(fit.predict(Z[:2], X[:2], absorb=[-1, -2]), fit.predict(Z[:2], X[:2]))
    assert fit.predict(Z, X).mean() == pytest.approx(fit.fitted_values.mean())
    known, unknown = fit.predict_interval(Z, X, absorb=UNIT), fit.predict_interval(Z, X)
    for band in (known, unknown):
        assert 0.93 < np.mean((band.low < CURVED) & (band.high > CURVED)) < 0.98
    assert known.std_error.mean() < unknown.std_error.mean()


def test_two_way_clusters_agree_with_statsmodels():
    peer = sm.OLS(Y, sm.add_constant(X)).fit()
    expected = np.sqrt(cov_cluster_2groups(peer, UNIT, PERIOD)[0].diagonal()[1:])
    result = plsim.fit(Y, None, X, cluster=BOTH).infer()
    assert_allclose(result.std_error, expected, rtol=0.12)
    assert (result.df < 30).all()
    swapped = plsim.fit(Y, None, X, cluster=pd.DataFrame({"a": PERIOD, "b": UNIT})).infer()
    assert_allclose(swapped.conf_int(), result.conf_int())
    assert result.wald_test("x1").p_value == pytest.approx(result.p_value[1])


def test_the_variance_of_a_long_series_is_the_true_one():
    rng, n, rho = np.random.default_rng(0), 100_000, 0.6
    x, noise = sm.tsa.arma_generate_sample([1, -rho], [1], (n, 2), distrvs=rng.standard_normal).T
    result = plsim.fit(x + noise, None, x, time=np.arange(n)).infer()
    assert result.std_error[0] == pytest.approx(np.sqrt((1 + rho**2) / (1 - rho**2) / n), rel=0.07)
    peer = sm.OLS(x + noise, sm.add_constant(x)).fit(cov_type="HAC", cov_kwds={"maxlags": 60})
    assert result.std_error[0] == pytest.approx(peer.bse[1], rel=0.07)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from(["dates", "text", "gaps"]))
def test_time_may_be_dates_in_any_order(seed, kind):
    y, Z, X, *_ = sample = draw("series", 0)
    time, order = sample.options["time"], np.random.default_rng(seed).permutation(len(y))
    dates = pd.Series(pd.Timestamp("1999-12-20") + pd.to_timedelta(time[order], "D"))
    given = {"dates": dates, "text": dates.dt.strftime("%Y-%m-%d"), "gaps": time[order] * 7 // 5}
    result = plsim.fit(y[order], Z[order], X[order], time=given[kind]).infer()
    assert_allclose(result.conf_int(), Method().infer(sample).conf_int(), atol=1e-8)


def test_a_surveys_variance_is_the_textbook_one():
    strata, cluster, weights = UNIT % 6, UNIT // 6, 1.0 + UNIT % 6
    y = Y + 3 * X[:, 0] * (strata - 2.5) / 2  # which the strata's fixed sizes balance out
    design = sm.add_constant(X)
    peer = sm.WLS(y, design, weights).fit()
    influence = (design * (weights * peer.resid)[:, None]) @ peer.normalized_cov_params
    totals = pd.DataFrame(influence).groupby([strata, cluster]).sum()
    expected = np.sqrt(10 * totals.groupby(level=0).var().sum().to_numpy()[1:])
    result = plsim.fit(y, None, X, weights=weights, strata=strata, cluster=cluster).infer()
    assert_allclose(result.estimate, peer.params[1:])
    assert_allclose(result.std_error, expected, rtol=0.15)
    assert result.fit.structure == {"clusters": (60,), "strata": (6,)}
    assert (
        result.std_error[0]
        < 0.7 * plsim.fit(y, None, X, weights=weights, cluster=UNIT).infer().std_error[0]
    )


@pytest.mark.parametrize("name", ["series", "panel", "panel_counts", "two_way", "survey"])
def test_every_kind_of_inference_runs_on_every_structure(name):
    sample = draw(name, 0)
    result = Method({"lam": "cv"}).infer(sample)
    pointwise, together = result.conf_int(), result.conf_int(simultaneous=True)
    assert (np.diff(together) > np.diff(pointwise)).all()
    assert result.group_test(["x0", "x1"]).p_value < 0.01
    assert result.wald_test(["x0", "x1"]).p_value < 0.01
    assert result.fit.linearity_test().p_value < 0.2
    band = result.fit.link_band(simultaneous=True, centered=True)
    assert np.corrcoef(band.estimate, sample.link(band.index))[0, 1] > 0.95
    assert result.fit.marginal_effects().conf_int()[0, 0] > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cluster": np.c_[BOTH, UNIT]}, "one or two columns"),
        ({"cluster": BOTH, "time": PERIOD}, "must be one column"),
        ({"time": UNIT % 3}, "time has 3 distinct values"),
        ({"time": np.resize(["spring", "fall"], N)}, "numbers, dates"),
        ({"time": PERIOD, "strata": UNIT}, "cannot be used with"),
        ({"absorb": np.arange(N)}, "too few rows"),
        ({"absorb": np.where(UNIT == 0, np.nan, UNIT)}, "missing"),
    ],
)
def test_bad_structures_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        plsim.fit(Y, Z, X, **options)


def test_the_marriage_premium_is_that_of_pyfixest():
    formula, data = "lwage ~ union + married + expersq + hours", real("wagepan.csv")
    result = plsim.fit_formula(formula, data, absorb=["nr", "year"], cluster="nr").infer("married")
    assert result.estimate[0] == pytest.approx(0.047623, abs=1e-6)
    assert 0.021 < result.std_error[0] < 0.023


def test_the_schools_survey_agrees_with_r():
    formula, data = "api00 ~ ell + meals + mobility", real("schools.csv")
    result = plsim.fit_formula(formula, data, weights="pw", strata="stype").infer()
    assert_allclose(result.estimate, [-0.4806, -3.1415, 0.2257], atol=1e-4)
    # Mobility rests on a few schools, so its variance is raised towards the modelled one.
    assert_allclose(result.std_error[:2], [0.398, 0.288], rtol=0.03)
    assert result.std_error[2] > 0.403


def test_a_stratum_of_one_unit_is_measured_from_the_overall_mean():
    """R's survey calls this rule lonely.psu = "adjust"."""
    products = np.random.default_rng(0).normal(size=(12, 2))
    units, strata = np.arange(12) // 2, np.array([0, 0, 0, 1, 1, 2])
    totals = products.reshape(6, 2, 2).sum(axis=1)
    expected = 3 * np.cov(totals[:3].T) + 2 * np.cov(totals[3:5].T) + np.outer(totals[5], totals[5])
    assert_allclose(Stratified(units, strata).covariance(products), expected)
