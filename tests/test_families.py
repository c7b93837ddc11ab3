"""Binary, count and positive responses, against statsmodels and known truths."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from real_files import real
from scipy import stats
from scipy.special import expit

import plsim
from plsim.data.options import family_named
from plsim.fitting.laws import law_of
from plsim.simulation import Method, draw

pytestmark = pytest.mark.filterwarnings("ignore::plsim.ExtrapolationWarning")
FAMILIES = ["binomial", "poisson", "negative_binomial", "gamma"]
N = 600
rng = np.random.default_rng(0)
Z, X, OFFSET = rng.normal(size=(N, 3)), rng.normal(size=(N, 4)), rng.normal(0, 0.3, N)
LINEAR = 0.3 + X @ [0.5, -0.3, 0, 0.1]
CURVED = LINEAR + np.sin(Z[:, 0] - Z[:, 1])


def respond(family, predictor, seed=1):
    rng = np.random.default_rng(seed)
    if family == "binomial":
        return 1.0 * (rng.random(len(predictor)) < expit(predictor))
    mean = np.exp(predictor) * (1 if family == "poisson" else rng.gamma(2, 0.5, len(predictor)))
    return mean if family == "gamma" else 1.0 * rng.poisson(mean)


def peer_family(fit):
    return {
        "binomial": sm.families.Binomial(),
        "poisson": sm.families.Poisson(),
        "negative_binomial": sm.families.NegativeBinomial(alpha=max(fit.dispersion, 1e-9)),
        "gamma": sm.families.Gamma(sm.families.links.Log()),
    }[fit.family]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_without_an_index_it_is_the_glm(family, weighted):
    y, weights = respond(family, LINEAR + OFFSET), 1 + weighted * (np.arange(N) % 3) / 2
    fit = plsim.fit(y, None, X, family=family, lam=0, offset=OFFSET, weights=weights)
    shares = weights / weights.mean()
    model = sm.GLM(y, sm.add_constant(X), peer_family(fit), offset=OFFSET, var_weights=shares)
    peer, result = model.fit(cov_type="HC0", tol=1e-12), fit.infer()
    assert_allclose([fit.beta, result.estimate], [peer.params[1:]] * 2, atol=1e-6)
    assert_allclose(result.std_error, peer.bse[1:], rtol=0.08)
    assert_allclose(fit.fitted_values, peer.fittedvalues, rtol=1e-5)
    assert_allclose(fit.deviance_residuals * np.sqrt(shares), peer.resid_deviance, atol=1e-4)
    assert fit.deviance == pytest.approx(peer.deviance)
    assert fit.r_squared == pytest.approx(1 - peer.deviance / peer.null_deviance)


@pytest.mark.parametrize("family", ["binomial", "gamma"])
def test_the_constant_covariance_is_the_models(family):
    y = respond(family, LINEAR)
    fit = plsim.fit(y, None, X, family=family, lam=0)
    peer = sm.GLM(y, sm.add_constant(X), peer_family(fit)).fit(tol=1e-12)
    assert_allclose(fit.infer(cov="constant").std_error, peer.bse[1:], rtol=1e-5)


def test_the_negative_binomials_dispersion_is_the_likeliest():
    y = respond("negative_binomial", LINEAR)
    peer = sm.NegativeBinomial(y, sm.add_constant(X)).fit(disp=0, method="newton")
    fit = plsim.fit(y, None, X, family="negative_binomial", lam=0)
    assert fit.dispersion == pytest.approx(peer.params[-1], rel=2e-3)
    steady = np.random.default_rng(0).binomial(10, expit(LINEAR))
    assert plsim.fit(steady, None, X, family="negative_binomial").dispersion == 0


def test_trials_are_the_rows_that_they_stand_for():
    trials = 1 + np.arange(N) % 4
    rows = np.repeat(np.arange(N), trials)
    events = respond("binomial", LINEAR[rows])
    grouped = plsim.fit(np.bincount(rows, events), None, X, family="binomial", trials=trials, lam=0)
    single = plsim.fit(events, None, X[rows], family="binomial", lam=0)
    assert_allclose(grouped.beta, single.beta, atol=1e-7)
    assert_allclose(grouped.infer().std_error, single.infer().std_error, rtol=0.15)


@pytest.mark.parametrize(
    "form",
    [
        lambda y: y == 1,
        lambda y: np.where(y, "sick", "healthy"),
        lambda y: pd.Series(np.where(y, "yes", "no")),
        lambda y: pl.Series(np.where(y, "yes", "no")),
        lambda y: pd.Categorical(np.where(y, "case", "control"), ["control", "case"]),
    ],
)
def test_every_form_of_a_binary_response(form):
    y = respond("binomial", CURVED)
    expected = plsim.fit(y, Z, X, family="binomial")
    assert_array_equal(plsim.fit(form(y), Z, X, family="binomial").beta, expected.beta)


@pytest.mark.parametrize(
    ("family", "value", "options", "message"),
    [
        ("binomial", 2, {}, "holds 2 in row 7"),
        ("binomial", 0.5, {}, "holds 0.5 in row 7"),
        ("binomial", 5, {"trials": np.full(N, 4)}, "holds 5 of 4 trials"),
        ("poisson", -1, {}, "holds -1 in row 7"),
        ("negative_binomial", -0.5, {}, "holds -0.5"),
        ("gamma", 0, {}, "holds 0 in row 7.*positive"),
        ("poisson", 1, {"trials": np.ones(N)}, "needs"),
        ("binomial", 1, {"absorb": np.arange(N) // 5}, "would bias"),
    ],
)
def test_a_response_outside_the_range_is_named(family, value, options, message):
    y = respond(family, LINEAR)
    y[7] = value
    with pytest.raises(ValueError, match=message):
        plsim.fit(y, Z, X, family=family, **options)


@pytest.mark.parametrize("index", [None, Z])
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_dummy_without_events_gets_a_finite_negative_interval(family, index):
    dummy = np.arange(N) < 25
    y = respond(family, CURVED) * ~dummy
    result = plsim.fit(y, index, np.c_[dummy, X], family=family).infer("x0")
    low, high = result.conf_int()[0]
    assert -12 < low < result.estimate[0] < high < 0
    assert result.std_error[0] > 1  # the data cannot tell a rare event from none
    assert "Firth" in " ".join(result.notes)


@pytest.mark.parametrize("index", [None, Z])
def test_complete_separation_is_finite(index):
    fit = plsim.fit(X[:, 0] > 0, index, X, family="binomial")
    result = fit.infer(["x0", "x1"])
    assert np.isfinite(result.conf_int()).all()
    assert result.p_value[0] < 0.05 < result.p_value[1]
    assert_array_equal(
        (fit.fitted_values > 0.5)[abs(X[:, 0]) > 0.1], (X[:, 0] > 0)[abs(X[:, 0]) > 0.1]
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_predictions_are_the_fitted_values_on_either_scale(family):
    fit = plsim.fit(respond(family, CURVED + OFFSET), Z, X, family=family, offset=OFFSET)
    predictor = fit.link(Z @ fit.alpha) + X @ fit.beta + OFFSET
    assert_allclose(fit.predict(Z, X, OFFSET, "predictor"), predictor, atol=1e-9)
    assert_allclose(
        fit.predict(Z, X, OFFSET), (expit if family == "binomial" else np.exp)(predictor)
    )
    assert_allclose(fit.predict(Z, X, OFFSET), fit.fitted_values)
    assert np.corrcoef(predictor, CURVED + OFFSET)[0, 1] > 0.85
    with pytest.raises(ValueError, match="need offset"):
        fit.predict(Z, X)
    assert_array_equal(pickle.loads(pickle.dumps(fit)).infer().conf_int(), fit.infer().conf_int())


def test_a_gaussian_offset_is_subtracted():
    y = CURVED + np.random.default_rng(0).normal(size=N)
    given, plain = plsim.fit(y + OFFSET, Z, X, offset=OFFSET), plsim.fit(y, Z, X)
    assert_allclose(given.infer().conf_int(), plain.infer().conf_int(), atol=1e-8)
    assert_allclose(given.fitted_values, plain.fitted_values + OFFSET)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.sampled_from(FAMILIES), st.integers(0, 10**6))
def test_the_order_of_rows_and_the_units_change_nothing(family, seed):
    y, order = respond(family, CURVED, seed), np.random.default_rng(seed).permutation(N)
    result, unit = plsim.fit(y, Z, X, family=family).infer(), 1e6 if family == "gamma" else 1
    other = plsim.fit(unit * y[order], Z[order] + 3, 10 * X[order], family=family).infer()
    assert_allclose(other.statistic, result.statistic, atol=1e-3)


def test_swapping_the_labels_negates_beta():
    y = respond("binomial", CURVED)
    one, other = (plsim.fit(v, Z, X, family="binomial").infer(range(3, 7)) for v in (y, 1 - y))
    assert_allclose(one.conf_int(), -other.conf_int()[:, ::-1], atol=1e-6)


def test_ratios_are_for_the_linear_part():
    result = plsim.fit(respond("binomial", CURVED), Z, X, family="binomial").infer()
    plain, ratios = result.to_frame(), result.to_frame(exponentiate=True)
    pd.testing.assert_frame_equal(plain[:3], ratios[:3])
    columns = ["sparse", "estimate", "ci_low", "ci_high"]
    assert_allclose(ratios[columns][3:], np.exp(plain[columns][3:]))
    assert_array_equal(ratios.p_value, result.p_value)
    assert f"deviance = {result.fit.deviance:.1f}" in result.summary()
    shown = result.summary().sections[-1]
    assert shown.title == "Odds ratios"
    assert_allclose(np.array(shown.rows)[:, 1:].astype(float), ratios[columns[1:]][3:], rtol=5e-3)


@pytest.mark.parametrize(
    "name", ["binary_low", "binomial_trials", "count_low", "negative_binomial", "gamma"]
)
def test_quantile_residuals_are_normal_under_the_true_family(name):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    fit = Method().infer(draw(name, 0)).fit
    drawn = fit.plot.residuals(figure.subplots(), kind="qq").collections[0].get_offsets()[:, 1]
    assert stats.kstest(drawn, "norm").pvalue > 0.01
    assert len(fit.plot.link(figure.subplots()).lines) == 1


def test_many_responses_and_formulas_take_a_family():
    Y = np.column_stack([respond("poisson", CURVED + OFFSET, seed) for seed in range(2)])
    with pytest.warns(UserWarning, match="must be at least 0"):
        table = plsim.fit_many(
            np.c_[Y, -Y[:, 0]], Z, X, family="poisson", offset=OFFSET, terms="x0"
        )
    data = pd.DataFrame(np.c_[Y[:, 1], Z, X, OFFSET], columns=[*"yabcdefg", "risk"])
    fit = plsim.fit_formula("y ~ . | a + b + c", data, family="poisson", offset="risk")
    assert table.ci_low[1] == pytest.approx(fit.infer("d").conf_int()[0, 0])
    assert table.r_squared[1] == pytest.approx(fit.r_squared)
    assert table.flat_link_p_value[1] == pytest.approx(fit.flat_link_p_value())
    assert np.isnan(table.r_squared[2])
    assert_allclose(fit.predict(data), fit.fitted_values)


def test_dust_agrees_with_gplsim():
    formula = "bronch ~ smoke | scale(log(1 + dust)) + scale(years)"
    result = plsim.fit_formula(formula, real("dust.csv"), family="binomial").infer()
    published = np.array([0.290, 0.957, 0.674])
    assert (np.abs(result.sparse - published) < result.std_error / 2).all()
    assert (np.abs(result.estimate - published) < result.std_error).all()
    assert result.std_error[2] == pytest.approx(0.177, rel=0.05)


@pytest.mark.parametrize("index", [None, Z])
def test_poisson_amounts_do_not_depend_on_their_units(index):
    y = respond("gamma", CURVED) * (np.arange(N) % 4 > 0)
    fits = [plsim.fit(unit * y, index, X, family="poisson") for unit in (1e-4, 1e4)]
    small, large = (fit.infer(["x0", "x1", "x2", "x3"]) for fit in fits)
    assert_allclose(small.conf_int(), large.conf_int(), atol=1e-6)
    assert_allclose(1e8 * fits[0].fitted_values, fits[1].fitted_values, rtol=1e-5)
    bands = [fit.predict_interval(index, X).high for fit in fits]
    assert_allclose(1e8 * bands[0], bands[1], rtol=1e-5)
    assert 0.95 < np.mean(1e-4 * y < bands[0]) < 0.995
    if index is None:
        peer = sm.GLM(y, sm.add_constant(X), sm.families.Poisson()).fit(cov_type="HC0")
        assert_allclose(small.estimate, peer.params[1:], atol=1e-5)
        assert_allclose(small.std_error, peer.bse[1:], rtol=0.1)
        assert fits[1].deviance == pytest.approx(1e4 * peer.deviance, rel=0.01)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.floats(0.01, 0.99),
    st.floats(0.01, 3000),
    st.floats(0.01, 3),
    st.sampled_from([0.025, 0.975]),
)
def test_the_quantiles_of_new_responses_are_scipys(chance, mean, excess, share):
    trials, one = np.ceil([mean]), np.ones(1)
    for name, arguments, peer in [
        ("binomial", (chance * one, 1, 0, trials), stats.binom(trials, chance)),
        ("poisson", (mean * one, 1, 0, one), stats.poisson(mean)),
        (
            "negative_binomial",
            (mean * one, 1, excess, one),
            stats.nbinom(1 / excess, 1 / (1 + excess * mean)),
        ),
        ("gamma", (mean * one, excess, 0, one), stats.gamma(1 / excess, scale=mean * excess)),
    ]:
        assert_allclose(law_of(family_named(name), *arguments).quantile(share), peer.ppf(share))
