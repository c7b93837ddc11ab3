"""The sparse fit: finding the index, the options, and what follows from a fit."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Lasso

import plsim
from plsim.simulation import DESIGNS, Analysis, Design, draw, study


@pytest.fixture(scope="module")
def sample():
    return draw("sine", 2)


@pytest.mark.parametrize(
    "name", ["sine", "square", "toeplitz9", "wide_square", "genotypes", "wave"]
)
def test_the_index_is_found(name):
    for seed in range(10):
        sample = draw(name, seed)
        fit = plsim.fit(*sample[:3])
        assert abs(fit.alpha @ sample.alpha) > 0.95
        assert fit.converged
        assert np.linalg.norm(fit.alpha) == pytest.approx(1)
        assert fit.alpha[np.flatnonzero(fit.alpha)[0]] > 0


@pytest.mark.parametrize("lam", ["ebic", "bic", "cv", 0.07])
@pytest.mark.parametrize("penalty", ["scad", "lasso", "mcp", "elastic_net"])
def test_every_penalty_and_rule_recovers_the_truth(penalty, lam):
    sample = replace(DESIGNS["sine"], q=40)(0)
    fit = plsim.fit(*sample[:3], penalty=penalty, lam=lam)
    np.testing.assert_allclose(
        np.r_[fit.alpha, fit.beta], np.r_[sample.alpha, sample.beta], atol=0.16
    )
    assert fit.sigma == pytest.approx(0.5, abs=0.08)


def test_a_tall_problem_is_raced_on_a_share_of_its_rows_without_loss():
    sample = Design(20_000, 8, 12, "square")(0)
    result = plsim.fit(*sample[:3]).infer()
    truth = np.r_[sample.alpha, sample.beta]
    assert np.abs((result.estimate - truth) / result.std_error).max() < 3.5
    assert result.std_error.max() < 0.01


def test_a_far_outlier_in_an_index_column_does_not_hide_it(sample):
    Z = sample.Z.copy()
    Z[7, 2] = 1e5
    np.testing.assert_allclose(plsim.fit(sample.y, Z, sample.X).alpha, sample.alpha, atol=0.08)


def test_without_an_index_the_shrunken_fit_is_scikit_learns_lasso(sample):
    X, y = (sample.X - sample.X.mean(0)) / sample.X.std(0), sample.y / sample.y.std()
    expected = Lasso(0.08, tol=1e-12, max_iter=10**5).fit(X, y).coef_
    fit = plsim.fit(y, None, X, penalty="lasso", lam=0.08, refit=False)
    np.testing.assert_allclose(fit.beta, expected, atol=1e-7)


def test_given_tuning_is_used_in_the_documented_units(sample):
    Z = sample.Z * np.linspace(1, 30, 10) + 5
    fit = plsim.fit(sample.y, Z, sample.X, bandwidth=3.0, lam=0.06)
    index, partial = Z @ fit.alpha, sample.y - sample.X @ fit.beta
    level, slope = plsim.local_linear(index, partial, 3.0)
    assert (fit.bandwidth, fit.lam) == (3.0, 0.06)
    np.testing.assert_allclose(fit.index, index)
    # The link is read from a table, whose error must be nothing beside the noise.
    np.testing.assert_allclose(fit.link(index), level, atol=1e-3 * fit.sigma)
    np.testing.assert_allclose(fit.link(index, derivative=True), slope, atol=1e-9)
    np.testing.assert_allclose(fit.residuals, partial - fit.link(index), atol=1e-9)
    np.testing.assert_allclose(fit.predict(Z, sample.X), fit.fitted_values, atol=1e-9)


def test_the_link_continues_as_a_line_with_one_warning(sample):
    fit = plsim.fit(*sample[:3])
    edge = fit.index.max()
    with pytest.warns(plsim.ExtrapolationWarning) as caught:
        beyond = fit.link(edge + np.array([1, 4, 10]))
    assert len(caught) == 1
    np.testing.assert_allclose(np.diff(beyond), fit.link(edge, True) * np.array([3, 6]))
    expected = fit.link(edge) + fit.link(edge, True)
    assert beyond[0] == pytest.approx(expected, abs=1e-3 * fit.sigma)


def test_anchor_sets_the_sign_and_nothing_else(sample):
    plain, anchored = plsim.fit(*sample[:3]), plsim.fit(*sample[:3], anchor="z2")
    assert (plain.anchor, anchored.anchor) == ("z0", "z2")
    np.testing.assert_allclose(anchored.alpha, -plain.alpha)
    np.testing.assert_allclose(anchored.infer().p_value, plain.infer().p_value, rtol=1e-6)
    assert "'z9' was not selected" in plsim.fit(*sample[:3], anchor="z9").notes[0]


def test_a_start_finds_a_link_that_has_no_trend_or_bend():
    sample = Design(400, 10, 10, lambda u: 2 * np.sin(6 * u), sigma=0.2)(0)
    assert plsim.fit(*sample[:3], start=sample.alpha + 0.01).alpha @ sample.alpha > 0.999


def test_unpenalized_terms_stay(sample):
    fit = plsim.fit(*sample[:3], unpenalized=["z9", "x399"])
    assert fit.alpha[9] != 0 != fit.beta[399]


def test_a_full_support_warns_once(sample):
    with pytest.warns(plsim.ConvergenceWarning, match="as many as the rows allow") as caught:
        plsim.fit(*sample[:3], lam="aic")
    assert len(caught) == 1


def test_the_path_and_the_bandwidth_grid_have_their_best_at_the_fit():
    fit = plsim.fit(*draw("low", 0)[:3])
    best = fit.path.coef[np.argmin(fit.path.criterion)]
    np.testing.assert_array_equal(best != 0, np.r_[fit.alpha, fit.beta] != 0)
    bandwidths, scores = fit.bandwidth_path()
    assert bandwidths[np.argmin(scores)] == pytest.approx(fit.bandwidth)


@pytest.mark.parametrize("lam", ["ebic", "cv"])
def test_threads_change_no_bit(lam):
    sample = Design(300, 40, 2600, "square")(0)
    one, three = (plsim.fit(*sample[:3], lam=lam, n_jobs=k).infer() for k in (1, 3))
    np.testing.assert_array_equal(one.conf_int(), three.conf_int())


def test_threads_change_no_bit_of_a_fit_whose_link_is_found_by_iteration():
    for seed in range(6):
        y, Z, X = Design(320, 5, 4000, "sine")(seed)[:3]
        one, two = (plsim.fit(y > np.median(y), Z, X, family="binomial", n_jobs=k) for k in (1, 2))
        np.testing.assert_array_equal(one.alpha, two.alpha)


def test_a_study_scores_a_method_of_known_coverage():
    def known(sample, level):
        truth = np.r_[sample.alpha, sample.beta]
        center = truth + 0.01 * np.random.default_rng(sample.y.view(np.uint64)).normal(size=20)
        return Analysis(truth, center[:, None] + [-0.01, 0.01], 1.0 * (truth == 0))

    figures = study("low", 200, method=known)
    for group in ("alpha", "beta", "zeros"):
        value, error = figures[f"coverage_{group}"]
        assert abs(value - 0.6827) < 3 * error < 0.07
        assert figures[f"length_{group}"].value == pytest.approx(0.02)
    names = ["familywise_error", "power", "index_found", "unidentified"]
    assert [figures[name].value for name in names] == [0, 1, 1, 0]
    assert study("low", 6, n_jobs=2) == study("low", 6)
